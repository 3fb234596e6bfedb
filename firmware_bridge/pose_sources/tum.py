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


def parse_tum(lines: Iterable[str], source: object) -> Iterator[Reading]:
    started = False
    for number, line in enumerate(lines, start=1):
        fields = [field for field in _SEPARATORS.split(line.partition("#")[0].replace("\u2212", "-")) if field]
        if not fields or (not started and fields[0][0].isalpha()):  # blank, or a title or column names
            continue
        try:
            time_s, x, y, z, qx, qy, qz, qw = numbers = [float(field) for field in fields]
        except ValueError as error:
            expected = "expected the 8 numbers time x y z qx qy qz qw, with decimal points"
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
