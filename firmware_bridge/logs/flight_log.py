"""The flight log: one MAVLink .tlog, whose first records say what was flown, so that it opens alone.

The low two bits of each timestamp give the channel. y6evac's own records are TUNNEL messages. Everything that
the companion was given is here with its time, so a log can be flown through it again.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from firmware_bridge.mavlink._wire import Recorder, Writer, frame_length, payload_of
from firmware_bridge.mavlink.messages import COMPANION, Parser, mavlink
from params.errors import BadInput
from params.files import read_bytes, validate
from params.pose import Pose
from params.profile import Profile
from params.site import Site

FORMAT = 1
MAX_LOG_BYTES = 2_000_000_000  # about eight hours
MAX_HEADER_BYTES = 100_000_000


class Channel(IntEnum):
    FROM_AUTOPILOT = 0
    FROM_GROUND = 1
    NOTE = 2
    SENT = 3


class Note(IntEnum):
    """TUNNEL payload types; those above 32767 are for private use."""

    HEADER = 46000  # in chunks: zlib of one line of JSON, then the plan
    POSE = 46001
    LAND = 46002  # asked of the process itself, as by Ctrl-C; the reason
    GROUNDED = 46003  # by an earlier flight of the same process; the reason


_TUNNEL = struct.Struct("<HBBB")  # payload type, target system and component, length
_TUNNEL_BYTES = 128
_POSE = struct.Struct("<8dq")


class Sink(Protocol):
    def write(self, data: bytes, /) -> object: ...


class FlightLog:
    """Collects records in memory; `flush` hands them to the sink, which must not block.

    `epoch_s` is the Unix time at which the flight's clock read zero. `plan` is opaque here.
    """

    def __init__(self, sink: Sink, profile: Profile, site: Site, plan: bytes = b"", epoch_s: int = 0) -> None:
        self._sink, self._epoch_us = sink, epoch_s * 1_000_000
        self.recorder = Recorder()
        self._notes = Writer(*COMPANION, self.recorder, Channel.NOTE)
        self.set_time(0.0)
        about = {"format": FORMAT, "profile": profile.model_dump(mode="json"), "site": site.model_dump(mode="json")}
        header = zlib.compress(json.dumps(about).encode() + b"\n" + plan, 1)
        for start in range(0, len(header), _TUNNEL_BYTES):
            self.note(Note.HEADER, header[start : start + _TUNNEL_BYTES])
            self.flush()

    def set_time(self, now_s: float) -> None:
        self.recorder.time_us = self._epoch_us + round(now_s * 1e6)

    def note(self, kind: Note, data: bytes) -> None:
        data = data[:_TUNNEL_BYTES]
        self._notes.send_payload(mavlink.MAVLINK_MSG_ID_TUNNEL, _TUNNEL.pack(kind, 0, 0, len(data)) + data)
        self._notes.take()

    def note_pose(self, pose: Pose) -> None:
        self.note(Note.POSE, _POSE.pack(pose.time_s, *pose.position_m, *pose.quaternion_wxyz, pose.reset_counter))

    def flush(self) -> None:
        if data := self.recorder.take():
            self._sink.write(data)


class Record(NamedTuple):
    time_s: float  # on the flight's clock
    channel: int
    message_id: int
    frame: bytes

    @property
    def note(self) -> tuple[int, bytes]:
        """The kind and content of a record on the NOTE channel."""
        payload = payload_of(self.frame, _TUNNEL.size + _TUNNEL_BYTES)
        kind, _, _, length = _TUNNEL.unpack_from(payload)
        return kind, payload[_TUNNEL.size : _TUNNEL.size + length]


def pose_of(note: bytes) -> Pose:
    numbers = _POSE.unpack(note)
    return Pose(numbers[0], numbers[1:4], numbers[4:8], numbers[8])


@dataclass(frozen=True)
class StoredLog:
    profile: Profile
    site: Site
    plan: bytes
    epoch_s: int
    data: bytes
    body_start: int

    def records(self) -> Iterator[Record]:
        """Every record after the header, up to the end or to where the file was cut short."""
        return _records(self.data, self.body_start, self.epoch_s)


def _records(data: bytes, start: int, epoch_s: int) -> Iterator[Record]:
    parser = Parser()
    while start + 16 <= len(data):
        end = start + 8 + frame_length(data, start + 8)
        found = parser.frames(data[start + 8 : end])
        if len(found) != 1:
            return
        stamp = int.from_bytes(data[start : start + 8])
        yield Record(((stamp & ~3) - epoch_s * 1_000_000) / 1e6, stamp & 3, found[0][0], found[0][3])
        start = end


def read_log(path: Path) -> StoredLog:
    data = read_bytes(path, MAX_LOG_BYTES)
    epoch_s = int.from_bytes(data[:8]) // 1_000_000
    chunks, body_start = [], 0
    for record in _records(data, 0, epoch_s):
        if record.channel != Channel.NOTE or record.note[0] != Note.HEADER:
            break
        chunks.append(record.note[1])
        body_start += 8 + len(record.frame)
    try:
        unpacker = zlib.decompressobj()
        about_line, _, plan = unpacker.decompress(b"".join(chunks), MAX_HEADER_BYTES).partition(b"\n")
        about = json.loads(about_line)
        version, profile, site = about["format"], about["profile"], about["site"]
    except (zlib.error, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{path}: not a y6evac flight log") from error
    if version != FORMAT:
        raise BadInput(f"{path}: this y6evac does not read log format {version}")
    if not unpacker.eof:
        raise BadInput(f"{path}: the log ends inside its header, before the flight")
    return StoredLog(validate(Profile, profile, path), validate(Site, site, path), plan, epoch_s, data, body_start)
