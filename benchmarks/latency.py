"""The onboard process's response time at 200 Hz, against a bare echo loop, with the other cores busy.

The built-in autopilot hovers in real time behind a pseudo-terminal. A response lasts from the write of a burst of
state to the arrival of the command made from it. Half a period later, the same bytes go to the echo loop, which
has the same priority and only reads and writes. Y6EVAC_LATENCY_SECONDS shortens the run from its ten minutes.
"""

import contextlib
import multiprocessing
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
import tty
from pathlib import Path

import numpy as np

from benchmarks import Result, case, worst_of
from firmware_bridge.drivers.ground import run_guide
from firmware_bridge.drivers.process import PRIORITY, go_real_time
from firmware_bridge.ground.guide_link import GuideLink
from firmware_bridge.mavlink.links import Link, open_ground
from firmware_bridge.mavlink.messages import Parser, mavlink
from firmware_bridge.mavlink.transports import Peer, Transport
from firmware_bridge.onboard.states import State
from hil.flight import Setup
from hil.serve import ServedFlight
from hil.vehicle._space import Space
from params.address import Address
from params.errors import BadInput
from params.files import to_yaml
from params.profile import Battery, Profile
from params.site import Box, Links, PoseSettings, Site
from planner.guidance.patterns import hover

PATIENCE_S = 0.05  # a response that takes longer counts as this long
COMMAND = mavlink.MAVLINK_MSG_ID_SET_ATTITUDE_TARGET
ECHO = """
import os, select, sys
from firmware_bridge.drivers.process import go_real_time
go_real_time()
port = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
while select.select([port], [], [])[0]:
    os.write(port, os.read(port, 8192))
"""


class _Stopwatch(Transport, Peer):
    """The autopilot's end of the cable. It times each response while the vehicle flies."""

    def __init__(self, cable: int, echo: int, seconds: float) -> None:
        Transport.__init__(self)
        Peer.__init__(self)
        self.peers, self._cable, self._echo = [self], cable, echo
        self.wanted, self.timing = round(200 * seconds), False
        self.ours_s: list[float] = []
        self.echo_s: list[float] = []
        self._received = self._burst = b""

    def read(self):
        while select.select([self._cable], [], [], 0)[0]:
            self._received += b"".join(self.parser.split(os.read(self._cable, 8192)))
        received, self._received = self._received, b""
        yield self, received

    def write(self, data: bytes) -> None:
        is_burst = mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION in (each[0] for each in Parser().frames(data))
        began_s = time.perf_counter()
        os.write(self._cable, data)
        if is_burst and self.timing:
            self.ours_s.append(self._await(self._cable, began_s, self._holds_command))
            self._burst = data

    def time_echo(self) -> None:
        if burst := self._burst:
            self._burst, began_s = b"", time.perf_counter()
            os.write(self._echo, burst)
            self.echo_s.append(self._await(self._echo, began_s, bool))

    def _holds_command(self, data: bytes) -> bool:
        found = self.parser.frames(data)
        self._received += b"".join(frame for *_, frame in found)
        return any(message_id == COMMAND for message_id, *_ in found)

    @staticmethod
    def _await(port: int, began_s: float, is_answer) -> float:
        while select.select([port], [], [], max(began_s + PATIENCE_S - time.perf_counter(), 0))[0]:
            arrived_s = time.perf_counter()
            if is_answer(os.read(port, 8192)):
                return arrived_s - began_s
        return PATIENCE_S


class _TimedFlight(ServedFlight):
    watch: _Stopwatch
    onboard: subprocess.Popen
    memory_mb: list[float]

    def _tick(self, received: bytes) -> None:
        self.watch.time_echo()
        self.watch.timing = self.companion_state is State.FLYING
        super()._tick(received)

    def _outcome(self):
        if self.watch.timing and len(self.watch.ours_s) // 200 >= len(self.memory_mb):
            pages = int(Path(f"/proc/{self.onboard.pid}/statm").read_text().split()[1])
            self.memory_mb.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
        if len(self.watch.ours_s) >= self.watch.wanted:
            return "timeout"
        if self.time_s > 60 and not self.watch.timing:
            raise BadInput(f"the vehicle is not flying after {self.time_s:.0f} s")
        return super()._outcome()


def _guide(profile: Profile, site: Site, seconds: float) -> None:
    with open_ground(site.links.companion, None) as link:
        run_guide(GuideLink(hover(site, seconds + 60), profile, site), site, link, arm_within_s=60)


def _terminal(stack: contextlib.ExitStack) -> tuple[int, str]:
    near, far = os.openpty()
    tty.setraw(far)
    stack.callback(os.close, near)
    stack.callback(os.close, far)
    return near, os.ttyname(far)


def _start(stack: contextlib.ExitStack, *arguments: object) -> subprocess.Popen:
    process = stack.enter_context(subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process


def run() -> Result:
    seconds = float(os.environ.get("Y6EVAC_LATENCY_SECONDS", 600))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (cable, cable_path), (echo, echo_path) = _terminal(stack), _terminal(stack)
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        profile = Profile(battery=Battery(endurance_s=3 * seconds + 600))
        links = Links(autopilot=cable_path, ground=(f"udpin:{port}",), companion=f"udpout:{port}")
        box = Box(low_m=(-2, -2, -1), high_m=(2, 2, 3))
        site = Site(output="motors", links=links, pose=PoseSettings(source="served"), box=box)
        (folder / "site").write_text(to_yaml(site))
        (folder / "profile").write_text(to_yaml(profile))

        for _ in range(max(len(os.sched_getaffinity(0)) - 1, 1)):
            _start(stack, "-c", "while True: pass")
        _start(stack, "-c", ECHO, echo_path)
        files = ("--site", folder / "site", "--profile", folder / "profile", "--out", folder)
        guide = multiprocessing.get_context("fork").Process(target=_guide, args=(profile, site, seconds))
        guide.start()
        stack.callback(guide.kill)

        watch = _Stopwatch(cable, echo, seconds)
        link = Link(Address("serial", cable_path, 921_600), watch)
        flight = _TimedFlight(Setup(profile, site), link, (0, 0, 0), Space(), [])
        flight.watch, flight.memory_mb = watch, []
        flight.onboard = _start(stack, "-m", "y6evac", "onboard", *files)
        granted = go_real_time(PRIORITY + 1)  # or the stopwatch would wait behind what it times
        flight.serve(lambda: None)

    if len(watch.ours_s) < watch.wanted:
        raise BadInput(f"the flight ended after {len(watch.ours_s) / 200:.0f} s")
    cases = [
        case(name, *(1e6 * float(np.percentile(times_s, percent)) for times_s in (watch.ours_s, watch.echo_s)))
        for name, percent in (("99.9th percentile", 99.9), ("99th percentile", 99), ("median", 50), ("worst", 100))
    ]
    memory_mb = flight.memory_mb[min(5, len(flight.memory_mb) // 2) :]
    cases[0] |= {"seconds": seconds, "first_mb": memory_mb[0], "last_mb": memory_mb[-1], "most_mb": max(memory_mb)}
    cases[0] |= {"real_time_priority": granted["real-time priority"]}
    return worst_of(cases, "microseconds", among=cases[:1])
