"""The page for a flight: the outcome, the track, the charts and a timeline."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firmware_bridge.ground.health import battery_text
from firmware_bridge.ground.map_sync import Mark, building_number
from firmware_bridge.ground.telemetry import Entry
from firmware_bridge.onboard.states import COMMANDING
from planner.maps.raster import Floats
from y6evac.reports import floorplan
from y6evac.reports.marks import MARKS, draw_mark
from y6evac.reports.page import Page
from y6evac.reports.past_flight import FAR_M, Outcome, PastFlight

TRACK, ROUTE = "#14508c", "#7a8494"
OUTCOMES = {
    Outcome.EVACUATED: "Evacuated",
    Outcome.INCOMPLETE: "Incomplete",
    Outcome.CRASHED: "Crashed",
    Outcome.TIMEOUT: "The flight did not end",
    Outcome.NO_ROUTE: "Landed with no safe route",
    Outcome.LANDED: "Landed before the end of its route",
    Outcome.PILOT: "The pilot took over",
    Outcome.UNFINISHED: "The log ends in flight",
    Outcome.NOT_FLOWN: "Never took off",
}
MOST_POINTS = 2000  # on a chart
MOST_ENTRIES = 2000
ON_FLOOR_M = 0.03
AROUND_TRACK_M = 12.0


def flight_page(flight: PastFlight) -> Page:
    recording, (outcome, reason) = flight.recording, flight.outcome
    page = Page(f"Flight report: {flight.plan.building.name}" if flight.plan else "Flight report")
    if outcome is Outcome.NO_ROUTE and flight.flown_s is None:
        outcome = Outcome.NOT_FLOWN
    explains = reason and outcome not in (Outcome.EVACUATED, Outcome.NO_ROUTE)
    title = "Landed" if outcome is Outcome.LANDED and flight.verdict else OUTCOMES[outcome]  # its route may be over
    page.heading(title + (f": {reason}" if explains else ""))
    for loss in recording.losses:
        page.paragraph(f"Note: {loss}.")
    progress = recording.telemetry.progress.at(math.inf)
    if flight.plan and progress and progress.building != building_number(flight.plan.building):
        page.paragraph("The guide flew with another building or other exits than those drawn here.")
    page.table(_summary(flight))
    judged = (
        "The outcome is the simulator's, which saw the truth." if flight.verdict else "A log cannot show a contact."
    )
    page.paragraph(f"Positions are the vehicle's own estimates, and walls are the map's. {judged}")
    if len(flight.times_s):
        page.heading("Track")
        missing = "" if flight.plan else " The log has no plan: give the table with --table to draw it."
        page.figure(_track(flight), f"The track, with each area that was marked during the flight.{missing}")
        page.heading("Tracking, clearance and height")
        page.figure(_flying(flight), "Dotted lines mark changes of state.")
        page.heading("Motors")
        page.figure(_motors(flight), "Each motor's command, as a share of its PWM range.")
        page.heading("Loop timing")
        page.figure(_timing(flight), "The control loop answers each state as it arrives, which should be every 5 ms.")
    page.heading("Timeline")
    entries = _timeline(flight)
    if len(entries) > MOST_ENTRIES:
        page.paragraph(f"The last {MOST_ENTRIES:,} of {len(entries):,} events. The CSV export has every message.")
    rows = [(f"{e.time_s:.1f} s", e.source, "⚠ " * e.is_warning + e.text) for e in entries[-MOST_ENTRIES:]]
    page.table(rows, ("Time", "From", "Event"))
    return page


def _errors_m(flight: PastFlight) -> tuple[Floats, Floats]:
    """Times and tracking errors, which are NaN unless the companion's reference is being flown."""
    telemetry = flight.recording.telemetry
    series = telemetry.numbers["TRACK_ERR"]
    flown = np.array([telemetry.companion.at(time_s) in COMMANDING for time_s in series.times_s], bool)
    is_down = flight.own_outcome[0] is not Outcome.UNFINISHED
    if flight.flown_s and is_down and (rest := telemetry.fixes.at(flight.flown_s[1])):
        # On the floor the reference sinks on, until the companion is sure of the touch-down.
        aloft_s = flight.times_s[flight.positions_m[:, 2] > rest.position_m[2] + ON_FLOOR_M]
        flown &= np.array(series.times_s) <= aloft_s[aloft_s <= flight.flown_s[1]].max(initial=0)
    return np.array(series.times_s), np.where(flown, series.values, np.nan)


def _summary(flight: PastFlight) -> Iterator[tuple[str, str]]:
    recording, telemetry = flight.recording, flight.recording.telemetry
    began = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(min(flight.epoch_s, 2**33)))
    yield "Log", f"{flight.name}, begun {began}, output level {telemetry.site.output}"
    if flight.flown_s is None:
        return
    first_s, last_s = flight.flown_s
    trail_m = np.array(telemetry.trail.between(first_s, last_s)).reshape(-1, 3)
    yield "Flown", f"{np.linalg.norm(np.diff(trail_m, axis=0), axis=1).sum():.1f} m in {last_s - first_s:.1f} s"
    if flight.plan and flight.outcome[0] is Outcome.EVACUATED:
        progress, exits = telemetry.progress.between(first_s, last_s), flight.plan.building.exits
        if led_to := [each.exit for each in progress if 0 <= each.exit < len(exits)]:
            yield "Exit", exits[led_to[-1]].name
    errors_cm = 100 * _errors_m(flight)[1]
    if len(errors_cm := errors_cm[np.isfinite(errors_cm)]):
        yield "Tracking error", f"{np.sqrt(np.mean(errors_cm**2)):.1f} cm RMS, {errors_cm.max():.1f} cm at most"
    aloft = np.flatnonzero((flight.times_s >= first_s) & (flight.times_s <= last_s))
    if flight.plan and len(aloft):
        nearest = aloft[flight.clearances_m[aloft].argmin()]
        (x, y, _), clearance_m = flight.positions_m[nearest], flight.clearances_m[nearest]
        place = f"{clearance_m:.2f} m, near {x:z.1f}, {y:z.1f}, at {flight.times_s[nearest]:.1f} s"
        yield "Least clearance", place if clearance_m < FAR_M - 0.01 else f"over {FAR_M:g} m"
    if (before := telemetry.battery.at(first_s)) and (after := telemetry.battery.at(last_s)):
        yield "Battery", f"{battery_text(*before)} at take-off; {battery_text(*after)} at the end"
    states_s = recording.state_times_s[(recording.state_times_s >= first_s) & (recording.state_times_s <= last_s)]
    if len(gaps_s := np.diff(states_s)):
        yield "Control loop", f"{1 / gaps_s.mean():.1f} Hz, longest gap {1000 * gaps_s.max():.1f} ms"


def _mark_changes(flight: PastFlight) -> Iterator[tuple[float, Mark, bool]]:
    """Each mark as it comes, and as it goes."""
    marks = flight.recording.telemetry.marks
    before: tuple[Mark, ...] = ()
    for time_s, now in zip(marks.times_s, marks.values, strict=True):
        if now != before:
            yield from ((time_s, mark, False) for mark in sorted(set(before) - set(now)))
            yield from ((time_s, mark, True) for mark in sorted(set(now) - set(before)))
            before = now


def _timeline(flight: PastFlight) -> list[Entry]:
    telemetry, building = flight.recording.telemetry, flight.plan.building if flight.plan else None
    entries = list(telemetry.entries.values)
    for time_s, mark, came in _mark_changes(flight):
        what = MARKS[mark.kind]["label"]
        where = "{:.1f}, {:.1f}".format(*np.mean(mark.outline_m, axis=0))
        if building and len(building.floors) > 1 and 0 <= mark.floor < len(building.floors):
            where += f" on {building.floors[mark.floor].name}"
        entries.append(Entry(time_s, "guide", f"{'marked' if came else 'cleared'}: {what} at {where}"))
    led_to = -1
    for time_s, progress in zip(telemetry.progress.times_s, telemetry.progress.values, strict=True):
        if building and led_to != (led_to := progress.exit) and 0 <= led_to < len(building.exits):
            entries.append(Entry(time_s, "guide", f"leads to the exit {building.exits[led_to].name}"))
    return sorted(entries, key=lambda entry: entry.time_s)


def _crop(axes: Axes, seen_m: Floats) -> None:
    """In a large building, to the surroundings of the flight."""
    low_m, high_m = np.array([axes.get_xlim(), axes.get_ylim()]).T
    low_m = np.maximum(low_m, seen_m.min(axis=0) - AROUND_TRACK_M)
    high_m = np.minimum(high_m, seen_m.max(axis=0) + AROUND_TRACK_M)
    if (low_m < high_m).all() and np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1).max() > 3 * AROUND_TRACK_M:
        axes.set(xlim=(low_m[0], high_m[0]), ylim=(low_m[1], high_m[1]))
    for drawn in (*axes.images, *axes.lines):  # what is cropped away must take no room
        drawn.set(clip_on=True, in_layout=False)


def _track(flight: PastFlight) -> Figure:
    telemetry, points_m = flight.recording.telemetry, flight.positions_m
    start = min(int(np.searchsorted(flight.times_s, (flight.flown_s or (math.inf,))[0])), len(points_m) - 1)
    points_m, floors = points_m[start:], flight.floors[start:]
    marks = sorted({mark for _, mark, _ in _mark_changes(flight)})
    shown = list(dict.fromkeys(floors.tolist()))
    if flight.plan:
        figure, all_axes = floorplan.panels(flight.plan.building, len(shown))
        figure.set_figheight(min(figure.get_figheight(), 6.5 * len(shown)))
    else:
        figure = Figure((floorplan.FIGURE_INCHES, 6), layout="constrained")
        all_axes = [figure.add_subplot(aspect="equal", adjustable="datalim", xlabel="x (m)", ylabel="y (m)")]
    planned_m = np.array(telemetry.route.at(flight.times_s[start] + 1) or ()).reshape(-1, 3)
    for floor, axes in zip(shown, all_axes, strict=True):
        planned_here = [not flight.plan or flight.plan.building.floor_at(point) == floor for point in planned_m]
        if flight.plan:
            floorplan.draw_floor(axes, flight.plan.building, floor)
            _crop(axes, np.concatenate((points_m, planned_m))[:, :2])
        for mark in (each for each in marks if each.floor == floor or not flight.plan):
            draw_mark(axes, mark.kind, mark.outline_m)
        if any(planned_here):
            line_m = np.where(np.array(planned_here)[:, None], planned_m, np.nan)
            axes.plot(*line_m.T[:2], "--", color=ROUTE, zorder=3, label="route at take-off")
        axes.plot(
            *np.where((floors == floor)[:, None], points_m, np.nan).T[:2], color=TRACK, lw=2, zorder=4, label="track"
        )
        for index, symbol, label in ((0, "o", "start"), (-1, "s", "end")):
            if floors[index] == floor:
                axes.plot(*points_m[index, :2], symbol, color=TRACK, mec="white", ms=10, zorder=6, label=label)
    key = floorplan.legend_key(all_axes)
    figure.legend(key.values(), key.keys(), loc="outside lower center", ncols=len(key), frameon=False)
    return figure


def _charts(flight: PastFlight, labels: list[str], inches: float) -> tuple[Figure, list[Axes]]:
    """Charts one above the other, over the time of the flight, with the changes of state marked."""
    figure = Figure((floorplan.FIGURE_INCHES, inches * len(labels) + 0.8), layout="constrained")
    all_axes = list(figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0])
    first_s, last_s = flight.flown_s or (0, flight.recording.end_s)
    first_s, last_s = first_s - 1, last_s + 1
    phases = flight.recording.telemetry.phases.between(first_s, last_s)[-MOST_POINTS:]
    for axes, label in zip(all_axes, labels, strict=True):
        axes.set(ylabel=label, xlim=(first_s, last_s))
        axes.grid(axis="y", color="#d8dde4")
        axes.vlines(
            [p.since_s for p in phases], 0, 1, transform=axes.get_xaxis_transform(), colors=ROUTE, linestyles=":"
        )
    for phase, until_s in zip(phases, [*(each.since_s for each in phases[1:]), last_s], strict=False):
        if (until_s - phase.since_s) / (last_s - first_s) > 0.008 * len(phase.state.label):  # where the word fits
            place = {"xycoords": all_axes[0].get_xaxis_transform(), "ha": "center", "va": "bottom"}
            all_axes[0].annotate(phase.state.label, ((phase.since_s + until_s) / 2, 1.02), fontsize=9, **place)
    all_axes[-1].set_xlabel("time in the log (s)")
    figure.align_ylabels()
    return figure, all_axes


def _plot(axes: Axes, times_s: Any, values: Any) -> None:
    """A long line is drawn as its highs and lows, so that no peak is lost."""
    (first_s, last_s), times_s, values = axes.get_xlim(), np.asarray(times_s), np.asarray(values, float)
    within = (times_s >= first_s) & (times_s <= last_s)
    times_s, values = times_s[within], values[within]
    if len(values) > MOST_POINTS:
        starts = np.linspace(0, len(values), MOST_POINTS // 2, endpoint=False).astype(int)
        extremes = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        times_s, values = times_s[starts].repeat(2), np.column_stack(extremes).ravel()
    axes.plot(times_s, values, color=TRACK, linewidth=1.2)
    axes.set_ylim(bottom=min(0, np.nanmin(values, initial=0)), top=1.15 * np.nanmax(values, initial=0) or 1)


def _flying(flight: PastFlight) -> Figure:
    lines = {"tracking error (cm)": (_errors_m(flight)[0], 100 * _errors_m(flight)[1])}
    if flight.plan:
        lines["clearance (m)"] = flight.times_s, flight.clearances_m
    lines["z (m)"] = flight.times_s, flight.positions_m[:, 2]
    figure, all_axes = _charts(flight, list(lines), 1.6)
    for axes, line in zip(all_axes, lines.values(), strict=True):
        _plot(axes, *line)
    return figure


def _motors(flight: PastFlight) -> Figure:
    motors = flight.recording.telemetry.motors
    figure, all_axes = _charts(flight, [f"M{motor} (%)" for motor in range(1, 7)], 0.75)
    for axes, outputs in zip(all_axes, 100 * np.array(motors.values).reshape(-1, 6).T, strict=True):
        _plot(axes, motors.times_s, outputs)
        axes.set(ylim=(-5, 105), yticks=(0, 50, 100))
    return figure


def _timing(flight: PastFlight) -> Figure:
    states_s, numbers = flight.recording.state_times_s, flight.recording.telemetry.numbers
    figure, (gaps, delay, pose) = _charts(flight, ["state interval (ms)", "round trip (ms)", "pose age (ms)"], 1.6)
    _plot(gaps, states_s[1:], 1000 * np.diff(states_s))
    _plot(delay, numbers["LINK_MS"].times_s, numbers["LINK_MS"].values)
    _plot(pose, numbers["POSE_AGE"].times_s, 1000 * np.array(numbers["POSE_AGE"].values))
    return figure
