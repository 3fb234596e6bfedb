"""Follows a table on paper, and repairs a private copy of it when the building changes."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from params.errors import BadInput, Refused
from planner.grid import Grid, Zone
from planner.maps.building import Area, Exit
from planner.maps.raster import Floats, distance_to
from planner.mdp._sweep import CUT_OFF, EXIT, Sweeper, follow
from planner.mdp.table import Table

MAX_ZONES = 5000
REJOIN_M = 1.5  # how far a point that is in no free cell may be from one
DRAFT_CELLS = 80_000  # about what an exact repair does in half a guide period
SLACK_M = 0.005
ALL_THE_WORK = 2**62


@dataclass(frozen=True, eq=False)
class Route:
    points_m: Floats  # the centres of its cells
    floors: Floats
    exit: Exit

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.points_m, axis=0), axis=1).sum())


class Replanner:
    """Reads the table until the first change, and its own arrays from then on."""

    def __init__(self, table: Table) -> None:
        self.table, self.grid, self.values, self.policy = table, table.grid, table.values, table.policy
        self.zones: dict[Hashable, list[Zone]] = {}
        self.closed_exits: set[str] = set()
        self.cache: dict[Any, Any] = table.cache  # for what is derived from the present walls
        self._sweeper: Sweeper | None = None
        self._goals: set[int] = set()
        self._changes: list[NDArray[np.intp]] = []  # cells that the sweeper has yet to hear of

    def mark(self, key: Hashable, floor: int, outline_m: Floats, seconds_per_m: float = math.inf) -> None:
        """Blocks an area, or with `seconds_per_m` makes it cost more. It replaces an earlier one of the same key."""
        if not (np.abs(outline_m).max() < 1e6 and seconds_per_m >= 0):
            raise BadInput("an area needs finite corners, and a risk that is not negative")
        if len(self.zones) >= MAX_ZONES and key not in self.zones:
            raise BadInput(f"over the limit of {MAX_ZONES:,} marked areas")
        zones = [Zone(floor, outline_m, seconds_per_m)]
        for stair in self.table.building.stairs_on(floor):  # a stair is one place, on two floors
            middle = np.linspace(stair.bottom_m[:2], stair.top_m[:2], 100)
            over = middle[distance_to(outline_m, middle) <= stair.width_m / 2]
            if len(over):
                along = np.linalg.norm(over[[0, -1]] - stair.bottom_m[:2], axis=1)
                inset_m = min(stair.width_m / 2, (along[1] - along[0]) / 2)
                part = stair.part(along[0] + inset_m - 0.01, along[1] - inset_m + 0.01)
                if distance_to(outline_m, middle).min() < stair.width_m / 2 - 0.05:
                    zones.append(Zone(2 * stair.floor + 1 - floor, part, seconds_per_m))
        self._rezone(key, zones)

    def close(self, name: str) -> None:
        """Closes an exit, door, room or stair. Its name is the key that clears it."""
        part = self.table.building.named(name)
        if isinstance(part, Exit):
            self._copy_on_write()
            self.closed_exits.add(part.name)
            self._changed(np.empty(0, np.intp))
        elif isinstance(part, Area):
            self._rezone(part.name, [Zone(part.floor, part.outline_m)])
        else:
            self._rezone(part.name, [Zone(floor, part.outline_m) for floor in (part.floor, part.floor + 1)])

    def clear(self, key: Hashable) -> bool:
        """Undoes `mark` or `close`. Returns whether there was anything to undo."""
        if isinstance(key, str) and key not in self.zones:
            names = (name for name in (*self.zones, *self.closed_exits) if isinstance(name, str))
            key = next((name for name in names if name.casefold() == key.strip().casefold()), key)
        if key in self.zones:
            self._rezone(key, [])
        elif key in self.closed_exits:
            self.closed_exits.remove(str(key))
            self._changed(np.empty(0, np.intp))
        else:
            return False
        return True

    def _copy_on_write(self) -> None:
        if self._sweeper is not None:
            return
        options = self.table.options
        if options.method == "sweep":
            self._goals = set(self._exits())
            self.grid, self.values, self.policy = self.grid.copy(), self.values.copy(), self.policy.copy()
        else:  # a learned table is solved afresh
            self.grid = Grid(self.table.building, options.model_copy(update={"method": "sweep"}))
            self.values, self.policy = np.full(len(self.values), np.inf), self.grid.blank_policy([])
        self._sweeper = self.grid.sweeper(self.values, self.policy)

    def _rezone(self, key: Hashable, zones: list[Zone]) -> None:
        self._copy_on_write()
        changed = (*self.zones.pop(key, ()), *zones)
        if zones:
            self.zones[key] = zones
        everything, levels = [zone for each in self.zones.values() for zone in each], self.table.building.levels
        for zone in changed:
            rows, columns = self.grid.rezone(everything, zone)
            # The floors above and below are joined to this one on its stairs.
            layers = slice(max(zone.floor * levels - 1, 0), min((zone.floor + 1) * levels + 1, self.grid.shape[0]))
            self._changed(np.ravel_multi_index(tuple(np.ogrid[layers, rows, columns]), self.grid.shape).ravel())

    def _changed(self, cells: NDArray[np.intp]) -> None:
        self.cache = {}
        self._changes.append(cells)

    def repair(self, backups: int = ALL_THE_WORK, near: tuple[float, float, int] | None = None) -> bool:
        """Works for about so many backups. Returns whether all is repaired, or with `near` the route from there.

        When a change is vast, that route is drafted first, and the exact repair is left to later calls.
        """
        sweeper = self._sweeper
        if sweeper is None:
            return True
        if self._changes:
            goals = set(self._exits())
            self.policy[list(self._goals)] = CUT_OFF
            self.policy[list(goals)] = EXIT
            changed = np.concatenate([*self._changes, np.array(sorted(goals ^ self._goals), np.intp)])
            sweeper.drafting = sweeper.restart(changed) > DRAFT_CELLS
            self._goals, self._changes = goals, []
        cell = -1 if near is None else next(self._cells_in_sight(*near, escape=True), -1)
        if sweeper.drafting and cell >= 0:
            if not sweeper.run(backups, cell):
                return False
            if follow(self.policy, self.grid.moves, self.grid.offsets, cell)[-1] in self._goals:
                return True
        if sweeper.drafting:
            sweeper.restart([])
        return sweeper.run(backups, cell)

    def _exits(self) -> dict[int, Exit]:
        if "exits" not in self.cache:
            usable = (each for each in self.table.building.exits if each.name not in self.closed_exits)
            self.cache["exits"] = {cell: each for each in usable for cell in self.grid.exit_cells(each)}
        exits: dict[int, Exit] = self.cache["exits"]
        return exits

    def _cells_in_sight(
        self, x: float, y: float, floor: int, *, escape: bool, layer: int | None = None
    ) -> Iterator[int]:
        """The free cells that a vehicle can fly straight to, getting no nearer to a wall than it must."""
        options, own = self.grid.options, self.grid.tiling.square_at(x, y)
        # The real walls always hold. So do the blocks, unless one has fallen on the vehicle.
        barriers = [self.table.grid.walls[floor]]
        if self.zones and not (escape and self.grid.walls[floor].at(x, y, 0.01) == 0):
            barriers.append(self.grid.walls[floor])
        rooms_m = [walls.at(x, y, max(options.radius_m, options.gap_m / 2)) - SLACK_M for walls in barriers]
        layer = self.grid.layer_of(floor) if layer is None else layer
        for cell, to_x, to_y in self.grid.cells_near(x, y, layer, max(REJOIN_M, options.cell_m)):
            most_m = 0.9 * options.radius_m if own == self.grid.tiling.square_at(to_x, to_y) else math.inf
            # The first step is a hair's breadth, for a point on the very edge of a wall.
            line = x + (to_x - x) / 100, y + (to_y - y) / 100, to_x, to_y
            if all(w.is_clear(*line, min(room_m, most_m)) for w, room_m in zip(barriers, rooms_m, strict=True)):
                yield cell

    def route(self, x: float, y: float, floor: int, *, escape: bool = False, layer: int | None = None) -> Route:
        """Where the policy leads from a point. With `escape`, the point may be a little way inside a block."""
        cells = self._cells_in_sight(x, y, floor, escape=escape, layer=layer)
        first = next((cell for cell in cells if self.policy[cell] <= EXIT), None)
        where = f"{round(x, 2):g},{round(y, 2):g}"
        if first is None:
            raise Refused(f"no safe route from {where}: it is cut off from every exit")
        chain = follow(self.policy, self.grid.moves, self.grid.offsets, first)
        if chain[-1] not in self._exits():
            fault = "a loop" if chain[-1] in chain[:-1] else "a dead end"
            at = "{:.1f},{:.1f}".format(*self.grid.centres_m(chain[-1:])[0])
            raise Refused(f"no safe route from {where}: the table leads into {fault} at {at}; train it with sweep")
        return self.route_along(chain)

    def route_along(self, chain: NDArray[np.int64]) -> Route:
        return Route(
            self.grid.centres_m(chain), self.grid.floors_of(chain).astype(float), self._exits()[int(chain[-1])]
        )
