"""Lets a station watch a simulated flight. It is a process of its own on an ordinary link, as at a real flight."""

import contextlib
import math
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from firmware_bridge.ground.telemetry import Telemetry
from firmware_bridge.mavlink.links import Link, open_ground
from firmware_bridge.onboard.states import State
from params.errors import Refused, needs_extra
from params.files import to_yaml, write_text
from params.profile import Profile
from params.site import Site
from planner.mdp.table import Table, save_table

STATION_START_S = 60.0
LAST_LOOK_S = 3.0


class Pacer:
    """A `Watcher` that hurries through the checks before flight, and then holds the flight to real time."""

    def __init__(self, link: Link, profile: Profile, site: Site) -> None:
        self.link, self._telemetry = link, Telemetry(profile, site)
        self.zero_s = math.nan  # on the wall clock

    def exchange(self, now_s: float, heard: bytes) -> bytes:
        if math.isnan(self.zero_s):
            self._telemetry.hear(now_s, heard)
            if self._telemetry.companion.at(now_s) not in (None, State.CHECKING):
                self.zero_s = time.monotonic() - now_s
        else:
            time.sleep(max(self.zero_s + now_s - time.monotonic(), 0))
        self.link.write(heard)
        return self.link.read()


def _free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def watching(table: Table, profile: Profile, site: Site) -> Iterator[Pacer]:
    """The link is a new one on loopback, never the site's own, which may lead to a real vehicle."""
    with needs_extra("station"):
        import_module("uvicorn")  # it comes with NiceGUI, and takes a tenth of the time to import
    port, unsigned = _free_port(), site.links.model_copy(update={"key_file": None})
    address = f"udpout:127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as name, open_ground(f"udpin:127.0.0.1:{port}", None) as link:
        files = {option: Path(name, option) for option in ("table", "profile", "site")}
        save_table(table, files["table"])
        write_text(files["profile"], to_yaml(profile))
        write_text(files["site"], to_yaml(site.model_copy(update={"links": unsigned})))
        command = [
            sys.executable,
            "-m",
            "y6evac",
            "station",
            address,
            "--tethered",
            *(f"--{o}={p}" for o, p in files.items()),
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as station:
            try:
                _await_heartbeat(link, station)
                print(f"Press Start there. Other tools can connect to {address}", file=sys.stderr)
                yield Pacer(link, profile, site)
                if station.poll() is None and sys.stdin.isatty():
                    print("The flight is over. Press Ctrl-C to close the station.", file=sys.stderr)
                with contextlib.suppress(KeyboardInterrupt, subprocess.TimeoutExpired):
                    station.wait(None if sys.stdin.isatty() else LAST_LOOK_S)
            finally:
                station.terminate()


def _await_heartbeat(link: Link, station: "subprocess.Popen[bytes]") -> None:
    deadline_s = time.monotonic() + STATION_START_S
    while not link.read():
        if station.poll() is not None or time.monotonic() > deadline_s:
            raise Refused("the station did not start")
        time.sleep(0.02)
