"""Each monitor looks at a snapshot and raises events. None acts: the supervisor's table says what an event means."""

from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import GUIDED, LAND, MODE_NAMES
from firmware_bridge.onboard.reasons import Cause, Reason
from firmware_bridge.onboard.records import Snapshot
from firmware_bridge.onboard.states import COMMANDING, IN_CHARGE, ON_GROUND, Event, Events, State
from params import thresholds
from params.profile import Battery, Profile
from params.site import Site


def battery_problem(battery: Battery, autopilot: AutopilotStatus) -> Cause | None:
    if autopilot.charge <= battery.reserve:
        return Cause(Reason.LOW_CHARGE, autopilot.charge)
    return Cause(Reason.LOW_VOLTS, autopilot.volts) if autopilot.volts < battery.low_volts else None


def trusts_rotor_model(profile: Profile, site: Site) -> bool:
    """The flight that a profile is fitted from is flown on a guess, which makes healthy motors look weak."""
    return not (site.output == "velocity" and profile.is_guessed)


class Monitors:
    def __init__(self, profile: Profile, site: Site) -> None:
        self._battery, self._setpoint_timeout_s = profile.battery, site.links.setpoint_timeout_s
        self._trusts_rotor_model = trusts_rotor_model(profile, site)
        self._mode: int | None = None
        self._battery_good_s = self._in_air_s = 0.0  # when each was last true

    def check(self, now: Snapshot, state: State) -> Events:
        events: Events = {}
        self._check_mode(now.autopilot, state, events)
        if state in IN_CHARGE:
            self._check_links(now, events)
            self._check_poses(now, events)
            self._check_vehicle(now, state, events)
        else:
            self._battery_good_s = now.time_s
        return events

    def _check_mode(self, autopilot: AutopilotStatus, state: State, events: Events) -> None:
        mode, armed = autopilot.mode, autopilot.armed
        changed, self._mode = mode != self._mode, mode
        if not armed:
            events[Event.DISARMED] = Cause(Reason.DISARMED)
        if mode is None or not (armed if state in ON_GROUND else changed):
            return
        if mode == LAND:
            events[Event.AUTOPILOT_LANDS] = Cause(Reason.IN_LAND)
        elif mode == GUIDED and state in ON_GROUND:
            events[Event.FOUND_ARMED] = Cause(Reason.FOUND_ARMED)
        elif mode != GUIDED or state is State.LANDING:
            events[Event.PILOT_TOOK_OVER] = Cause(Reason.OTHER_MODE, MODE_NAMES.get(mode, mode))

    def _check_links(self, now: Snapshot, events: Events) -> None:
        if now.state_age_s > thresholds.STATE_STALE_S:
            events[Event.STATE_STALE] = Cause(Reason.NO_STATE)
        if now.time_s - now.autopilot.script_answered_s > thresholds.SCRIPT_SILENT_S:
            events[Event.SCRIPT_SILENT] = Cause(Reason.SCRIPT_SILENT)
        if now.setpoint_age_s > self._setpoint_timeout_s:
            events[Event.GUIDE_GAP] = Cause(Reason.NO_SETPOINT)
            if now.setpoint_age_s > thresholds.GUIDE_LOST_S:
                events[Event.GUIDE_LOST] = Cause(Reason.GUIDE_LOST)

    def _check_poses(self, now: Snapshot, events: Events) -> None:
        if problem := now.pose_problem:
            events[Event.POSE_GAP] = problem
            if now.pose_age_s > thresholds.POSE_LOST_S or problem.reason is Reason.POSE_AGAINST_IMU:
                events[Event.POSE_LOST] = problem
        if now.pose_step:
            events[Event.POSE_STEP] = now.pose_step
        room_m = thresholds.CORRECTION_IN_DOOR_M if now.landing_spot_ned else thresholds.CORRECTION_UNDER_WAY_M
        if now.pending_correction_m > room_m:
            events[Event.CORRECTION] = Cause(Reason.POSE_CORRECTED, now.pending_correction_m)

    def _check_vehicle(self, now: Snapshot, state: State, events: Events) -> None:
        if not now.touched_down:
            self._in_air_s = now.time_s
        elif now.time_s - self._in_air_s > thresholds.RUNDOWN_S:
            events[Event.TOUCHED_DOWN] = Cause(Reason.ON_FLOOR)
        if now.oscillating:
            events[Event.OSCILLATION] = Cause(Reason.OSCILLATING)
        if now.lost_motor and self._trusts_rotor_model:
            events[Event.MOTOR_LOST] = Cause(Reason.MOTOR_FAILED, now.lost_motor)
        if now.lopsided and self._trusts_rotor_model:
            events[Event.LOPSIDED] = Cause(Reason.LOPSIDED)
        is_on_five = now.holds_a_motor and self._trusts_rotor_model  # on which ArduPilot's LAND would be a fall
        if now.track_error_m > thresholds.OFF_TRACK_M and state in COMMANDING and not (is_on_five or now.touched_down):
            events[Event.OFF_TRACK] = Cause(Reason.OFF_TRACK, now.track_error_m)
        if not (problem := battery_problem(self._battery, now.autopilot)):
            self._battery_good_s = now.time_s
        elif now.time_s - self._battery_good_s > thresholds.LOW_VOLTS_S:
            events[Event.BATTERY_LOW] = problem
