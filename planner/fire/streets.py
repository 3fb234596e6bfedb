"""What brigades know of a town from the start: the ways through it, and what can be seen from where."""

from functools import cached_property
from typing import Any

import numpy as np

from planner.fire.thermal import SparseRows, ThermalModel
from planner.fire.town import Floats, Ints, Town

SIGHT_MM = 30_000
NEIGHBOURHOOD_MM = 30_000
CROSSING_MM = 10  # makes turning back through a gate longer than going on
_BEARINGS = np.radians(np.arange(0, 360, 5))
_SIGHT_X, _SIGHT_Y = np.sin(_BEARINGS)[:, None] * SIGHT_MM, np.cos(_BEARINGS)[:, None] * SIGHT_MM


class Streets:
    """A gate is the middle of an edge that leads out of an area. Waypoints are the gates, then the areas' centres.

    Routes and views are worked out when first needed, and kept as bytes, which compiled code reads at no cost.
    """

    def __init__(self, town: Town, thermal: ThermalModel) -> None:
        self._thermal = thermal
        self._solid = np.array([other is None for building in town.buildings for other in building.neighbours])
        behind = np.array([-1 if other is None else town.index[other] for a in town.areas for other in a.neighbours])
        inside = np.repeat(np.arange(len(town.areas)), [len(area.neighbours) for area in town.areas])
        edges = np.vstack([area.edges for area in town.areas])[behind >= 0]
        self.gates = SparseRows.of(len(town.areas), inside[behind >= 0], behind[behind >= 0], np.zeros(len(edges)))
        self.waypoints: Floats = np.vstack([(edges[:, :2] + edges[:, 2:]) / 2, town.centres])
        self.routes: list[bytes | None] = [None] * len(town.areas)
        self.views: list[bytes | None] = [None] * len(self.waypoints)
        self.diagonal_mm = float(np.hypot(*np.ptp(np.vstack([area.outline for area in town.areas]), axis=0)))

        centres = town.centres[: thermal.count]
        near, apart = [], []
        for building, centre in enumerate(centres):
            distance = np.hypot(*(centres - centre).T)
            distance[building] = np.inf
            near.append(np.flatnonzero(distance <= NEIGHBOURHOOD_MM))
            apart.append(distance[near[-1]])
        source = np.repeat(np.arange(thermal.count), [len(others) for others in near])
        self.neighbours = SparseRows.of(thermal.count, source, np.concatenate(near), np.concatenate(apart))

    @cached_property
    def _legs_reversed(self) -> Any:
        from scipy.sparse import csr_array

        start, behind, _ = self.gates
        legs = [
            (gate, onward)
            for gate, area in enumerate(behind.tolist())
            for onward in (*range(start[area], start[area + 1]), len(behind) + area)
        ]
        here, there = np.array(legs, np.int32).reshape(-1, 2).T
        length = np.hypot(*(self.waypoints[here] - self.waypoints[there]).T) + CROSSING_MM
        return csr_array((length, (there, here)), shape=(len(self.waypoints),) * 2)

    def route_to(self, area: int) -> Floats:
        """The distance left to the centre of `area` after passing each gate."""
        from scipy.sparse.csgraph import dijkstra

        gates = len(self.gates.target)
        return np.array(dijkstra(self._legs_reversed, indices=gates + area)[:gates])

    def view_from(self, waypoint: int) -> Ints:
        """The buildings that 72 rays cross, each up to its first wall without a door."""
        edges = self._thermal.edges - np.tile(self.waypoints[waypoint], 2)
        low, high = np.minimum(edges[:, :2], edges[:, 2:]), np.maximum(edges[:, :2], edges[:, 2:])
        near = np.flatnonzero(((low <= SIGHT_MM) & (high >= -SIGHT_MM)).all(axis=1))
        x, y = edges[near, :2].T
        dx, dy = (edges[near, 2:] - edges[near, :2]).T
        with np.errstate(divide="ignore", invalid="ignore"):
            cross = _SIGHT_X * dy - _SIGHT_Y * dx
            along_ray, along_wall = (x * dy - y * dx) / cross, (x * _SIGHT_Y - y * _SIGHT_X) / cross
        crossed = (along_ray >= 0) & (along_wall >= 0) & (along_wall <= 1)
        reach = np.min(along_ray, axis=1, where=crossed & self._solid[near], initial=1, keepdims=True)
        return np.unique(self._thermal.owner[near[(crossed & (along_ray <= reach)).any(axis=0)]]).astype(np.int32)
