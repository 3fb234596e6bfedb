"""Runs a guide in real time, with a person's commands beside it."""

import math
import time
from collections.abc import Callable
from enum import StrEnum, auto
from typing import NamedTuple

from firmware_bridge.drivers.process import Keyboard, console, on_stop_signal
from firmware_bridge.drivers.status_printer import StatusPrinter
from firmware_bridge.ground.guide_link import GuideLink
from firmware_bridge.ground.operator import Operator
from firmware_bridge.ground.phases import Phase
from firmware_bridge.mavlink.links import Link, wait
from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, Parser
from firmware_bridge.mavlink.requests import Request
from firmware_bridge.onboard.states import COMING_DOWN, State
from params.errors import Refused
from params.guidance import GuideStatus
from params.site import Site

GONE_S = 10.0  # by then the vehicle has landed by itself
START_AGAIN_S = 1.0
COMMANDS = "fly, hold, resume or land"


class FlightEnd(StrEnum):
    ARRIVED = auto()
    NO_ROUTE = auto()
    LANDED = auto()
    PILOT = auto()
    LINK_LOST = auto()


class FlightResult(NamedTuple):
    outcome: FlightEnd
    reason: str
    seconds: float


class GroundDriver:
    def __init__(self, guide: GuideLink, site: Site, link: Link, say: Callable[[str], None]) -> None:
        self._guide, self._link, self._say = guide, link, say
        self._operator, self._printer = Operator(site), StatusPrinter(say, self._on_transition)
        self._requests: dict[str, Request] = {}
        self._stop_reason = ""
        self._parser = Parser()
        self._heard_s = self._autopilot_heard_s = self._offered_s = -math.inf
        self._last_text = self._landing_reason = ""
        self._outcome = FlightEnd.LANDED

    def stop(self, reason: str) -> None:
        """Lands, and then lets `run` return. Safe in a signal handler."""
        self._stop_reason = reason

    def _send_command(self, word: str) -> None:
        operator = self._operator
        commands = {"fly": operator.start, "hold": operator.hold, "resume": operator.resume, "land": operator.land}
        if word in commands:
            self._requests[word] = commands[word]()
        elif word:
            self._say(f"Type {COMMANDS}.")

    def _on_transition(self, phase: Phase) -> None:
        if phase.state in (*COMING_DOWN, State.MOTOR_OUT, State.LANDING, State.PILOT):
            self._landing_reason = self._landing_reason or phase.reason

    def _exchange(self, now_s: float) -> None:
        guide, received = self._guide, self._link.read()
        self._link.write(guide.step(now_s, received) + self._operator.step(now_s, received))
        for _, system, component, _ in self._parser.frames(received):
            self._heard_s = now_s
            if (system, component) == AUTOPILOT:
                self._autopilot_heard_s = now_s
        for sender, text in self._printer.hear(received):
            if sender == COMPANION:
                self._last_text = text
        if guide.state is State.PILOT and guide.has_flown:
            self._outcome = FlightEnd.PILOT
        elif guide.state is State.FLYING and guide.status in (GuideStatus.ARRIVED, GuideStatus.NO_ROUTE):
            self._outcome = FlightEnd.ARRIVED if guide.status is GuideStatus.ARRIVED else FlightEnd.NO_ROUTE
        for word, request in list(self._requests.items()):
            if request.finished:
                del self._requests[word]
                if request.failed:
                    self._say(f"'{word}' was {'not answered' if request.result is None else 'refused'}.")

    def _start_when_ready(self, now_s: float, patience_s: float | None) -> None:
        guide = self._guide
        if guide.refusal:
            raise guide.refusal
        if patience_s is not None and now_s > patience_s and "fly" not in self._requests:
            why = self._last_text if now_s - self._heard_s < 3 else self._link.silence()
            raise Refused(f"not ready to fly after {patience_s:.0f} s: {why}")
        if guide.state is State.READY and guide.status is not None and "fly" not in self._requests:
            if patience_s is None and self._offered_s < 0:
                self._offered_s = now_s
                self._say("Type 'fly' and Enter to arm and take off, or start from the station.")
            elif patience_s is not None and now_s - self._offered_s > START_AGAIN_S:
                self._offered_s = now_s
                self._send_command("fly")

    def run(self, arm_within_s: float | None, keyboard: Keyboard, watch: Callable[[], bool]) -> FlightResult:
        guide, began_s = self._guide, time.monotonic()
        flying_since_s, said_silent = math.inf, False
        while True:
            wait([self._link], guide.next_step_s - (time.monotonic() - began_s))
            now_s = time.monotonic() - began_s
            self._exchange(now_s)
            if guide.finished:
                return FlightResult(self._outcome, self._landing_reason, now_s - flying_since_s)
            for word in keyboard.words():
                self._send_command(word)
                arm_within_s = None if word == "land" else arm_within_s
            silent_s = now_s - max(self._heard_s, 0) if watch() else math.inf
            if guide.has_flown:
                flying_since_s = min(flying_since_s, now_s)
                if self._stop_reason:
                    guide.land()
                if max(silent_s, now_s - self._autopilot_heard_s) > GONE_S:
                    reason = f"the {'companion' if silent_s > 3 else 'autopilot'} has fallen silent"
                    return FlightResult(FlightEnd.LINK_LOST, reason, now_s - flying_since_s)
            elif self._stop_reason or silent_s == math.inf:
                if "fly" not in self._requests:  # or else it may be arming, and must be landed
                    raise Refused(f"stopped by {self._stop_reason or 'the onboard process'} before the flight")
            else:
                self._start_when_ready(now_s, arm_within_s)
            if silent_s > 3 and not said_silent and self._link.address.kind != "pair":
                self._say(self._link.silence())
            said_silent = silent_s > 3


def run_guide(
    guide: GuideLink, site: Site, link: Link, *, arm_within_s: float | None, watch: Callable[[], bool] = lambda: True
) -> FlightResult:
    """Leads one flight. It waits for a start command, unless it is to `arm_within_s`. `watch` may end it early."""
    with console() as say:
        driver = GroundDriver(guide, site, link, say)
        with on_stop_signal(driver.stop):
            return driver.run(arm_within_s, Keyboard(), watch)
