"""A log file that never makes its writer wait, and has all but its last second on the disk."""

import contextlib
import os
import threading
from collections import deque
from pathlib import Path

SYNC_PERIOD_S = 0.4
MAX_WAITING_BYTES = 16_000_000  # minutes of flight
CLOSE_PATIENCE_S = 5.0


class LogFile:
    """After a failure it takes no more, so that the log is whole up to its end. `failure` then says why."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.failure = ""
        self.size_bytes = 0
        self._written_bytes = 0
        self._waiting: deque[bytes] = deque()
        self._closing = threading.Event()
        self._discard = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def write(self, data: bytes, /) -> None:
        if self.size_bytes - self._written_bytes > MAX_WAITING_BYTES:
            self.failure = self.failure or "the disk does not keep up"
        if not self.failure:
            self.size_bytes += len(data)
            self._waiting.append(data)

    def _run(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("xb") as file:
                with contextlib.suppress(OSError):  # not every file system can sync a folder
                    folder = os.open(self.path.parent, os.O_RDONLY)
                    try:
                        os.fsync(folder)
                    finally:
                        os.close(folder)
                last = False
                while not last:
                    last = self._closing.wait(SYNC_PERIOD_S)
                    self._written_bytes += file.write(
                        b"".join([self._waiting.popleft() for _ in range(len(self._waiting))])
                    )
                    file.flush()
                    os.fsync(file.fileno())
            if self._discard:
                self.path.unlink()
        except OSError as error:
            self.failure = error.strerror or str(error)
            self._waiting.clear()

    def close(self, *, discard: bool = False) -> None:
        """Returns at once; the rest is written in the background."""
        self._discard = discard
        self._closing.set()

    def join(self) -> None:
        self._thread.join(CLOSE_PATIENCE_S)
