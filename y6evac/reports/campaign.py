"""A campaign's table, plots and replay commands."""

import math
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from hil.experiments.flown import Apart, Flown
from hil.experiments.identity import Plan
from hil.scenarios.faults import FAULTS
from hil.world import PRESETS, World, preset_settings
from planner.maps.building import Building
from y6evac.reports.floorplan import GAP, draw_floor, panels
from y6evac.reports.page import Page

HEADER = (
    "fault",
    "flights",
    "evacuated",
    "landed",
    "pilot",
    "doorway",
    "open",
    "other",
    "failed",
    "apart",
    "touchdown m/s",
    "off route m",
    "chatter us",
)
APART = {
    Apart.UNSEEN: "drift or a turn of the pose source that nothing on board can see",
    Apart.STAIR: "landings on a stair",
    Apart.THRUST: "motor losses with too little thrust for five motors",
}
SIZE_BINS = 6


def by_kind(flights: list[Flown]) -> dict[str, list[Flown]]:
    groups: dict[str, list[Flown]] = {}
    for flight in flights:
        groups.setdefault(flight.kind, []).append(flight)
    return groups


def table_rows(flights: list[Flown]) -> list[tuple[object, ...]]:
    """Crashes are counted under their place. The three figures are the worst of all the flights."""
    rows: list[tuple[object, ...]] = []
    for kind, group in (by_kind(flights) | {"all": flights}).items():
        counts = Counter(flight.place or flight.outcome for flight in group)
        shown = [counts[name] for name in HEADER[2:7]]
        shown += [len(group) - sum(shown), sum(each.failed for each in group), sum(bool(each.apart) for each in group)]
        touchdown = max(flight.touchdown_speed_mps for flight in group)
        error = max(flight.off_route_m for flight in group)
        chatter = max(flight.motor_chatter_us for flight in group)
        rows.append((kind, len(group), *shown, f"{touchdown:.2f}", f"{error:.2f}", f"{chatter:.0f}"))
    return rows


def table_text(flights: list[Flown]) -> str:
    lines = [HEADER, *table_rows(flights)]
    return "\n".join(
        f"{row[0]:<16}" + "".join(f"{cell:>{len(name) + 2}}" for cell, name in zip(row[1:], HEADER[1:], strict=True))
        for row in lines
    )


def apart_lines(flights: list[Flown]) -> list[str]:
    return [
        f"Counted apart, {words}: {len(group)}, of which {sum(each.failed for each in group)} failed"
        f" and {sum(each.contact for each in group)} made contact."
        for apart, words in APART.items()
        if (group := [each for each in flights if each.apart == apart])
    ]


def _world_words(flight: Flown, plan: Plan) -> str:
    """The nearest preset, and where the flight's world differs from it."""
    settings, of_site = plan.setup.world.model_dump() | flight.world, World.of_site(plan.setup.site).model_dump()

    def words(preset: str) -> list[str]:
        base = of_site | preset_settings(preset)
        return [preset, *(f"{name}={value}" for name, value in settings.items() if value != base[name])]

    shortest: list[str] = min(map(words, PRESETS), key=len)
    return ",".join(shortest)


def replay_command(flight: Flown, folder: Path, plan: Plan) -> str:
    """It works from any folder, and keeps the flight's log."""
    folder, autopilot = folder.absolute(), plan.setup.autopilot
    words = ["y6evac", "sim", "--table", folder / "table.npz", "--profile", folder / "profile.yaml"]
    words += ["--site", folder / "site.yaml", "--output", flight.output, "--sensors", plan.setup.sensors]
    words += ["--autopilot", Path(autopilot).absolute() if "/" in autopilot else autopilot] * (autopilot != "builtin")
    words += ["--seed", flight.seed, *(word for fault in flight.fault.split() for word in ("--fault", fault))]
    words += ["--world", _world_words(flight, plan), "--out", folder / f"flight-{flight.number}"]
    return shlex.join(map(str, words))


def _by_size(flights: list[Flown]) -> Figure | None:
    groups: dict[str, list[Flown]] = {}
    for flight in flights:
        if flight.size:
            groups.setdefault(flight.kind.rstrip("123456"), []).append(flight)  # the six motors go together
    if not (groups := {name: group for name, group in groups.items() if len({each.size for each in group}) > 1}):
        return None
    columns = min(len(groups), 3)
    rows = math.ceil(len(groups) / columns)
    figure = Figure((10, 0.6 + 2.2 * rows), layout="constrained")
    for place, (name, group) in enumerate(groups.items(), 1):
        axes, sizes = figure.add_subplot(rows, columns, place), np.array([each.size for each in group], float)
        failed, apart = np.array([(each.failed, bool(each.apart)) for each in group]).T
        edges = np.geomspace(sizes.min(), sizes.max(), SIZE_BINS + 1)
        flown, lost = (np.histogram(each, edges)[0] for each in (sizes, sizes[failed]))
        axes.stairs(
            100 * lost / np.maximum(flown, 1), edges, fill=True, color=GAP, alpha=0.25, label="share that failed"
        )
        for chosen, height, marker, colour, label in (
            (~failed, -8, "|", "C0", "passed"),
            (failed & ~apart, 108, "x", GAP, "failed"),
            (failed & apart, 108, "+", "0.3", "failed, counted apart"),
        ):
            axes.plot(sizes[chosen], np.full(chosen.sum(), height), marker, color=colour, label=label)
        unit = kind.unit if (kind := FAULTS[group[0].kind].sizes) else ""
        axes.set(xscale="log", ylim=(-16, 116), yticks=(0, 50, 100), xlabel=f"{name} ({unit})", ylabel="failed (%)")
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def _spreads(flights: list[Flown]) -> Figure:
    groups = by_kind(flights)
    figure = Figure((10, 1.2 + 0.28 * len(groups)), layout="constrained")
    measures = {
        "min_clearance_m": "least clearance (m)",
        "off_route_m": "farthest from the route (m)",
        "touchdown_speed_mps": "touchdown speed (m/s)",
    }
    for axes, (name, label) in zip(figure.subplots(1, 3, sharey=True), measures.items(), strict=True):
        for row, group in enumerate(groups.values()):
            for failed, style in (
                (False, {"marker": "|", "markersize": 10, "markeredgewidth": 2, "alpha": 0.7, "color": "C0"}),
                (True, {"marker": "x", "color": GAP}),
            ):
                values = [getattr(flight, name) for flight in group if flight.failed == failed]
                axes.plot(values, [row] * len(values), linestyle="", clip_on=False, in_layout=False, **style)
        axes.set(xlabel=label, ylim=(len(groups) - 0.5, -0.5))
        axes.set_yticks(range(len(groups)), list(groups))
        axes.grid(axis="x", alpha=0.4)
    return figure


def _endings(flights: list[Flown], building: Building) -> Figure:
    figure, all_axes = panels(building, len(building.floors))
    for floor, axes in enumerate(all_axes):
        draw_floor(axes, building, floor, names=False)
        for failed, style in (
            (False, {"marker": ".", "color": "C0", "alpha": 0.5}),
            (True, {"marker": "x", "color": GAP}),
        ):
            ends = [each.end_m for each in flights if each.failed == failed and building.floor_at(each.end_m) == floor]
            axes.plot([end[0] for end in ends], [end[1] for end in ends], linestyle="", zorder=6, **style)
    return figure


def save_report(flights: list[Flown], building: Building, folder: Path, plan: Plan) -> None:
    page = Page(f"Campaign of {len(flights):,} flights in {building.name}")
    page.paragraph(
        f"Simulated on the autopilot '{plan.setup.autopilot}'. Crashes are counted by place: in a doorway or in the"
        " open. Flights that are counted apart are in the other columns too."
    )
    page.table(table_rows(flights), HEADER)
    for line in apart_lines(flights):
        page.paragraph(line)
    if by_size := _by_size(flights):
        page.figure(by_size, "Failures against the size of the fault; of a pair, that of the first.")
    page.figure(_spreads(flights), "Each stroke is a flight, and each cross a failure.")
    page.figure(_endings(flights, building), "Where the flights ended. Crosses are failures.")
    if failures := [flight for flight in flights if flight.failed]:
        page.heading("Failures")
        rows = [
            (each.number, each.fault, each.broke, each.apart, each.reason, replay_command(each, folder, plan))
            for each in failures
        ]
        page.table(rows, ("flight", "fault", "what", "apart", "cause", "replay"))
    page.save(folder / "report.html")
