"""The picture of a simulated flight: its true track over the plan, with its height and tracking error."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.figure import Figure

from hil.outcome import Result
from hil.scenarios.unmapped import Thing
from hil.vehicle.walls import floors_along
from params.files import Vector
from params.guidance import Block
from planner.maps.building import Building
from y6evac.reports.floorplan import GAP, draw_floor, legend_key
from y6evac.reports.marks import draw_mark

TRACK, UNMAPPED, PERSON = "#1560bd", "#8a4b12", "#9c27b0"


def draw_flight(
    result: Result, building: Building, blocks: Sequence[Block], things: Sequence[Thing], people_m: Collection[Vector]
) -> Figure:
    """The blocks, things and people are those that were there when the flight ended."""
    times = np.array([row.time_s for row in result.truth])
    track = np.array([row.position_m for row in result.truth])
    floors = np.array(floors_along(building, track.tolist()))
    visited = list(dict.fromkeys(floors.tolist()))
    figure = Figure((10, 2.5 + 6.5 * min(len(visited), 2) ** 0.5), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=(3.6, 1))
    plans, strips = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    for place, floor in enumerate(visited):
        axes = plans.add_subplot(len(visited), 1, place + 1)
        draw_floor(axes, building, floor)
        for block in blocks:
            if block.floor == floor:
                draw_mark(axes, block.kind, block.outline_m)
        ground_m = building.floors[floor].height_m
        for thing in things:
            if thing.low_m <= ground_m + 1 < thing.high_m:
                axes.fill(*thing.outline_m.T, color=UNMAPPED, label="not on the plan", zorder=5)
        if left := [feet for feet in people_m if building.floor_at(feet) == floor]:
            axes.plot(*np.transpose(left)[:2], "o", color=PERSON, label="people still inside", zorder=6)
        here = np.where((floors == floor)[:, None], track, np.nan)
        axes.plot(*here.T[:2], color=TRACK, linewidth=2, label="track", zorder=6)
        axes.plot(*here[0, :2], "o", color=TRACK, markerfacecolor="white", markersize=9, label="start", zorder=7)
        marker, colour = ("X", GAP) if result.outcome == "crashed" else ("s", TRACK)
        axes.plot(*here[-1, :2], marker, color=colour, markersize=9, label="end", zorder=7)
    key = legend_key(plans.axes)
    plans.legend(key.values(), key.keys(), loc="outside right upper", frameon=False)
    plans.suptitle(f"{building.name}: {result.outcome.replace('_', ' ')}", parse_math=False)
    height, error = strips.subplots(1, 2, sharex=True)
    height.plot(times, track[:, 2], color=TRACK)
    height.set(xlabel="time (s)", ylabel="height (m)")
    references = np.array([row.reference_m or (np.nan,) * 3 for row in result.truth])
    error.plot(times, 100 * np.linalg.norm(track - references, axis=1), color=TRACK)
    error.set(xlabel="time (s)", ylabel="tracking error (cm)", ylim=(0, None))
    return figure
