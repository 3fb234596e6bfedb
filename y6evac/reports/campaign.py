"""A campaign's table, plots and replay commands."""

import shlex
from collections import Counter
from pathlib import Path

from matplotlib.figure import Figure

from hil.experiments.campaign import Flown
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
    "touchdown m/s",
    "off route m",
)


def by_kind(flights: list[Flown]) -> dict[str, list[Flown]]:
    groups: dict[str, list[Flown]] = {}
    for flight in flights:
        groups.setdefault(flight.kind, []).append(flight)
    return groups


def table_rows(flights: list[Flown]) -> list[tuple[object, ...]]:
    """Crashes are counted under their place. The two figures are the worst among the flights that did not crash."""
    rows: list[tuple[object, ...]] = []
    for kind, group in (by_kind(flights) | {"all": flights}).items():
        counts = Counter(flight.place or flight.outcome for flight in group)
        shown = [counts[name] for name in HEADER[2:7]]
        whole = [flight for flight in group if not flight.place]
        touchdown = max((flight.touchdown_speed_mps for flight in whole), default=0)
        error = max((flight.off_route_m for flight in whole), default=0)
        rows.append((kind, len(group), *shown, len(group) - sum(shown), f"{touchdown:.2f}", f"{error:.2f}"))
    return rows


def table_text(flights: list[Flown]) -> str:
    lines = [HEADER, *table_rows(flights)]
    return "\n".join(
        f"{row[0]:<16}" + "".join(f"{cell:>{len(name) + 2}}" for cell, name in zip(row[1:], HEADER[1:], strict=True))
        for row in lines
    )


def replay_command(flight: Flown, folder: Path, autopilot: str) -> str:
    words = ["y6evac", "sim", "--table", folder / "table.npz", "--profile", folder / "profile.yaml"]
    words += ["--site", folder / "site.yaml", "--output", flight.output, "--seed", flight.seed]
    words += ["--autopilot", autopilot] if autopilot != "builtin" else []
    words += [word for fault in flight.fault.split() for word in ("--fault", fault)]
    words += ["--world", ",".join(f"{name}={value}" for name, value in flight.world.items())] if flight.world else []
    return shlex.join(map(str, words))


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


def save_report(flights: list[Flown], building: Building, folder: Path, autopilot: str) -> None:
    page = Page(f"Campaign of {len(flights):,} flights in {building.name}")
    page.paragraph(
        f"Simulated on the autopilot '{autopilot}'. Crashes are counted by place: in a doorway or in the open."
    )
    page.table(table_rows(flights), HEADER)
    page.figure(_spreads(flights), "Each stroke is a flight, and each cross a failure.")
    page.figure(_endings(flights, building), "Where the flights ended. Crosses are failures.")
    if failures := [flight for flight in flights if flight.failed]:
        page.heading("Failures")
        rows = [
            (each.number, each.fault, each.place or each.outcome, each.reason, replay_command(each, folder, autopilot))
            for each in failures
        ]
        page.table(rows, ("flight", "fault", "what", "cause", "replay"))
    page.save(folder / "report.html")
