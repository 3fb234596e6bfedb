"""The panels beside the map, as HTML. Every text that goes in is escaped here, and no signal is colour alone."""

from collections.abc import Iterable
from html import escape

from firmware_bridge.ground.health import STALE_S, Gauge
from firmware_bridge.ground.telemetry import Telemetry
from firmware_bridge.onboard.states import State
from y6evac.station.live import Answer, SentCommand

SHOWN_ENTRIES = 100
SIGNS = {"good": "●", "warning": "⚠", "stale": "✕", "unknown": "○"}
ANSWER_SIGNS = {Answer.ACKNOWLEDGED: "✓", Answer.SENDING: "…", Answer.REPLACED: "↷"}


def minutes(time_s: float) -> str:
    return f"{time_s // 60:.0f}:{int(time_s % 60):02d}"


def banner(headline: Gauge, state: State | None) -> str:
    name, reason, level = headline.label, headline.text, headline.level
    if level == "stale" and state is State.LANDED:  # as when a simulation ends: no cause for alarm
        level, reason = "unknown", f"{reason}. No signal for {headline.age_s:.0f} s"
    elif level == "stale":
        name, reason = "no signal", f"for {headline.age_s:.0f} s. Last heard: {name}, {reason}"
    return f'<div class="{level}"><b>{SIGNS[level]} {escape(name)}</b><span>{escape(reason)}</span></div>'


def tiles(gauges: Iterable[Gauge]) -> str:
    return "".join(
        f'<div class="{each.level}"><small>{escape(each.label)}'
        + (f"<i>{SIGNS[each.level]} {each.note}</i>" if each.note else "")
        + f"</small><b>{escape(each.text)}</b></div>"
        for each in gauges
    )


def motors(telemetry: Telemetry, time_s: float) -> str:
    outputs, age_s = telemetry.motors.at(time_s), telemetry.motors.age_s(time_s)
    if outputs is None:
        return '<div class="unknown"><small>Motor outputs</small><b>no data</b></div>'
    note = f"<i>{SIGNS['stale']} {age_s:.0f} s old</i>" if age_s > STALE_S else ""
    bars = "".join(
        f'<span style="--share: {output:.0%}">M{number} <b>{output:.0%}</b></span>'
        for number, output in enumerate(outputs, 1)
    )
    return f'<div class="{"stale" if note else ""}"><small>Motor outputs{note}</small><p>{bars}</p></div>'


def commands(given: Iterable[SentCommand], now_s: float) -> str:
    return "".join(
        f'<div class="{each.answer.replace(" ", "-")}">{ANSWER_SIGNS.get(each.answer, "✕")} '
        f"{escape(each.name)}: {each.answer}<small>{now_s - each.given_s:.0f} s ago</small></div>"
        for each in given
    )


def messages(telemetry: Telemetry, time_s: float) -> str:
    """The newest first."""
    return "".join(
        f'<div class="{"warning" * each.is_warning}"><small>{minutes(each.time_s)}</small><small>{each.source}</small>'
        f"<span>{'⚠ ' * each.is_warning}{escape(each.text)}</span></div>"
        for each in telemetry.entries.between(-1, time_s)[: -SHOWN_ENTRIES - 1 : -1]
    )
