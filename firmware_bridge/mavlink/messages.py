"""Who is who on the links, and pymavlink's codec for every message outside the 200 Hz path."""

import struct
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from firmware_bridge.mavlink._wire import Parser, Writer, payload_of, sender_of

__all__ = ["Message", "Outbox", "Parser", "decode", "mavlink", "sender_of"]

Message = Any  # pymavlink's classes carry their fields dynamically
Address = tuple[int, int]  # system, component

AUTOPILOT: Address = (1, 1)
COMPANION: Address = (1, 191)
CONTROL_PERIOD_S = 0.005
SCRIPT_FILE = Path(__file__).parents[1] / "data" / "y6evac.lua"
SCRIPT_REPORT, SCRIPT_LATENESS = "Y6_SCRIPT", "Y6_LATE"

STABILIZE, GUIDED, LOITER, LAND = 0, 4, 5, 9
MODE_NAMES = {number: entry.name.removeprefix("COPTER_MODE_") for number, entry in mavlink.enums["COPTER_MODE"].items()}
TEXT_BYTES = 50

_CODEC = mavlink.MAVLink(None)
# The most frequent messages, which pymavlink takes several times as long to pack
_HEARTBEAT, _NAMED_VALUE = struct.Struct("<I5B"), struct.Struct("<If10s")


def decode(frame: bytes) -> Message:
    """The message in one whole frame that `Parser` has found."""
    return _CODEC.decode(bytearray(frame))


def unpack(layout: struct.Struct, frame: bytes) -> tuple[Any, ...]:
    """The start of a frame's payload, in a fraction of the time that `decode` takes."""
    return layout.unpack_from(payload_of(frame, layout.size))


class Outbox(Writer):
    """One sender's side of one link. Compiled code and pymavlink share its sequence numbers."""

    _texts_sent = 0

    def send(self, message: Message) -> None:
        self.send_payload(message.get_msgId(), payload_of(message.pack(_CODEC)))

    def heartbeat(self, kind: int, custom_mode: int, status: int = mavlink.MAV_STATE_ACTIVE) -> None:
        payload = _HEARTBEAT.pack(custom_mode, kind, mavlink.MAV_AUTOPILOT_INVALID, 0, status, 3)
        self.send_payload(mavlink.MAVLINK_MSG_ID_HEARTBEAT, payload)

    def number(self, now_s: float, name: str, value: float) -> None:
        payload = _NAMED_VALUE.pack(milliseconds(now_s), value, name.encode())
        self.send_payload(mavlink.MAVLINK_MSG_ID_NAMED_VALUE_FLOAT, payload)

    def text(self, text: str, severity: int = mavlink.MAV_SEVERITY_INFO) -> None:
        """Long text goes in chunks, of which the last is the first that is not full."""
        data = text.encode("ascii", "replace")[: 5 * TEXT_BYTES]
        self._texts_sent += 1
        series = self._texts_sent % 65535 + 1 if len(data) >= TEXT_BYTES else 0
        for index, start in enumerate(range(0, len(data) + 1, TEXT_BYTES)):
            self.send(mavlink.MAVLink_statustext_message(severity, data[start : start + TEXT_BYTES], series, index))

    def acknowledge(self, command: Message, result: int) -> None:
        asker = command.get_srcSystem(), command.get_srcComponent()
        self.send(mavlink.MAVLink_command_ack_message(command.command, result, 0, 0, *asker))


class TextJoiner:
    """Puts one sender's chunked STATUSTEXT together again."""

    def __init__(self) -> None:
        self._start = ""

    def whole(self, chunk: Message) -> str | None:
        text: str = (self._start if chunk.chunk_seq else "") + chunk.text
        finished = chunk.id == 0 or len(chunk.text) < TEXT_BYTES
        self._start = "" if finished else text
        return text if finished else None


def printable(text: str) -> str:
    """With nothing in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def milliseconds(time_s: float) -> int:
    return round(time_s * 1000) % 2**32


def is_for(message: Message, address: Address) -> bool:
    return (message.target_system, message.target_component) == address
