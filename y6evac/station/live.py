"""A flight that is going on: what is heard over a link, and the commands that go back."""

import math
import time
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from firmware_bridge.ground.map_sync import EDIT_MAP, Edit
from firmware_bridge.ground.operator import Operator
from firmware_bridge.ground.telemetry import Telemetry
from firmware_bridge.mavlink.links import Link
from firmware_bridge.mavlink.messages import mavlink
from firmware_bridge.mavlink.requests import Request

HEARTBEAT_S = 0.5
SHOWN_COMMANDS = 2


class Answer(StrEnum):
    ACKNOWLEDGED = "acknowledged"
    SENDING = "sending"
    REFUSED = "refused"
    NONE = "no answer"
    REPLACED = "replaced"


class SentCommand(NamedTuple):
    name: str
    request: Request
    given_s: float

    @property
    def answer(self) -> Answer:
        if self.request.accepted:
            return Answer.ACKNOWLEDGED
        if not self.request.finished:
            return Answer.SENDING
        if self.request.result is not None:
            return Answer.REFUSED
        return Answer.NONE if self.request.sent == self.request.tries else Answer.REPLACED


class LiveLink:
    """The flight needs nothing from it: it sends only a heartbeat, to be told the news, and what the operator asks."""

    def __init__(self, link: Link, telemetry: Telemetry) -> None:
        self.link, self.telemetry = link, telemetry
        self.operator = Operator(telemetry.site)
        self.commands: list[SentCommand] = []
        self._began_s, self._heartbeat_sent_s = time.monotonic(), -math.inf

    @property
    def now_s(self) -> float:
        return time.monotonic() - self._began_s

    def exchange(self) -> None:
        heard, now_s = self.link.read(), self.now_s
        if now_s - self._heartbeat_sent_s > HEARTBEAT_S:
            self._heartbeat_sent_s = now_s
            self.operator.outbox.heartbeat(mavlink.MAV_TYPE_GCS, 0)
        sent = self.operator.step(now_s, heard)
        self.link.write(sent)
        self.telemetry.hear(now_s, heard + sent)

    def command(self, name: str, ask: Callable[[], Request]) -> None:
        self.commands = [SentCommand(name, ask(), self.now_s), *self.commands][:SHOWN_COMMANDS]
        self.exchange()

    def edit(self, name: str, edit: Edit, *parameters: float) -> None:
        guide = self.telemetry.site.links.guide_id
        self.command(name, lambda: self.operator.command(guide, EDIT_MAP, edit, *parameters))
