"""The station's end of the link, as a pure core: acknowledged commands to the companion and the guide."""

from firmware_bridge.mavlink.messages import COMPANION, Address, Outbox, Parser, decode, mavlink
from firmware_bridge.mavlink.requests import Request, Requests
from params.site import Site


class Operator:
    """Each command returns its `Request`, which `step` sends, repeats and completes."""

    def __init__(self, site: Site) -> None:
        self._address = site.links.station_id
        self.outbox = Outbox(*self._address)
        self._requests, self._parser = Requests(self.outbox), Parser()

    def command(self, target: Address, command: int, *parameters: float) -> Request:
        return self._requests.add(target, command, *parameters)

    def start(self) -> Request:
        return self.command(COMPANION, mavlink.MAV_CMD_MISSION_START)

    def hold(self) -> Request:
        self._requests.cancel(mavlink.MAV_CMD_DO_PAUSE_CONTINUE)
        return self.command(COMPANION, mavlink.MAV_CMD_DO_PAUSE_CONTINUE, 0)

    def resume(self) -> Request:
        return self.command(COMPANION, mavlink.MAV_CMD_DO_PAUSE_CONTINUE, 1)

    def land(self) -> Request:
        self._requests.cancel(mavlink.MAV_CMD_MISSION_START)
        return self.command(COMPANION, mavlink.MAV_CMD_NAV_LAND)

    def step(self, now_s: float, received: bytes = b"") -> bytes:
        for message_id, _, _, frame in self._parser.frames(received):
            if message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
                self._requests.acknowledge(decode(frame), self._address)
        self._requests.poll(now_s)
        return self.outbox.take()
