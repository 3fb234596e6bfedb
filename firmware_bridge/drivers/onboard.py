"""Runs the companion in real time: wait, read, step, send."""

import contextlib
import math
import os
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.drivers.log_file import LogFile
from firmware_bridge.drivers.process import Systemd, console, go_real_time, on_stop_signal
from firmware_bridge.drivers.status_printer import StatusPrinter
from firmware_bridge.logs.flight_log import FlightLog
from firmware_bridge.mavlink.links import Link, Role, Router, open_cable, open_ground, open_paired, wait
from firmware_bridge.mavlink.messages import COMPANION, Outbox, mavlink
from firmware_bridge.mavlink.signing import read_key, remembering_signer
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.states import ON_GROUND, State
from firmware_bridge.pose_sources import PlacedSource, open_poses
from params.errors import BadInput, Refused
from params.pose import Pose
from params.profile import Profile
from params.site import Site, require_flight_box

HOUSEKEEPING_PERIOD_S = 0.25
AUTOPILOT_GONE_S = 10.0  # after which there is no landing left to wait for
MAX_IDLE_LOG_BYTES = 50_000_000
SIGNING_MEMORY = ".signing-time"  # in the folder of the logs


class OnboardReport(NamedTuple):
    logs: list[str]
    ignored: dict[str, int]  # frames on signed links


class CompanionDriver:
    """One companion on its links, with a clock that starts at `now_s`."""

    def __init__(
        self, companion: Companion, autopilot: Link, ground: Router, poses: PlacedSource, now_s: float = 0.0
    ) -> None:
        self.companion = companion
        self._autopilot, self._ground, self._poses = autopilot, ground, poses
        self._obeys_ground = poses.source.is_live
        self._overheard: list[Pose] = []
        self._began_s = time.monotonic() - now_s
        self.received_bytes = 0

    @property
    def now_s(self) -> float:
        return time.monotonic() - self._began_s

    def step(self) -> bytes:
        """Waits for input or for the companion's next poll. Returns what went to the ground."""
        companion, autopilot, ground, source = self.companion, self._autopilot, self._ground, self._poses
        patience_s = 0 if self._overheard else companion.next_poll_s - self.now_s
        ready = set(wait((autopilot, ground, source), patience_s))
        clock_s = time.monotonic()
        now_s = clock_s - self._began_s
        polls = now_s >= companion.next_poll_s
        # Quiet links are read at each poll too, which is when they reconnect.
        from_autopilot = autopilot.read()
        from_ground = ground.read() if polls or not ready.isdisjoint(ground.filenos) else b""
        poses, self._overheard = self._overheard, []
        if polls or not ready.isdisjoint(source.filenos) or not source.filenos:
            poses += source.read(clock_s)
        poses = [pose._replace(time_s=pose.time_s - self._began_s) for pose in poses]
        up, down = companion.step(now_s, from_autopilot, from_ground if self._obeys_ground else b"", poses)
        autopilot.write(up)
        ground.write(down)
        self.received_bytes += len(from_autopilot)
        self._overheard = source.overhear(clock_s, from_autopilot)
        return down


class Onboard:
    """The onboard process. Each flight has a companion and a log of its own, so that each log can be replayed."""

    def __init__(
        self, profile: Profile, site: Site, autopilot: Link, ground: Router, poses: PlacedSource, plan: bytes = b""
    ) -> None:
        self._profile, self._site, self._plan = profile, site, plan
        self._autopilot, self._ground, self._poses = autopilot, ground, poses
        self._signer = next((link.signer for link in (*ground.links, autopilot) if link.signer), None)
        self._notices = Outbox(*COMPANION)
        self._reported: dict[str, tuple[str, float]] = {}
        self._stop_reason = ""
        self.logs: list[Path] = []

    def stop(self, reason: str) -> None:
        """Lands, and then lets `run` return. Safe in a signal handler."""
        self._stop_reason = self._stop_reason or reason

    def run(self, folder: Path, say: Callable[[str], None], is_wanted: Callable[[], bool] = lambda: True) -> None:
        with contextlib.closing(Systemd()) as systemd:
            systemd.notify("READY=1")
            grounded = ""
            while not self._stop_reason:
                epoch_s = int(time.time())  # the flight's clock counts from this whole second
                file = LogFile(self._log_path(folder))
                log = FlightLog(file, self._profile, self._site, self._plan, epoch_s)
                companion = Companion(self._profile, self._site, log)
                if self._profile.is_guessed:
                    companion.leave_motors_alone()
                if grounded:
                    companion.ground(grounded)
                driver = CompanionDriver(companion, self._autopilot, self._ground, self._poses, time.time() - epoch_s)
                keep = True
                try:
                    keep = self._fly(driver, file, say, systemd, is_wanted)
                    grounded = companion.grounded
                finally:
                    log.flush()
                    file.close(discard=not keep)
                    if keep:
                        self.logs.append(file.path)
                    if self._stop_reason or sys.exception():
                        file.join()

    def _log_path(self, folder: Path) -> Path:
        # The random part keeps names apart on a computer whose clock starts at the same time after every boot.
        return folder / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.urandom(2).hex()}.tlog"

    def _fly(
        self,
        driver: CompanionDriver,
        file: LogFile,
        say: Callable[[str], None],
        systemd: Systemd,
        is_wanted: Callable[[], bool],
    ) -> bool:
        """Runs until it is time for a new log or to stop. Returns whether the log is worth keeping."""
        companion, printer = driver.companion, StatusPrinter(say)
        housekeeping_s, has_flown, landing = 0.0, False, False
        while True:
            printer.hear(driver.step())
            if self._stop_reason and not landing:
                landing = True
                companion.land(f"asked by {self._stop_reason}")
                if companion.status.armed:
                    say("Stopping once the vehicle is down and disarmed.")
            if (now_s := driver.now_s) < housekeeping_s and not (landing and companion.state in ON_GROUND):
                continue
            housekeeping_s = now_s + HOUSEKEEPING_PERIOD_S
            systemd.notify(f"WATCHDOG=1\nSTATUS={companion.state.label}")
            self._report_problems(driver, file, say)
            if not is_wanted():
                self.stop("the end of the guide")
            has_flown |= companion.status.armed
            at_rest = companion.state in ON_GROUND and not companion.status.armed
            if landing and (at_rest or now_s - companion.status.heard_s > AUTOPILOT_GONE_S):
                return True
            if not self._stop_reason and at_rest and companion.state is not State.LANDED:
                if has_flown:
                    return True
                if file.size_bytes > MAX_IDLE_LOG_BYTES and not companion.guide_is_fresh(now_s):
                    return False

    def _report_problems(self, driver: CompanionDriver, file: LogFile, say: Callable[[str], None]) -> None:
        """Tells the terminal and the ground what only the driver knows, each kind at most every few seconds."""
        companion, now_s = driver.companion, driver.now_s
        ignored = self._signer.ignored if self._signer else {}
        counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in ignored.items())
        no_pose = companion.feed and now_s - max(companion.feed.accepted_s, 0) > 3 and self._poses.source.trouble
        troubles = {
            "log": f"no flight log: {file.failure}" if file.failure else "",
            "link": self._autopilot.silence() if now_s - max(companion.status.heard_s, 0) > 3 else "",
            "pose": self._poses.silence() if no_pose else "",
            "signing": f"frames ignored: {counts}" if any(ignored.values()) else "",
        }
        for kind, text in troubles.items():
            said, said_s = self._reported.get(kind, ("", -math.inf))
            if text != said and time.monotonic() - said_s > 5:
                self._reported[kind] = text, time.monotonic()
                if text:
                    say(text)
                    self._notices.text(text, mavlink.MAV_SEVERITY_WARNING)
        self._ground.write(self._notices.take())


def require_commissioned(profile: Profile, site: Site) -> None:
    require_flight_box(site)
    if site.output == "motors" and profile.is_guessed:
        raise Refused(
            "the profile's inertia is a guess, so y6evac does not drive the motors: "
            "fly --square --output velocity, run 'y6evac fit' on the log, and give the fitted profile"
        )


def run_onboard(
    profile: Profile, site: Site, folder: Path, plan: bytes = b"", own_guide: socket.socket | None = None
) -> OnboardReport:
    """The whole process, until a signal, or until `own_guide`, which then does the talking, has gone."""
    require_commissioned(profile, site)
    granted = go_real_time()
    with contextlib.ExitStack() as stack:
        signer = None
        if site.links.key_file:
            key = read_key(site.links.key_file)
            signer = stack.enter_context(remembering_signer(key, Role.COMPANION, folder / SIGNING_MEMORY))
        links = [stack.enter_context(open_ground(address, signer)) for address in site.links.ground]
        autopilot = stack.enter_context(open_cable(site.links.autopilot, signer))
        poses = stack.enter_context(open_poses(site.pose, signer))
        say = stack.enter_context(console())
        if not poses.source.is_live:
            if own_guide:
                raise BadInput("pose.source is a recording, and nothing flies on one")
            say("The poses are a recording, so commands from the ground are ignored.")
        paired = stack.enter_context(open_paired(own_guide)) if own_guide else None
        onboard = Onboard(profile, site, autopilot, Router([*links, paired] if paired else links), poses, plan)
        stack.enter_context(on_stop_signal(onboard.stop))
        has = ", ".join(what if given else f"no {what}" for what, given in granted.items())
        say(f"Running at level {site.output} on {autopilot.address}, with {has}.")
        if profile.is_guessed:
            say("The profile's inertia is a guess, so the motors stay with ArduPilot even if one fails.")
        if paired:
            onboard.run(folder, lambda _: None, lambda: bool(paired.filenos))
        else:
            onboard.run(folder, say)
        return OnboardReport([str(path) for path in onboard.logs if path.exists()], signer.ignored if signer else {})
