import numpy as np
import pytest
from scipy import signal
from scipy.spatial.transform import Rotation

from controller import Mixer
from hil.vehicle._plant import Plant
from hil.vehicle._space import Space
from hil.world import World
from params.profile import GRAVITY_MPS2, Profile

OFF, DT = [1000] * 6, 0.0025


def tumbling(profile, world, generator):
    plant = Plant(profile, world, Space(), (0, 0, 1000))
    attitude = Rotation.random(rng=generator).as_quat(scalar_first=True)
    plant.state_ned = (0, 0, -1000, *generator.normal(0, 2, 3), *attitude, *generator.normal(0, 2, 3))
    return plant


@pytest.mark.parametrize("frame", ["Y6A", "Y6B", "Y6F"])
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_mujoco(frame, seed):
    pytest.importorskip("mujoco")
    from benchmarks._mujoco_y6 import MujocoY6

    generator, profile = np.random.default_rng(seed), Profile(frame=frame)
    plant, peer, mixer = (
        tumbling(profile, World.preset("lab"), generator),
        MujocoY6(profile, 0.15, DT / 10),
        Mixer(profile),
    )
    peer.state_ned = np.array(plant.state_ned)
    for thrusts in generator.uniform(2, 6, (20, 6)):
        plant.step([1000 + 1000 * mixer.output_of(thrust) for thrust in thrusts], DT, 20)
        peer.step(thrusts, 200)
    np.testing.assert_allclose(plant.state_ned, peer.state_ned, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_free_fall_keeps_its_energy_and_angular_momentum(seed):
    profile = Profile(inertia_kgm2=(0.03, 0.05, 0.07))
    plant, inertia = (
        tumbling(profile, World.preset("lab", drag_per_s=0), np.random.default_rng(seed)),
        np.array(profile.inertia_kgm2),
    )

    def invariants():
        state = np.array(plant.state_ned)
        momentum = Rotation.from_quat(state[6:10], scalar_first=True).apply(inertia * state[10:])
        return [state[3:6] @ state[3:6] / 2 - GRAVITY_MPS2 * state[2], inertia @ state[10:] ** 2, *momentum]

    before = invariants()
    plant.step(OFF, DT, 2000)
    np.testing.assert_allclose(invariants(), before, atol=1e-7)


def test_the_imu_at_rest_reads_gravity_with_the_stated_noise():
    plant = Plant(Profile(), World.preset("lab"), Space(), (1, 2, 0), seed=3)
    samples = np.array([plant.step(OFF, DT) or plant.read_imu() for _ in range(4000)])
    np.testing.assert_allclose(plant.position_m, (1, 2, 0), atol=1e-9)
    assert (np.abs(samples.mean(axis=0) - (0, 0, 0, 0, 0, -GRAVITY_MPS2)) < [0.0102] * 3 + [0.103] * 3).all()
    np.testing.assert_allclose(samples.std(axis=0), [0.003] * 3 + [0.05] * 3, rtol=0.05)


def test_a_drop_touches_down_at_the_speed_of_a_fall():
    plant = Plant(Profile(), World.preset("lab", drag_per_s=0), Space(), (0, 0, 0.5))
    plant.step(OFF, DT, 800)
    assert plant.touchdown_mps == pytest.approx(np.sqrt(2 * GRAVITY_MPS2 * 0.5), rel=0.03)
    assert plant.on_floor and abs(plant.position_m[2]) < 1e-4


def test_the_lower_rotor_loses_nothing_when_the_upper_one_stops():
    for health, newtons in ((1, 3 * (8 + 6.8)), (0, 3 * 8)):
        plant = Plant(
            Profile(),
            World.preset("lab", drag_per_s=0, accelerometer_noise=0, accelerometer_bias=0),
            Space(),
            (0, 0, 99),
        )
        for upper in (1, 3, 5):
            plant.weaken(upper, health)
        plant.step([1950] * 6, DT, 300)
        assert -1.8 * plant.read_imu()[5] == pytest.approx(newtons)


def hovering(seed=0, height_m=1000, **world):
    """A plant with a perfect IMU and no drag, and the outputs that would hold it in the lab."""
    perfect = dict.fromkeys(("drag_per_s", "gyro_noise", "gyro_bias", "accelerometer_noise", "accelerometer_bias"), 0)
    plant = Plant(Profile(), World.preset("lab", **perfect | world), Space(), (0, 0, height_m), seed=seed)
    return plant, [1000 + 1000 * Mixer(Profile()).output_of(8 * Profile().hover_share)] * 6


def readings(plant, outputs, count, dt=DT):
    """The IMU of a vehicle that is held in place, once its rotors have settled."""
    held = plant.state_ned

    def read():
        plant.state_ned = held
        plant.step(outputs, dt)
        return plant.read_imu()

    return np.array([read() for _ in range(count + round(0.5 / dt))])[-count:]


def test_vibration_has_the_stated_size_on_each_axis():
    runs = [readings(*hovering(seed, vibration_mps2=5, vibration_rad_s=0.03), 200, DT / 2) for seed in range(100)]
    np.testing.assert_allclose(np.sqrt(np.var(runs, axis=1).mean(axis=0)), [0.03] * 3 + [5] * 3, rtol=0.15)


@pytest.mark.parametrize("load", [0.5, 1, 2])
def test_the_tones_rise_with_the_root_of_the_thrust(load):
    outputs = [1000 + 1000 * Mixer(Profile()).output_of(8 * Profile().hover_share * load)] * 6
    samples = readings(hovering(vibration_mps2=5)[0], outputs, 1600, DT / 2)
    hertz, power = signal.periodogram(samples[:, 3], 800, "hann")
    peaks, _ = signal.find_peaks(power, height=power.max() / 1000)
    np.testing.assert_allclose(hertz[peaks], np.sqrt(load) * np.array([90, 180]), atol=0.5)


def test_thrust_wanders_by_the_stated_share_and_time():
    share = -readings(*hovering(wander=0.05), 60_000)[:, 5] / GRAVITY_MPS2 - 1
    assert share.std() == pytest.approx(0.05 / np.sqrt(6), rel=0.1)
    assert np.corrcoef(share[120:], share[:-120])[0, 1] == pytest.approx(np.exp(-1), abs=0.08)


def test_an_empty_pack_loses_the_stated_thrust_and_the_floor_adds_its_own():
    plant, _ = hovering(sag=0.1)
    plant.pack_used = 1
    assert -1.8 * readings(plant, [1950] * 6, 1)[0, 5] == pytest.approx(0.9 * 3 * (8 + 6.8))
    near = readings(*hovering(height_m=0.02, ground_effect=0.2), 1)
    assert -near[0, 5] == pytest.approx(1.2 * GRAVITY_MPS2, rel=0.002)


def test_an_off_centre_weight_tips_the_vehicle():
    gained = readings(*hovering(off_centre_m=0.02), 1)[0, :2]
    assert np.linalg.norm(gained * (0.03, 0.06) / DT) == pytest.approx(0.02 * 1.8 * GRAVITY_MPS2, rel=1e-3)


def test_the_imu_is_mounted_as_the_trim_says():
    plant, outputs = hovering(trim_deg=4)
    to_vehicle = Rotation.from_euler("xy", plant.trim_rad)
    assert np.degrees(to_vehicle.magnitude()) == pytest.approx(4, abs=0.01)
    np.testing.assert_allclose(to_vehicle.apply(readings(plant, outputs, 1)[0, 3:]), (0, 0, -GRAVITY_MPS2), atol=1e-4)


@pytest.mark.parametrize("hertz", [1, 10, 44])
def test_chatter_is_the_worst_output_above_10_hz(hertz):
    plant, outputs = hovering(height_m=1e6)
    sent = outputs + np.outer(100 * np.sin(2 * np.pi * hertz * DT * np.arange(4000)), [0, 0.5, 0, 0, 1, 0])
    for row in sent:
        plant.step(row, DT)
    fast = signal.lfilter(*signal.butter(2, 10, "high", fs=1 / DT), sent, axis=0)[1:]  # from when they turn
    assert plant.motor_chatter_us == pytest.approx(np.sqrt(np.mean(fast**2, axis=0)).max())


def test_a_tenth_of_the_inertia_stands_still_on_its_legs():
    scales = {f"{axis}_inertia_scale": 0.1 for axis in ("roll", "pitch", "yaw")}
    plant, _ = hovering(height_m=0.05, mass_scale=2, **scales)
    plant.state_ned = (*plant.state_ned[:10], 1, 1, 1)
    plant.step(OFF, DT, 800)
    assert np.abs(plant.state_ned[10:]).max() < 1e-6 and not plant.toppled
