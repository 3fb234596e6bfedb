"""The companion on a vehicle that its owner wired, calibrated and tuned otherwise than the defaults."""

import io

import pytest

from firmware_bridge.ground.telemetry import Telemetry
from firmware_bridge.logs.fit import fit_profile
from firmware_bridge.logs.flight_log import FlightLog, read_log
from firmware_bridge.logs.replay import replay
from firmware_bridge.mavlink.messages import mavlink
from firmware_bridge.onboard.states import State
from hil.autopilots.builtin import autopilot
from hil.flight import Flight, Setup
from hil.scenarios.faults import parse_fault
from params.ardupilot.changes import GAINS
from params.errors import Refused
from params.profile import Profile
from params.site import Site
from planner.guidance import patterns
from tests.firmware_bridge.onboard.tapped import Tapped

REORDERED = {f"SERVO{output}_FUNCTION": 32 + motor for output, motor in enumerate((2, 3, 1, 5, 4, 6), 1)}
AUXILIARY = {f"SERVO{8 + motor}_FUNCTION": 32 + motor for motor in range(1, 7)}
CALIBRATED = {"FRAME_TYPE": 0, "MOT_PWM_MIN": 1120, "MOT_PWM_MAX": 1920, "MOT_SPIN_MIN": 0.11, "MOT_THST_EXPO": 0.3}
FACTORY_TUNE = {name: value for name, value in autopilot.TUNING_DEFAULTS.items() if GAINS.fullmatch(name)}
FACTORY_TUNE |= {f"ATC_RAT_{axis}_{term}": gain for axis in ("RLL", "PIT") for term, gain in (("P", 0.1), ("D", 0.006))}


@pytest.mark.parametrize(
    ("kind", "wiring", "motor"),
    [
        *(("builtin", wiring, motor) for wiring in (REORDERED, AUXILIARY | CALIBRATED) for motor in range(1, 7)),
        pytest.param("ardupilot", REORDERED, 1, marks=pytest.mark.ardupilot),
        pytest.param("ardupilot", AUXILIARY | CALIBRATED, 4, marks=pytest.mark.ardupilot),
    ],
)
def test_a_lost_motor_is_named_rightly_however_it_is_wired(kind, wiring, motor):
    result = Tapped(autopilot=kind, parameters=wiring, faults=(parse_fault(f"motor{motor}@1"),)).run()
    assert (result.outcome, result.reason) == ("landed", f"motor {motor} has failed")
    assert result.touchdown_speed_mps < 0.6


def logged(tmp_path, setup, guide, prepare=lambda flight: None):
    flight = Flight(setup, guide, log=FlightLog(file := io.BytesIO(), setup.profile, setup.site))
    prepare(flight)
    result = flight.run()
    (tmp_path / "flight.tlog").write_bytes(file.getvalue())
    return result, read_log(tmp_path / "flight.tlog")


def test_it_flies_replays_and_fits_with_the_vehicles_own_calibration(tmp_path):
    setup = Setup(parameters=AUXILIARY | CALIBRATED)
    result, log = logged(tmp_path, setup, patterns.square(setup.site))
    usual = Tapped(patterns.square(setup.site)).run()
    assert result.tracking_rms_m < 1.3 * usual.tracking_rms_m
    assert log.profile.stated == {} and replay(log).differing == 0
    assert fit_profile(log, log.profile).profile.rotor.max_thrust_n == pytest.approx(8, rel=0.03)


def test_a_station_that_joins_in_flight_shows_the_right_outputs():
    shown = []
    for parameters in ({}, AUXILIARY | {"MOT_PWM_MIN": 1200}):
        flight, telemetry = Tapped(parameters=parameters), Telemetry(Profile(), Site())
        flight.run(lambda flight: flight.is_up_for(4))
        telemetry.hear(0, b"".join(frame for time_s, frame in flight.sent_down if time_s > flight.took_off_s))
        shown.append(telemetry.motors.values[-1])
    assert shown[1] == pytest.approx(shown[0], abs=0.08)


def test_it_steers_through_ardupilots_factory_tune_without_swinging():
    result = Tapped(patterns.square(Site()), site=Site(output="attitude"), parameters=FACTORY_TUNE).run()
    assert result.reason == "asked by the guide" and result.tracking_max_m < 0.15


def motor_commands_s(flight):
    times_s = [time_s for time_s, _ in flight.sent_up]
    return [
        t
        for t, message in zip(times_s, flight.messages(flight.sent_up, -1), strict=True)
        if getattr(message, "group_mlx", 1) == 0
    ]


@pytest.mark.parametrize(("late_ms", "lost", "drives"), [(15, False, True), (25, False, False), (25, True, True)])
def test_a_late_script_gets_the_motors_only_when_one_is_lost(late_ms, lost, drives):
    flight = Tapped(faults=(parse_fault("motor2@2"),) if lost else ())
    result = flight.run(lambda _: flight.is_up_for(1) and setattr(flight.autopilot, "script_late_ms", late_ms))
    assert result.outcome == "landed" and (max(motor_commands_s(flight)) > flight.took_off_s + 2.5) == drives
    texts = [getattr(message, "text", "") for message in flight.messages(flight.sent_down)]
    assert any("runs too late" in text for text in texts) == (late_ms > 20)


def test_a_companion_that_must_leave_the_motors_alone_does_so_and_replays(tmp_path):
    setup = Setup(site=Site(output="attitude"), faults=(parse_fault("motor2@1"),))
    _, log = logged(tmp_path, setup, patterns.hover(setup.site), lambda flight: flight.companion.leave_motors_alone())
    commands = (
        each.frame for each in log.records() if each.message_id == mavlink.MAVLINK_MSG_ID_SET_ACTUATOR_CONTROL_TARGET
    )
    assert {frame[50] for frame in commands} == {3} and replay(log).differing == 0  # keep-alives only


@pytest.mark.parametrize(
    ("low_volts", "volts", "fits"),
    [(10.8, 13.05, True), (10.8, 13.4, False), (10.8, 16.8, False), (13.2, 16.8, True), (14.4, 22.2, False)],
)
def test_a_pack_with_more_cells_than_the_profiles_does_not_fly(low_volts, volts, fits):
    flight = Tapped(profile=Profile(battery={"low_volts": low_volts}))
    if fits:
        flight.run(lambda _: flight.autopilot.set_battery(volts) or State.READY in flight.states)
    else:
        with pytest.raises(Refused, match=r"is no \dS pack"):
            flight.run(lambda _: flight.autopilot.set_battery(volts))
    assert (State.READY in flight.states) == fits


def test_firmware_that_refuses_the_imus_stream_is_blamed_and_not_the_cable(monkeypatch):
    accept = autopilot.BuiltinAutopilot._set_interval
    monkeypatch.setattr(
        autopilot.BuiltinAutopilot,
        "_set_interval",
        lambda self, *asked: (
            autopilot.DENIED if asked[0] == mavlink.MAVLINK_MSG_ID_HIGHRES_IMU else accept(self, *asked)
        ),
    )
    with pytest.raises(Refused, match=r"refuses to send HIGHRES_IMU.*4\.6"):
        Tapped().run()
