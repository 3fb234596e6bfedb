"""Cuts a stream of bytes into whole MAVLink frames, without decoding them."""

import re

from pymavlink.dialects.v20.ardupilotmega import mavlink_map, x25crc

MAGIC_1, MAGIC_2 = 0xFE, 0xFD
HEADER_BYTES = 10
SIGNED_FLAG = 0x01
SIGNATURE_BYTES = 13  # link id, timestamp, hash

_MAGIC = re.compile(b"[\xfd\xfe]")
_CRC_EXTRA = {number: bytes([message.crc_extra]) for number, message in mavlink_map.items()}


def message_id(frame: bytes) -> int:
    return frame[5] if frame[0] == MAGIC_1 else int.from_bytes(frame[7:10], "little")


def is_signed(frame: bytes) -> bool:
    return frame[0] == MAGIC_2 and bool(frame[2] & SIGNED_FLAG)


def _checksum(header_and_payload: bytes) -> bytes:
    crc: int = x25crc(header_and_payload[1:] + _CRC_EXTRA[message_id(header_and_payload)]).crc
    return crc.to_bytes(2, "little")


def reframe(frame: bytes, *, signed: bool) -> bytes:
    """The same message as a MAVLink 2 frame, up to its checksum, flagged as signed or not."""
    length = frame[1]
    if frame[0] == MAGIC_1:
        rest = b"\0" + frame[2:6] + b"\0\0" + frame[6 : 6 + length]
    else:
        rest = frame[3 : HEADER_BYTES + length]
    body = bytes([MAGIC_2, length, SIGNED_FLAG if signed else 0]) + rest
    return body + _checksum(body)


class Splitter:
    """Keeps the unfinished end of one sender's stream, which is never longer than a frame."""

    def __init__(self) -> None:
        self._rest = b""

    def split(self, chunk: bytes) -> list[bytes]:
        """The frames of known messages with a right checksum. Everything between them is dropped."""
        data, frames, start = self._rest + chunk, [], 0
        while magic := _MAGIC.search(data, start):
            start = magic.start()
            header = data[start : start + HEADER_BYTES]
            header_bytes = HEADER_BYTES if header[0] == MAGIC_2 else 6
            if len(header) < header_bytes:
                break
            if message_id(header) not in _CRC_EXTRA or (header[0] == MAGIC_2 and header[2] & ~SIGNED_FLAG):
                start += 1
                continue
            checksum_at = start + header_bytes + header[1]
            end = checksum_at + 2 + SIGNATURE_BYTES * is_signed(header)
            if end > len(data):
                break
            if _checksum(data[start:checksum_at]) == data[checksum_at : checksum_at + 2]:
                frames.append(data[start:end])
                start = end
            else:
                start += 1
        self._rest = data[start:] if magic else b""
        return frames
