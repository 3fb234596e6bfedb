"""Draws a building's floors, and what lies on its grid, onto matplotlib axes in metres."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import AutoMinorLocator, MaxNLocator
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from planner.grid import DOWN, MOVES, UP
from planner.maps.building import Building
from planner.maps.raster import Floats, Tiling
from planner.mdp._sweep import ACTIONS
from planner.mdp.findings import Gap
from planner.mdp.table import Plan

WALL, EXIT, DOOR, WINDOW, NO_FLY, GAP = "#4a5260", "#0a7d38", "#b07020", "#2a9fd6", "#8040a0", "#d01818"
REACHES, CUT_OFF, ARROW = "#cfe8f7", "#f5a04a", "#14508c"
MOST_PIXELS = 1000  # along a side; about what a panel has on a screen
MOST_ARROWS = 40
MOST_LABELS = 60
FIGURE_INCHES = 10.0
# Names are the user's text: a dollar sign in one is not mathematics.
LABEL: dict[str, Any] = {"parse_math": False, "clip_on": True, "fontsize": 8, "ha": "center", "va": "center"}
BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}


def view_m(building: Building) -> Floats:
    """The low and high corners [2, xy] of what is worth drawing: the free space, and a metre around it."""
    corners = []
    for floor in building.floors:
        rows, columns = (np.flatnonzero(floor.raster.free.any(axis=axis)) for axis in (1, 0))
        column, row = np.meshgrid((columns[0], columns[-1] + 1), (rows[0], rows[-1] + 1))
        corners.append(np.column_stack(floor.raster.tiling.to_metres(column.ravel(), row.ravel())))
    points = np.concatenate(corners)
    low, high = building.bounds_m
    return np.array([np.maximum(points.min(axis=0) - 1, low[:2]), np.minimum(points.max(axis=0) + 1, high[:2])])


def panels(building: Building, count: int, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure with so many panels, each in the building's proportions."""
    width_m, depth_m = np.ptp(view_m(building), axis=0)
    columns = min(columns, count)
    rows, inches = math.ceil(count / columns), FIGURE_INCHES / columns
    figure = Figure((FIGURE_INCHES, rows * (inches * np.clip(depth_m / width_m, 0.2, 1) * 0.9 + 0.7) + 0.4))
    figure.set_layout_engine("constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def legend_key(all_axes: Sequence[Axes]) -> dict[str, Artist]:
    """One symbol for each label, however many panels and artists have it."""
    return {label: handle for axes in all_axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}


def draw_squares(axes: Axes, tiling: Tiling, squares: NDArray[Any], **style: Any) -> AxesImage:
    """Paints pixels or cells, leaving zeros clear. Where they are merged to fit the largest wins, so walls stay."""
    merged = math.ceil(max(squares.shape) / MOST_PIXELS)
    if merged > 1:
        for axis in (0, 1):
            squares = np.maximum.reduceat(squares, np.arange(0, squares.shape[axis], merged), axis)
    place = Affine2D().scale(tiling.size_m * merged).rotate(tiling.yaw_rad).translate(*tiling.origin_m)
    image = AxesImage(axes, origin="lower", extent=(0, squares.shape[1], 0, squares.shape[0]), **style)
    image.set(data=np.ma.masked_equal(squares, 0), transform=place + axes.transData)
    axes.add_image(image)
    return image


def draw_floor(axes: Axes, building: Building, number: int, *, names: bool = True) -> None:
    """Walls, doors, windows, stairs, no-fly areas and exits. Anything drawn later goes on top."""
    floor = building.floors[number]
    draw_squares(axes, floor.raster.tiling, (~floor.raster.free).view(np.uint8), cmap=ListedColormap([WALL]), zorder=1)
    if floor.outline_m is not None:
        axes.add_patch(Polygon(floor.outline_m, fill=False, edgecolor=WALL, linestyle=":"))
    for areas, style in (
        (building.doors, {"fill": False, "edgecolor": DOOR}),
        (building.windows, {"facecolor": WINDOW, "edgecolor": "white", "hatch": "++"}),
        (building.no_fly, {"fill": False, "edgecolor": NO_FLY, "hatch": "xx"}),
    ):
        for area in areas:
            if area.floor == number:
                axes.add_patch(Polygon(area.outline_m, **style))
    labels = [(a.name, a.outline_m) for a in (*building.rooms, *building.no_fly) if a.floor == number]
    for stair in building.stairs_on(number):
        for along_m in np.linspace(0, stair.run_m, round(stair.run_m / 0.3) + 1).tolist():
            axes.plot(*stair.part(along_m, along_m)[1:3].T, color=WALL, linewidth=0.5)
        labels.append((f"{stair.name} ({'up' if stair.floor == number else 'down'})", stair.outline_m))
    for name, outline_m in labels if names and len(labels) <= MOST_LABELS else ():
        x, y = outline_m.mean(axis=0)
        axes.text(x, y, name, bbox=BACKING, **LABEL)
    for way_out in building.exits:
        if way_out.floor == number:
            x, y, _ = way_out.position_m
            axes.plot(x, y, "*", color=EXIT, markeredgecolor="white", markersize=16, zorder=5, clip_on=False)
            if names:
                label: dict[str, Any] = LABEL | {"clip_on": False, "color": EXIT, "weight": "bold", "bbox": BACKING}
                axes.annotate(way_out.name, (x, y), (0, 14), textcoords="offset points", zorder=5, **label)
    (x0, y0), (x1, y1) = view_m(building)
    axes.set(xlim=(x0, x1), ylim=(y0, y1), aspect="equal", xlabel="x (m)", ylabel="y (m)")
    if len(building.floors) > 1:
        axes.set_title(f"{floor.name}, at {floor.height_m:g} m", parse_math=False)


def draw_policy(axes: Axes, plan: Plan, layer: int) -> None:
    """The paper's symbols: an arrow for a level move, a dot for up and a ring for down. Fine grids are sampled."""
    tiling, policy = plan.cells.tiling, plan.policy.reshape(plan.cells.shape)[layer]
    stride = math.ceil(np.ptp(view_m(plan.building), axis=0).max() / tiling.size_m / MOST_ARROWS)
    rows, columns = np.nonzero(policy < ACTIONS)
    # From each block of cells, the free one nearest to its middle, so that no corridor falls between the samples.
    nearest_first = np.argsort(np.hypot(rows % stride - (stride - 1) / 2, columns % stride - (stride - 1) / 2))
    blocks = (rows // stride * tiling.columns + columns // stride)[nearest_first]
    chosen = nearest_first[np.unique(blocks, return_index=True)[1]]
    rows, columns = rows[chosen], columns[chosen]
    actions, (x, y) = policy[rows, columns], tiling.to_metres(columns + 0.5, rows + 0.5)
    level = (actions != UP) & (actions != DOWN)
    across, up, _ = np.array(MOVES)[actions[level]].T
    heading, length_m = np.arctan2(up, across) + tiling.yaw_rad, 0.7 * stride * tiling.size_m
    if level.any():
        style = {"angles": "xy", "scale_units": "xy", "scale": 1 / length_m, "units": "xy", "width": length_m / 9}
        axes.quiver(x[level], y[level], np.cos(heading), np.sin(heading), color=ARROW, pivot="middle", **style)
    axes.plot(x[actions == UP], y[actions == UP], ".", color=ARROW, markersize=4)
    axes.plot(x[actions == DOWN], y[actions == DOWN], "o", color=ARROW, markerfacecolor="none", markersize=4)


def draw_marked(axes: Axes, plan: Plan, layer: int, marks: NDArray[np.bool_], colour: str) -> None:
    """Tints the cells of one layer for which `marks`, by cell, is true."""
    squares = marks.reshape(plan.cells.shape)[layer].view(np.uint8)
    draw_squares(axes, plan.cells.tiling, squares, cmap=ListedColormap([colour]), zorder=0)


def draw_survey(plan: Plan, gaps: Sequence[Gap]) -> Figure:
    """Every floor with a grid to read coordinates from, what reaches an exit, and the narrow gaps."""
    building = plan.building
    figure, all_axes = panels(building, len(building.floors), 1 if len(building.floors) < 4 else 2)
    cut_off = plan.free & ~plan.reachable if building.exits else np.zeros_like(plan.free)
    for floor, axes in enumerate(all_axes):
        draw_marked(axes, plan, plan.cells.layer_of(floor), plan.free & ~cut_off, REACHES)
        draw_marked(axes, plan, plan.cells.layer_of(floor), cut_off, CUT_OFF)
        draw_floor(axes, building, floor)
        here = [gap for gap in gaps if gap.floor == floor]
        for gap in here:
            axes.plot(*gap.at_m, "X", color=GAP, markeredgecolor="white", markersize=8, zorder=4)
            if len(here) <= MOST_LABELS // 3:
                style = {**LABEL, "color": GAP, "bbox": BACKING}
                axes.annotate(f"{gap.width_m:.2f} m", gap.at_m, (0, 10), textcoords="offset points", **style)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(16, steps=[1, 2, 5, 10]))
            axis.set_minor_locator(AutoMinorLocator())
        axes.grid(color="#9aa3b0", linewidth=0.4, alpha=0.6)
    key = [
        (True, Patch(color=WALL, label="wall or unknown")),
        (True, Patch(color=REACHES, label="reaches an exit" if building.exits else "the vehicle fits")),
        (cut_off.any(), Patch(color=CUT_OFF, label="cut off")),
        (building.exits, Line2D([], [], marker="*", color=EXIT, markersize=12, linestyle="", label="exit")),
        (gaps, Line2D([], [], marker="X", color=GAP, markersize=8, linestyle="", label="gap too narrow")),
        (building.doors, Patch(fill=False, edgecolor=DOOR, label="door")),
        (building.windows, Patch(facecolor=WINDOW, edgecolor="white", hatch="++", label="window")),
        (building.no_fly, Patch(fill=False, edgecolor=NO_FLY, hatch="xx", label="no-fly")),
    ]
    figure.legend(
        handles=[handle for shown, handle in key if shown], loc="outside lower center", ncols=7, frameon=False
    )
    figure.suptitle(building.name, parse_math=False)
    return figure
