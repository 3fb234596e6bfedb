"""What goes into the supervisor, and what comes out of it."""

import math
from enum import Enum, auto
from typing import NamedTuple

from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.onboard.reasons import Cause
from params.files import Vector

STILL = (0.0, 0.0, 0.0)


class Snapshot(NamedTuple):
    """All that the monitors and the supervisor may know, at one instant."""

    time_s: float
    autopilot: AutopilotStatus
    state_age_s: float
    setpoint_age_s: float
    pose_age_s: float
    pose_problem: Cause | None  # why the poses are not fit to fly on
    pose_step: Cause | None  # the source has stepped, so its frame may no longer be the building's
    pending_correction_m: float  # what the building frame has yet to move by
    position_ned: Vector  # in odometry, as are all places here
    sink_mps: float
    height_m: float  # NaN without a rangefinder
    reference_ned: Vector
    reference_speed_mps: float
    track_error_m: float
    lost_motor: int  # 1 to 6, or 0
    holds_a_motor: bool  # a lost one, or one on trial
    lopsided: bool
    oscillating: bool
    motor_margin: float  # one rotor's thrust over what its arm lifts; NaN until measured
    touched_down: bool
    unloaded_s: float  # for how long the rotors have given far too little to carry it
    stayed_on_floor: bool  # by the poses alone, since arming
    rests_on_slope: bool
    landing_spot_ned: Vector | None  # the guide's, near a door or stair
    request_failed: bool  # the last `AutopilotRequest`


class Setpoint(NamedTuple):
    velocity_ned: Vector = STILL
    position_ned: Vector | None = None
    acceleration_ned: Vector = STILL
    speed_mps: float = math.inf  # a cap below the profile's
    take_over: bool = False  # the reference first starts again from where the vehicle is
    turn: float = 0.0  # rad, on the spot


class AutopilotRequest(Enum):
    GUIDED = auto()
    ARM = auto()
    TAKE_OFF = auto()
    LAND = auto()
    DISARM = auto()


class Authority(NamedTuple):
    """What the companion may send, until the next one."""

    keep_alive: bool = False  # to the script, which lands when they stop
    commanding: bool = False  # the pipeline's commands
    following: bool = False  # the guide's setpoints feed the pipeline
    sends_attitude: bool = False  # or else the reference, for ArduPilot's position controller
    sends_motors: bool = False  # healthy ones too, if it may take them
    may_take_motors: bool = False
    airborne: bool = False  # the fault detector runs
    descending: bool = False  # it looks for the floor, and the flight box has no bottom
    near_floor: bool = False
    at_rest: bool = False  # a correction of the building frame may be taken faster
    request: AutopilotRequest | None = None
    setpoint: Setpoint | None = None  # the supervisor's own, when it has a new one
