"""Steps, gaps and corrections of the pose source, in whole flights."""

import math

import numpy as np
import pytest

from firmware_bridge.frames import to_building
from firmware_bridge.mavlink.messages import Parser, mavlink
from firmware_bridge.onboard.reasons import Reason
from firmware_bridge.onboard.states import State
from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.faults import Fault
from hil.world import World
from params.guidance import Guidance, GuideStatus
from params.site import Site
from planner.guidance import patterns
from planner.maps.building import load_building
from planner.mdp.train import train
from tests.firmware_bridge.onboard.tapped import Tapped

BOTH = pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])


@pytest.fixture(scope="module")
def table():
    return train(load_building())


class Steering:
    """Flies to a point by the position that it is given, wherever that says the vehicle is."""

    GOAL = (8, 0)

    def prepare(self, start_m):
        return 20

    def step(self, time_s, position_m, velocity_mps, following):
        ahead = np.subtract(self.GOAL, position_m[:2])
        arrived = np.hypot(*ahead) < 0.02
        return Guidance(GuideStatus.ARRIVED if arrived else GuideStatus.LEADING, (*ahead.clip(-0.7, 0.7), 0))


def causes(result):
    return [each.cause.reason for each in result.transitions]


def errors_m(flight, result, kind):
    """Of the positions that went out in one kind of message, against the truth at their own stamps."""
    heard = flight.sent_up if kind == "VISION_POSITION_ESTIMATE" else flight.sent_down
    sent = [each for each in flight.messages(heard, flight.took_off_s) if each.get_type() == kind]
    stamps_s = [each.usec / 1e6 if hasattr(each, "usec") else each.time_boot_ms / 1e3 for each in sent]
    times_s, truth = [row.time_s for row in result.truth], np.array([row.position_m for row in result.truth])
    true = np.column_stack([np.interp(stamps_s, times_s, axis) for axis in truth.T])
    errors = np.linalg.norm([to_building((each.x, each.y, each.z)) for each in sent] - true, axis=1)
    return np.array(stamps_s), errors


@pytest.mark.parametrize("size_m", [0.02, 0.04, 0.06, 0.08, 0.12, 0.2, 0.3, 0.33, 1, 2])
@pytest.mark.parametrize("seed", range(2))
def test_a_jump_of_any_size_touches_nothing_and_is_named(table, size_m, seed):
    setup = Setup(seed=seed, faults=(Fault("pose-jump", 1 + 10 * size_m % 3, size_m),))
    result = Evacuation(table, setup).flight().run()
    assert result.collisions == 0 and result.tracking_max_m < 0.1
    if size_m >= 0.08:
        jump = next(each for each in result.transitions if each.cause.reason is Reason.POSE_JUMPED)
        assert (result.outcome, jump.state) == ("landed", State.CLEARING) and Reason.ON_FLOOR in causes(result)
        assert jump.cause.detail == pytest.approx(size_m, abs=0.025)


@pytest.mark.parametrize(
    ("kind", "size"), [("pose-jump", 0.1), ("pose-jump", 2), ("pose-yaw", 45), ("pose-turn", 20), ("pose-turn", 180)]
)
def test_after_a_step_the_autopilot_and_the_ground_stay_in_the_old_frame(kind, size):
    flight = Tapped(patterns.line(Site(), 20), faults=(Fault(kind, 3, size),))
    result = flight.run()
    assert result.outcome == "landed" and "jumped" in result.reason
    stamps_s, errors = errors_m(flight, result, "VISION_POSITION_ESTIMATE")
    landed_s = next(each.time_s for each in result.transitions if each.state is State.LANDING)
    assert np.diff(stamps_s[stamps_s < landed_s]).max() < 0.25 and stamps_s.max() > landed_s
    assert np.median(errors[(flight.took_off_s + 4 < stamps_s) & (stamps_s < landed_s)]) < 0.05
    stamps_s, errors = errors_m(flight, result, "LOCAL_POSITION_NED")
    assert errors[stamps_s < landed_s].max() < 0.07


def test_waiting_does_not_get_a_jump_admitted():
    faults = Fault("pose-jump", 2, 0.1), Fault("pose-gap", 2.05, 0.8)
    assert Reason.POSE_JUMPED in causes(Tapped(faults=faults).run())


@BOTH
def test_a_pilot_keeps_the_poses_after_a_jump(autopilot):
    flight = Tapped(autopilot=autopilot, faults=(Fault("pose-jump", 2, 0.1), Fault("pilot", 2.5)))
    result = flight.run()
    after = [row for row in result.truth if row.time_s > flight.took_off_s + 2]
    assert result.outcome == "pilot" and max(math.hypot(*row.position_m[:2]) for row in after) < 0.15
    kinds = [each.get_type() for each in flight.messages(flight.sent_up, flight.took_off_s + 2.5)]
    assert kinds.count("VISION_POSITION_ESTIMATE") > 35 * (result.sim_time_s - flight.took_off_s - 2.5)


@pytest.mark.parametrize(("size_m", "stops"), [(0.1, False), (0.45, True)])
def test_a_declared_correction_is_taken_slowly_and_at_rest_if_it_is_large(size_m, stops):
    flight = Tapped(Steering(), faults=(Fault("pose-correction", 3, size_m),))
    result = flight.run()
    assert result.reason == "asked by the guide" and (Reason.POSE_CORRECTED in causes(result)) == stops
    assert math.dist(result.truth[-1].position_m[:2], Steering.GOAL) < 0.05
    _, errors = errors_m(flight, result, "LOCAL_POSITION_NED")
    assert errors[0] == pytest.approx(size_m, abs=0.03) and errors[-100] < 0.03
    assert np.abs(np.diff(errors)).max() < 0.04  # it never jumps


def test_a_declared_correction_of_over_half_a_metre_is_not_believed():
    result = Tapped(Steering(), faults=(Fault("pose-correction", 3, 0.7),)).run()
    assert result.outcome == "landed" and Reason.POSE_JUMPED in causes(result)


def test_a_source_that_is_noisier_than_stated_raises_no_alarm():
    flight = Tapped(patterns.square(Site()), world=World(pose_noise_m=0.025, pose_noise_deg=1.5))
    assert flight.run().reason == "asked by the guide" and State.BRAKING not in flight.states


@BOTH
@pytest.mark.parametrize("level", ["attitude", "velocity"])
def test_without_poses_it_comes_down_itself_also_on_five_motors(level, autopilot):
    site = Site(output=level)
    faults = Fault("pose-loss", 3), Fault("motor2", 4.5)
    flight = Tapped(patterns.line(site, 20), site=site, autopilot=autopilot, faults=faults)
    result = flight.run()
    assert flight.states[4:7] == [State.BRAKING, State.DESCENDING, State.MOTOR_OUT] and Reason.ON_FLOOR in causes(
        result
    )
    assert result.outcome == "landed" and result.touchdown_speed_mps < 0.7
    assert max(abs(row.position_m[1]) for row in result.truth) < 0.3


def test_it_comes_down_itself_and_touches_nothing_wherever_in_a_door_the_poses_stop(table):
    def fly(*faults):
        evacuation = Evacuation(table, Setup(faults=faults), (8, 8, 0))
        return evacuation, evacuation.flight()

    evacuation, flight = fly()
    rows = [row for row in flight.run().truth if row.time_s > flight.took_off_s]
    in_door_s = min(rows, key=lambda row: evacuation.space.gap_m(*row.position_m)).time_s - flight.took_off_s
    for before_s in np.arange(0, 1.6, 0.2):
        result = fly(Fault("pose-loss", in_door_s - before_s))[1].run()
        assert result.outcome == "landed" and Reason.ON_FLOOR in causes(result)


@BOTH
def test_a_rangefinder_holds_the_height_of_a_descent_without_poses(autopilot):
    site = Site(rangefinder={}, leading={"height_m": 4})
    flight, errors = Tapped(site=site, autopilot=autopilot, faults=(Fault("pose-loss", 2),)), []

    def measure(_):
        if flight.companion.state is State.DESCENDING:
            errors.append(flight.companion.navigator.position_ned[2] + flight.plant.position_m[2])

    result = flight.run(measure)
    assert result.outcome == "landed" and result.touchdown_speed_mps < 0.6
    assert len(errors) * 0.05 < 4 / 0.5 - 1 and np.abs(errors).max() < 0.06


@pytest.mark.parametrize("level", ["motors", "attitude"])
def test_an_imu_that_is_mounted_askew_costs_nothing_even_after_lost_samples(level):
    site = Site(output=level)
    flight = Tapped(patterns.square(site), site=site, world=World(trim_deg=4))

    def lose_samples(_):
        if flight.is_up_for(0) and round(flight.time_s * 20) % 30 == 0:
            send, until_s = flight.downlink.send, flight.time_s + 0.03
            flight.downlink.send = lambda now_s, data: send(now_s, data if now_s > until_s else b"")

    result = flight.run(lose_samples)
    assert result.reason == "asked by the guide" and result.tracking_max_m < 0.05


@BOTH
def test_on_a_stair_without_poses_the_propellers_stop_as_soon_as_it_is_down(autopilot):
    setup = Setup(site=Site(), seed=2, autopilot=autopilot, faults=(Fault("pose-loss", 7.5),))
    result = Evacuation(train(load_building("two-floors")), setup, (7.5, 7.2, 3)).flight().run()
    descending, *_, landed = (each for each in result.transitions if each.state > State.BRAKING)
    assert result.on_stair and Reason.ON_FLOOR in causes(result) and landed.time_s < descending.time_s + 5


def test_a_rangefinder_that_sticks_does_not_harden_a_landing_without_poses():
    flight, parser = Tapped(site=Site(rangefinder={}), faults=(Fault("pose-loss", 2),)), Parser()
    send, stuck = flight.downlink.send, {}

    def sticking(now_s, data):
        for message_id, _, _, frame in parser.frames(data):
            sticks = message_id == mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR and flight.is_up_for(1)
            send(now_s, stuck.setdefault(message_id, frame) if sticks else frame)

    flight.downlink.send = sticking
    result = flight.run()
    assert stuck and result.outcome == "landed" and result.touchdown_speed_mps < 0.6


@pytest.mark.parametrize(
    "faults", [(Fault("pose-jump", 1, phase="landing"),), (Fault("pilot", 1), Fault("pose-jump", 2))], ids=str
)
def test_a_jump_grounds_the_vehicle_even_if_the_flight_was_ending_anyway(faults):
    flight = Tapped(faults=faults)
    flight.run()
    assert "jumped" in flight.companion.grounded


def test_it_leaves_a_stair_after_a_jump_of_a_slow_source():
    setup = Setup(seed=2, world=World(pose_period_s=0.1), faults=(Fault("pose-jump", 7.5, 0.3),))
    result = Evacuation(train(load_building("two-floors")), setup, (7.5, 7.2, 3)).flight().run()
    assert result.outcome == "landed" and Reason.CLEARED in causes(result) and not result.on_stair


def test_poses_that_come_and_go_do_not_keep_it_hovering():
    flight = Tapped(patterns.line(Site(), 20))
    flight.sensor.fault = lambda pose: None if flight.is_up_for(2) and pose.time_s % 0.6 < 0.3 else pose
    result = flight.run()
    assert (result.outcome, result.reason) == ("landed", "braking took too long")


@pytest.mark.parametrize("seed", range(3))
def test_a_source_that_wanders_more_than_stated_is_still_landed_on(seed):
    flight, random, error = Tapped(patterns.line(Site(), 30), seed=seed), np.random.default_rng(seed), np.zeros(3)

    def wandering(pose):
        error[:] = 0.975 * error + random.normal(0, 0.03 * math.sqrt(1 - 0.975**2), 3)  # 3 cm, over a second
        return pose._replace(position_m=tuple((pose.position_m + error).tolist()))

    flight.during("route", 1, lambda: flight.sensor.add_fault(wandering))
    result = flight.run()
    landing_s = next(each.time_s for each in result.transitions if each.state is State.LANDING)
    stamps_s, _ = errors_m(flight, result, "VISION_POSITION_ESTIMATE")
    assert result.outcome == "landed" and np.sum(abs(stamps_s - (landing_s - 0.5)) < 0.5) > 30
