"""Turns the supervisor's `AutopilotRequest` into MAVLink commands, which are repeated until it is withdrawn."""

from firmware_bridge.mavlink.messages import AUTOPILOT, GUIDED, LAND, mavlink
from firmware_bridge.mavlink.requests import Request, Requests
from firmware_bridge.onboard.records import AutopilotRequest
from firmware_bridge.onboard.take_off import PROVING_HEIGHT_M

FORCE = 21196  # ArduPilot refuses a plain disarm unless it has seen the landing itself

_COMMANDS: dict[AutopilotRequest, tuple[int, *tuple[float, ...]]] = {
    AutopilotRequest.GUIDED: (mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, GUIDED),
    AutopilotRequest.ARM: (mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1),
    AutopilotRequest.TAKE_OFF: (mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, PROVING_HEIGHT_M),
    AutopilotRequest.LAND: (mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, LAND),
    AutopilotRequest.DISARM: (mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, FORCE),
}


class Commander:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._wanted: AutopilotRequest | None = None
        self._sent: Request | None = None

    @property
    def failed(self) -> bool:
        return self._sent is not None and self._sent.failed

    def obey(self, wanted: AutopilotRequest | None) -> bool:
        """Returns whether it has begun a new request."""
        if wanted is self._wanted:
            return False
        if self._sent:
            self._requests.cancel(self._sent.command)
        if wanted is AutopilotRequest.GUIDED:
            # The take-off's height counts from home, which arming leaves alone once anyone has set it.
            self._requests.add(AUTOPILOT, mavlink.MAV_CMD_DO_SET_HOME, 1)
        self._wanted = wanted
        self._sent = self._requests.add(AUTOPILOT, *_COMMANDS[wanted], tries=10, insist=True) if wanted else None
        return self._sent is not None
