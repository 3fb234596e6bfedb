"""Rotors, sensors and links that are less than perfect, in whole flights."""

import math

import pytest

from firmware_bridge.mavlink.messages import mavlink
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.reasons import Reason
from firmware_bridge.onboard.states import State
from hil.scenarios.faults import Fault
from hil.sensors.pose import PoseSensor
from hil.vehicle._plant import Plant
from hil.vehicle._space import Space
from hil.world import World
from params.ardupilot.wanted import wanted_parameters
from params.errors import Refused
from params.profile import Profile
from params.site import Site
from planner.guidance import patterns
from tests.firmware_bridge.onboard.tapped import GUIDE, STRANGER, Tapped

BOTH = pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])


def texts(flight):
    return " ".join(each.text for each in flight.messages(flight.sent_down) if each.get_type() == "STATUSTEXT")


@pytest.mark.parametrize("delay_s", [0.12, 1])
def test_it_does_not_arm_on_a_slow_ground_link(delay_s):
    flight = Tapped(world=World(guide_delay_s=delay_s))
    with pytest.raises(Refused, match="the ground link's round trip takes"):
        flight.run()
    assert not flight.plant.has_flown and State.ARMING not in flight.states


@pytest.mark.parametrize("level", ["motors", "attitude"])
def test_a_very_noisy_accelerometer_raises_no_alarm(level):
    site = Site(output=level)
    flight = Tapped(patterns.square(site), site=site, world=World(accelerometer_noise=1.5))
    result = flight.run()
    assert (result.outcome, result.reason) == ("landed", "asked by the guide") and State.BRAKING not in flight.states


@pytest.mark.parametrize(
    ("kind", "setup"),
    [("pose-loss", {}), ("pose-yaw", {"profile": Profile(mass_kg=1.7), "site": Site(output="velocity")})],
    ids=["by its thrust", "by the poses, on a guessed profile"],
)
def test_a_vehicle_that_never_left_the_floor_is_disarmed_although_ardupilot_sees_no_landing(kind, setup):
    flight = Tapped(world=World(accelerometer_noise=6), faults=(Fault(kind, 0.1, phase="takeoff"),), **setup)
    result = flight.run()
    assert result.outcome == "landed" and not flight.plant.has_flown and not flight.plant.powered
    assert result.sim_time_s < result.transitions[2].time_s + 10


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("wander", [0.08, 0.11])
def test_rotors_whose_thrust_wanders_all_stay_in_the_mixer(wander, seed):
    flight = Tapped(patterns.square(Site()), world=World(wander=wander), seed=seed)
    assert flight.run().reason == "asked by the guide"


@BOTH
def test_a_motor_that_stops_for_a_moment_comes_back(autopilot):
    site = Site(output="attitude")
    flight, driven = Tapped(patterns.line(site, 8), site=site, autopilot=autopilot), []

    def stumble(_):
        flight.plant.weaken(3, 0 if flight.is_up_for(3) and not flight.is_up_for(3.2) else 1)
        driven.append(flight.companion.loop.driving_motors)

    result = flight.run(stumble)
    assert result.reason == "asked by the guide" and result.tracking_max_m < 0.15 and 5 < sum(driven) < 25


@pytest.mark.parametrize(("world", "is_short"), [({}, False), ({"mass_scale": 1.15, "off_centre_m": 0.02}, True)])
def test_the_margin_on_five_motors_is_measured_and_told_if_it_is_short(world, is_short):
    flight = Tapped(world=World.preset("lab", **world))
    flight.run()
    assert flight.companion.motor_margin < 1.1 if is_short else abs(flight.companion.motor_margin - 1.36) < 0.02
    assert texts(flight).count("too little thrust") == is_short


@BOTH
@pytest.mark.parametrize("fault", [Fault("motor2", 3), Fault("motor5", 1, phase="landing")], ids=str)
def test_at_level_velocity_it_takes_the_motors_when_one_stops(fault, autopilot):
    site = Site(output="velocity")
    result = Tapped(patterns.line(site, 8), site=site, autopilot=autopilot, faults=(fault,)).run()
    assert result.outcome == "landed" and result.touchdown_speed_mps < 0.6
    assert Reason.MOTOR_FAILED in [each.cause.reason for each in result.transitions]


@pytest.mark.parametrize("after_s", [0.5, 2, 3.5])
def test_a_guide_that_is_lost_during_the_take_off_ends_it(after_s):
    flight = Tapped(faults=(Fault("guide-loss", after_s, phase="takeoff"),))
    result = flight.run()
    assert (result.outcome, result.reason) == ("landed", "the guide is lost") and State.FLYING not in flight.states


@pytest.mark.parametrize(
    ("sender", "age_s", "frame", "east_m", "is_taken"),
    [
        (GUIDE, 0, mavlink.MAV_FRAME_LOCAL_NED, 1, True),
        (STRANGER, 0, mavlink.MAV_FRAME_LOCAL_NED, 1, False),
        (GUIDE, 1, mavlink.MAV_FRAME_LOCAL_NED, 1, False),
        (GUIDE, -5, mavlink.MAV_FRAME_LOCAL_NED, 1, False),
        (GUIDE, 0, mavlink.MAV_FRAME_BODY_FRD, 1, False),
        (GUIDE, 0, mavlink.MAV_FRAME_LOCAL_NED, math.nan, False),
        (GUIDE, 0, mavlink.MAV_FRAME_LOCAL_NED, 20, False),
        (GUIDE, None, mavlink.MAV_FRAME_LOCAL_NED, 1, False),  # only after the setpoints have stopped
    ],
)
def test_a_landing_spot_is_judged_like_a_setpoint(sender, age_s, frame, east_m, is_taken):
    flight = Tapped(faults=(Fault("guide-loss", 2),), world=World(guide_loss=0))

    def offer(_):
        if flight.is_up_for(2.5 if age_s is None else 0):
            stamp_us = round((flight.time_s - (age_s or 0) + 0.01) * 1e6)
            spot = {"x": 0, "y": east_m, "z": -1.2, "position_valid": 1}
            flight.say(sender, mavlink.MAVLink_landing_target_message(stamp_us, 0, frame, 0, 0, 0, 0, 0, **spot))

    assert flight.run(offer).truth[-1].position_m[0] == pytest.approx(float(is_taken), abs=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_an_oscillation_is_named_within_two_seconds_and_ardupilot_lands(seed):
    small = {"mass_kg": 0.9, "arm_m": 0.13, "radius_m": 0.21, "rotor": {"max_thrust_n": 9, "lag_s": 0.02}}
    true, too_heavy = Profile(**small, inertia_kgm2=(0.004, 0.0045, 0.007)), (0.03, 0.06, 0.031)
    flight = Tapped(
        profile=Profile(**small, inertia_kgm2=too_heavy), parameters=wanted_parameters(true, Site()), seed=seed
    )
    flight.plant = Plant(true, flight.world, Space(), (0, 0, 0), 0, seed)
    flight.sensor, driven_s = PoseSensor(flight.plant, flight.world), []
    result = flight.run(lambda _: flight.companion.loop.driving_motors and driven_s.append(flight.time_s))
    landing = next(each for each in result.transitions if each.state is State.LANDING)
    assert landing.cause.reason is Reason.OSCILLATING and landing.time_s < driven_s[0] + 2
    assert result.outcome == "landed" and driven_s[-1] < landing.time_s + 0.06 and flight.companion.grounded


def test_a_restarted_companion_never_forces_a_disarm():
    """It has not read the outputs' functions, so on this wiring it sees no thrust at all."""
    wiring = {f"SERVO{n}_FUNCTION": 0 for n in range(1, 7)} | {f"SERVO{8 + n}_FUNCTION": 32 + n for n in range(1, 7)}
    site = Site(leading={"height_m": 4})
    flight = Tapped(site=site, parameters=wiring)
    flight.during("route", 3, lambda: setattr(flight, "companion", Companion(flight.setup.profile, site)))
    result = flight.run()
    assert result.outcome == "landed" and result.touchdown_speed_mps < 0.6


@pytest.mark.parametrize("level", ["motors", "attitude"])
def test_a_hand_that_lifts_it_in_the_descent_is_not_the_floor(level):
    flight = Tapped(site=Site(output=level))
    flight.during("landing", 1, lambda: flight.plant.blow((0, 0, 0.4 * 9.81 * flight.profile.mass_kg)))
    flight.during("landing", 1.5, lambda: flight.plant.blow((0, 0, 0)))
    result = flight.run()
    assert result.outcome == "landed" and result.touchdown_speed_mps < 0.6


def test_a_motor_that_never_started_is_noticed_although_the_load_leans_the_other_way():
    flight = Tapped(world=World.preset("rough"), faults=(Fault("motor5", 1.22, phase="takeoff"),), seed=14)
    assert "motor" in flight.run().reason and State.FLYING not in flight.states
