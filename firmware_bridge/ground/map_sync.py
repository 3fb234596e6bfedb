"""What only the guide knows, told to the ground: the route, blocked areas and followers. And the station's blocks.

Each topic is a list of numbers in the building frame, sent as DEBUG_FLOAT_ARRAY in numbered parts: when it changes,
and again every few seconds for a station that has just come or has missed a part.
"""

import heapq
import math
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.mavlink.messages import Message, Outbox, mavlink
from params.errors import BadInput
from params.files import Vector
from params.guidance import BlockKind, MapBuilding, MapGuide

Floats = NDArray[np.float64]

EDIT_MAP = mavlink.MAV_CMD_USER_1  # one command for every edit, so that they go out in turn and keep their order
LOOK_S = 0.24
REPEAT_S = 3.0
ROUTE_ERROR_M = 0.04
MAX_CORNERS = 300
MAX_PARTS = 100
MAX_BLOCK_M = 50.0
PART_NUMBERS = 56  # of the message's 58, after the revision and the count

_PART_HEAD = struct.Struct("<QH10s2f")
_PART_BYTES = 4 * PART_NUMBERS
_EXACT = 0xFFFFFF  # whole numbers up to this fit a 32-bit float


class Edit(IntEnum):
    """The first parameter of `EDIT_MAP`. Repeating an edit changes nothing."""

    BLOCK = 1  # floor, x0, y0, x1, y1
    CLOSE_EXIT = 2  # the exit's number
    CLEAR = 3  # the mark's number


CLEARABLE = (BlockKind.BLOCKED, BlockKind.CLOSED_EXIT)


class Mark(NamedTuple):
    number: int
    kind: BlockKind
    floor: int
    outline_m: tuple[tuple[float, float], ...]  # one point for an exit


class Progress(NamedTuple):
    building: int  # see `building_number`
    exit: int  # the number of the exit that it leads to, or -1
    left_m: float  # along the route


def _number_of(key: object) -> int:
    return zlib.crc32(repr(key).encode()) & _EXACT


def building_number(building: MapBuilding) -> int:
    """Tells a station whether it shows the building that the guide flies in."""
    return _number_of((building.fingerprint, [each.position_m for each in building.exits]))


def corners_of(points_m: Floats) -> list[int]:
    """The few points that draw the line within ROUTE_ERROR_M: Douglas and Peucker's method, worst stretch first."""
    kept = {0, len(points_m) - 1}
    stretches: list[tuple[float, int, int, int]] = []

    def measure(first: int, last: int) -> None:
        if last - first > 1:
            offsets, chord = points_m[first + 1 : last] - points_m[first], points_m[last] - points_m[first]
            share = (offsets @ chord / (chord @ chord + 1e-12)).clip(0, 1)
            errors = np.square(offsets - share[:, None] * chord).sum(axis=1)
            if errors[worst := int(errors.argmax())] > ROUTE_ERROR_M**2:
                heapq.heappush(stretches, (-errors[worst], first, first + 1 + worst, last))

    measure(0, len(points_m) - 1)
    while stretches and len(kept) < MAX_CORNERS:
        _, first, corner, last = heapq.heappop(stretches)
        kept.add(corner)
        measure(first, corner)
        measure(corner, last)
    return sorted(kept)


def lengths_left_m(points_m: Floats) -> Floats:
    """From each point of a line to its end."""
    lengths_m = np.linalg.norm(np.diff(points_m, axis=0), axis=1)
    return np.append(lengths_m[::-1].cumsum()[::-1], 0.0)


class _Topic:
    def __init__(self, name: str) -> None:
        self._name = name.encode()
        self._numbers: list[float] | None = None
        self._repeat_s = 0.0
        self.unsent: list[bytes] = []  # the last part first

    def offer(self, now_s: float, numbers: list[float]) -> None:
        if self.unsent or (numbers == self._numbers and now_s < self._repeat_s):
            return
        data = struct.pack(f"<{len(numbers)}f", *numbers)
        revision, starts = zlib.crc32(data) & _EXACT, range(0, len(data) or 1, _PART_BYTES)
        self._numbers, self._repeat_s = numbers, now_s + max(REPEAT_S, len(starts) / 4)
        self.unsent = [
            _PART_HEAD.pack(round(now_s * 1e6), part, self._name, revision, len(numbers)) + data[at : at + _PART_BYTES]
            for part, at in enumerate(starts)
        ][::-1]


class MapSync:
    """The guide's side. Set `followers` to something that says where they are, if anything knows."""

    def __init__(self, guide: MapGuide, outbox: Outbox) -> None:
        self._guide, self._outbox, self._building = guide, outbox, guide.building
        self._building_number = building_number(self._building)
        self.followers: Callable[[], Iterable[Vector]] = tuple
        self.edits = 0  # how many have changed the map
        self._topics = {name: _Topic(name) for name in ("ROUTE", "PROGRESS", "MARKS", "FOLLOWERS")}
        self._look_s = 0.0
        self._route = b""
        self._corners: list[float] = []
        self._left_m = np.zeros(0)

    def step(self, now_s: float) -> None:
        """Sends at most one part of each topic, so that setpoints never queue behind a large one."""
        if now_s >= self._look_s:
            self._look_s = now_s + LOOK_S
            self._look(now_s)
        for topic in self._topics.values():
            if topic.unsent:
                self._outbox.send_payload(mavlink.MAVLINK_MSG_ID_DEBUG_FLOAT_ARRAY, topic.unsent.pop())

    def _look(self, now_s: float) -> None:
        guide, topics = self._guide, self._topics
        ahead_m = guide.route_ahead()
        route = ahead_m.tobytes()
        if not route or not self._route.endswith(route):  # more than progress along the same one
            self._route, self._corners = route, []
            if route:
                kept = corners_of(ahead_m)
                self._corners = ahead_m[kept].ravel().tolist()
                self._left_m = np.interp(range(len(ahead_m)), kept, lengths_left_m(ahead_m[kept]))
        way_out = self._building.exits.index(guide.exit) if guide.exit else -1
        left_m = self._left_m[-len(ahead_m)] if route else 0.0
        topics["ROUTE"].offer(now_s, self._corners)
        topics["PROGRESS"].offer(now_s, [self._building_number, way_out, round(2 * left_m) / 2])
        topics["MARKS"].offer(now_s, self._marks())
        topics["FOLLOWERS"].offer(now_s, [each for position_m in self.followers() for each in position_m])

    def _marks(self) -> list[float]:
        numbers: list[float] = []
        for block in sorted(self._guide.blocks, key=lambda block: block.kind):  # risks are the first to be left out
            corners = block.outline_m.ravel().tolist()
            if len(numbers) + 4 + len(corners) <= MAX_PARTS * PART_NUMBERS:
                numbers += [_number_of(block.key), block.kind, block.floor, len(block.outline_m), *corners]
        return numbers

    def obey(self, command: Message) -> int:
        """Answers a station's command with a MAV_RESULT."""
        if command.command != EDIT_MAP:
            return int(mavlink.MAV_RESULT_UNSUPPORTED)
        corners = command.param3, command.param4, command.param5, command.param6
        try:
            accepted = self._edit(command.param1, command.param2, *corners)
        except BadInput as error:
            self._outbox.text(str(error), mavlink.MAV_SEVERITY_WARNING)
            accepted = False
        self._look_s = 0.0
        return int(mavlink.MAV_RESULT_ACCEPTED if accepted else mavlink.MAV_RESULT_DENIED)

    def _edit(self, edit: float, number: float, x0: float, y0: float, x1: float, y1: float) -> bool:
        guide, building = self._guide, self._building
        blocks = {_number_of(block.key): block for block in guide.blocks}
        if edit == Edit.BLOCK and number in range(len(building.floors)):
            if not (0 < x1 - x0 <= MAX_BLOCK_M and 0 < y1 - y0 <= MAX_BLOCK_M):
                return False
            if _number_of(key := ("station", number, x0, y0, x1, y1)) in blocks:
                return True
            guide.risk(key, int(number), np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]), math.inf)
        elif edit == Edit.CLOSE_EXIT and number in range(len(building.exits)):
            if _number_of(name := building.exits[int(number)].name) in blocks:
                return True
            guide.close(name)
        elif edit == Edit.CLEAR and math.isfinite(number):
            if (block := blocks.get(int(number))) is None:
                return True
            if block.kind not in CLEARABLE:
                return False
            guide.clear(block.key)
        else:
            return False
        self.edits += 1
        return True


class TopicJoiner:
    """The station's side: puts each topic together from its parts, which may come from different repeats."""

    def __init__(self) -> None:
        self._parts: dict[str, tuple[tuple[float, float], dict[int, list[float]]]] = {}

    def whole(self, part: Message) -> list[float] | None:
        revision, count, *numbers = part.data
        if not 0 <= count <= MAX_PARTS * PART_NUMBERS or not math.isfinite(sum(part.data)):
            return None
        if part.name not in self._parts or self._parts[part.name][0] != (revision, count):
            self._parts[part.name] = (revision, count), {}
        parts, needed = self._parts[part.name][1], max(math.ceil(count / PART_NUMBERS), 1)
        if part.array_id < needed:
            parts[part.array_id] = numbers
        if len(parts) < needed:
            return None
        del self._parts[part.name]
        return [each for index in range(needed) for each in parts[index]][: int(count)]


def points_of(numbers: Sequence[float]) -> tuple[Vector, ...]:
    return tuple(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=False))


def marks_of(numbers: Sequence[float]) -> Iterator[Mark]:
    at = 0
    while at + 6 <= len(numbers):
        number, kind, floor, count = map(int, numbers[at : at + 4])
        if count < 1:
            return
        corners, at = numbers[at + 4 : at + 4 + 2 * count], at + 4 + 2 * count
        known = BlockKind(kind) if kind in list(BlockKind) else BlockKind.BLOCKED
        yield Mark(number, known, floor, tuple(zip(corners[::2], corners[1::2], strict=False)))
