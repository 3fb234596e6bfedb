"""`train`, `route` and `show`."""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from params.errors import Refused
from params.kinds import Kind
from params.outputs import check_output
from y6evac.commands.common import (
    JsonOption,
    ProfileOption,
    SeedOption,
    SiteOption,
    finish,
    parse_point,
    progress,
    tell,
)
from y6evac.commands.options.building import (
    BLOCK_FORM,
    BuildingArgument,
    ExitOption,
    LayerOption,
    ResolutionOption,
    open_building,
    parse_block,
    tell_notes,
)

LISTED_GAPS = 5

CellOption = Annotated[
    float | None,
    typer.Option("--cell", metavar="M", help="Size of a cell. Default: 0.1, or a pixel that fits the vehicle."),
]
RadiusOption = Annotated[
    float | None,
    typer.Option("--radius", metavar="M", help="Radius to plan for, with no margin. Default: the profile's, with one."),
]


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
    method: Annotated[
        Literal["sweep", "explore", "paper"],
        typer.Option(case_sensitive=False, help="sweep solves the map. explore and paper learn by moving."),
    ] = "sweep",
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
    from planner.mdp import train as training
    from planner.mdp.table import save_table

    settings = load_profile(profile), load_site(site)
    loaded = open_building(building, exits, resolution, layers)
    check_output(output, Kind.TABLE)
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
    counts, notes = table.counts(), tell_notes(table)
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
    from planner.guidance.passages import narrowest
    from planner.maps.raster import rectangle
    from planner.mdp.repair import Replanner
    from planner.mdp.table import load_table

    point = parse_point(start)
    rectangles = [parse_block(text) for text in blocks or ()]
    loaded = load_table(table)
    building, replanner = loaded.building, Replanner(loaded)
    x, y, z = loaded.start_point(point)
    floor = building.floor_at((x, y, z))
    for key, (x0, y0, x1, y1, *height) in enumerate(rectangles):
        on = building.floor_at(((x0 + x1) / 2, (y0 + y1) / 2, *height)) if height else floor
        replanner.mark(key, on, rectangle(x0, y0, x1, y1))
    for name in closed or ():
        replanner.close(name)
    replanner.repair()
    layer = None
    if building.levels > 1 and len(point) == 3 and point[2] > z:
        layer = min(int((point[2] - z) / loaded.grid.level_m), building.levels - 1)
    try:
        found = replanner.route(x, y, floor, layer=layer)
    except Refused as refusal:
        if not as_json:
            raise
        tell(f"y6evac: {refusal}")
        finish({"length_m": None, "path": [], "error": str(refusal)}, "", as_json=True, ok=False)
        return
    narrowest_m, (at_x, at_y) = narrowest(found, replanner.grid)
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
    from planner.grid import Grid
    from planner.mdp.findings import narrow_gaps
    from planner.mdp.table import Plan
    from planner.mdp.train import default_options
    from y6evac.reports.floorplan import draw_survey
    from y6evac.reports.page import save_figure

    loaded = open_building(building, exits, resolution, layers)
    grid = Grid(loaded, default_options(loaded, load_profile(profile), load_site(site), cell_m=cell, radius_m=radius))
    plan = Plan(loaded, grid.options, grid.blank_policy([c for each in loaded.exits for c in grid.exit_cells(each)]))
    plan.grid = grid
    check_output(output, Kind.PICTURE)
    gaps = narrow_gaps(grid)
    save_figure(draw_survey(plan, gaps), output)
    cells, reachable = int(plan.free.sum()), int(plan.reachable.sum())
    (x0, y0, _), (x1, y1, _) = loaded.bounds_m
    reach = f"{reachable:,} of them connected to an exit" if loaded.exits else "and no exit yet: give --exit X,Y"
    lines = [f"{loaded.name}: x {x0:.1f} to {x1:.1f} m, y {y0:.1f} to {y1:.1f} m; {cells:,} free cells, {reach}."]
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
        "notes": tell_notes(plan),
    }
    finish(result, "\n".join([*lines, f"Saved as {output}."]), as_json=as_json)
