import numpy as np
import pytest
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
    plant, peer, mixer = tumbling(profile, World(), generator), MujocoY6(profile, 0.15, DT / 10), Mixer(profile)
    peer.state_ned = np.array(plant.state_ned)
    for thrusts in generator.uniform(2, 6, (20, 6)):
        plant.step([1000 + 1000 * mixer.output_of(thrust) for thrust in thrusts], DT, 20)
        peer.step(thrusts, 200)
    np.testing.assert_allclose(plant.state_ned, peer.state_ned, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_free_fall_keeps_its_energy_and_angular_momentum(seed):
    profile = Profile(inertia_kgm2=(0.03, 0.05, 0.07))
    plant, inertia = tumbling(profile, World(drag_per_s=0), np.random.default_rng(seed)), np.array(profile.inertia_kgm2)

    def invariants():
        state = np.array(plant.state_ned)
        momentum = Rotation.from_quat(state[6:10], scalar_first=True).apply(inertia * state[10:])
        return [state[3:6] @ state[3:6] / 2 - GRAVITY_MPS2 * state[2], inertia @ state[10:] ** 2, *momentum]

    before = invariants()
    plant.step(OFF, DT, 2000)
    np.testing.assert_allclose(invariants(), before, atol=1e-7)


def test_the_imu_at_rest_reads_gravity_with_the_stated_noise():
    plant = Plant(Profile(), World(), Space(), (1, 2, 0), seed=3)
    samples = np.array([plant.step(OFF, DT) or plant.read_imu() for _ in range(4000)])
    np.testing.assert_allclose(plant.position_m, (1, 2, 0), atol=1e-9)
    assert (np.abs(samples.mean(axis=0) - (0, 0, 0, 0, 0, -GRAVITY_MPS2)) < [0.0102] * 3 + [0.103] * 3).all()
    np.testing.assert_allclose(samples.std(axis=0), [0.003] * 3 + [0.05] * 3, rtol=0.05)


def test_a_drop_touches_down_at_the_speed_of_a_fall():
    plant = Plant(Profile(), World(drag_per_s=0), Space(), (0, 0, 0.5))
    plant.step(OFF, DT, 800)
    assert plant.touchdown_mps == pytest.approx(np.sqrt(2 * GRAVITY_MPS2 * 0.5), rel=0.03)
    assert plant.on_floor and abs(plant.position_m[2]) < 1e-4


def test_the_lower_rotor_loses_nothing_when_the_upper_one_stops():
    for health, newtons in ((1, 3 * (8 + 6.8)), (0, 3 * 8)):
        plant = Plant(Profile(), World(drag_per_s=0, accelerometer_noise=0, accelerometer_bias=0), Space(), (0, 0, 99))
        for upper in (1, 3, 5):
            plant.weaken(upper, health)
        plant.step([1950] * 6, DT, 300)
        assert -1.8 * plant.read_imu()[5] == pytest.approx(newtons)
