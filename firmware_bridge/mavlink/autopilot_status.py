"""What the autopilot's slow messages last said."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from firmware_bridge.mavlink.messages import SCRIPT_LATENESS, SCRIPT_REPORT, Message, TextJoiner, mavlink
from params.thresholds import SCRIPT_LATE_S, SCRIPT_PROMPT_S

_HAS_POSITION = mavlink.EKF_ATTITUDE | mavlink.EKF_POS_HORIZ_REL | mavlink.EKF_POS_VERT_ABS
_POSITION_SENSORS = mavlink.MAV_SYS_STATUS_SENSOR_VISION_POSITION | mavlink.MAV_SYS_STATUS_SENSOR_OPTICAL_FLOW


class Objection(Enum):
    CALIBRATION = auto()  # a pre-arm check that only calibrating cures
    PREARM = auto()  # any other pre-arm check
    REFUSAL = auto()  # to arm, or to change mode


def objection_in(text: str) -> Objection | None:
    """ArduPilot gives its reasons only in words. Nothing else reads them."""
    if text.startswith("PreArm:"):
        return Objection.CALIBRATION if "calib" in text.lower() else Objection.PREARM
    return Objection.REFUSAL if text.startswith(("Arm:", "Mode change")) else None


@dataclass
class AutopilotStatus:
    heard_s: float = -math.inf
    mode: int | None = None
    armed: bool = False
    landed_state: int = mavlink.MAV_LANDED_STATE_UNDEFINED
    has_position: bool = False
    is_aided: bool = True  # the estimator keeps its position for 7 s after its sensor has gone; this does not
    origin_s: float = math.inf  # when it was first seen to have one
    passes_prearm: bool = False
    volts: float = math.nan
    charge: float = math.nan  # 0 to 1
    script_heard_s: float = -math.inf
    script_answered_s: float = -math.inf  # when it last said that it hears the companion
    script_late_s: float = -math.inf  # when it last said that it had run too late to hold the motors
    script_worst_late_s: float | None = None
    objection: str = ""  # its own words for why it will not arm
    _texts: TextJoiner = field(default_factory=TextJoiner)

    @property
    def has_origin(self) -> bool:
        return self.origin_s < math.inf

    def takes_poses(self, now_s: float) -> bool:
        """Within a second of getting its origin, ArduPilot zeroes its height, and would keep a pose's as an offset."""
        return self.armed or now_s - self.origin_s > 1.1

    def script_is_late(self, now_s: float) -> bool:
        return now_s - self.script_late_s < SCRIPT_PROMPT_S

    def forget_objection(self) -> None:
        self.objection = ""

    def update(self, now_s: float, message: Message) -> None:
        match message.get_msgId():
            case mavlink.MAVLINK_MSG_ID_HEARTBEAT:
                self.heard_s, self.mode = now_s, message.custom_mode
                self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
            case mavlink.MAVLINK_MSG_ID_NAMED_VALUE_FLOAT if message.name == SCRIPT_REPORT:
                self.script_heard_s = now_s
                if message.value >= 0:
                    self.script_answered_s = now_s
            case mavlink.MAVLINK_MSG_ID_NAMED_VALUE_FLOAT if message.name == SCRIPT_LATENESS:
                self.script_worst_late_s = max(self.script_worst_late_s or 0, message.value / 1000)
                if message.value / 1000 > SCRIPT_LATE_S:
                    self.script_late_s = now_s
            case mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE:
                self.landed_state = message.landed_state
            case mavlink.MAVLINK_MSG_ID_SYS_STATUS:
                self.passes_prearm = bool(message.onboard_control_sensors_health & mavlink.MAV_SYS_STATUS_PREARM_CHECK)
                self.charge, self.volts = battery_of(message)
                aids = message.onboard_control_sensors_enabled & _POSITION_SENSORS
                self.is_aided = not aids or bool(aids & message.onboard_control_sensors_health)
            case mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT:
                self.has_position = message.flags & (_HAS_POSITION | mavlink.EKF_CONST_POS_MODE) == _HAS_POSITION
            case mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN:
                self.origin_s = min(self.origin_s, now_s)
            case mavlink.MAVLINK_MSG_ID_STATUSTEXT:
                text = self._texts.whole(message)
                if text and objection_in(text):
                    self.objection = text


def battery_of(sys_status: Message) -> tuple[float, float]:
    """The share of the charge that is left, and the voltage; NaN for what the autopilot does not measure."""
    percent, millivolts = sys_status.battery_remaining, sys_status.voltage_battery
    return percent / 100 if percent >= 0 else math.nan, millivolts / 1000 if millivolts != 65535 else math.nan
