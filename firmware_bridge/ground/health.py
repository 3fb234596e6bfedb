"""Whether the vehicle is well, in the words that the station and the monitor both show."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from firmware_bridge.ground.telemetry import ROUTE_ENDS, Series, Telemetry
from firmware_bridge.onboard.states import State
from params.guidance import GuideStatus
from params.thresholds import LEAST_RATE_HZ, LONGEST_ROUND_TRIP_S, OFF_TRACK_M, POSE_GAP_S

Level = Literal["good", "warning", "stale", "unknown"]
Value = TypeVar("Value")

# Each outlasts two lost messages of its kind.
STALE_FIX_S, STALE_S, STALE_SLOW_S = 0.5, 1.0, 3.2
LOW_CHARGE = 0.1  # above the reserve

MEANINGS = {
    State.CHECKING: "running the checks before flight",
    State.READY: "every check passes",
    State.ARMING: "the motors are about to turn",
    State.TAKING_OFF: "climbing to flight height",
    State.FLYING: "following the guide",
    State.HOLDING: "waiting for Resume",
    State.BRAKING: "waiting for good poses and setpoints",
    State.CLEARING: "moving clear of doors and stairs, to land",
    State.DESCENDING: "coming down",
    State.MOTOR_OUT: "coming down on five motors",
    State.LANDING: "ArduPilot is landing",
    State.LANDED: "disarmed",
    State.PILOT: "the pilot has control",
}
_NOMINAL = (State.READY, State.ARMING, State.TAKING_OFF, State.FLYING, State.LANDED)
_GUIDE_WORDS = {None: "no setpoints", GuideStatus.LEADING: "leading", GuideStatus.WAITING: "waiting"} | ROUTE_ENDS


class Gauge(NamedTuple):
    label: str
    text: str
    level: Level
    age_s: float = 0.0

    @property
    def note(self) -> str:
        """The level in words, for where colour cannot be seen."""
        if self.level == "stale":
            return f"{self.age_s:.0f} s old" if self.age_s < 600 else "old"
        return "check" if self.level == "warning" else ""


def gauge(
    label: str, series: Series[Value], time_s: float, stale_s: float, judge: Callable[[Value], tuple[str, bool]]
) -> Gauge:
    """`judge` gives a value's text, and whether it is good."""
    if math.isinf(age_s := series.age_s(time_s)):
        return Gauge(label, "no data", "unknown")
    text, good = judge(series.at(time_s))  # type: ignore[arg-type]
    return Gauge(label, text, "stale" if age_s > stale_s else "good" if good else "warning", age_s)


def headline(telemetry: Telemetry, time_s: float) -> Gauge:
    """The supervisor's state as the label, and the reason for it."""
    phase, age_s = telemetry.phases.at(time_s), telemetry.companion.age_s(time_s)
    if phase is None or math.isinf(age_s):
        return Gauge("no signal", "nothing heard from the companion yet", "unknown")
    nominal, reason = phase.state in _NOMINAL, phase.reason or MEANINGS[phase.state]
    if (ending := telemetry.ending(time_s)) and phase.state is not State.PILOT:
        # Why it is coming down matters more than the latest step.
        nominal, reason = ending.route_end is GuideStatus.ARRIVED, ending.reason
    return Gauge(phase.state.label, reason, "stale" if age_s > STALE_S else "good" if nominal else "warning", age_s)


def fix_age_s(telemetry: Telemetry, time_s: float) -> float:
    """A steady stream that runs late is as stale as one that has stopped."""
    fix = telemetry.fixes.at(time_s)
    return telemetry.fixes.age_s(time_s) + (fix.late_s if fix else 0)


def battery_text(charge: float, volts: float) -> str:
    parts = [f"{100 * charge:.0f} %"] * math.isfinite(charge) + [f"{volts:.1f} V"] * math.isfinite(volts)
    return ", ".join(parts) or "not measured"


def gauges(telemetry: Telemetry, time_s: float) -> list[Gauge]:
    battery = telemetry.profile.battery

    def number(label: str, name: str, stale_s: float, judge: Callable[[float], tuple[str, bool]]) -> Gauge:
        return gauge(label, telemetry.numbers[name], time_s, stale_s, judge)

    def charge(reading: tuple[float, float]) -> tuple[str, bool]:
        return battery_text(*reading), not (reading[0] < battery.reserve + LOW_CHARGE or reading[1] < battery.low_volts)

    def pose_age(age_s: float) -> tuple[str, bool]:
        return (
            f"{1000 * age_s:.0f} ms" if age_s < 1 else f"{age_s:.0f} s" if age_s < 999 else "no pose",
            age_s <= POSE_GAP_S + telemetry.site.pose.delay_s,
        )

    def delay(round_trip_ms: float) -> tuple[str, bool]:
        text = f"{round_trip_ms:.0f} ms" if round_trip_ms < 9999 else "no answer"
        return text, round_trip_ms <= 1000 * LONGEST_ROUND_TRIP_S

    fixes, mode = telemetry.fixes, telemetry.mode
    position = gauge(
        "Position",
        fixes,
        time_s,
        STALE_FIX_S,
        lambda fix: ("{:z.1f}, {:z.1f}, {:z.1f} m".format(*fix.position_m), True),
    )
    if STALE_FIX_S < (age_s := fix_age_s(telemetry, time_s)) < math.inf:
        position = position._replace(level="stale", age_s=age_s)
    return [
        gauge("Mode", mode, time_s, STALE_SLOW_S, lambda m: (f"{m[0]}, {'armed' if m[1] else 'disarmed'}", True)),
        gauge("Battery", telemetry.battery, time_s, STALE_SLOW_S, charge),
        position,
        gauge("Guide", telemetry.guide, time_s, STALE_SLOW_S, lambda s: (_GUIDE_WORDS[s], s != GuideStatus.NO_ROUTE)),
        number("Pose age", "POSE_AGE", STALE_S, pose_age),
        number("Tracking error", "TRACK_ERR", STALE_S, lambda m: (f"{100 * m:.1f} cm", m < OFF_TRACK_M / 3)),
        number("Link rate", "LINK_HZ", STALE_SLOW_S, lambda hz: (f"{hz:.0f} Hz", hz >= LEAST_RATE_HZ)),
        number("Link delay", "LINK_MS", STALE_SLOW_S, delay),
    ]
