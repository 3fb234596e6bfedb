import math

import numpy as np
import pytest
from scipy.optimize import linprog, lsq_linear

from controller import Mixer
from params.profile import Profile, Rotor

# Roll, pitch and yaw factors and whether the rotor is on top, for motors 1 to 6, as ArduPilot has them
ARDUPILOT = {
    "Y6A": [(-1, 1, 1, 0), (1, 1, -1, 1), (1, 1, 1, 0), (0, -1, -1, 0), (-1, 1, -1, 1), (0, -1, 1, 1)],
    "Y6B": [(-1, 1, -1, 1), (-1, 1, 1, 0), (0, -1, -1, 1), (0, -1, 1, 0), (1, 1, -1, 1), (1, 1, 1, 0)],
    "Y6F": [(0, -1, 1, 1), (-1, 1, 1, 1), (1, 1, 1, 1), (0, -1, -1, 0), (-1, 1, -1, 0), (1, 1, -1, 0)],
}


def effectiveness(profile, dead=()):
    """Thrust, roll, pitch and yaw per newton of each motor; and each rotor's real thrust per newton of each motor."""
    factors, arm = ARDUPILOT[profile.frame], profile.arm_m
    columns = [
        (1, roll * arm * math.sqrt(3) / 2, arm / 2 if pitch > 0 else -arm, yaw * profile.rotor.yaw_torque_m)
        for roll, pitch, yaw, _ in factors
    ]
    real = np.eye(6)
    for lower, (roll, pitch, _, on_top) in enumerate(factors):
        upper = next(i for i, other in enumerate(factors) if other[:2] == (roll, pitch) and other[3])
        if not on_top and lower + 1 not in dead:
            real[lower, upper] = -profile.rotor.coaxial_loss
    return np.array(columns).T @ real, real


def demands(seed, count=60):
    generator = np.random.default_rng(seed)
    for scale in np.geomspace(0.05, 4, count):  # from well inside the limits to far beyond them
        yield np.array([generator.uniform(-5, 55), *generator.normal(0, scale, 2), generator.normal(0, scale / 8)])


@pytest.mark.parametrize("frame", ARDUPILOT)
@pytest.mark.parametrize("dead", [(), (1,), (2,), (3,), (4,), (5,), (6,), (1, 4)])
@pytest.mark.parametrize("coaxial_loss", [0, 0.15])
def test_it_agrees_with_bounded_least_squares(frame, dead, coaxial_loss):
    profile = Profile(frame=frame, rotor=Rotor(coaxial_loss=coaxial_loss))
    mixer, (matrix, _) = Mixer(profile, dead), effectiveness(profile, dead)
    alive = [motor for motor in range(6) if motor + 1 not in dead]
    priorities = np.array([1e2, 1e6, 1e6, 1])
    # With a coaxial loss, least squares would make yaw from a lower rotor that pulls downwards.
    compared = 3 if coaxial_loss else 4
    for wanted in demands(len(dead), 25):
        thrusts = np.array(mixer.thrusts_for(wanted[0], wanted[1:]))
        assert thrusts.min() >= 0 and thrusts.max() <= 8 and not thrusts[[motor - 1 for motor in dead]].any()
        weighted = priorities[:, None] * matrix[:, alive]
        best = lsq_linear(weighted, priorities * wanted, (0, 8), method="bvls", tol=1e-15, max_iter=100).x
        np.testing.assert_allclose((matrix @ thrusts)[:compared], (matrix[:, alive] @ best)[:compared], atol=1e-3)
        np.testing.assert_allclose(mixer.wrench_of(thrusts), matrix @ thrusts, atol=1e-9)


@pytest.mark.parametrize("frame", ARDUPILOT)
@pytest.mark.parametrize("dead", [(), (1,), (4,)])
def test_yaw_gets_all_that_is_left(frame, dead):
    profile = Profile(frame=frame)
    mixer, (matrix, real) = Mixer(profile, dead), effectiveness(profile, dead)
    bounds = [(0, 0 if motor + 1 in dead else 8) for motor in range(6)]
    for wanted in demands(7, 15):
        given = matrix @ mixer.thrusts_for(wanted[0], wanted[1:])
        least, most = (
            sign * linprog(sign * matrix[3], -real, np.zeros(6), matrix[:3], given[:3], bounds).fun for sign in (1, -1)
        )
        assert given[3] == pytest.approx(np.clip(wanted[3], least, most), abs=1e-6)


@pytest.mark.parametrize("curve", [0, 0.65, 1])
def test_outputs_invert_ardupilots_thrust_curve(curve):
    mixer = Mixer(Profile(rotor=Rotor(thrust_curve=curve)))
    for thrust in np.linspace(0, 8, 17):
        spin = (mixer.output_of(thrust) - 0.15) / 0.8
        assert 8 * ((1 - curve) * spin + curve * spin**2) == pytest.approx(thrust, abs=1e-12)
