"""`train`, `route` and `show`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from params.errors import BadInput, Refused
from y6evac.commands.common import (
    JsonOption,
    ProfileOption,
    SeedOption,
    SiteOption,
    finish,
    parse_numbers,
    parse_point,
    progress,
)

if TYPE_CHECKING:
    from planner.building import Building
    from planner.scenario import Event
    from planner.table import Plan

LISTED_GAPS = 5
BLOCK_FORM = "X0,Y0,X1,Y1[,Z]"

BuildingArgument = Annotated[
    Path | None,
    typer.Argument(
        metavar="[BUILDING]",
        help="A building file, one map (ROS YAML, image, MovingAI, DXF), or 'two-floors'. Default: the paper's.",
    ),
]
ExitOption = Annotated[list[str] | None, typer.Option("--exit", metavar="X,Y[,Z]", help="An exit. May be repeated.")]
ResolutionOption = Annotated[float | None, typer.Option(metavar="M", help="Metres per pixel or per drawing unit.")]
LayerOption = Annotated[
    list[str] | None, typer.Option("--layer", metavar="NAME", help="A DXF layer that holds walls. May be repeated.")
]
CellOption = Annotated[float | None, typer.Option("--cell", metavar="M", help="Size of a cell. Default: 0.1.")]
RadiusOption = Annotated[
    float | None,
    typer.Option("--radius", metavar="M", help="Radius to plan for, with no margin. Default: the profile's, with one."),
]
BlockAtOption = Annotated[
    list[str] | None,
    typer.Option("--block", metavar=f"{BLOCK_FORM}@SECONDS", help="Block a rectangle in flight. May be repeated."),
]
CloseAtOption = Annotated[
    list[str] | None,
    typer.Option(
        "--close", metavar="NAME@SECONDS", help="Close an exit, door, room or stair in flight. May be repeated."
    ),
]


def open_building(
    path: Path | None, exits: list[str] | None, resolution: float | None, layers: list[str] | None
) -> "Building":
    """The building that the four options above describe."""
    from planner.building import load_building

    return load_building(path, [parse_point(text) for text in exits or ()], resolution, layers or ())


def parse_events(blocks: list[str] | None, closures: list[str] | None, building: "Building") -> "list[Event]":
    """The events of BlockAtOption and CloseAtOption."""
    from hil.faults import split_time
    from planner.scenario import Event

    blocked = (split_time(text, BLOCK_FORM) for text in blocks or ())
    closed = (split_time(text, "NAME") for text in closures or ())
    return [
        *(Event(at_s, _parse_block(what)) for what, at_s in blocked),
        *(Event(at_s, building.named(what).name) for what, at_s in closed),
    ]


def _parse_block(text: str) -> tuple[float, ...]:
    return parse_numbers(text, f"{BLOCK_FORM} in metres", 4, 5)


def _tell_notes(plan: "Plan") -> list[str]:
    """Prints, and returns, what may surprise a user in how the building was read."""
    from planner.findings import open_floors

    grid, building = plan.grid, plan.building
    notes = list(building.notes)
    notes += [
        f"nothing reaches the exit '{e.name}'" for e in building.exits if not grid.moves[grid.exit_cells(e)].any()
    ]
    notes += [
        f"routes on the floor '{name}' can run to the edge of the map; if that is outdoors, give the floor an outline"
        for name in open_floors(grid, plan.reachable)
    ]
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    return notes


def _spare_inputs(output: Path, building: "Building") -> None:
    if output.exists() and any(output.samefile(source) for source in building.sources):
        raise BadInput(f"{output} is part of the building itself: give another name to -o")


def train(
    building: BuildingArgument = None,
    exits: ExitOption = None,
    cell: CellOption = None,
    radius: RadiusOption = None,
    slip: Annotated[
        float | None, typer.Option(metavar="P", help="Chance that a move goes astray. Default: 0.1.")
    ] = None,
    moves: Annotated[
        int | None, typer.Option(metavar="6|10", help="10 adds the level diagonals. Default: 10, and 6 for paper.")
    ] = None,
    method: Annotated[Literal["sweep", "explore", "paper"], typer.Option(case_sensitive=False)] = "sweep",
    steps: Annotated[int | None, typer.Option(min=1, metavar="N", help="Moves that explore or paper may make.")] = None,
    resolution: ResolutionOption = None,
    layers: LayerOption = None,
    seed: SeedOption = 0,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="TABLE", help="Where to save it.")] = Path(
        "table.npz"
    ),
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a Q-table that leads from every place in a building to an exit."""
    from params.profile import load_profile
    from params.site import load_site
    from planner import train as training
    from planner.table import save_table

    settings = load_profile(profile), load_site(site)
    loaded = open_building(building, exits, resolution, layers)
    _spare_inputs(output, loaded)
    started = time.perf_counter()
    with progress("Training") as report:
        table = training.train(
            loaded,
            *settings,
            method=method,
            cell_m=cell,
            radius_m=radius,
            slip=slip,
            moves=moves,
            steps=steps,
            seed=seed,
            progress=report,
        )
    seconds = time.perf_counter() - started
    save_table(table, output)
    counts, notes = table.counts(), _tell_notes(table)
    (x0, y0, _), (x1, y1, _) = loaded.bounds_m
    summary = (
        f"{loaded.name}: {x1 - x0:.1f} x {y1 - y0:.1f} m, "
        f"{counts['cells']:,} free cells of {table.options.cell_m:g} m, "
        f"{counts['reachable']:,} of them connected to an exit.\n"
        f"The table leads out of {counts['reach_exit']:,} ({counts['reach_exit'] / counts['reachable']:.1%}), "
        f"after {table.steps:,} {'backups' if method == 'sweep' else 'steps'} in {seconds:.2f} s. Saved as {output}."
    )
    details = {"steps": table.steps, "seconds": seconds, "cell_m": table.options.cell_m, "method": method}
    finish({**counts, **details, "table": str(output), "notes": notes}, summary, as_json=as_json)


def route(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A table saved by train.")],
    start: Annotated[str, typer.Option(metavar="X,Y[,Z]", help="Where the route begins.")],
    blocks: Annotated[
        list[str] | None, typer.Option("--block", metavar=BLOCK_FORM, help="A rectangle to avoid. May be repeated.")
    ] = None,
    closed: Annotated[
        list[str] | None,
        typer.Option("--close", metavar="NAME", help="An exit, door, room or stair to avoid. May be repeated."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow a table from a start to its exit."""
    from planner.raster import rectangle
    from planner.router import Router
    from planner.table import load_table

    point = parse_point(start)
    rectangles = [_parse_block(text) for text in blocks or ()]
    loaded = load_table(table)
    building, router = loaded.building, Router(loaded)
    x, y, z = loaded.start_point(point)
    floor = building.floor_at((x, y, z))
    for key, (x0, y0, x1, y1, *height) in enumerate(rectangles):
        on = building.floor_at(((x0 + x1) / 2, (y0 + y1) / 2, *height)) if height else floor
        router.mark(key, on, rectangle(x0, y0, x1, y1))
    for name in closed or ():
        router.close(name)
    router.repair()
    layer = None
    if building.levels > 1 and len(point) == 3 and point[2] > z:
        layer = min(int((point[2] - z) / loaded.grid.level_m), building.levels - 1)
    try:
        found = router.route(x, y, floor, layer=layer)
    except Refused as refusal:
        if not as_json:
            raise
        print(f"y6evac: {refusal}", file=sys.stderr)
        finish({"length_m": None, "path": [], "error": str(refusal)}, "", as_json=True, ok=False)
        return
    narrowest_m, (at_x, at_y) = router.narrowest(found)
    result = {"length_m": found.length_m, "exit": found.exit.name, "narrowest_m": narrowest_m}
    summary = f"{found.length_m:.1f} m to the exit '{found.exit.name}'."
    if narrowest_m is not None:
        summary += f" The narrowest point is {narrowest_m:.2f} m wide, at {at_x:.1f},{at_y:.1f}."
    finish({**result, "path": found.points_m.round(6).tolist()}, summary, as_json=as_json)


def show(
    building: BuildingArgument = None,
    exits: ExitOption = None,
    cell: CellOption = None,
    radius: RadiusOption = None,
    resolution: ResolutionOption = None,
    layers: LayerOption = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="PICTURE", help="A .png, .svg or .pdf file.")
    ] = Path("show.png"),
    profile: ProfileOption = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a building with axes in metres, and mark what cannot reach an exit and the gaps that are too narrow."""
    from params.profile import load_profile
    from params.site import load_site
    from planner.findings import narrow_gaps
    from planner.grid import Grid
    from planner.table import Plan
    from planner.train import default_options
    from y6evac.floorplan import draw_survey
    from y6evac.page import save_figure

    loaded = open_building(building, exits, resolution, layers)
    _spare_inputs(output, loaded)
    grid = Grid(loaded, default_options(loaded, load_profile(profile), load_site(site), cell_m=cell, radius_m=radius))
    plan = Plan(loaded, grid.options, grid.blank_policy([c for each in loaded.exits for c in grid.exit_cells(each)]))
    plan.grid = grid
    gaps = narrow_gaps(grid)
    save_figure(draw_survey(plan, gaps), output)
    cells, reachable = int(plan.free.sum()), int(plan.reachable.sum())
    (x0, y0, _), (x1, y1, _) = loaded.bounds_m
    reach = f"{reachable:,} of them connected to an exit" if loaded.exits else "and no exit yet: give --exit X,Y"
    lines = [f"{loaded.name}: x {x0:g} to {x1:g} m, y {y0:g} to {y1:g} m; {cells:,} free cells, {reach}."]
    for gap in gaps[:LISTED_GAPS]:
        place = f"{gap.at_m[0]:g},{gap.at_m[1]:g},{loaded.floors[gap.floor].height_m:g}"
        lines.append(f"The gap of {gap.width_m:.2f} m at {place} is too narrow for {gap.too_narrow_for}.")
    if len(gaps) > LISTED_GAPS:
        lines.append(f"The picture and --json show {len(gaps) - LISTED_GAPS} more gaps.")
    result = {
        "cells": cells,
        "reachable": reachable,
        "bounds_m": loaded.bounds_m,
        "narrow_gaps": [{**gap._asdict(), "too_narrow_for": gap.too_narrow_for} for gap in gaps],
        "picture": str(output),
        "notes": _tell_notes(plan),
    }
    finish(result, "\n".join([*lines, f"Saved as {output}."]), as_json=as_json)
