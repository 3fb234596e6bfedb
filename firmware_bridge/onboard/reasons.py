"""Why an event happened. Code passes and compares a `Reason`; only `Cause.__str__` makes English of it."""

from enum import Enum
from typing import NamedTuple


class Reason(Enum):
    QUOTED = "{}"  # the words of a check, of ArduPilot or of the process
    CHECKS_PASS = "every check passes"
    STATION_ASKED = "asked by the station"
    GUIDE_ASKED = "asked by the guide"
    ARMED = "armed"
    AT_HEIGHT = "at flight height"
    RECOVERED = "poses and setpoints are good"
    AT_REST = "at rest"
    CLEARED = "clear of doors and stairs"
    ON_FLOOR = "on the floor"
    DISARMED = "disarmed"

    REBOOTED = "the autopilot has rebooted"
    IN_LAND = "the autopilot is in LAND"
    FOUND_ARMED = "found armed in GUIDED"
    OTHER_MODE = "the mode is {}"
    NO_STATE = "no fresh state from the autopilot"
    SCRIPT_SILENT = "the autopilot's script is silent"
    REFUSED = "the autopilot refused {}"
    TOO_SLOW = "{} took too long"
    TOO_HIGH = "the autopilot climbs too high"
    NO_LIFT_OFF = "the vehicle does not lift off"
    HANDED_OVER = "ArduPilot lands it"

    MOTOR_FAILED = "motor {} has failed"
    LOPSIDED = "a motor is fading, or the load has shifted"
    OSCILLATING = "the vehicle oscillates: its profile or its gains do not fit it"
    OFF_TRACK = "{:.1f} m off the track"
    LOW_CHARGE = "the battery is at {:.0%}"
    LOW_VOLTS = "the battery is at {:.1f} V"
    NO_SETPOINT = "no good setpoint from the guide"
    GUIDE_LOST = "the guide is lost"

    NO_POSE_YET = "no pose has arrived"
    POSE_SILENT = "the pose source is silent"
    POSE_INVALID = "the pose is not finite, or out of range"
    POSE_OLD = "the pose is {:.2f} s old"
    POSE_REPEATED = "the pose repeats an old time"
    POSE_FROZEN = "the pose is frozen"
    POSE_RELOCALISED = "the pose source has relocalised"
    POSE_DOUBTED = "the poses are scattered, and none agrees with the IMU"
    POSE_JUMPED = "the pose source jumped by {:.2f} m"
    POSE_TURNED = "the pose source's heading jumped by {:.0f} degrees"
    POSE_CORRECTED = "the pose source has corrected itself by {:.2f} m"
    EKF_ELSEWHERE = "the pose is {:.2f} m from the autopilot's estimate"
    EKF_TURNED = "the pose's heading is {:.0f} degrees from the autopilot's estimate"
    POSE_TILTED = "the pose's tilt is {:.0f} degrees from the IMU's: check its axes and mounting"
    POSE_AGAINST_IMU = "the poses contradict the IMU: check the source's axes and heading"
    OWN_POSITION_LOST = "the autopilot has lost its own position"


class Cause(NamedTuple):
    reason: Reason
    detail: object = None

    def __str__(self) -> str:
        return self.reason.value.format(self.detail)
