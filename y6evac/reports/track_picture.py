"""The picture of a simulated flight: its true track over the plan, with its height and tracking error."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from hil.outcome import Result
from params.guidance import Block
from planner.maps.building import Building
from y6evac.reports.floorplan import GAP, draw_floor, legend_key
from y6evac.reports.marks import draw_mark

TRACK = "#1560bd"


def draw_flight(result: Result, building: Building, blocks: Sequence[Block]) -> Figure:
    """`blocks` are those that stood when the flight ended."""
    times = np.array([row.time_s for row in result.truth])
    track = np.array([row.position_m for row in result.truth])
    floors = np.array([building.floor_at(row.position_m) for row in result.truth])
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
