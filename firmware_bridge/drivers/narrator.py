"""Picks out of a stream what the companion and the autopilot say in words."""

import time
from collections import defaultdict
from collections.abc import Callable

from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, Address, Parser, TextJoiner, decode, mavlink
from firmware_bridge.onboard.supervisor import State

REPEAT_S = 60.0


class Narrator:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._shown_s: dict[str, float] = {}
        self._parser = Parser()
        self._joiners: defaultdict[Address, TextJoiner] = defaultdict(TextJoiner)

    def hear(self, frames: bytes) -> list[tuple[Address, str]]:
        """Says and returns whole texts with their senders, with nothing in them that a terminal would obey."""
        texts = []
        for message_id, system, component, frame in self._parser.frames(frames):
            sender = system, component
            if message_id != mavlink.MAVLINK_MSG_ID_STATUSTEXT or sender not in (AUTOPILOT, COMPANION):
                continue
            if text := self._joiners[sender].whole(decode(frame)):
                texts.append((sender, "".join(letter if letter.isprintable() else "?" for letter in text)))
        for sender, text in texts:
            self._show(sender, text)
        return texts

    def _show(self, sender: Address, text: str) -> None:
        """ArduPilot, and a companion that is waiting, repeat themselves."""
        now_s = time.monotonic()
        self._shown_s = {each: at_s for each, at_s in self._shown_s.items() if now_s - at_s < REPEAT_S}
        if sender == AUTOPILOT or text.startswith(State.CHECKING.label):
            if text in self._shown_s:
                return
            self._shown_s[text] = now_s
        self._say(f"ArduPilot: {text}" if sender == AUTOPILOT else text)
