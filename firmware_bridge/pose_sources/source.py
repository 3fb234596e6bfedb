"""What a pose source is. It reports in its own axes, unit and clock, and knows nothing of the building."""

import contextlib
import socket
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from params.errors import BadInput
from params.site import PoseSettings, Unit

MAX_WAITING = 256


class Reading(NamedTuple):
    position: Sequence[float]
    quaternion_wxyz: Sequence[float]
    time_s: float | None = None  # of the capture, on any steady clock; None if the source gives no time
    reset_counter: int = 0  # changes when the source has relocalised


class PoseSource:
    axes = "forward left up"  # where x, y and z point for a body that is not turned
    x_heading_deg = 0.0  # of "forward" in the building, before the site file's placement
    unit: Unit = "m"
    is_live = True  # nothing arms on a recording
    keeps_its_frame = False  # when it restarts; odometry begins again at zero, which counts as relocalising

    def __init__(self, settings: PoseSettings) -> None:
        self.settings = settings
        self.trouble = ""  # why there are no readings, if that is known

    @property
    def filenos(self) -> list[int]:
        """Descriptors that become readable when `read` has something."""
        return []

    def read(self, now_s: float) -> Iterable[Reading]:
        """What has arrived since the last call. Must not wait."""
        return ()

    def overhear(self, from_autopilot: bytes) -> Iterable[Reading]:
        """For a source whose poses come down the autopilot's cable."""
        return ()

    def close(self) -> None:
        pass

    def need_address(self, what: str) -> str:
        if self.settings.address is None:
            raise BadInput(f"pose.address in the site file must give {what}")
        return self.settings.address


class WaitingSource(PoseSource):
    """For a library that blocks until the next pose: write `readings`, which runs in a thread of its own."""

    def __init__(self, settings: PoseSettings) -> None:
        super().__init__(settings)
        self.closed = threading.Event()
        self._waiting: deque[Reading] = deque(maxlen=MAX_WAITING)
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._ear.setblocking(False)
        self._thread = threading.Thread(target=self._run, daemon=True)

    def readings(self) -> Iterable[Reading]:
        raise NotImplementedError

    def _run(self) -> None:
        try:
            for reading in self.readings():
                if self.closed.is_set():
                    return
                self._waiting.append(reading)
                with contextlib.suppress(BlockingIOError):
                    self._bell.send(b"!")
            self.trouble = "it has ended"
        except Exception as error:  # a user's code: the flight must live on, to land
            self.trouble = str(error) if isinstance(error, BadInput) else f"it stopped with {error!r}"

    @property
    def filenos(self) -> list[int]:
        return [self._ear.fileno()]

    def read(self, now_s: float) -> Iterable[Reading]:
        if self._thread.ident is None:  # not sooner, because a subclass may still be setting itself up
            self._thread.start()
        with contextlib.suppress(BlockingIOError):
            self._ear.recv(MAX_WAITING)
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def close(self) -> None:
        self.closed.set()
        self._bell.close()
        self._ear.close()
