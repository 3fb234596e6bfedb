"""How tight a route is."""

import numpy as np

from planner.grid import Grid
from planner.guidance._smooth import resample
from planner.mdp.repair import Route

WIDE_M = 3.0


def widths(route: Route, grid: Grid) -> list[tuple[float, float, float]]:
    """The free width, up to WIDE_M, and x and y, at points along a route."""
    points = resample(np.column_stack((route.points_m[:, :2], route.floors)), 1).tolist()
    return [(grid.walls[int(floor)].width(x, y, WIDE_M), x, y) for x, y, floor in points]


def narrowest(route: Route, grid: Grid) -> tuple[float | None, tuple[float, float]]:
    """The width of a route's tightest passage, or None if all are wider than WIDE_M, and where it is."""
    width_m, x, y = min(widths(route, grid))
    return (round(width_m, 3) if width_m < WIDE_M else None), (x, y)
