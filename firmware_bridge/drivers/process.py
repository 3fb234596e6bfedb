"""What a flight process asks of its operating system: priority, locked memory, signals, systemd and a terminal."""

import contextlib
import ctypes
import gc
import os
import queue
import resource
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator

PRIORITY = 40  # under the kernel's interrupt threads, which serve the UART at 50
SIMULATOR_PRIORITY = 20
_LOCK_ALL_WHEN_TOUCHED = 1 | 2 | 4  # MCL_CURRENT, MCL_FUTURE and MCL_ONFAULT
MAX_UNPRINTED_LINES = 1000


def go_real_time(priority: int = PRIORITY) -> dict[str, bool]:
    """Takes what is permitted, and says what that was. Threads started later share the priority."""
    gc.freeze()  # so that no collection walks the imported modules
    sys.setswitchinterval(0.0002)
    granted = {"real-time priority": False, "locked memory": False}
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
            granted["real-time priority"] = True
        # Under a limit, locking would turn a later allocation into a failure.
        if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY:
            granted["locked memory"] = ctypes.CDLL(None).mlockall(_LOCK_ALL_WHEN_TOUCHED) == 0
    return granted


@contextlib.contextmanager
def on_stop_signal(handle: Callable[[str], None]) -> Iterator[None]:
    """Ctrl-C, `systemctl stop` and a dropped SSH session call `handle` with a reason, and end nothing by themselves."""
    reasons = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "a request to stop", signal.SIGHUP: "a closed terminal"}
    # Under nohup a hang-up is ignored, and stays so. Ctrl-Z would freeze a flight.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        del reasons[signal.SIGHUP]
    reasons[signal.SIGTSTP] = "Ctrl-Z"
    before = {each: signal.signal(each, lambda number, _: handle(reasons[signal.Signals(number)])) for each in reasons}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


class Systemd:
    """Tells the service manager, if there is one, that the loop is alive."""

    def __init__(self) -> None:
        path = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + path[1:] if path.startswith("@") else path
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)

    def notify(self, message: str) -> None:
        if self._address:
            with contextlib.suppress(OSError):
                self._socket.sendto(message.encode(), self._address)

    def close(self) -> None:
        self._socket.close()


@contextlib.contextmanager
def console() -> Iterator[Callable[[str], None]]:
    """Yields a function that prints a line on standard error without waiting: a stalled terminal must not stall us."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def print_all() -> None:
        while (line := lines.get()) is not None:
            with contextlib.suppress(OSError):
                os.write(2, f"{line}\n".encode(errors="replace"))

    def say(line: str) -> None:
        if lines.qsize() < MAX_UNPRINTED_LINES:
            lines.put(line)

    thread = threading.Thread(target=print_all, daemon=True)
    thread.start()
    try:
        yield say
    finally:
        lines.put(None)
        thread.join(1)


class Keyboard:
    """Lines typed on standard input, without waiting for them."""

    def __init__(self) -> None:
        self._open, self._unfinished = True, b""

    def words(self) -> list[str]:
        try:
            # A background job that read its terminal would be stopped.
            if (
                not self._open
                or not select.select([0], [], [], 0)[0]
                or (os.isatty(0) and os.tcgetpgrp(0) != os.getpgrp())
            ):
                return []
            typed = os.read(0, 256)
        except OSError:
            typed = b""
        self._open = bool(typed)
        *lines, self._unfinished = (self._unfinished[-256:] + typed).split(b"\n")
        return [line.decode(errors="replace").strip().lower() for line in lines]
