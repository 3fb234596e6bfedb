"""A town and what happens in it. Lengths are in millimetres, as in RoboCup Rescue."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Area:
    """A building or a piece of road."""

    id: int
    outline: Floats  # (corners, 2)
    neighbours: tuple[int | None, ...]  # the id behind each edge that can be crossed; edge k starts at corner k
    floors: int = 1
    material: int = 0  # wood, steel, concrete
    importance: int = 1

    @cached_property
    def edges(self) -> Floats:
        """Rows of x0, y0, x1, y1, in whole millimetres."""
        return np.trunc(np.hstack([self.outline, self._following]))

    @property
    def ground_m2(self) -> int:
        return int(abs(self._shoelace.sum() / 2) * 1e-6)

    @property
    def centre(self) -> Floats:
        total = self._shoelace.sum()
        centre = self._shoelace @ (self.outline + self._following) / (3 * total) if total else self.outline.mean(0)
        return np.array(np.trunc(centre))

    @cached_property
    def _following(self) -> Floats:
        return np.concatenate([self.outline[1:], self.outline[:1]])

    @cached_property
    def _shoelace(self) -> Floats:
        return self.outline[:, 0] * self._following[:, 1] - self._following[:, 0] * self.outline[:, 1]


class Town:
    """Everything else refers to an area by its place in `areas`, where the buildings come first."""

    def __init__(self, buildings: list[Area], roads: list[Area]) -> None:
        # The server's order on its test map. Rays are drawn in this order, so a seed gives the server's own fire.
        self.buildings = sorted(buildings, key=lambda area: (area.id % 64, area.id % 256, area.id))
        self.roads = roads
        self.areas = self.buildings + roads
        self.index = {area.id: index for index, area in enumerate(self.areas)}
        self.centres = np.array([area.centre for area in self.areas])


class Scenario(NamedTuple):
    """Places in `Town.areas`."""

    fires: tuple[int, ...] = ()
    brigades: tuple[int, ...] = ()
    refuges: tuple[int, ...] = ()
    hydrants: tuple[int, ...] = ()
    gas_stations: tuple[int, ...] = ()
    offices: tuple[int, ...] = ()  # of the three services; like refuges, they never burn
    civilians: tuple[int, ...] = ()


class Rules(NamedTuple):
    """What a brigade can do. Water is in the server's units, and rates are per cycle."""

    tank: int = 7500
    power: int = 500
    refuge_refill: int = 500
    hydrant_refill: int = 150
    reach_mm: float = 50_000
    drive_mm: float = 38_000


RULES = {"2014": Rules(), "2021": Rules(tank=15_000, power=3000, refuge_refill=1500, hydrant_refill=400)}
