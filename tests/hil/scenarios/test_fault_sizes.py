"""What each fault does to the simulated hardware, whatever the flight code makes of it."""

import math
import random

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from firmware_bridge.onboard.states import State
from hil.experiments.campaign import draw_faults
from hil.experiments.identity import EVERY_FAULT, Plan
from hil.flight import Flight, Setup
from hil.scenarios.faults import Fault, parse_fault
from params.errors import BadInput
from params.pose import Pose
from planner.guidance import patterns

LEVEL = (1.0, 0.0, 0.0, 0.0)


def source_with(*faults, seed=0):
    """The pose that the source reports of a true position, at a time after the take-off."""
    setup = Setup(faults=tuple(map(parse_fault, faults)), seed=seed)
    flight = Flight(setup, patterns.hover(setup.site))
    flight.follow_phases(State.FLYING)

    def report(time_s, position_m=(0.0, 0.0, 0.0)):
        flight.time_s = time_s
        flight.run_timers()
        return flight.sensor.fault(Pose(time_s, position_m, LEVEL))

    return report


def test_a_jump_has_its_size_and_any_direction():
    jumps = np.array([source_with("pose-jump=0.2@1", seed=seed)(1).position_m for seed in range(60)])
    assert np.linalg.norm(jumps, axis=1) == pytest.approx(0.2)
    assert all(stats.kstest(axis, "uniform", (-0.2, 0.4)).pvalue > 0.01 for axis in jumps.T)


def test_a_turn_of_the_frame_turns_the_track_with_the_heading():
    report = source_with("pose-turn=30@1")
    assert report(1, (5, 2, 1)).position_m == (5, 2, 1)
    later = report(2, (6, 2, 1))
    turn = Rotation.from_quat(np.roll(later.quaternion_wxyz, -1))
    assert math.degrees(turn.magnitude()) == pytest.approx(30)
    assert later.position_m == pytest.approx(np.add((5, 2, 1), turn.apply((1, 0, 0))))


@pytest.mark.parametrize(("seed", "off_m"), [(0, [0.1, 0.1, 0.1, 0]), (1, [0, 0.05, 0.1, 0])])
def test_a_correction_ends_an_error_and_is_declared(seed, off_m):
    poses = list(map(source_with("pose-correction=0.1@10", seed=seed), (0, 7.5, 9.99, 10)))
    assert [math.hypot(*pose.position_m) for pose in poses] == pytest.approx(off_m, abs=1e-3)
    assert [pose.reset_counter for pose in poses] == [0, 0, 0, 1]


def test_the_end_of_one_fault_leaves_the_other():
    report = source_with("pose-jump=0.5@1", "pose-gap=0.3@2")
    assert report(1) and not report(2) and not report(2.25)
    assert math.hypot(*report(2.35).position_m) == pytest.approx(0.5)


def test_faults_strike_in_the_take_off_and_in_the_landing():
    setup = Setup(faults=(parse_fault("gust=0.5@takeoff+4"), parse_fault("gust=0.5@landing+2")))
    flight, heights_m = Flight(setup, patterns.line(setup.site, 1)), {}
    flight.run(lambda _: heights_m.setdefault(len(flight.struck), flight.plant.position_m[2]) is None)
    assert 0.05 < heights_m[1] < 1 and 0.05 < heights_m[2] < 1


def test_a_campaign_draws_sizes_evenly_in_the_logarithm_and_prints_them_exactly():
    plan, chance = Plan(Setup(), EVERY_FAULT, ("motors",), pairs=True), random.Random(0)
    pairs = [draw_faults(plan, "pose-jump", 30, chance) for _ in range(500)]
    assert stats.kstest([first.size for first, _ in pairs], "loguniform", (0.02, 2)).pvalue > 0.01
    assert {first.phase for first, _ in pairs} == {"takeoff", "route", "landing"}
    assert all(parse_fault(str(fault)) == fault for pair in pairs for fault in pair)
    assert draw_faults(plan, "gust=3", 30, chance)[0].size == 3


@pytest.mark.parametrize(
    "text", ["gust=0@1", "gust=x@1", "gust=nan@1", "weak1=2@1", "pilot=1@1", "gust@soon+1", "gust"]
)
def test_a_bad_fault_is_refused(text):
    with pytest.raises(BadInput):
        parse_fault(text)


def test_a_bad_fault_is_refused_from_python_before_the_flight():
    with pytest.raises(BadInput, match="no fault is called"):
        Flight(Setup(faults=(Fault("gale", 1),)), patterns.hover(Setup().site))
