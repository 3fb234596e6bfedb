"""The flight log: one MAVLink .tlog, whose first records say what was flown, so that it opens alone.

The low two bits of each timestamp give the channel. y6evac's own records are TUNNEL messages. Everything that
the companion was given is here with its time, so a log can be flown through it again.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple, Protocol

from firmware_bridge.logs._log_index import Stretch, find_stretches, index_records, next_record
from firmware_bridge.logs.code import code_digest
from firmware_bridge.mavlink._wire import Recorder, Writer, frame_length, payload_of
from firmware_bridge.mavlink.messages import COMPANION, Parser, mavlink, sender_of
from params.errors import BadInput
from params.files import read_bytes, validate
from params.kinds import Kind, expecting
from params.pose import Pose
from params.profile import Profile
from params.site import Site

FORMAT = 1
MAX_LOG_BYTES = 2_000_000_000  # about eight hours
MAX_HEADER_BYTES = 100_000_000
LISTED_DAMAGE = 5
VERDICT_CHUNKS = 1000  # at most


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
    NO_MOTORS = 46004  # the process leaves the motors to ArduPilot, whatever happens
    VERDICT = 46100  # a simulation's last records, in chunks: JSON of the judge's outcome and reason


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
        self._note_in_chunks(
            Note.HEADER, zlib.compress(json.dumps(about | {"code": code_digest()}).encode() + b"\n" + plan, 1)
        )

    def _note_in_chunks(self, kind: Note, data: bytes) -> None:
        for start in range(0, len(data), _TUNNEL_BYTES):
            self.note(kind, data[start : start + _TUNNEL_BYTES])
            self.flush()

    def note_verdict(self, outcome: str, reason: str) -> None:
        self._note_in_chunks(Note.VERDICT, json.dumps({"outcome": outcome, "reason": reason}).encode())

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
    def is_note(self) -> bool:
        return self.message_id == mavlink.MAVLINK_MSG_ID_TUNNEL and sender_of(self.frame) == COMPANION

    @property
    def note(self) -> tuple[int, bytes]:
        """The kind and content of a record on the NOTE channel."""
        payload = payload_of(self.frame, _TUNNEL.size + _TUNNEL_BYTES)
        kind, _, _, length = _TUNNEL.unpack_from(payload)
        return kind, payload[_TUNNEL.size : _TUNNEL.size + length]


def pose_of(note: bytes) -> Pose:
    numbers = _POSE.unpack(note)
    return Pose(numbers[0], numbers[1:4], numbers[4:8], numbers[8])


class Damage(NamedTuple):
    time_s: float  # of the last whole record before it
    until_s: float  # of the first after it
    size_bytes: int


@dataclass(frozen=True)
class StoredLog:
    profile: Profile
    site: Site
    plan: bytes
    epoch_s: int
    data: bytes
    body_start: int
    stretches: list[Stretch]  # of whole records after the header
    damage: list[Damage]  # between them
    is_cut_short: bool = False
    lost_settings: bool = False  # the defaults then stand for the profile and the site
    lost_plan: bool = False
    code: str = ""  # the `code_digest` of what flew it; 0.1.0 wrote none

    @property
    def verdict(self) -> tuple[str, str] | None:
        """The outcome and reason that a simulation's judge gave, if the log holds them whole."""
        notes = index_records(self.data, self.stretches, {mavlink.MAVLINK_MSG_ID_TUNNEL})[-VERDICT_CHUNKS:]
        last = (Record(0, stamp & 3, number, self.data[start:end]) for start, end, stamp, number in notes.tolist())
        chunks = [each.note[1] for each in last if each.channel == Channel.NOTE and each.note[0] == Note.VERDICT]
        try:
            found = json.loads(b"".join(chunks))
            return str(found["outcome"]), str(found["reason"])
        except (ValueError, KeyError, TypeError):
            return None

    def records(self) -> Iterator[Record]:
        """Every whole record after the header."""
        return _records(self.data, self.stretches, self.epoch_s)

    @property
    def losses(self) -> list[str]:
        """What could not be read, in words."""
        losses = []
        if self.lost_settings:
            losses.append("the log's header is damaged: its profile, site and plan are lost, and defaults stand in")
        elif self.lost_plan:
            losses.append("the log's header is damaged: its plan is lost")
        if self.damage:
            places = [
                f"from {start_s:.1f} to {end_s:.1f} s" if end_s - start_s > 0.1 else f"at {start_s:.1f} s"
                for start_s, end_s, _ in self.damage[:LISTED_DAMAGE]
            ]
            more = f" and in {len(self.damage) - len(places):,} more places" * (len(self.damage) > len(places))
            size = sum(each.size_bytes for each in self.damage)
            losses.append(f"the log is damaged {', '.join(places)}{more}: {size:,} bytes of records are lost")
        if self.is_cut_short:
            end_s = _time_s(self.stretches[-1].last_us, self.epoch_s) if self.stretches else 0
            losses.append(f"the log is cut short at {end_s:.1f} s")
        return losses


def _time_s(stamp_us: int, epoch_s: int) -> float:
    return ((stamp_us & ~3) - epoch_s * 1_000_000) / 1e6


def _records(data: bytes, stretches: list[Stretch], epoch_s: int) -> Iterator[Record]:
    parser = Parser()
    for start, stop, _, _ in stretches:
        while start < stop:
            end = start + 8 + frame_length(data, start + 8)
            ((message_id, _, _, frame),) = parser.frames(data[start + 8 : end])
            stamp = int.from_bytes(data[start : start + 8])
            yield Record(_time_s(stamp, epoch_s), stamp & 3, message_id, frame)
            start = end


def _read_header(data: bytes) -> tuple[bytes, int, int]:
    """The chunks up to the first that is missing, the epoch, and where the last chunk ends.

    A chunk is known by its frame alone, so that it outlives a damaged stamp.
    """
    chunks, stamps_us, end, is_whole = [], [], 0, True
    while (start := next_record(data, end)) >= 0:
        (record,) = _records(data, [Stretch(start, start + 1, 0, 0)], 0)
        if not record.is_note or record.note[0] != Note.HEADER:
            break
        is_whole &= start == end
        chunks += [record.note[1]] * is_whole
        stamps_us.append(int.from_bytes(data[start : start + 8]))
        end = start + 8 + len(record.frame)
    return b"".join(chunks), median_low(stamps_us or [0]) // 1_000_000, end


def read_log(path: Path) -> StoredLog:
    with expecting(path, Kind.FLIGHT_LOG, advice="the .tlog that onboard, fly or sim saves is needed"):
        data = read_bytes(path, MAX_LOG_BYTES)
        header, epoch_s, body_start = _read_header(data)
        if not body_start:
            raise BadInput(f"{path}: not a y6evac flight log")
    stretches = find_stretches(data, body_start)
    unpacker, content = zlib.decompressobj(), b""
    with suppress(zlib.error):
        content = unpacker.decompress(header, MAX_HEADER_BYTES)
    if not unpacker.eof and not stretches:
        raise BadInput(f"{path}: the log ends inside its header, before the flight")
    about_line, has_settings, plan = content.partition(b"\n")
    profile, site, code = Profile(), Site(), ""
    if has_settings:
        try:
            about = json.loads(about_line)
            if about["format"] != FORMAT:
                raise BadInput(f"{path}: this y6evac does not read log format {about['format']}")
            profile, site = validate(Profile, about["profile"], path), validate(Site, about["site"], path)
            code = str(about.get("code", ""))
        except (ValueError, KeyError, TypeError) as error:
            raise BadInput(f"{path}: not a y6evac flight log") from error
    header_end = Stretch(0, body_start, 0, epoch_s * 1_000_000)
    damage = [
        Damage(_time_s(before.last_us, epoch_s), _time_s(after.first_us, epoch_s), after.start - before.end)
        for before, after in pairwise([header_end, *stretches])
        if after.start > before.end
    ]
    return StoredLog(
        profile,
        site,
        plan if unpacker.eof else b"",
        epoch_s,
        data,
        body_start,
        stretches,
        damage,
        is_cut_short=(stretches or [header_end])[-1].end < len(data),
        lost_settings=not has_settings,
        lost_plan=not unpacker.eof,
        code=code,
    )
