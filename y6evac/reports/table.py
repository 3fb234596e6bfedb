"""The page for a Q-table: the Y6 paper's Figures 5 to 8, for any building and method."""

from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from planner.guidance.passages import narrowest
from planner.maps.raster import Floats, Raster
from planner.mdp._sweep import EXIT, follow, steps_to
from planner.mdp.repair import Replanner, Route
from planner.mdp.table import Table
from y6evac.reports import floorplan
from y6evac.reports.page import Page

ROUTES = 8
MOST_WALL_PIXELS = 250  # along a side, in the 3-D view
LINE_STYLES = ("-", "--", "-.", ":")

Chain = NDArray[np.int64]


def table_page(table: Table) -> Page:
    building, options, counts = table.building, table.options, table.counts()
    page = Page(f"Evacuation table for {building.name}")
    page.paragraph("y6evac is not a certified life-safety system. These routes know only what the map shows.")
    share = counts["reach_exit"] / max(counts["reachable"], 1)
    vehicle = f"radius {options.radius_m:g} m" + (f", no gap under {options.gap_m:.2f} m" if options.gap_m else "")
    page.table(
        [
            ("Method", f"{options.method}, {table.steps:,} {'steps' if table.learning else 'backups'}"),
            ("Grid", f"cells of {options.cell_m:g} m, {options.moves} moves, slip {options.slip:g}"),
            ("Vehicle", f"{vehicle}, {options.height_m:g} m above the floor"),
            ("Pace", f"{options.pace_mps:g} m/s on the level, {options.stair_pace_mps:g} m/s on stairs"),
            ("Exits", ", ".join(each.name for each in building.exits)),
            ("Free cells", f"{counts['cells']:,}"),
            ("Connected to an exit", f"{counts['reachable']:,}"),
            ("Led out by the policy", f"{counts['reach_exit']:,} ({share:.1%} of those connected)"),
        ]
    )
    chains = _spread_routes(table)
    page.heading("Distance to the exit")
    what = "four stretches of training; a jump is a new episode" if table.learning else "the routes of the last figure"
    page.figure(_distances(table, chains), f"Moves to the nearest exit at each step of {what} (the paper's Figure 5).")
    page.heading("Visits")
    what = "times each cell was visited" if table.learning else "cells whose route passes through each cell"
    page.figure(_visits(table), f"The number of {what}, at flight height (Figure 6).")
    page.heading("Policy")
    legend = (
        "An arrow is a level move, a dot is up and a ring is down. From an orange cell the policy does not lead out"
    )
    page.figure(_policy(table), f"{legend} (Figure 7).")
    page.heading("Routes")
    page.figure(_routes(table, chains), "Routes from a red dot to the green star of their exit (Figure 8).")
    page.table(_route_rows(table, chains), ("Route", "Start (m)", "Exit", "Length", "At walking pace", "Narrowest"))
    return page


def _spread_routes(table: Table) -> list[Chain]:
    """Routes from starts that are as far as can be from the exits and from each other."""
    grid, chains = table.grid, []
    candidates = np.flatnonzero((table.routes_through > 0) & (table.policy != EXIT))
    candidates = candidates[:: max(1, len(candidates) // 2000)]
    points = grid.centres_m(candidates)
    exits = np.array([each.position_m for each in table.building.exits])
    apart = np.linalg.norm(points[:, None] - exits, axis=2).min(axis=1)
    for _ in range(min(ROUTES, len(candidates))):
        start = apart.argmax()
        chains.append(follow(table.policy, grid.moves, grid.offsets, int(candidates[start])))
        apart = np.minimum(apart, np.linalg.norm(points - points[start], axis=1))
    return chains


def _route_rows(table: Table, chains: list[Chain]) -> list[tuple[object, ...]]:
    replanner, rows = Replanner(table), []
    for number, chain in enumerate(chains, 1):
        route = replanner.route_along(chain)
        width_m, _ = narrowest(route, replanner.grid)
        start = ", ".join(f"{each:.1f}" for each in route.points_m[0])
        figures = (
            f"{route.length_m:.1f} m",
            f"{_walking_s(table, route):.0f} s",
            f"{width_m:.2f} m" if width_m else "wide",
        )
        rows.append((number, start, route.exit.name, *figures))
    return list(rows)


def _walking_s(table: Table, route: Route) -> float:
    steps = np.diff(route.points_m, axis=0)
    paces = np.where(steps[:, 2] == 0, table.options.pace_mps, table.options.stair_pace_mps)
    return float((np.linalg.norm(steps[:, :2], axis=1) / paces).sum())


def _distances(table: Table, chains: list[Chain]) -> Figure:
    moves = steps_to(np.flatnonzero(table.policy == EXIT).tolist(), table.grid.moves, table.grid.offsets)
    figure = Figure((floorplan.FIGURE_INCHES, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="moves to the nearest exit")
    lines: list[tuple[str, NDArray[np.integer]]] = [(f"route {n}", chain) for n, chain in enumerate(chains, 1)]
    if table.learning:
        stages = ["at the start", "a third of the way", "two thirds of the way", "at the end"]
        if table.options.method == "explore":
            stages[1:] = (f"on its policy, {number}" for number in (1, 2, 3))
        lines = list(zip(stages, table.learning.trail, strict=False))
    for number, (label, cells) in enumerate(lines):
        axes.plot(moves[cells], LINE_STYLES[number % len(LINE_STYLES)], label=label)
    axes.set_ylim(bottom=0)
    if lines:
        figure.legend(loc="outside right upper", frameon=False)
    return figure


def _visits(table: Table) -> Figure:
    building, grid = table.building, table.grid
    maps: dict[str, NDArray[np.integer]] = {"": table.routes_through}
    if table.learning:
        maps = dict(zip(("early in training", "after training"), table.learning.visits, strict=True))
    figure, all_axes = floorplan.panels(building, len(maps) * len(building.floors), 2)
    scale = LogNorm(1, max(10, *(int(each.max()) for each in maps.values())))
    shown = [(floor, stage) for floor in range(len(building.floors)) for stage in maps]
    for axes, (floor, stage) in zip(all_axes, shown, strict=True):
        counts = maps[stage].reshape(grid.shape)[grid.layer_of(floor)]
        image = floorplan.draw_squares(axes, grid.tiling, counts, cmap="viridis", norm=scale, zorder=0)
        floorplan.draw_floor(axes, building, floor, names=False)
        axes.set_title(", ".join(filter(None, (axes.get_title(), stage))), parse_math=False)
    figure.colorbar(image, ax=all_axes, shrink=0.7)
    return figure


def _policy(table: Table) -> Figure:
    building, layers = table.building, table.grid.shape[0]
    figure, all_axes = floorplan.panels(building, layers, 2 if layers > 2 else 1)
    for layer, axes in enumerate(all_axes):
        floorplan.draw_marked(axes, table, layer, table.free & (table.routes_through == 0), floorplan.CUT_OFF)
        floorplan.draw_floor(axes, building, layer // building.levels, names=False)
        floorplan.draw_policy(axes, table, layer)
        if building.levels > 1:
            axes.set_title(f"level {layer + 1}, at {table.grid.above_floor_m(layer):g} m")
    return figure


def _wall_edges(raster: Raster) -> Floats:
    """Segments [n, end, xy] along the borders of free space, coarsened to what a picture can show."""
    merged = max(1, -(-max(raster.free.shape) // MOST_WALL_PIXELS))
    free = raster.free
    for axis in (0, 1):
        free = np.minimum.reduceat(free, np.arange(0, free.shape[axis], merged), axis)
    edges = []
    for axis, (across, up) in enumerate(((1, 0), (0, 1))):
        rows, columns = np.nonzero(np.diff(free, axis=axis))
        column, row = columns[:, None] + up + (0, across), rows[:, None] + across + (0, up)
        edges.append(np.stack(raster.tiling.to_metres(column * merged, row * merged), axis=2))
    return np.concatenate(edges)


def _routes(table: Table, chains: list[Chain]) -> Figure:
    from mpl_toolkits.mplot3d.art3d import Line3DCollection

    building, figure = table.building, Figure((floorplan.FIGURE_INCHES, 7))
    axes: Any = figure.add_axes((0, 0, 1, 1), projection="3d", elev=35, azim=-70, computed_zorder=False)
    for floor in building.floors:
        edges = np.pad(_wall_edges(floor.raster), ((0, 0), (0, 0), (0, 1)), constant_values=floor.height_m)
        axes.add_collection(Line3DCollection(edges, colors=floorplan.WALL, linewidths=0.6), autolim=False)
    for number, chain in enumerate(chains):
        points = table.grid.centres_m(chain)
        axes.plot(*points.T, LINE_STYLES[number % len(LINE_STYLES)], linewidth=2)
        axes.plot(*points[0], "o", color=floorplan.GAP)
        axes.plot(*points[-1], "*", color=floorplan.EXIT, markersize=14)
        axes.text(*points[0], f"  {number + 1}", weight="bold")
    (x0, y0), (x1, y1) = floorplan.view_m(building)
    (_, _, z0), (_, _, z1) = building.bounds_m
    axes.set(xlim=(x0, x1), ylim=(y0, y1), zlim=(z0, z1), xlabel="x (m)", ylabel="y (m)", zlabel="z (m)")
    widest_m = max(x1 - x0, y1 - y0)
    axes.set_box_aspect((x1 - x0, y1 - y0, widest_m * min(0.8, 0.25 * len(building.floors))), zoom=1.1)
    axes.locator_params(axis="z", nbins=4)
    axes.grid(False)
    return figure
