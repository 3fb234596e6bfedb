import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from controller import Controller
from hil.vehicle._plant import Plant
from hil.vehicle._space import Space
from hil.world import World
from params.profile import GRAVITY_MPS2, Profile

PROFILE = Profile()
E3 = np.array([0, 0, 1.0])


def vee(matrix):
    return np.array([matrix[2, 1], matrix[0, 2], matrix[1, 0]])


def paper_wrench(state, reference):
    """Equations 14 to 19 as matrices, with the wanted attitude's rate taken by a finite difference."""
    gains, mass, inertia = PROFILE.gains, PROFILE.mass_kg, np.diag(PROFILE.inertia_kgm2)
    k_p, k_v = (np.array([a, a, b]) for a, b in ((gains.position, gains.height), (gains.velocity, gains.climb)))
    rotation, rates = Rotation.from_quat(state[6:10], scalar_first=True).as_matrix(), state[10:]

    def wanted(e_p, e_v, acceleration, yaw):
        push = k_p * e_p + k_v * e_v + GRAVITY_MPS2 * E3 - acceleration
        z = push / np.linalg.norm(push)
        y = np.cross(z, [np.cos(yaw), np.sin(yaw), 0])
        y /= np.linalg.norm(y)
        return mass * push, np.column_stack([np.cross(y, z), y, z])

    e_p, e_v, acceleration = state[:3] - reference[:3], state[3:6] - reference[3:6], reference[6:9]
    force, desired = wanted(e_p, e_v, acceleration, reference[12])
    thrust = force @ rotation @ E3
    e_a, dt = GRAVITY_MPS2 * E3 - thrust / mass * rotation @ E3 - acceleration, 1e-7
    _, later = wanted(
        e_p + dt * e_v, e_v + dt * e_a, acceleration + dt * reference[9:12], reference[12] + dt * reference[13]
    )
    e_r = vee(desired.T @ rotation - rotation.T @ desired) / 2
    e_w = rates - rotation.T @ desired @ vee(desired.T @ (later - desired) / dt)
    k_r, k_w = (np.diag([a, a, b]) @ inertia for a, b in ((gains.tilt, gains.yaw), (gains.tilt_rate, gains.yaw_rate)))
    return np.array([thrust, *(-k_r @ e_r - k_w @ e_w + np.cross(rates, inertia @ rates))])


def near_hover(generator):
    reference = np.concatenate([generator.normal(0, (5,) * 3 + (1,) * 3 + (0.05,) * 6), generator.normal(0, (2, 0.3))])
    attitude = Rotation.from_euler("z", reference[12]) * Rotation.from_rotvec(generator.normal(0, 0.005, 3))
    rates = generator.normal((0, 0, reference[13]), 0.03)
    return np.concatenate(
        [generator.normal(reference[:6], 0.002), attitude.as_quat(scalar_first=True), rates]
    ), reference


def test_it_is_the_papers_law():
    controller, generator = Controller(PROFILE), np.random.default_rng(0)
    for _ in range(200):
        state, reference = near_hover(generator)
        given, expected = controller.mixer.wrench_of(controller.step(state, reference)), paper_wrench(state, reference)
        np.testing.assert_allclose(given, expected, atol=1e-6)


def test_a_batch_equals_single_steps():
    generator, controller = np.random.default_rng(1), Controller(PROFILE)
    states, references = (np.array(part) for part in zip(*(near_hover(generator) for _ in range(20)), strict=True))
    singles = [controller.step(list(state), reference) for state, reference in zip(states, references, strict=True)]
    np.testing.assert_array_equal(controller.step(np.asfortranarray(states), references), singles)
    np.testing.assert_array_equal(controller.step(states, references[0])[0], singles[0])
    np.testing.assert_array_equal(controller.step(states[0].astype(">f8"), references[0]), singles[0])


def test_any_state_gives_thrusts_within_the_limits():
    generator = np.random.default_rng(2)
    states = generator.normal(0, 50, (5000, 13))
    states[:, 6:10] = Rotation.random(5000, rng=generator).as_quat()
    thrusts = Controller(PROFILE).step(states, generator.normal(0, 50, (5000, 14)))
    assert thrusts.min() >= 0 and thrusts.max() <= 8


@pytest.mark.parametrize(
    ("state", "reference", "cause"),
    [
        (np.zeros(12), np.zeros(14), "shape"),
        (np.eye(13)[[6, 6]], np.zeros((3, 14)), "one for each"),
        (np.zeros(13), np.zeros(14), "unit quaternion"),
        (np.eye(13)[6], np.full(14, np.nan), "not finite"),
    ],
)
def test_bad_arrays_are_refused(state, reference, cause):
    with pytest.raises(ValueError, match=cause):
        Controller(PROFILE).step(state, reference)


@pytest.mark.parametrize("frame", ["Y6A", "Y6B", "Y6F"])
@pytest.mark.parametrize("inertia", [(0.03, 0.06, 0.03), (0.03, 0.03, 0.06)])
def test_it_brings_the_plant_to_a_point(frame, inertia):
    profile = Profile(frame=frame, inertia_kgm2=inertia)
    controller, plant = Controller(profile), Plant(profile, World.preset("lab"), Space(), (0, 0, 5))
    reference = np.array([0.3, -0.2, -5.2, *[0] * 9, 1.0, 0])
    for _ in range(1600):
        thrusts = controller.step(plant.state_ned, reference)
        plant.step([1000 + 1000 * controller.mixer.output_of(thrust) for thrust in thrusts], 0.005)
    np.testing.assert_allclose(plant.state_ned[:3], reference[:3], atol=1e-3)
    assert Rotation.from_quat(plant.state_ned[6:10], scalar_first=True).as_rotvec()[2] == pytest.approx(1, abs=1e-3)
