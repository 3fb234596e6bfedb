"""Runs the supervisor's table: notices the events, and does what each state asks."""

import math
from collections import deque
from collections.abc import Callable

from controller import Tracker
from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import AUTOPILOT, GUIDED, LAND, MODE_NAMES, mavlink
from firmware_bridge.mavlink.requests import Request, Requests
from firmware_bridge.onboard._loop import ControlLoop
from firmware_bridge.onboard.pose_feed import PoseFeed
from firmware_bridge.onboard.supervisor import (
    COMMANDING,
    IN_CHARGE,
    ON_GROUND,
    UNDER_WAY,
    Event,
    State,
    Transition,
    decide,
)
from firmware_bridge.onboard.take_off import PROVING_HEIGHT_M, TakeOff
from params.files import Vector
from params.profile import Profile
from params.site import Site

STATE_STALE_S = 0.2
POSE_GAP_S, POSE_LOST_S = 0.2, 1.0
GUIDE_LOST_S = 2.0
SCRIPT_SILENT_S = 1.0
RECOVERY_S = 0.5
LOW_VOLTS_S = 1.0  # longer than the sag of a manoeuvre
OFF_TRACK_M = 0.6
AT_REST_MPS = 0.05
REFUGE_SPEED_MPS, REFUGE_RANGE_M = 0.4, 15.0
RUNDOWN_S = 0.3
LAND_PATIENCE_S = 1.0  # then the companion falls silent, so that the script lands
TIME_LIMITS_S = {State.ARMING: 10, State.TAKING_OFF: 30, State.CLEARING: 23, State.DESCENDING: 60, State.MOTOR_OUT: 60}
STILL = (0.0, 0.0, 0.0)

_FLIGHT_COMMANDS = (mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, mavlink.MAV_CMD_NAV_TAKEOFF)
_NEEDS_A_PERSON = (Event.MOTOR_LOST, Event.LOPSIDED, Event.POSE_LOST, Event.OFF_TRACK)


class Mission:
    def __init__(
        self,
        profile: Profile,
        site: Site,
        loop: ControlLoop,
        tracker: Tracker,
        feed: PoseFeed | None,
        requests: Requests,
        announce: Callable[[Transition], None],
    ) -> None:
        self._profile, self._site, self._loop, self._tracker = profile, site, loop, tracker
        self._feed, self._requests, self._announce = feed, requests, announce
        self.status = AutopilotStatus()
        self.state = State.CHECKING
        self.transitions: deque[Transition] = deque(maxlen=1000)
        self.refuge_ned: Vector | None = None
        self.grounded = ""  # why it must not fly again until someone has looked, and restarted the process
        self._entered_s = 0.0
        self._request: Request | None = None  # the command that this state waits for
        self._goal_ned: Vector | None = None
        self._take_off = TakeOff(tracker, site.leading.height_m, 0.0)
        self._known_mode: int | None = None
        # When each of these was last seen to be false
        self._gap_s = self._volts_low_s = self._airborne_s = self._had_position_s = 0.0
        loop.sends_attitude = site.output != "velocity"
        loop.sends_motors = site.output == "motors"
        # The flight that a profile is fitted from is flown on a guess, which makes healthy motors look weak.
        self._trusts_rotor_model = not (site.output == "velocity" and profile.is_guessed)

    def update(self, now_s: float, events: dict[Event, str]) -> None:
        """`events` are those that the mission cannot notice by itself: commands, checks, a reboot."""
        self._notice_autopilot(events)
        if self.state in IN_CHARGE:
            self._notice_faults(now_s, events)
        if reason := self._progress(now_s):
            events[Event.STEP_DONE] = reason
        # A fault that has just sent the vehicle to one state may send it on at once.
        while transition := decide(now_s, self.state, events):
            events = {event: why for event, why in events.items() if event in (Event.POSE_LOST, Event.HAND_OVER)}
            self._enter(transition)
        self._allow(now_s)

    def battery_problem(self) -> str:
        battery = self._profile.battery
        if self.status.charge <= battery.reserve:
            return f"the battery is at {self.status.charge:.0%}"
        return f"the battery is at {self.status.volts:.1f} V" if self.status.volts < battery.low_volts else ""

    def pose_age_s(self, now_s: float) -> float:
        if self._feed:
            return now_s - self._feed.accepted_s
        if self.status.has_position and self.status.is_aided:
            self._had_position_s = now_s
        return now_s - self._had_position_s

    @property
    def _is_commanding(self) -> bool:
        return self.state in COMMANDING or (self.state is State.TAKING_OFF and self._take_off.is_ours)

    @property
    def _pose_is_contradicted(self) -> bool:
        return self._feed is not None and self._feed.contradicted

    def pose_problem(self, now_s: float) -> str:
        if self.pose_age_s(now_s) <= POSE_GAP_S and not self._pose_is_contradicted:
            return ""
        return self._feed.problem if self._feed else "the autopilot has lost its own position"

    def guide_is_fresh(self, now_s: float) -> bool:
        return now_s - self._loop.setpoint_time <= self._site.links.setpoint_timeout_s

    def _notice_autopilot(self, events: dict[Event, str]) -> None:
        mode, armed = self.status.mode, self.status.armed
        changed, self._known_mode = mode != self._known_mode, mode
        if not armed:
            events[Event.DISARMED] = "disarmed"
        if mode is None or not (armed if self.state in ON_GROUND else changed):
            return
        if mode == LAND:
            events[Event.AUTOPILOT_LANDS] = "the autopilot is in LAND"
        elif mode == GUIDED and self.state in ON_GROUND:
            events[Event.FOUND_ARMED] = "found armed in GUIDED"
        elif mode != GUIDED or self.state is State.LANDING:
            events[Event.PILOT_TOOK_OVER] = f"the mode is {MODE_NAMES.get(mode, mode)}"

    def _notice_faults(self, now_s: float, events: dict[Event, str]) -> None:
        loop, watch = self._loop, self._tracker.watch
        if now_s - loop.state_time > STATE_STALE_S:
            events[Event.STATE_STALE] = "no fresh state from the autopilot"
        if not watch.touched_down:
            self._airborne_s = now_s
        elif now_s - self._airborne_s > RUNDOWN_S:
            events[Event.TOUCHED_DOWN] = "on the floor"
        if watch.lost_motor and self._trusts_rotor_model:
            events[Event.MOTOR_LOST] = f"motor {watch.lost_motor} has failed"
        if watch.lopsided and self._trusts_rotor_model:
            events[Event.LOPSIDED] = "a motor is fading, or the load has shifted"
        if problem := self.pose_problem(now_s):
            events[Event.POSE_GAP] = problem
            if self.pose_age_s(now_s) > POSE_LOST_S or self._pose_is_contradicted:
                events[Event.POSE_LOST] = problem
        if not self.guide_is_fresh(now_s):
            events[Event.GUIDE_GAP] = "no good setpoint from the guide"
            if now_s - loop.setpoint_time > GUIDE_LOST_S:
                events[Event.GUIDE_LOST] = "the guide is lost"
        if problem or Event.GUIDE_GAP in events:
            self._gap_s = now_s
        if (error_m := self._track_error_m()) > OFF_TRACK_M:
            events[Event.OFF_TRACK] = f"{error_m:.1f} m off the track"
        if self._request and self._request.failed:
            events[Event.TIMED_OUT] = self.status.objection or f"the autopilot refused {self.state.label}"
        elif self.state is State.TAKING_OFF and (problem := self._take_off.problem(now_s)):
            events[Event.TIMED_OUT] = problem
        elif now_s - self._entered_s > TIME_LIMITS_S.get(self.state, math.inf):
            events[Event.TIMED_OUT] = f"{self.state.label} took too long"
        if not loop.sends_attitude:
            events[Event.HAND_OVER] = "ArduPilot lands at this output level"
        if now_s - self.status.script_answered_s > SCRIPT_SILENT_S:
            events[Event.SCRIPT_SILENT] = "the autopilot's script is silent"
        problem = self.battery_problem()
        if not problem:
            self._volts_low_s = now_s
        elif now_s - self._volts_low_s > LOW_VOLTS_S:
            events[Event.BATTERY_LOW] = problem

    def _track_error_m(self) -> float:
        if self.state is State.TAKING_OFF:
            return self._take_off.drift_m
        return self._tracker.error_m if self.state in COMMANDING else 0.0

    def _progress(self, now_s: float) -> str:
        """Does the state's next step. Returns why the state is finished, once it is."""
        status, tracker = self.status, self._tracker
        match self.state:
            case State.ARMING if status.mode == GUIDED:
                if status.armed:
                    return "armed"
                if self._request and self._request.command == mavlink.MAV_CMD_DO_SET_MODE:
                    self._ask(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            case State.TAKING_OFF:
                if self._take_off.step(now_s, in_air=status.landed_state == mavlink.MAV_LANDED_STATE_IN_AIR):
                    return "at flight height"
            case State.BRAKING if now_s - self._gap_s > RECOVERY_S:
                return "poses and setpoints are good"
            case State.CLEARING if tracker.reference_speed_mps < AT_REST_MPS:
                return self._clear_the_way()
            case State.MOTOR_OUT if not tracker.descending:
                overdue = now_s - self._entered_s > TIME_LIMITS_S[State.CLEARING]
                at_rest = tracker.reference_speed_mps < AT_REST_MPS
                if overdue or self.pose_problem(now_s) or (at_rest and self._clear_the_way()):
                    self._descend()
            case State.LANDING if status.armed and status.mode == GUIDED and not self._request:
                self._ask(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, LAND)
            case State.LANDED if now_s - self._entered_s > 3:
                return "at rest"
        return ""

    def _clear_the_way(self) -> str:
        here = self._tracker.reference_ned()
        if self._goal_ned is None:
            if self.refuge_ned is None or not math.dist(self.refuge_ned, here) < REFUGE_RANGE_M:
                return "at rest"
            self._goal_ned = self.refuge_ned
            self._tracker.shaper.go_to(self._goal_ned, REFUGE_SPEED_MPS)
        return "clear of doors and stairs" if math.dist(self._goal_ned, here) < 0.1 else ""

    def _descend(self) -> None:
        self._tracker.descending = True
        self._tracker.shaper.set((0.0, 0.0, self._profile.limits.descent_mps))

    def _ask(self, command: int, *parameters: float) -> None:
        self._requests.cancel(*_FLIGHT_COMMANDS)
        self.status.objection = ""
        self._request = self._requests.add(AUTOPILOT, command, *parameters, tries=10, insist=True)

    def _enter(self, transition: Transition) -> None:
        was_commanding, state, tracker = self._is_commanding, transition.state, self._tracker
        # On five motors it still leaves a door or stair, unless the fault is one that the mixer cannot allow for.
        is_in_the_way = self.refuge_ned is not None and self.state in (*UNDER_WAY, State.CLEARING)
        may_clear_on_five = is_in_the_way and transition.event is Event.MOTOR_LOST and not self._profile.thrust_warning
        self.state, self._entered_s = state, transition.time_s
        self.transitions.append(transition)
        if transition.event in _NEEDS_A_PERSON:
            self.grounded = self.grounded or transition.reason
        self._requests.cancel(*_FLIGHT_COMMANDS)
        self._request = self._goal_ned = None
        if state in COMMANDING and not was_commanding:
            tracker.take_over()
        tracker.descending = False
        tracker.shaper.set(STILL)
        if state is State.DESCENDING or (state is State.MOTOR_OUT and not may_clear_on_five):
            self._descend()
        elif state is State.ARMING:
            self._volts_low_s = transition.time_s
            # The take-off's height counts from home, which arming leaves alone once anyone has set it.
            self._requests.add(AUTOPILOT, mavlink.MAV_CMD_DO_SET_HOME, 1)
            self._ask(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, GUIDED)
        elif state is State.TAKING_OFF:
            self._take_off = TakeOff(tracker, self._site.leading.height_m, transition.time_s)
            self._ask(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, PROVING_HEIGHT_M)
        elif state is State.LANDING:
            self._progress(transition.time_s)
        elif state in ON_GROUND:
            tracker.airborne = False
        self._announce(transition)

    def _allow(self, now_s: float) -> None:
        """Tells the 200 Hz loop what it may send."""
        loop, state = self._loop, self.state
        handing_over = (
            state is State.LANDING and self.status.mode == GUIDED and now_s - self._entered_s < LAND_PATIENCE_S
        )
        if state is State.LANDING and self.status.mode == LAND:
            self._requests.cancel(*_FLIGHT_COMMANDS)
        loop.commanding = self._is_commanding or (handing_over and loop.commanding)
        loop.following = state is State.FLYING
        loop.keep_alive = state in IN_CHARGE or state in ON_GROUND or handing_over
        loop.may_take_motors = loop.sends_attitude and now_s - self.status.script_answered_s <= SCRIPT_SILENT_S
