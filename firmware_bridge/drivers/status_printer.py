"""Prints the STATUSTEXT messages of the companion and the autopilot."""

import time
from collections import defaultdict
from collections.abc import Callable

from firmware_bridge.ground.phases import Phase, PhaseReader
from firmware_bridge.mavlink.messages import (
    AUTOPILOT,
    COMPANION,
    Address,
    Parser,
    TextJoiner,
    decode,
    mavlink,
    printable,
)
from firmware_bridge.onboard.states import State

REPEAT_S = 60.0


class StatusPrinter:
    def __init__(self, say: Callable[[str], None], on_transition: Callable[[Phase], None] = lambda _: None) -> None:
        self._say, self._on_transition = say, on_transition
        self._shown_s: dict[str, float] = {}
        self._parser, self._phases = Parser(), PhaseReader()
        self._joiners: defaultdict[Address, TextJoiner] = defaultdict(TextJoiner)

    def hear(self, frames: bytes) -> list[tuple[Address, str]]:
        """Says and returns whole texts with their senders."""
        texts = []
        for message_id, system, component, frame in self._parser.frames(frames):
            sender = system, component
            if message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT and sender == COMPANION:
                if phase := self._phases.heartbeat(time.monotonic(), decode(frame)):
                    self._on_transition(phase)
            elif message_id == mavlink.MAVLINK_MSG_ID_STATUSTEXT and sender in (AUTOPILOT, COMPANION):
                chunk = decode(frame)
                if text := printable(self._joiners[sender].whole(chunk) or ""):
                    texts.append((sender, text, chunk.severity))
                    if sender == COMPANION:
                        self._phases.text(time.monotonic(), text, chunk)
        for each in texts:  # only now, because a transition's text comes before its state
            self._show(*each)
        return [(sender, text) for sender, text, _ in texts]

    def _show(self, sender: Address, text: str, severity: int) -> None:
        """ArduPilot, and a companion that is waiting, repeat themselves. Its warnings are always news."""
        now_s = time.monotonic()
        self._shown_s = {each: at_s for each, at_s in self._shown_s.items() if now_s - at_s < REPEAT_S}
        if sender == AUTOPILOT or (self._phases.state is State.CHECKING and severity != mavlink.MAV_SEVERITY_WARNING):
            if text in self._shown_s:
                return
            self._shown_s[text] = now_s
        self._say(f"ArduPilot: {text}" if sender == AUTOPILOT else text)
