"""Each fault, flown down a corridor 2 m wide, on both autopilots."""

import math

import pytest

from firmware_bridge.onboard.states import State
from firmware_bridge.onboard.take_off import OVERSHOOT_M, PROVING_HEIGHT_M
from hil.flight import Flight, Setup
from hil.scenarios.faults import Fault
from hil.world import World
from params.profile import Profile, Rotor
from params.site import Site
from planner.guidance import patterns

HALF_CORRIDOR_M = 1 - Profile().radius_m
FAULT_S = 4.0
BOTH = pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])


def fly(kind, level="attitude", autopilot="builtin", *, hovering=False, **more):
    site = Site(output=level)
    setup = Setup(site=site, autopilot=autopilot, faults=(Fault(kind, FAULT_S),), **{"seed": len(kind), **more})
    flight = Flight(setup, patterns.hover(site) if hovering else patterns.line(site, 8))
    result = flight.run()
    return result, [row.position_m for row in result.truth if row.time_s >= flight.took_off_s + FAULT_S]


def states(result):
    return [transition.state for transition in result.transitions]


def assert_lands_on_five(result, track, motor, hovering):
    assert (result.outcome, result.reason) == ("landed", f"motor {motor} has failed")
    assert max(math.hypot(x * hovering, y) for x, y, _ in track) < 0.35 and result.tracking_max_m < 0.35
    assert result.touchdown_speed_mps < 0.6
    assert result.transitions[-2].reason == "on the floor"  # it stayed in GUIDED all the way down


@BOTH
@pytest.mark.parametrize("hovering", [True, False], ids=["hover", "cruise"])
@pytest.mark.parametrize("level", ["motors", "attitude"])
@pytest.mark.parametrize("motor", range(1, 7))
def test_a_stopped_motor(motor, level, hovering, autopilot):
    assert_lands_on_five(*fly(f"motor{motor}", level, autopilot, hovering=hovering, seed=motor), motor, hovering)


@pytest.mark.parametrize("motor", range(1, 7))
@pytest.mark.parametrize(
    ("kind", "profile"),
    [
        ("weak", Profile()),
        ("motor", Profile(frame="Y6A")),
        ("motor", Profile(frame="Y6F", inertia_kgm2=(0.03, 0.03, 0.06))),
        ("motor", Profile(rotor=Rotor(max_thrust_n=7.07))),  # the least margin that is said to be enough
    ],
)
def test_weak_motors_and_other_vehicles(kind, profile, motor):
    assert not profile.thrust_warning
    assert_lands_on_five(*fly(f"{kind}{motor}", profile=profile), motor, hovering=False)


@pytest.mark.ardupilot
@pytest.mark.parametrize("frame", ["Y6A", "Y6F"])
def test_ardupilots_own_mixer_confirms_the_other_motor_orders(frame):
    profile = Profile(frame=frame, inertia_kgm2=(0.03, 0.03, 0.06))
    assert_lands_on_five(*fly("motor1", "attitude", "ardupilot", profile=profile), 1, hovering=False)


@BOTH
@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("pose-loss", "silent"),
        ("pose-jump", "jumped by"),
        ("guide-loss", "the guide is lost"),
        ("companion-loss", "the companion stopped"),
        ("battery", "the battery is at"),
        ("gust", "asked by the guide"),
    ],
)
def test_it_lands_in_the_corridor(kind, reason, autopilot):
    result, track = fly(kind, "motors" if autopilot == "builtin" else "attitude", autopilot)
    assert result.outcome == "landed" and reason in result.reason
    assert max(abs(y) for _, y, _ in track) < HALF_CORRIDOR_M
    assert max(z for _, _, z in track) < 1.35  # it never climbs


@pytest.mark.parametrize("level", ["motors", "attitude", "velocity"])
@pytest.mark.parametrize(
    "kind", ["pose-loss", "pose-freeze", "pose-nan", "pose-delay", "pose-yaw", "guide-loss", "companion-loss"]
)
def test_it_stops_within_the_distance_that_the_guide_allows(kind, level):
    result, track = fly(kind, level)
    site, limits = Site(), Profile().limits
    reaction_s = site.links.guide_delay_s + site.links.setpoint_timeout_s + 0.15
    assert result.outcome == "landed"
    assert track[-1][0] - track[0][0] < 1.2 * reaction_s + 1.2**2 / (2 * limits.braking_mps2)
    assert max(abs(y) for _, y, _ in track) < HALF_CORRIDOR_M


@BOTH
def test_the_pilot_ends_the_flight(autopilot):
    result, _ = fly("pilot", autopilot=autopilot)
    assert result.outcome == "pilot" and states(result)[-2:] == [State.PILOT, State.LANDED]


@pytest.mark.parametrize("kind", ["companion-stall", "corrupt"])
def test_it_flies_on_through_a_stall_and_through_corrupt_bytes(kind):
    result, track = fly(kind, "motors")
    assert result.reason == "asked by the guide" and result.tracking_max_m < 0.05
    assert track[-1][0] == pytest.approx(8, abs=0.05)


def test_it_rides_out_a_short_gap_in_the_poses():
    result, _ = fly("pose-gap")
    assert states(result)[3:6] == [State.FLYING, State.BRAKING, State.FLYING]


@pytest.mark.parametrize("level", ["motors", "attitude"])
@pytest.mark.parametrize(("mass", "inertia"), [(0.8, 0.8), (0.8, 1.2), (1.2, 0.8), (1.2, 1.2)])
def test_a_sudden_stop_stays_calm_at_the_corners_of_the_model_error(mass, inertia, level):
    inertias = {f"{axis}_inertia_scale": inertia for axis in ("roll", "pitch", "yaw")}
    result, _ = fly("guide-loss", level, world=World(mass_scale=mass, autopilot_delay_s=0.02, **inertias))
    assert result.reason == "the guide is lost" and result.tracking_max_m < 0.08


@pytest.mark.parametrize("seconds", [3, 10, 15, 40])
@pytest.mark.parametrize("motor", range(1, 7))
def test_a_motor_that_fades_at_any_rate_ends_in_a_soft_landing(motor, seconds):
    site = Site()
    flight = Flight(Setup(site=site), patterns.hover(site, 60))
    result = flight.run(lambda _: flight.plant.weaken(motor, min(max(1 - (flight.time_s - 13) / seconds, 0), 1)))
    assert result.outcome == "landed" and "motor" in result.reason and result.touchdown_speed_mps < 0.6


@BOTH
@pytest.mark.parametrize("motor", [1, 4])
def test_it_never_climbs_on_a_motor_that_was_dead_from_the_start(motor, autopilot):
    flight = Flight(Setup(site=Site(), autopilot=autopilot), patterns.hover(Site()))
    flight.plant.weaken(motor, 0)
    result = flight.run()
    assert State.FLYING not in states(result) and max(row.position_m[2] for row in result.truth) < 0.5
    assert result.outcome == "landed" and result.sim_time_s < flight.companion.transitions[2].time_s + 20


@BOTH
def test_it_notices_at_once_that_the_autopilots_own_position_has_gone(autopilot):
    site = Site(pose={"source": "autopilot"})
    flight = Flight(
        Setup(site=site, autopilot=autopilot, faults=(Fault("pose-loss", FAULT_S),)), patterns.line(site, 20)
    )
    result = flight.run()
    braking = next(each for each in result.transitions if each.state is State.BRAKING)
    assert result.outcome == "landed" and braking.time_s < flight.took_off_s + FAULT_S + 0.7
    assert max(abs(row.position_m[1]) for row in result.truth) < HALF_CORRIDOR_M


@pytest.mark.parametrize("level", ["motors", "attitude"])
def test_a_vibrating_imu_raises_no_alarm_and_hides_no_lost_motor(level):
    noisy = {
        "world": World(accelerometer_noise=0.5, gyro_noise=0.02),
        "profile": Profile(imu={"accelerometer_noise": 0.04}),
    }
    result, _ = fly("gust", level, **noisy)
    assert result.reason == "asked by the guide" and result.tracking_max_m < 0.06
    assert_lands_on_five(*fly("motor2", level, **noisy), 2, hovering=False)


@BOTH
@pytest.mark.parametrize("seconds", [2.0, 60.0])
def test_poses_that_freeze_before_the_lift_off_keep_it_near_the_floor(seconds, autopilot):
    site = Site(output="attitude")
    setup = Setup(site=site, autopilot=autopilot, faults=(Fault("pose-freeze", 0.5, seconds, "takeoff"),))
    result = Flight(setup, patterns.hover(site)).run()
    assert result.outcome == "landed" and "frozen" in result.reason
    assert max(row.position_m[2] for row in result.truth) < PROVING_HEIGHT_M + OVERSHOOT_M
