"""Runs the companion's own checks on a live vehicle, with no ground link, so that nothing can ask it to arm."""

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

from firmware_bridge.drivers.onboard import CompanionDriver
from firmware_bridge.drivers.status_printer import StatusPrinter
from firmware_bridge.ground_ops.files import Files, NoAnswer
from firmware_bridge.ground_ops.firmware import require_version, rival_problem
from firmware_bridge.ground_ops.session import Session
from firmware_bridge.mavlink.autopilot_status import Objection, objection_in
from firmware_bridge.mavlink.links import Link, Router
from firmware_bridge.mavlink.messages import AUTOPILOT, CONTROL_PERIOD_S, mavlink
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.link_monitor import STATE_STREAMS
from firmware_bridge.onboard.pose_feed import LEAST_INTERVAL_S
from firmware_bridge.onboard.preflight import LATE_SCRIPT, STREAM_INTERVALS_S
from firmware_bridge.onboard.states import State
from firmware_bridge.pose_sources import PlacedSource
from params.address import BITS_PER_BYTE
from params.ardupilot.wanted import Finding
from params.errors import Refused
from params.profile import Profile
from params.site import Site
from params.thresholds import LEAST_RATE_HZ

FRAME_BYTES = 12
MAX_LINK_USE = 0.9
SETTLE_S = 10.0  # by then, a fault that waiting cannot cure has shown
OBJECTION_S = 4.0  # ArduPilot repeats its objections more often than this while they hold
_UPLINK_INTERVALS_S = {
    "SET_ATTITUDE_TARGET": CONTROL_PERIOD_S,
    "SET_ACTUATOR_CONTROL_TARGET": CONTROL_PERIOD_S,
    "VISION_POSITION_ESTIMATE": LEAST_INTERVAL_S,
}


def _bytes_per_s(intervals_s: dict[str, float]) -> int:
    sizes = {
        name: mavlink.mavlink_map[getattr(mavlink, f"MAVLINK_MSG_ID_{name}")].unpacker.size for name in intervals_s
    }
    return round(sum((FRAME_BYTES + sizes[name]) / interval_s for name, interval_s in intervals_s.items()))


DOWN_BYTES_PER_S, UP_BYTES_PER_S = _bytes_per_s(STREAM_INTERVALS_S), _bytes_per_s(_UPLINK_INTERVALS_S)


class LinkFigures(NamedTuple):
    state_hz: float  # of the slowest state stream that runs
    round_trip_ms: float | None
    late_ticks: int  # in the last second
    script_late_ms: float | None  # at its worst, during the check
    received_bytes_per_s: int
    needs_down_bytes_per_s: int
    needs_up_bytes_per_s: int
    carries_bytes_per_s: int | None  # None on a network


class LiveCheck(NamedTuple):
    findings: list[Finding]
    problems: list[str]  # other than parameters
    calibrations: list[str]
    link: LinkFigures


def baud_problem(link: Link) -> str:
    baud, needed = link.address.number, max(DOWN_BYTES_PER_S, UP_BYTES_PER_S)
    if link.address.is_network or needed <= MAX_LINK_USE * baud / BITS_PER_BYTE:
        return ""
    return f"{baud:,} baud carries {baud // BITS_PER_BYTE:,} bytes a second and a flight needs {needed:,}: use 921600"


def _is_saturated(companion: Companion) -> bool:
    """The position stream proves nothing while it is silent, because it waits for the estimator."""
    rates_hz = dict(zip(STATE_STREAMS, companion.link.rates_hz, strict=True))
    rates_hz["LOCAL_POSITION_NED"] = rates_hz["LOCAL_POSITION_NED"] or math.inf
    return min(rates_hz.values()) < LEAST_RATE_HZ


def check_vehicle(
    session: Session,
    poses: PlacedSource,
    profile: Profile,
    site: Site,
    patience_s: float,
    waiting: Callable[[str], None],
) -> LiveCheck:
    if session.companion_is_running:
        raise Refused("a companion is already running on this vehicle, and makes the same checks: stop it first")
    if session.autopilot != AUTOPILOT:
        raise Refused(f"the autopilot is system {session.autopilot[0]}, and must be system 1: run 'y6evac setup'")
    require_version(session)
    rivals = ""
    with contextlib.suppress(NoAnswer):  # the built-in autopilot has no files
        rivals = rival_problem(Files(session))
    companion, printer = Companion(profile, site), StatusPrinter(waiting)
    driver = CompanionDriver(companion, session.link, Router([]), poses)
    objections: dict[str, float] = {}
    while companion.state is not State.READY and (now_s := driver.now_s) < patience_s:
        for sender, text in printer.hear(driver.step()):
            if sender == AUTOPILOT and objection_in(text) in (Objection.PREARM, Objection.CALIBRATION):
                objections[text] = now_s
        if companion.status.armed:
            raise Refused("the vehicle has been armed")
        no_pose = companion.feed and companion.feed.accepted_s < 0
        if now_s > SETTLE_S and (companion.preflight.parameters.findings or _is_saturated(companion) or no_pose):
            break

    now_s, test, address = driver.now_s, companion.link, session.link.address
    findings = companion.preflight.parameters.findings or []
    problems = [rivals, baud_problem(session.link), companion.preflight.link_problem(now_s)]
    if site.output == "motors" and companion.status.script_is_late(now_s):
        problems.append(LATE_SCRIPT)
    if companion.feed and companion.feed.accepted_s < 0 and poses.source.trouble:
        problems.append(poses.silence())
    standing = [text for text, said_s in objections.items() if now_s - said_s < OBJECTION_S and companion.problems]
    calibrations = [text for text in standing if objection_in(text) is Objection.CALIBRATION]
    listed = {"", *map(str, findings), *calibrations}
    if test.is_slow and not _is_saturated(companion):
        listed.add(test.problem(now_s))  # it would blame the baud rate for the estimator's silence
    problems = [each for each in dict.fromkeys([*problems, *companion.problems, *standing]) if each not in listed]
    if _is_saturated(companion):  # an answer that was lost on the way looks like a parameter that is absent
        findings = [finding for finding in findings if finding.param in companion.preflight.parameters.values]
    figures = LinkFigures(
        round(min(filter(None, test.rates_hz), default=0), 1),
        round(1000 * test.round_trip_s, 1) if test.round_trip_s < 1000 else None,
        test.late_ticks,
        None if companion.status.script_worst_late_s is None else 1000 * companion.status.script_worst_late_s,
        round(driver.received_bytes / now_s),
        DOWN_BYTES_PER_S,
        UP_BYTES_PER_S,
        None if address.is_network else address.number // BITS_PER_BYTE,
    )
    return LiveCheck(findings, problems, calibrations, figures)
