"""Finds a place to land that blocks nobody, and the way to it."""

import math

import numpy as np
from numpy.typing import NDArray

from params.site import Box
from planner.grid import MOVES
from planner.guidance._landing_spots import PASSAGE_M
from planner.maps._clearance import Clearance
from planner.maps.building import Building
from planner.maps.raster import Floats, Tiling, distance_to
from planner.mdp._sweep import CUT_OFF, EXIT, Sweeper, follow, steps_to

CELL_M = 0.1
HALF_CELLS = 50  # the search reaches 5 m each way
ROOM_TO_LAND_M = 0.25  # beyond the vehicle's radius
FROM_EXIT_M = 1.8
FROM_DOOR_M = 1.2
FROM_TRAIL_M = 1.2
IN_BOX_M = 0.1  # the shaper slows to a stop at the flight box's face
ONWARD_M = 4.0  # people are taken to walk straight on for this far past an exit


class LandingSearch:
    """The places that can be reached from one point, each with a score for what landing there would spoil."""

    def __init__(
        self, building: Building, walls: Clearance, origin: tuple[float, float, int], radius_m: float, gap_m: float
    ) -> None:
        x, y, self.floor = origin
        self.origin = np.array((x, y))
        side, yaw = 2 * HALF_CELLS + 1, walls.tiling.yaw_rad
        corner = Tiling(side, side, CELL_M, (x, y), yaw).to_metres(-side / 2, -side / 2)
        self.tiling = Tiling(side, side, CELL_M, corner, yaw)
        everywhere, window = np.ones((side, side), bool), self.tiling.everything
        radius_m = min(radius_m, walls.at(x, y, radius_m))
        room, moves = (a.ravel() for a in walls.sample_cells(self.tiling, window, everywhere, radius_m, gap_m, 1.2, 8))
        wide = walls.sample_cells(self.tiling, window, everywhere, radius_m, PASSAGE_M, 0, 0)[0].ravel() >= 0
        self.moves, self.offsets = moves.astype(np.uint16), [across + side * up for across, up, _ in MOVES]

        cost = (1 + 40 * np.maximum(radius_m + 0.3 - room, 0) ** 2).astype(np.float32)
        effort, self.policy = np.full(side * side, np.inf), np.full(side * side, CUT_OFF, np.uint8)
        self.policy[side * side // 2] = EXIT
        lengths = [CELL_M * math.hypot(*move) for move in MOVES]
        sweeper = Sweeper(self.moves, cost, self.offsets, lengths, 0, CELL_M, effort, self.policy)
        sweeper.restart([side * side // 2])
        sweeper.run(2**40)

        self.cells = np.flatnonzero(effort < np.inf)
        self.cells = self.cells[(self.cells % side % 2 == 0) & (self.cells // side % 2 == 0)]
        self.places = self._centres(self.cells)
        self.efforts_m = effort[self.cells]
        from_gap = steps_to(np.flatnonzero((room >= 0) & ~wide).tolist(), self.moves, self.offsets)[self.cells]
        room = room[self.cells]
        self.scores = 0.5 * self.efforts_m + 100 * np.maximum(radius_m + ROOM_TO_LAND_M - room, 0)
        self.scores += np.maximum(room - radius_m - 0.4, 0)  # people walk down the middle
        self.scores += 4 * np.maximum(FROM_DOOR_M - np.where(from_gap < 0, np.inf, from_gap * CELL_M), 0)
        self._avoid(building)

    def _avoid(self, building: Building) -> None:
        reach_m = 2 * HALF_CELLS * CELL_M
        for way_out in building.exits:
            if way_out.floor == self.floor and math.dist(way_out.position_m[:2], self.origin) < reach_m:
                apart_m = np.linalg.norm(self.places - way_out.position_m[:2], axis=1)
                self.scores += 8 * np.maximum(FROM_EXIT_M - apart_m, 0)
        doors = [(door.outline_m, 4) for door in building.doors if door.floor == self.floor]
        for outline, weight in (*doors, *((stair.outline_m, 50) for stair in building.stairs_on(self.floor))):
            if (np.abs(outline.mean(axis=0) - self.origin) < reach_m / 2 + np.ptp(outline, axis=0) + 1).all():
                self.scores += weight * np.maximum(FROM_DOOR_M - distance_to(outline, self.places), 0)

    def _centres(self, cells: NDArray[np.int64]) -> Floats:
        rows, columns = np.divmod(cells, self.tiling.columns)
        return np.column_stack(self.tiling.to_metres(columns + 0.5, rows + 0.5))

    def way_to_land(self, trail_m: Floats, box: Box) -> Floats:
        """Rows of x, y and floor, from the origin to the best place, for people who come along `trail_m` [n, xy]."""
        inside_m = np.minimum(self.places - box.low_m[:2], box.high_m[:2] - self.places).min(axis=1)
        scores = self.scores + 1e4 * np.maximum(IN_BOX_M - inside_m, 0)
        back_m = np.linalg.norm(trail_m - self.origin, axis=1)
        if (back_m > 0.5).any():
            # The way that they are heading is that of the last metre or so.
            heading = self.origin - trail_m[np.flatnonzero(back_m >= min(1.0, back_m.max()))[-1]]
            heading /= np.linalg.norm(heading)
            onward = self.origin + np.linspace(0, ONWARD_M, 9)[:, None] * heading
            near = trail_m[back_m < 1.5 * HALF_CELLS * CELL_M]
            for line, weight in ((near[:: max(1, len(near) // 25)], 6), (onward, 3)):
                squared = (self.places[:, :1] - line[:, 0]) ** 2 + (self.places[:, 1:] - line[:, 1]) ** 2
                scores += weight * np.maximum(FROM_TRAIL_M - np.sqrt(squared.min(axis=1)), 0)
            scores += 1.5 * np.maximum((self.origin - self.places) @ heading, 0)  # not back into their faces
        return self.way_to(int(scores.argmin()))

    def way_to(self, place: int) -> Floats:
        """Rows of x, y and floor, from the origin to one of `places`."""
        way = self._centres(follow(self.policy, self.moves, self.offsets, int(self.cells[place]))[::-1])
        return np.column_stack((way, np.full(len(way), self.floor)))
