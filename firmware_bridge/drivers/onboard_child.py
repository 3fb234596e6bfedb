"""The onboard process as a child of the guide's, so that no planning ever holds up the control loop."""

import contextlib
import multiprocessing
import signal
import socket
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

from firmware_bridge.drivers.onboard import run_onboard
from firmware_bridge.drivers.process import on_stop_signal
from firmware_bridge.mavlink.links import open_paired
from params.errors import BadInput, Refused
from params.profile import Profile
from params.site import Site


def _main(profile: Profile, site: Site, folder: Path, plan: bytes, end: socket.socket, report: Connection) -> None:
    result: list[str] | BadInput | Refused
    try:
        result = run_onboard(profile, site, folder, plan, end).logs
    except (BadInput, Refused) as error:
        result = error
    with contextlib.suppress(OSError):  # the guide may have been killed
        report.send(result)


class OnboardChild:
    """It lands and ends when its link closes, however that comes about. Leaving the context waits for that."""

    def __init__(self, profile: Profile, site: Site, folder: Path, plan: bytes) -> None:
        self.logs: list[str] = []
        self._stack = contextlib.ExitStack()
        context = multiprocessing.get_context("spawn")
        ours, theirs = socket.socketpair()
        self._report, reporter = context.Pipe(duplex=False)
        with theirs, reporter:
            self._process = context.Process(target=_main, args=(profile, site, folder, plan, theirs, reporter))
            # The child inherits this until it is ready to land on Ctrl-C.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                self._process.start()
            finally:
                signal.signal(signal.SIGINT, handler)
        self.link = self._stack.enter_context(open_paired(ours))

    def _collect(self) -> None:
        if not self._report.closed:
            with self._report, contextlib.suppress(EOFError):
                if isinstance(result := self._report.recv(), Exception):
                    raise result
                self.logs = result

    def watch(self) -> bool:
        """Whether it still runs. Raises what it ended with, if that was a message for the user."""
        if not self.link.filenos:
            self._collect()
        return bool(self.link.filenos)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        with on_stop_signal(lambda _: None):
            self._collect()
            self._process.join()
