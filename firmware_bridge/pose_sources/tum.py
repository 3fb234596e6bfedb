"""Lines of `time x y z qx qy qz qw`: a recording, played at its own pace, or a named pipe that a SLAM system writes."""

import math
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from firmware_bridge.pose_sources.source import Reading, WaitingSource
from params.errors import BadInput
from params.files import read_text
from params.site import PoseSettings

MAX_FILE_BYTES = 50_000_000
MAX_LINE_CHARACTERS = 1000
_SEPARATORS = re.compile(r"[\s,;\"']+")
_UNIT = re.compile(r"\[.*?\]|\(.*?\)")
_COLUMNS = ["time", "x", "y", "z", "qx", "qy", "qz", "qw"]
_OTHER_NAMES = {"t": "time", "stamp": "time", "timestamp": "time"} | {f"{p}{a}": a for p in "tp" for a in "xyz"}


def _fields(text: str) -> list[str]:
    return [field for field in _SEPARATORS.split(text.replace("\u2212", "-")) if field]


def _column_names(line: str) -> list[str]:
    words = _fields(_UNIT.sub("", line).lower().replace("#", " ").replace("_", ""))
    return [_OTHER_NAMES.get(word, word) for word in words]


def parse_tum(lines: Iterable[str], source: object) -> Iterator[Reading]:
    """A heading that names the eight columns gives their order."""
    started, columns = False, _COLUMNS
    for number, line in enumerate(lines, start=1):
        fields = _fields(line.partition("#")[0])
        if not started and not (fields and fields[0][0] in "+-.0123456789"):  # a title, column names or units
            names = _column_names(line)
            if set(_COLUMNS) <= set(names) and names[-8:] != _COLUMNS:  # words before them may be a label
                columns = names
            elif set(_COLUMNS[4:]) <= set(names) and names[-4:] != _COLUMNS[4:]:
                raise BadInput(f"{source}: line {number}: name the columns {' '.join(_COLUMNS)}, in any order")
            continue
        if not fields:
            continue
        try:
            row = dict(zip(columns, fields, strict=True))
            time_s, x, y, z, qx, qy, qz, qw = numbers = [float(row[name]) for name in _COLUMNS]
        except ValueError as error:
            expected = f"expected the {len(columns)} values {' '.join(columns)}, with decimal points"
            raise BadInput(f"{source}: line {number}: {expected}") from error
        if abs(time_s) > 1e11 and math.isfinite(sum(numbers)):
            raise BadInput(f"{source}: line {number}: the time must be in seconds")
        started = True
        yield Reading((x, y, z), (qw, qx, qy, qz), time_s)


class Tum(WaitingSource):
    def __init__(self, settings: PoseSettings) -> None:
        super().__init__(settings)
        self._path = Path(self.need_address("the file or named pipe to read"))
        self.is_live = self._path.is_fifo()
        if not self.is_live:
            self._lines = read_text(self._path, MAX_FILE_BYTES).splitlines()
            if not sum(1 for _ in parse_tum(self._lines, self._path)):
                raise BadInput(f"{self._path}: holds no poses")

    def readings(self) -> Iterator[Reading]:
        while self.is_live and not self.closed.is_set():  # the writer may be restarted
            with self._path.open(encoding="utf-8-sig") as pipe:
                yield from parse_tum(iter(lambda: pipe.readline(MAX_LINE_CHARACTERS), ""), self._path)
        if self.is_live:
            return
        offset_s = None
        for reading in parse_tum(self._lines, self._path):
            if reading.time_s is not None and math.isfinite(reading.time_s):
                offset_s = offset_s or time.monotonic() - reading.time_s
                self.closed.wait(reading.time_s + offset_s - time.monotonic())
                yield reading
