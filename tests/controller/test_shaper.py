import numpy as np
import pytest

from controller import Shaper
from params.profile import Limits

LIMITS, DT = Limits(), 0.005


def run(shaper, seconds):
    return np.array([shaper.step(DT) for _ in range(round(seconds / DT))])


@pytest.mark.parametrize("seed", range(10))
def test_wild_setpoints_stay_within_the_limits_and_the_box(seed):
    generator, shaper = np.random.default_rng(seed), Shaper(LIMITS, (-3, -3, -2), (3, 3, 0))
    shaper.restart((0, 0, -1))
    rows = []
    for _ in range(40):
        position = tuple(generator.normal(0, 6, 3)) if generator.random() < 0.5 else None
        shaper.set(tuple(generator.normal(0, 4, 3)), position, tuple(generator.normal(0, 5, 3)))
        rows.append(run(shaper, generator.uniform(0.05, 2)))
    track = np.concatenate(rows)
    assert np.abs(track[:, :2]).max() < 3.05 and track[:, 2].min() > -2.05 and track[:, 2].max() < 0.05
    assert np.linalg.norm(track[:, 3:5], axis=1).max() < 1.05 * LIMITS.speed_mps
    assert np.linalg.norm(track[:, 6:9], axis=1).max() <= LIMITS.acceleration_mps2 + 1e-9
    assert np.linalg.norm(track[:, 9:12], axis=1).max() <= LIMITS.jerk_mps3 + 1e-9
    assert np.abs(track[:, 13]).max() <= np.radians(LIMITS.yaw_rate_dps) + 1e-9
    np.testing.assert_allclose(np.diff(track[:, :3], axis=0) / DT, (track[1:, 3:6] + track[:-1, 3:6]) / 2, atol=1e-4)


def test_velocity_alone_is_integrated_and_turns_the_heading():
    shaper = Shaper(LIMITS)
    shaper.restart((0, 0, 0))
    shaper.set((0, 1, 0))
    moving = run(shaper, 6)[-1]
    assert moving[4] == pytest.approx(1) and 5.3 < moving[1] < 6 and moving[12] == pytest.approx(np.pi / 2, abs=1e-3)
    shaper.set((0, 0, 0))
    stopped = run(shaper, 4)[-1]
    assert stopped[1] - moving[1] < 0.5 and stopped[12] == pytest.approx(np.pi / 2, abs=1e-3)


def test_smooth_setpoints_pass_through_without_lag():
    shaper, errors = Shaper(LIMITS), []
    shaper.restart((0, 0, 0), (1, 0, 0))
    for time in np.arange(0, 10, 0.05):
        shaper.set((np.cos(time), 0, 0), (np.sin(time), 0, 0), (-np.sin(time), 0, 0))
        errors.append(run(shaper, 0.05)[-1, 0] - np.sin(time + 0.05))
    assert np.abs(errors[40:]).max() < 0.001


def test_a_position_alone_is_flown_to_straight_with_no_overshoot():
    shaper = Shaper(LIMITS)
    shaper.restart((0, 0, 0))
    shaper.set((0, 0, 0), (2, 1, 0), speed_mps=0.4)
    track = run(shaper, 10)
    np.testing.assert_allclose(track[:, 0], 2 * track[:, 1], atol=1e-9)
    assert track[:, 0].max() < 2.002 and track[-1, 0] == pytest.approx(2, abs=1e-3)
