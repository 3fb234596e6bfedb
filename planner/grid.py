"""The grid MDP: which cells the vehicle fits in, which moves join them, and what a metre costs in each."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from params.errors import BadInput
from params.files import Settings
from planner.maps._clearance import Clearance
from planner.maps.building import Building, Exit
from planner.maps.raster import Floats, Mask, Raster, Tiling, Window
from planner.mdp._sweep import ACTIONS, CUT_OFF, EXIT, STRAIGHT, WALL, Sweeper

MAX_CELLS = 20_000_000
# Column, row and layer. Each move is followed by its reverse; the diagonals come last.
MOVES = (
    *((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)),
    *((1, 1, 0), (-1, -1, 0), (-1, 1, 0), (1, -1, 0)),
)
UP, DOWN = 4, 5
EXIT_REACH_M = 0.43  # the flight must pass within 0.5 m of an exit, tracking error included
WALL_RISK_M = 0.35  # the spare room below which a cell costs more
WALL_RISK = 2.0  # the extra cost, in paces, with no room to spare
CLOSED_DOOR_S = 5.0  # lost on each try of a door that is closed
WINDOW_HEIGHTS_M = (0.9, 2.1)

Method = Literal["sweep", "explore", "paper"]


class Options(Settings):
    """All that turns a building into an MDP."""

    method: Method
    cell_m: float = Field(gt=0, le=10)
    radius_m: float = Field(ge=0, le=5)
    gap_m: float = Field(ge=0, le=11)  # no route passes between walls that are closer together
    slip: float = Field(ge=0, le=0.5)
    moves: Literal[6, 10]
    height_m: float = Field(gt=0)
    pace_mps: float = Field(gt=0)
    stair_pace_mps: float = Field(gt=0)


class Zone(NamedTuple):
    """An area that is blocked, or that costs more to cross."""

    floor: int
    outline_m: Floats
    seconds_per_m: float = math.inf


class Cells:
    """Where the cells are. A cell is one number, counted by column, then row, then layer: a floor or a level."""

    def __init__(self, building: Building, options: Options) -> None:
        self.building, self.options = building, options
        self.tiling = _tiling(building, options.cell_m)
        self.shape = (len(building.floors) * building.levels, self.tiling.rows, self.tiling.columns)
        self.offsets = [x + self.shape[2] * (y + self.shape[1] * z) for x, y, z in MOVES]
        self.level_m = building.ceiling_m / building.levels
        self.flight_level = min(int(options.height_m / self.level_m), building.levels - 1)
        # Between floors, "up" only changes the layer half way along a stair, and is priced like one more step.
        climb_m = self.level_m if building.levels > 1 else options.cell_m
        self.lengths_m = [climb_m if z else options.cell_m * math.hypot(x, y) for x, y, z in MOVES]

    def layer_of(self, floor: int) -> int:
        return floor * self.building.levels + self.flight_level

    def above_floor_m(self, layer: int) -> float:
        return (layer + 0.5) * self.level_m if self.building.levels > 1 else self.options.height_m

    def floors_of(self, cells: NDArray[np.int64]) -> NDArray[np.int64]:
        return cells // (self.shape[1] * self.shape[2] * self.building.levels)

    def centres_m(self, cells: NDArray[np.int64]) -> Floats:
        layers, rows, columns = np.unravel_index(cells, self.shape)
        points = np.column_stack((*self.tiling.to_metres(columns + 0.5, rows + 0.5), np.zeros(len(cells))))
        for layer in set(layers.tolist()):
            here = layers == layer
            surface_m = self.building.surface_m(points[here], layer // self.building.levels)
            points[here, 2] = surface_m + self.above_floor_m(layer)
        return points


def _tiling(building: Building, cell_m: float) -> Tiling:
    """Cells in line with the lowest floor's pixels, over all the floors."""
    pixels = building.floors[0].raster.tiling
    frame = Tiling(0, 0, cell_m, pixels.origin_m, pixels.yaw_rad)
    outlines = [f.raster.tiling.corners_m if f.outline_m is None else f.outline_m for f in building.floors]
    with np.errstate(all="ignore"):
        corners = np.column_stack(frame.to_squares(*np.concatenate(outlines).T))
        low = np.floor(corners.min(axis=0) + 1e-6)
        columns, rows = np.maximum(np.ceil(corners.max(axis=0) - 1e-6) - low, 1)
        count = columns * rows * len(building.floors) * building.levels
    if not count <= MAX_CELLS:
        raise BadInput(f"cells of {cell_m:g} m would number over the limit of {MAX_CELLS:,}: give a larger --cell")
    return Tiling(int(rows), int(columns), cell_m, frame.to_metres(*low.tolist()), pixels.yaw_rad)


class Grid(Cells):
    """The arrays are indexed by cell. `cost` is in seconds a metre, and infinite where a cell is not free."""

    def __init__(self, building: Building, options: Options) -> None:
        super().__init__(building, options)
        self.zones: Sequence[Zone] = ()
        self.walkable = [self._walkable(floor) for floor in range(len(building.floors))]
        self.walls = [Clearance(raster.tiling, raster.free) for raster in self.walkable]
        self.moves = np.zeros(math.prod(self.shape), np.uint16)
        self.cost = np.full(math.prod(self.shape), np.inf, np.float32)
        self.step_s = min(self.lengths_m) / max(options.pace_mps, options.stair_pace_mps)
        for floor in range(len(building.floors)):
            self._update_cells(floor, self.tiling.everything)
        self._join_layers(self.tiling.everything)

    def _walkable(self, floor: int) -> Raster:
        raster = self.building.floors[floor].raster.copy()
        for area in (*self.building.no_fly, *(door for door in self.building.doors if door.closed == 1)):
            if area.floor == floor:
                raster.paint(area.outline_m, free=False)
        return raster

    def _layer_walls(self, floor: int) -> Iterator[tuple[int, Clearance]]:
        """Each layer of a floor, and the walls at its height. Only the paper's method flies through windows."""
        building = self.building
        for layer in range(floor * building.levels, (floor + 1) * building.levels):
            height_m = self.above_floor_m(layer)
            lintels = building.doors if height_m >= building.door_height_m else ()
            through = self.options.method == "paper" and WINDOW_HEIGHTS_M[0] < height_m < WINDOW_HEIGHTS_M[1]
            windows = [each for each in building.windows if through and each.floor == floor and each.closed < 1]
            if not lintels and not windows:
                yield layer, self.walls[floor]
                continue
            raster = self._with_blocks(floor, self.walkable[floor].tiling.everything[0])
            for window in windows:
                raster.paint(window.outline_m, free=True)
            for door in lintels:
                raster.paint(door.outline_m, free=False)
            yield layer, Clearance(raster.tiling, raster.free)

    def _with_blocks(self, floor: int, rows: slice) -> Raster:
        """Some rows of a floor's pixels, less the blocked zones."""
        whole = self.walkable[floor].tiling
        part = Tiling(
            rows.stop - rows.start, whole.columns, whole.size_m, whole.to_metres(0, rows.start), whole.yaw_rad
        )
        raster = Raster(part, self.walkable[floor].free[rows].copy())
        for zone in self.zones:
            if zone.floor == floor and zone.seconds_per_m == math.inf:
                raster.paint(zone.outline_m, free=False)
        return raster

    def _allowed(self, floor: int, window: Window) -> Mask:
        """Inside the outline, and not on the half of a stair that belongs to its other floor."""
        outline, overlap_m = self.building.floors[floor].outline_m, 0.75 * self.options.cell_m
        allowed = np.ones([part.stop - part.start for part in window], bool)
        if outline is not None:
            allowed &= self.tiling.inside(outline, window)
        for stair in self.building.stairs_on(floor):
            half_m = stair.run_m / 2
            ends = (half_m + overlap_m, stair.run_m) if stair.floor == floor else (0, half_m - overlap_m)
            for part, inside in self._within(stair.part(*ends), window):
                allowed[part] &= ~inside
        return allowed

    def _within(self, outline: Floats, window: Window, *, touching: bool = False) -> Iterator[tuple[Window, Mask]]:
        """The part of `window` around an outline, counted from the window's corner, and the cells in it."""
        rows, columns = (
            slice(max(own.start, given.start), min(own.stop, given.stop))
            for own, given in zip(self.tiling.window(outline), window, strict=True)
        )
        if rows.start < rows.stop and columns.start < columns.stop:
            mask = (self.tiling.covered if touching else self.tiling.inside)(outline, (rows, columns))
            yield _relative((rows, columns), window), mask

    def _update_cells(self, floor: int, window: Window) -> None:
        options = self.options
        halo = self.widened(window, 1)  # a move needs both of its ends
        allowed, inner = self._allowed(floor, halo), _relative(window, halo)
        base = self._base_cost(floor, window)
        # Without slip nothing can go wrong near a wall, and the route is simply the shortest. On coarse cells it is
        # left to the guide's smoothing to keep away, since a whole cell's detour is far more than it takes.
        wall_weight = min(1, options.slip / 0.1) if options.cell_m <= WALL_RISK_M else 0
        risk = np.float32(WALL_RISK * wall_weight / options.pace_mps / WALL_RISK_M**2)
        reach_m = options.radius_m + WALL_RISK_M
        for layer, walls in self._layer_walls(floor):
            room, moves = walls.sample_cells(
                self.tiling, halo, allowed, options.radius_m, options.gap_m, reach_m, options.moves - 2
            )
            cost = base + risk * np.square(np.maximum(np.float32(reach_m) - room[inner], 0))
            self.cost.reshape(self.shape)[layer][window] = np.where(room[inner] < 0, np.inf, cost)
            self.moves.reshape(self.shape)[layer][window] = moves[inner]

    def _base_cost(self, floor: int, window: Window) -> NDArray[np.float32]:
        cost = np.full([part.stop - part.start for part in window], 1 / self.options.pace_mps, np.float32)
        for stair in self.building.stairs_on(floor):
            for part, inside in self._within(stair.outline_m, window):
                cost[part][inside] = 1 / self.options.stair_pace_mps
        for zone in (*self._uncertain_doors, *self.zones):
            if zone.floor == floor and zone.seconds_per_m < math.inf:
                for part, inside in self._within(zone.outline_m, window, touching=True):
                    cost[part][inside] += zone.seconds_per_m
        return cost

    @cached_property
    def _uncertain_doors(self) -> list[Zone]:
        """Each door that may be closed, with the expected wait spread over its depth in cells."""
        zones = []
        for door in self.building.doors:
            if 0 < door.closed < 1:
                cells = min(part.stop - part.start for part in self.tiling.window(door.outline_m))
                wait_s = CLOSED_DOOR_S * door.closed / (1 - door.closed)
                zones.append(Zone(door.floor, door.outline_m, wait_s / (max(cells, 1) * self.options.cell_m)))
        return zones

    def _join_layers(self, window: Window) -> None:
        if self.shape[0] == 1:
            return
        moves = self.moves.reshape(self.shape)[:, *window]
        free = self.cost.reshape(self.shape)[:, *window] < np.inf
        joined = free[:-1] & free[1:]
        if self.building.levels == 1:
            on_stairs = np.zeros_like(joined)
            for stair in self.building.stairs:
                for part, inside in self._within(stair.outline_m, window):
                    on_stairs[stair.floor][part] |= inside
            joined &= on_stairs
        moves &= ~np.uint16(1 << UP | 1 << DOWN)
        moves[:-1] |= joined * np.uint16(1 << UP)
        moves[1:] |= joined * np.uint16(1 << DOWN)

    def widened(self, window: Window, cells: int) -> Window:
        rows, columns = (
            slice(max(part.start - cells, 0), min(part.stop + cells, count))
            for part, count in zip(window, self.shape[1:], strict=True)
        )
        return rows, columns

    def copy(self) -> "Grid":
        twin = copy.copy(self)
        twin.moves, twin.cost, twin.walls = self.moves.copy(), self.cost.copy(), [each.copy() for each in self.walls]
        return twin

    def rezone(self, zones: Sequence[Zone], changed: Zone) -> Window:
        """Takes new zones, which differ from the last only within `changed`. Returns the cells that it redrew."""
        self.zones = zones
        pixels = self.walkable[changed.floor].tiling
        if changed.seconds_per_m == math.inf:
            rows = pixels.window(changed.outline_m, pixels.size_m)[0]
            self.walls[changed.floor].update(rows.start, self._with_blocks(changed.floor, rows).free)
        felt_m = max(self.options.radius_m + WALL_RISK_M, self.options.gap_m) + 1.5 * pixels.size_m
        window = self.widened(self.tiling.window(changed.outline_m, felt_m), 2)
        self._update_cells(changed.floor, window)
        self._join_layers(window)
        return window

    def cells_near(self, x: float, y: float, layer: int, reach_m: float) -> Iterator[tuple[int, float, float]]:
        """The free cells whose centres are within reach, with those centres: the point's own, then nearest first."""
        own = self.tiling.square_at(x, y)
        first = layer * self.shape[1] * self.shape[2]
        if own and self.cost[cell := first + own[0] * self.shape[2] + own[1]] < np.inf:
            yield cell, *self.tiling.to_metres(own[1] + 0.5, own[0] + 0.5)
        window = self.tiling.window(np.array([(x, y)]), reach_m)
        rows, columns = np.nonzero(self.cost.reshape(self.shape)[layer][window] < np.inf)
        rows, columns = rows + window[0].start, columns + window[1].start
        xs, ys = self.tiling.to_metres(columns + 0.5, rows + 0.5)
        distances = np.hypot(xs - x, ys - y)
        for index in np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= reach_m)].tolist():
            yield first + int(rows[index]) * self.shape[2] + int(columns[index]), float(xs[index]), float(ys[index])

    def exit_cells(self, way_out: Exit) -> list[int]:
        """The cell of an exit, on each level that has one."""
        x, y, _ = way_out.position_m
        walls, cells = self.walls[way_out.floor], []
        reach_m = max(EXIT_REACH_M, 0.75 * self.options.cell_m)
        for layer in range(way_out.floor * self.building.levels, (way_out.floor + 1) * self.building.levels):
            for cell, to_x, to_y in self.cells_near(x, y, layer, reach_m):
                # From a hair's breadth off the exit, which may lie on the very edge of a wall.
                if walls.is_clear(x + (to_x - x) / 100, y + (to_y - y) / 100, to_x, to_y, 0):
                    needed_m = self.options.gap_m / 2 - 0.005
                    if walls.at(x, y, needed_m) >= needed_m or (
                        walls.at(*self.passing_point(way_out, to_x, to_y), needed_m) >= needed_m
                    ):
                        cells.append(cell)
                    break
        return cells

    def passing_point(self, way_out: Exit, from_x: float, from_y: float) -> tuple[float, float]:
        """Where to fly past an exit, which may be against a wall: as near to it as leaves ample room."""
        (x, y, _), walls, ample_m = way_out.position_m, self.walls[way_out.floor], self.options.radius_m + 0.25
        rings = [(EXIT_REACH_M * ring / 8, turn * math.pi / 8) for ring in range(9) for turn in range(16)]
        around = [(x + away * math.cos(turn), y + away * math.sin(turn), away) for away, turn in rings]
        seen = [each for each in around if walls.is_clear(each[0], each[1], from_x, from_y, 0.1)] or [(x, y, 0)]
        return max(seen, key=lambda each: walls.at(each[0], each[1], ample_m) - 0.3 * each[2])[:2]

    def blank_policy(self, goals: Sequence[int]) -> NDArray[np.uint8]:
        policy = np.where(self.cost < np.inf, np.uint8(CUT_OFF), np.uint8(WALL))
        policy[list(goals)] = EXIT
        return policy

    def sweeper(self, values: Floats, policy: NDArray[np.uint8]) -> Sweeper:
        return Sweeper(
            self.moves, self.cost, self.offsets, self.lengths_m, self.options.slip, self.step_s, values, policy
        )

    def action_values(self, values: Floats, policy: NDArray[np.uint8]) -> NDArray[np.float32]:
        """[cell, action]: the expected seconds to an exit, or infinity for a move that is not open."""
        q, slip = np.full((len(values), ACTIONS), np.inf), self.options.slip
        for action, (offset, length_m) in enumerate(zip(self.offsets, self.lengths_m, strict=True)):
            cells = np.flatnonzero(self.moves >> action & 1)
            q[cells, action] = self.cost[cells] * length_m + values[cells + offset]
        if slip:
            stay = (self.cost * self.lengths_m[0] + values)[:, None]
            slips = np.hstack((np.where(q[:, :STRAIGHT] < np.inf, q[:, :STRAIGHT], stay), stay))
            q = (1 - slip) * q + slip * slips.mean(axis=1, keepdims=True)
        q[policy == EXIT] = 0
        return q.astype(np.float32)


def _relative(inner: Window, outer: Window) -> Window:
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
    return rows, columns
