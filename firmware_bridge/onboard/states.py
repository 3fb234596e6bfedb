"""Who is flying and what happens next, as one table of states and events.

Three rules stand above the rest: the pilot always wins; nothing acts on stale data; the last resort is to land
in place. Events rank in the order of the table, so the gravest one that applies wins.
"""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from firmware_bridge.onboard.reasons import Cause
from params import thresholds


class State(IntEnum):
    """The number is the `custom_mode` of the companion's heartbeat."""

    CHECKING = 0
    READY = 1
    ARMING = 2
    TAKING_OFF = 3
    FLYING = 4
    HOLDING = 5
    BRAKING = 6
    CLEARING = 7
    DESCENDING = 8
    MOTOR_OUT = 9
    LANDING = 10
    LANDED = 11
    PILOT = 12

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class Event(Enum):
    REBOOTED = auto()
    DISARMED = auto()
    PILOT_TOOK_OVER = auto()
    AUTOPILOT_LANDS = auto()
    FOUND_ARMED = auto()
    STATE_STALE = auto()
    TOUCHED_DOWN = auto()
    OSCILLATION = auto()
    MOTOR_LOST = auto()
    LOPSIDED = auto()
    OFF_TRACK = auto()
    TIMED_OUT = auto()
    HAND_OVER = auto()
    POSE_LOST = auto()
    POSE_STEP = auto()
    SCRIPT_SILENT = auto()
    BATTERY_LOW = auto()
    LAND_ASKED = auto()
    GUIDE_LOST = auto()
    POSE_GAP = auto()
    HOLD_ASKED = auto()
    GUIDE_GAP = auto()
    CORRECTION = auto()
    UNFIT = auto()
    FIT = auto()
    START_ASKED = auto()
    RESUME_ASKED = auto()
    STEP_DONE = auto()


Events = dict[Event, Cause]


class Row(NamedTuple):
    event: Event
    states: tuple[State, ...]
    then: State
    when: str  # for the manual, which fills in the names of `params.thresholds`


ON_GROUND = (State.CHECKING, State.READY, State.LANDED)
STARTING = (State.ARMING, State.TAKING_OFF)
UNDER_WAY = (State.FLYING, State.HOLDING, State.BRAKING)
COMING_DOWN = (State.CLEARING, State.DESCENDING)
COMMANDING = (*UNDER_WAY, *COMING_DOWN, State.MOTOR_OUT)  # the companion's reference is being flown
IN_CHARGE = (*STARTING, *COMMANDING)
_ON_SIX_MOTORS = (State.TAKING_OFF, *UNDER_WAY, *COMING_DOWN)
_SINKING = (State.DESCENDING, State.MOTOR_OUT)
_ARMED = (State.TAKING_OFF, *COMMANDING, State.LANDING, State.PILOT)

# Each command, with the states in which it has been obeyed: a repeat whose first answer was lost is still accepted.
ASKED = {
    Event.START_ASKED: STARTING,
    Event.HOLD_ASKED: (State.HOLDING,),
    Event.RESUME_ASKED: (State.BRAKING, State.FLYING),
    Event.LAND_ASKED: (*COMING_DOWN, State.MOTOR_OUT, State.LANDING, State.LANDED),
}
TIME_LIMITS_S = {
    State.ARMING: thresholds.ARMING_LIMIT_S,
    State.TAKING_OFF: thresholds.TAKE_OFF_LIMIT_S,
    State.BRAKING: thresholds.BRAKING_LIMIT_S,
    State.CLEARING: thresholds.CLEARING_LIMIT_S,
    State.DESCENDING: thresholds.DESCENT_LIMIT_S,
    State.MOTOR_OUT: thresholds.DESCENT_LIMIT_S,
}

TABLE = (
    Row(Event.REBOOTED, (State.READY, State.ARMING, *_ARMED), State.CHECKING, "The autopilot's clock went back"),
    Row(Event.DISARMED, _ARMED, State.LANDED, "The autopilot is disarmed"),
    Row(
        Event.PILOT_TOOK_OVER,
        (*ON_GROUND, *IN_CHARGE, State.LANDING),
        State.PILOT,
        "A mode that y6evac did not ask for",
    ),
    Row(
        Event.AUTOPILOT_LANDS, (*ON_GROUND, *IN_CHARGE), State.LANDING, "A failsafe, the script or a person chose LAND"
    ),
    Row(Event.FOUND_ARMED, ON_GROUND, State.LANDING, "Armed in GUIDED, but not by this process"),
    Row(Event.STATE_STALE, IN_CHARGE, State.LANDING, "No fresh state for {STATE_STALE_S} s"),
    Row(Event.TOUCHED_DOWN, _SINKING, State.LANDING, "On the floor for {RUNDOWN_S} s"),
    Row(
        Event.OSCILLATION,
        _ON_SIX_MOTORS,
        State.LANDING,
        "It rocks at {OSCILLATION_DPS} degrees a second for {OSCILLATION_S} s",
    ),
    Row(Event.MOTOR_LOST, _ON_SIX_MOTORS, State.MOTOR_OUT, "A motor is dead or weak"),
    Row(Event.LOPSIDED, _ON_SIX_MOTORS, State.MOTOR_OUT, "A motor is fading, or the load has shifted"),
    Row(Event.OFF_TRACK, _ON_SIX_MOTORS, State.LANDING, "{OFF_TRACK_M} m from the reference"),
    Row(Event.TIMED_OUT, (State.ARMING,), State.LANDING, "Refused, or took over {ARMING_LIMIT_S} s"),
    Row(Event.TIMED_OUT, (State.TAKING_OFF,), State.LANDING, "Refused, too high, or took over {TAKE_OFF_LIMIT_S} s"),
    Row(Event.TIMED_OUT, _SINKING, State.LANDING, "Took over {DESCENT_LIMIT_S} s"),
    Row(Event.TIMED_OUT, (State.BRAKING,), State.CLEARING, "Took over {BRAKING_LIMIT_S} s"),
    Row(Event.TIMED_OUT, (State.CLEARING,), State.DESCENDING, "Took over {CLEARING_LIMIT_S} s"),
    Row(Event.HAND_OVER, _SINKING, State.LANDING, "Not yet off the floor, or on a guessed profile"),
    Row(
        Event.POSE_LOST,
        (*UNDER_WAY, State.CLEARING),
        State.DESCENDING,
        "None good for {POSE_LOST_S} s, or they contradict the IMU",
    ),
    Row(Event.POSE_LOST, STARTING, State.DESCENDING, "The same"),
    Row(Event.POSE_STEP, UNDER_WAY, State.CLEARING, "The source jumps or turns, and is not believed"),
    Row(Event.POSE_STEP, STARTING, State.DESCENDING, "The same"),
    Row(Event.SCRIPT_SILENT, UNDER_WAY, State.CLEARING, "No report from the script for {SCRIPT_SILENT_S} s"),
    Row(Event.SCRIPT_SILENT, STARTING, State.DESCENDING, "The same"),
    Row(Event.BATTERY_LOW, UNDER_WAY, State.CLEARING, "Charge at the reserve, or voltage low, for {LOW_VOLTS_S} s"),
    Row(Event.BATTERY_LOW, STARTING, State.DESCENDING, "The same"),
    Row(Event.LAND_ASKED, UNDER_WAY, State.CLEARING, "By the station, the guide or Ctrl-C"),
    Row(Event.LAND_ASKED, STARTING, State.DESCENDING, "The same"),
    Row(Event.GUIDE_LOST, UNDER_WAY, State.CLEARING, "No good setpoint for {GUIDE_LOST_S} s"),
    Row(Event.GUIDE_LOST, STARTING, State.DESCENDING, "The same"),
    Row(Event.POSE_GAP, STARTING, State.DESCENDING, "No good pose for {POSE_GAP_S} s"),
    Row(Event.POSE_GAP, (State.FLYING,), State.BRAKING, "The same"),
    Row(Event.HOLD_ASKED, (State.FLYING, State.BRAKING), State.HOLDING, "By the station"),
    Row(Event.GUIDE_GAP, (State.FLYING,), State.BRAKING, "No good setpoint for `setpoint_timeout_s`"),
    Row(
        Event.CORRECTION,
        (State.FLYING,),
        State.BRAKING,
        "Over {CORRECTION_UNDER_WAY_M} m, or {CORRECTION_IN_DOOR_M} m near a door or stair",
    ),
    Row(Event.UNFIT, (State.READY,), State.CHECKING, "A check before flight fails"),
    Row(Event.FIT, (State.CHECKING,), State.READY, "Every check passes"),
    Row(Event.START_ASKED, (State.READY,), State.ARMING, "By the station, while the guide has a route"),
    Row(Event.RESUME_ASKED, (State.HOLDING,), State.BRAKING, "By the station"),
    Row(Event.STEP_DONE, (State.ARMING,), State.TAKING_OFF, "Armed in GUIDED"),
    Row(Event.STEP_DONE, (State.TAKING_OFF,), State.FLYING, "At flight height"),
    Row(Event.STEP_DONE, (State.BRAKING,), State.FLYING, "Poses and setpoints good for {RECOVERY_S} s"),
    Row(Event.STEP_DONE, (State.CLEARING,), State.DESCENDING, "At rest, clear of doors and stairs"),
    Row(Event.STEP_DONE, (State.LANDED,), State.CHECKING, "After {LANDED_S} s"),
)

_ROWS_OF = {state: [row for row in TABLE if state in row.states] for state in State}


class Transition(NamedTuple):
    time_s: float
    state: State
    event: Event
    reason: str  # the cause in English, for people
    cause: Cause


def answers(state: State, event: Event) -> bool:
    return any(row.event is event for row in _ROWS_OF[state])


def decide(time_s: float, state: State, events: Events) -> Transition | None:
    """The transition that the gravest of `events` causes, if any does. Each event comes with its cause."""
    for row in _ROWS_OF[state] if events else ():
        if row.event in events:
            return Transition(time_s, row.then, row.event, str(events[row.event]), events[row.event])
    return None
