"""What the fire model needs to know of buildings: how much they hold, and how heat passes between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.fire._monte_carlo import Walls, burn_rates
from planner.fire.town import Area, Floats, Ints

HEAT_CAPACITY_PER_M3 = np.array([1.1, 1.0, 1.5], np.float32)  # wood, steel, concrete
FUEL_PER_M3 = np.array([2400, 800, 350])
FLOOR_M = 3
AIR_CELL_MM = 5000
SAMPLES = 10  # along each side of an air cell
MAX_BURNING_CYCLES = 202  # each one takes at least 0.5 % of the fuel


class SparseRows(NamedTuple):
    """A sparse table: the entries of row k are those from `start[k]` up to `start[k + 1]`."""

    start: Ints
    target: Ints
    weight: Floats

    @classmethod
    def of(cls, rows: int, source: NDArray[Any], target: NDArray[Any], weight: NDArray[Any]) -> "SparseRows":
        order = np.argsort(source, kind="stable")
        start = np.searchsorted(source[order], np.arange(rows + 1))
        return cls(start.astype(np.int32), target[order].astype(np.int32), weight[order].astype(float))


class Realisation(NamedTuple):
    """What a seed decides."""

    radiation: SparseRows  # the share of each building's radiation that reaches each other one
    burn_rates: Floats


def _air_cover(edges: Floats, origin: Floats) -> NDArray[np.intp]:
    """Rows of column, row and per cent for each air cell that an outline covers."""
    first, last = (np.array([edges[:, :2].min(0), edges[:, :2].max(0)]) - origin).astype(int) // AIR_CELL_MM
    x, y = (
        origin[axis] + np.arange(first[axis] * SAMPLES, (last[axis] + 1) * SAMPLES) * (AIR_CELL_MM / SAMPLES)
        for axis in (0, 1)
    )
    inside = np.zeros((len(x), len(y)), bool)
    for x0, y0, x1, y1 in edges.tolist():
        if y0 > y1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        if y0 < y1:
            rows = slice(*y.searchsorted([y0, y1]))
            inside[:, rows] ^= x[:, None] - x0 < (y[rows] - y0) / (y1 - y0) * (x1 - x0)
    percent = inside.reshape(-1, SAMPLES, len(y) // SAMPLES, SAMPLES).sum(axis=(1, 3))
    return np.column_stack([np.argwhere(percent) + first, percent[percent > 0]])


class ThermalModel:
    def __init__(self, buildings: Sequence[Area]) -> None:
        self.count = len(buildings)
        self.ground_m2 = np.array([building.ground_m2 for building in buildings], float)
        self.floor_m2 = self.ground_m2 * [building.floors for building in buildings]
        material = [building.material for building in buildings]
        volume = (self.floor_m2 * FLOOR_M).astype(np.float32)
        # A shed of under a square metre has no fuel, but must still have a temperature.
        self.capacity = (np.maximum(volume, 1) * HEAT_CAPACITY_PER_M3[material]).astype(float)
        self.fuel = (volume * FUEL_PER_M3[material]).astype(np.float32)

        self.edges = np.vstack([building.edges for building in buildings])
        self.owner = np.repeat(np.arange(self.count), [len(building.edges) for building in buildings])
        lengths = np.hypot(*(self.edges[:, 2:] - self.edges[:, :2]).T)
        closing = np.diff(self.owner, append=self.count) > 0  # the server leaves each outline's last wall out
        self.wall_m2 = np.bincount(self.owner, lengths * ~closing) * FLOOR_M / 1000
        self._walls = Walls(self.edges[lengths > 0], self.owner[lengths > 0])

        origin = self.edges[:, :2].min(axis=0)
        # The air has a border of cells that stay cold.
        self.air_shape = tuple(((self.edges[:, :2].max(axis=0) - origin) // AIR_CELL_MM + 3).astype(int))
        covers = [_air_cover(building.edges, origin) for building in buildings]
        column, row, percent = np.vstack(covers).T
        covering = np.repeat(np.arange(self.count), [len(cover) for cover in covers])
        self.cover = SparseRows.of(self.count, covering, (column + 1) * self.air_shape[1] + row + 1, percent / 100)

    def realise(self, seed: int) -> Realisation:
        source, target = self._walls.cast(seed)
        elsewhere = (target >= 0) & (target != source)
        pairs, hits = np.unique(source[elsewhere].astype(int) * self.count + target[elsewhere], return_counts=True)
        emitter, receiver = np.divmod(pairs, self.count)
        share = (hits / np.bincount(source)[emitter]).astype(np.float32)
        return Realisation(SparseRows.of(self.count, emitter, receiver, share), burn_rates(seed, MAX_BURNING_CYCLES))
