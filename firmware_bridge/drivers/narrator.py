"""Picks out of a stream what the companion and the autopilot say in words."""

from collections import defaultdict

from firmware_bridge.messages import AUTOPILOT, COMPANION, Address, Parser, TextJoiner, decode, mavlink


class Narrator:
    def __init__(self) -> None:
        self._parser = Parser()
        self._joiners: defaultdict[Address, TextJoiner] = defaultdict(TextJoiner)

    def hear(self, frames: bytes) -> list[tuple[Address, str]]:
        """Whole texts with their senders, with nothing in them that a terminal would obey."""
        texts = []
        for message_id, system, component, frame in self._parser.frames(frames):
            sender = system, component
            if message_id != mavlink.MAVLINK_MSG_ID_STATUSTEXT or sender not in (AUTOPILOT, COMPANION):
                continue
            if text := self._joiners[sender].whole(decode(frame)):
                texts.append((sender, "".join(letter if letter.isprintable() else "?" for letter in text)))
        return texts

    def lines(self, frames: bytes) -> list[str]:
        return [f"ArduPilot: {text}" if sender == AUTOPILOT else text for sender, text in self.hear(frames)]
