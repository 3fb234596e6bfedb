"""Runs the table of states: takes a snapshot and its events, and says in an `Authority` what may be sent."""

import math
from collections import deque

from firmware_bridge.mavlink.messages import GUIDED, LAND
from firmware_bridge.onboard.monitors import trusts_rotor_model
from firmware_bridge.onboard.reasons import Cause, Reason
from firmware_bridge.onboard.records import Authority, AutopilotRequest, Setpoint, Snapshot
from firmware_bridge.onboard.states import (
    COMMANDING,
    IN_CHARGE,
    ON_GROUND,
    TIME_LIMITS_S,
    UNDER_WAY,
    Event,
    Events,
    State,
    Transition,
    decide,
)
from firmware_bridge.onboard.take_off import TakeOff
from params import thresholds
from params.files import Vector
from params.profile import Profile
from params.site import Site

AT_REST_MPS = 0.05
AT_SPOT_M = 0.1
RESTING_MPS = 0.2
LEAST_WAITING_HEIGHT_M = 0.8

_NEEDS_A_PERSON = (Event.OSCILLATION, Event.MOTOR_LOST, Event.LOPSIDED, Event.POSE_LOST, Event.OFF_TRACK)
_LASTING = (Event.POSE_LOST, Event.HAND_OVER)  # these may send the vehicle on from the state that it has just entered
_FIRST_REQUESTS = {State.ARMING: AutopilotRequest.GUIDED, State.TAKING_OFF: AutopilotRequest.TAKE_OFF}


class Supervisor:
    def __init__(self, profile: Profile, site: Site) -> None:
        self._profile, self._site = profile, site
        self._trusts_rotor_model = trusts_rotor_model(profile, site)
        self.may_drive = True  # the motors, at all
        self.state = State.CHECKING
        self.authority = Authority()
        self.transitions: deque[Transition] = deque(maxlen=1000)
        self.grounded: Cause | None = None  # why it must not fly again until someone has looked
        self._entered_s = self._gap_s = self._floor_down_m = 0.0
        self._take_off: TakeOff | None = None  # until the vehicle is back on the ground
        self._spot_ned: Vector | None = None  # that it is flying to
        self._descending = self._is_blind = False
        self._request: AutopilotRequest | None = None
        self._setpoint: Setpoint | None = None

    def step(self, now: Snapshot, events: Events) -> list[Transition]:
        """Renews `authority`, and returns the transitions that it made."""
        self._setpoint, made = None, []
        self.grounded = self.grounded or now.pose_step  # in any state, and under a pilot too
        self._is_blind = now.pose_problem is not None or (self._is_blind and self._descending)
        if self.state in IN_CHARGE:
            self._check_progress(now, events)
        if reason := self._proceed(now):
            events[Event.STEP_DONE] = Cause(reason)
        while transition := decide(now.time_s, self.state, events):
            events = {event: cause for event, cause in events.items() if event in _LASTING}
            self._enter(now, transition)
            made.append(transition)
        self.authority = self._authorise(now)
        return made

    def _check_progress(self, now: Snapshot, events: Events) -> None:
        state = self.state
        if Event.POSE_GAP in events or Event.GUIDE_GAP in events or now.pending_correction_m:
            self._gap_s = now.time_s
        if now.time_s - self._entered_s > TIME_LIMITS_S.get(state, math.inf):
            events[Event.TIMED_OUT] = Cause(Reason.TOO_SLOW, state.label)
        if state is State.TAKING_OFF and self._take_off:
            events |= self._take_off.check(now)
        if now.request_failed:
            objection = now.autopilot.objection
            events[Event.TIMED_OUT] = (
                Cause(Reason.QUOTED, objection) if objection else Cause(Reason.REFUSED, state.label)
            )
        if not (self._has_lifted and self._trusts_rotor_model):
            events[Event.HAND_OVER] = Cause(Reason.HANDED_OVER)

    def _proceed(self, now: Snapshot) -> Reason | None:
        """Does the state's next step. Returns why the state is finished, once it is."""
        match self.state:
            case State.FLYING:
                self._guess_floor(now)
            case State.ARMING if now.autopilot.mode == GUIDED:
                if now.autopilot.armed:
                    return Reason.ARMED
                self._request = AutopilotRequest.ARM
            case State.TAKING_OFF if self._take_off:
                self._setpoint = self._take_off.step(now)
                return Reason.AT_HEIGHT if self._take_off.is_done else None
            case State.BRAKING if now.time_s - self._gap_s > thresholds.RECOVERY_S:
                return Reason.RECOVERED
            case State.BRAKING:  # it begins to sink, in case the poses do not come back
                sinks = now.pose_problem and self._height_m(now) > LEAST_WAITING_HEIGHT_M
                self._fly((0.0, 0.0, self._profile.limits.blind_descent_mps if sinks else 0.0))
            case State.CLEARING:
                return self._clear_the_way(now)
            case State.MOTOR_OUT if not self._descending:
                overdue = now.time_s - self._entered_s > thresholds.CLEARING_LIMIT_S
                if overdue or now.pose_age_s > thresholds.POSE_LOST_S or self._clear_the_way(now):
                    self._descend(now)
            case State.DESCENDING | State.MOTOR_OUT:
                self._descend(now)
            case State.LANDING if self._is_stuck_on_floor(now):
                self._request = AutopilotRequest.DISARM
            case State.LANDING if now.autopilot.mode == LAND:
                self._request = None
            case State.LANDING if now.autopilot.armed and now.autopilot.mode == GUIDED:
                self._request = AutopilotRequest.LAND
            case State.LANDED if now.time_s - self._entered_s > thresholds.LANDED_S:
                return Reason.AT_REST
        return None

    def _clear_the_way(self, now: Snapshot) -> Reason | None:
        """Stops, and flies to the guide's landing spot if it has named one."""
        self._guess_floor(now)
        if not now.reference_speed_mps < AT_REST_MPS:
            return None
        if self._spot_ned is None:
            if (spot := now.landing_spot_ned) is None:
                return Reason.AT_REST
            self._spot_ned = spot
            self._setpoint = Setpoint(position_ned=spot, speed_mps=thresholds.LANDING_SPOT_SPEED_MPS)
        return Reason.CLEARED if math.dist(self._spot_ned, now.reference_ned) < AT_SPOT_M else None

    def _descend(self, now: Snapshot) -> None:
        self._descending = True
        self._fly((0.0, 0.0, self._sink_mps(now)))

    def _sink_mps(self, now: Snapshot) -> float:
        """Without poses the estimate drifts with the square of the time, so then it hurries."""
        limits = self._profile.limits
        if not now.pose_problem:
            return limits.descent_mps
        is_high = self._height_m(now) > thresholds.NEAR_FLOOR_M
        return max(limits.blind_descent_mps, limits.climb_mps if is_high else 0)

    def _height_m(self, now: Snapshot) -> float:
        """The lower of two, since either may be wrong."""
        guessed_m = self._floor_down_m - now.position_ned[2]
        return now.height_m if now.height_m < guessed_m else guessed_m

    def _guess_floor(self, now: Snapshot) -> None:
        """The guide flies at the site's height. The floor of the take-off counts if it is nearer than that."""
        assert self._take_off
        down_m, start_m = now.position_ned[2], self._take_off.floor_down_m
        self._floor_down_m = min(down_m + self._site.leading.height_m, start_m if start_m > down_m else math.inf)

    def _is_stuck_on_floor(self, now: Snapshot) -> bool:
        """A stair, vibration or a disturbed estimate can keep ArduPilot from ever seeing that it has landed."""
        if not self._take_off:  # after a restart, it knows nothing of this flight
            return False
        has_waited = now.time_s - self._entered_s > thresholds.DISARM_RESTING_S
        has_rested = has_waited and now.unloaded_s > thresholds.DISARM_RESTING_S and abs(now.sink_mps) < RESTING_MPS
        feels_floor = has_rested or (now.touched_down and now.rests_on_slope)
        return (has_waited and now.stayed_on_floor) or (feels_floor and self._trusts_rotor_model)

    def _fly(self, velocity_ned: Vector, *, take_over: bool = False) -> None:
        """A setpoint of the same step is replaced, but not what it asked for first."""
        before = self._setpoint or Setpoint()
        self._setpoint = Setpoint(velocity_ned, take_over=take_over or before.take_over, turn=before.turn)

    @property
    def _has_lifted(self) -> bool:
        return self._take_off is not None and self._take_off.has_lifted

    @property
    def _is_commanding(self) -> bool:
        if self.state is State.TAKING_OFF and self._take_off:
            return self._take_off.is_ours
        return self.state in COMMANDING

    def _has_thrust(self, now: Snapshot) -> bool:
        """Whether it can hover on five motors."""
        if math.isnan(now.motor_margin):
            return not self._profile.thrust_warning
        return now.motor_margin >= thresholds.LEAST_MEASURED_MARGIN

    def _enter(self, now: Snapshot, transition: Transition) -> None:
        state = transition.state
        # On five motors it still leaves a door or stair, unless the fault is one that the mixer cannot allow for.
        is_in_the_way = now.landing_spot_ned is not None and self.state in (*UNDER_WAY, State.CLEARING)
        may_clear_on_five = is_in_the_way and transition.event is Event.MOTOR_LOST and self._has_thrust(now)
        self._fly((0.0, 0.0, 0.0), take_over=state in COMMANDING and not self._is_commanding)
        self.state, self._entered_s = state, now.time_s
        self._request, self._spot_ned, self._descending = _FIRST_REQUESTS.get(state), None, False
        self.transitions.append(transition)
        if transition.event in _NEEDS_A_PERSON:
            self.grounded = self.grounded or transition.cause
        if state is State.DESCENDING or (state is State.MOTOR_OUT and not may_clear_on_five):
            self._descend(now)
        elif state is State.TAKING_OFF:
            self._take_off = TakeOff(now, self._site.leading.height_m)
            self._floor_down_m = self._take_off.floor_down_m
        elif state is State.LANDING:
            self._proceed(now)
        elif state in ON_GROUND:
            self._take_off = None

    def _authorise(self, now: Snapshot) -> Authority:
        state, autopilot = self.state, now.autopilot
        handing_over = (
            state is State.LANDING
            and autopilot.mode == GUIDED
            and now.time_s - self._entered_s < thresholds.HAND_OVER_LIMIT_S
        )
        script_answers = now.time_s - autopilot.script_answered_s <= thresholds.SCRIPT_SILENT_S
        gives_way = now.oscillating and state is State.LANDING
        return Authority(
            keep_alive=state in IN_CHARGE or state in ON_GROUND or handing_over,
            commanding=self._is_commanding or (handing_over and self.authority.commanding),
            following=state is State.FLYING,
            # Without poses, the navigator's estimate outlasts EKF3's.
            sends_attitude=self._site.output != "velocity" or (self._is_blind and self._trusts_rotor_model),
            sends_motors=self._site.output == "motors" and not autopilot.script_is_late(now.time_s),
            may_take_motors=self.may_drive and script_answers and self._trusts_rotor_model and not gives_way,
            airborne=self._has_lifted,
            descending=self._descending,
            near_floor=self._descending and self._height_m(now) < thresholds.NEAR_FLOOR_M,
            at_rest=state in (State.BRAKING, State.HOLDING) and now.reference_speed_mps < AT_REST_MPS,
            request=self._request,
            setpoint=self._setpoint,
        )
