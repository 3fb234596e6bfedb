"""The autopilot's logs through MAVSDK. Its bytes go over y6evac's own links, which reconnect and sign."""

import contextlib
import functools
import queue
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from firmware_bridge.ground_ops.session import CONNECT_S, Session
from params.errors import Refused, needs_extra

with needs_extra("ground"):
    from mavsdk import Configuration, Mavsdk
    from mavsdk.exceptions import MavsdkError
    from mavsdk.logging import log_subscribe
    from mavsdk.plugins.log_files import LogFiles
    from mavsdk.plugins.param import Param

MAVSDK_ID = (245, 190)
STALL_S = 20.0


def _transfer(start: Callable[[Callable[..., None]], None], what: str, on_progress: Callable[[Any], None]) -> None:
    """Waits for one of MAVSDK's transfers, which report only by callback."""
    reports: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    start(lambda result, progress, _: reports.put((result.name, progress)))
    try:
        while (report := reports.get(timeout=STALL_S))[0] == "NEXT":
            on_progress(report[1])
    except queue.Empty:
        report = ("TIMEOUT", None)
    if report[0] != "SUCCESS":
        raise Refused(f"could not {what}: {report[0].lower().replace('_', ' ')}")


class Vehicle:
    def __init__(self, system: Any) -> None:
        self._system = system
        self._param = Param(system)

    @functools.cached_property
    def _logs(self) -> Any:
        """Merely making this plugin sends a log request, which crashes an ArduPilot whose logging is off."""
        if not self._param.get_param_int("LOG_BACKEND_TYPE"):
            raise Refused("the autopilot keeps no logs: LOG_BACKEND_TYPE is 0")
        return LogFiles(self._system)

    def logs(self) -> dict[int, Any]:
        """The autopilot's own logs by number, each with its `date` and `size_bytes`."""
        try:
            return {entry.id: entry for entry in self._logs.get_entries()}
        except MavsdkError as error:
            raise Refused("the autopilot lists no logs") from error

    def download_log(self, entry: Any, path: Path, on_progress: Callable[[float], None]) -> None:
        _transfer(
            lambda report: self._logs.download_log_file_async(entry, str(path), report),
            f"download log {entry.id}",
            lambda done: on_progress(done.progress),
        )


@contextlib.contextmanager
def open_vehicle(session: Session) -> Iterator[Vehicle]:
    """The session belongs to a thread of this context until it ends. Open it anew after a reboot."""
    log_subscribe(lambda *_: True)  # MAVSDK would print to standard output
    done, link_lock = threading.Event(), threading.Lock()
    with Mavsdk(Configuration.create_manual(*MAVSDK_ID, True)) as mavsdk:

        def send(frames: bytes) -> None:
            with link_lock:
                session.link.write(frames)

        def pump() -> None:
            while not done.is_set():
                session.wait()
                with link_lock:
                    messages = session.exchange(patient=False)
                mavsdk.pass_received_raw_bytes(b"".join([message.get_msgbuf() for message in messages]))

        mavsdk.add_any_connection("raw://")
        mavsdk.subscribe_raw_bytes_to_be_sent(send)
        thread = threading.Thread(target=pump, daemon=True)
        thread.start()
        try:
            if (system := mavsdk.first_autopilot(CONNECT_S)) is None:
                raise Refused(session.link.silence())
            yield Vehicle(system)
        except MavsdkError as error:
            raise Refused(f"the autopilot failed a request: {error}") from error
        finally:
            done.set()
            thread.join()
