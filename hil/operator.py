"""The person at the station, for a flight that nobody watches."""

from firmware_bridge.ground.guide_link import GuideLink
from firmware_bridge.ground.operator import Operator
from firmware_bridge.mavlink.requests import Request
from firmware_bridge.onboard.states import State
from params.site import Site


class SimulatedOperator:
    """Presses Start once the vehicle and the guide are ready, and again if that fails."""

    def __init__(self, site: Site, guide_link: GuideLink) -> None:
        self._station, self._guide_link = Operator(site), guide_link
        self._start: Request | None = None

    def step(self, now_s: float, heard: bytes) -> bytes:
        ready = self._guide_link.state is State.READY and self._guide_link.status
        if ready and (not self._start or self._start.failed):
            self._start = self._station.start()
        return self._station.step(now_s, heard)
