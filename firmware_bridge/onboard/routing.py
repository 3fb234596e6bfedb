"""What crosses the companion between ordinary ground stations and the autopilot."""

import math

from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, Message, mavlink
from firmware_bridge.onboard.preflight import STREAM_IDS

LEAST_INTERVAL_S = 0.09  # of each message on the downlink, while armed


def message_ids(*names: str) -> frozenset[int]:
    return frozenset(getattr(mavlink, f"MAVLINK_MSG_ID_{name}") for name in names)


COMMAND_MESSAGES = message_ids("COMMAND_LONG", "COMMAND_INT")
# These would fight the companion for the vehicle, its estimator or its stream rates.
_NEVER_UP = message_ids(
    "REQUEST_DATA_STREAM",
    "SET_ATTITUDE_TARGET",
    "SET_POSITION_TARGET_GLOBAL_INT",
    "SET_ACTUATOR_CONTROL_TARGET",
    "VISION_POSITION_ESTIMATE",
    "GLOBAL_VISION_POSITION_ESTIMATE",
    "VICON_POSITION_ESTIMATE",
    "VISION_SPEED_ESTIMATE",
    "ATT_POS_MOCAP",
    "ODOMETRY",
    "LANDING_TARGET",
)
_UP_WHILE_ARMED = message_ids("HEARTBEAT", "SET_MODE", "TIMESYNC", "PARAM_REQUEST_READ")
_COMMANDS_WHILE_ARMED = {
    mavlink.MAV_CMD_DO_SET_MODE,
    mavlink.MAV_CMD_NAV_LAND,
    mavlink.MAV_CMD_COMPONENT_ARM_DISARM,
    mavlink.MAV_CMD_DO_FLIGHTTERMINATION,
    mavlink.MAV_CMD_REQUEST_MESSAGE,
}
_NEVER_THINNED = message_ids("HEARTBEAT", "STATUSTEXT", "COMMAND_ACK", "PARAM_VALUE", "TIMESYNC", "NAMED_VALUE_FLOAT")


def passes_up(message: Message, *, armed: bool) -> bool:
    if message.get_srcSystem() == AUTOPILOT[0] or message.get_msgId() in _NEVER_UP:
        return False  # the vehicle's own system id would feed the failsafe that watches the companion
    if getattr(message, "target_system", 0) not in (0, AUTOPILOT[0]):
        return False
    if getattr(message, "target_component", 0) == COMPANION[1]:
        return False
    if message.get_msgId() not in COMMAND_MESSAGES:
        return not armed or message.get_msgId() in _UP_WHILE_ARMED
    if message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL and message.param1 in STREAM_IDS.values():
        return False
    return not armed or message.command in _COMMANDS_WHILE_ARMED


class Thinner:
    def __init__(self) -> None:
        self._passed_s: dict[int, float] = {}

    def passes_down(self, now_s: float, message_id: int, *, armed: bool) -> bool:
        if not armed or message_id in _NEVER_THINNED:
            return True
        if now_s - self._passed_s.get(message_id, -math.inf) < LEAST_INTERVAL_S:
            return False
        self._passed_s[message_id] = now_s
        return True
