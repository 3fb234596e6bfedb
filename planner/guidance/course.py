"""Lays out what the guide flies: the policy's route, smoothed, with its heights and paces, and on to a landing."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from params.errors import Refused
from params.files import Vector
from params.profile import Profile
from params.site import Site
from planner.guidance._landing_spots import LandingSpots
from planner.guidance._smooth import SPACING_M, nearest_index, smooth
from planner.guidance._track import Track
from planner.guidance.landing import LandingSearch
from planner.maps.building import Exit
from planner.maps.raster import Floats, Mask
from planner.mdp.repair import Replanner, Route

LEAST_SPARE_M = 0.04  # no course passes a wall by less
REACTION_S = 0.15  # from the timeout until the brakes bite
PASSED_EXIT_M = 0.48
CLEAR_OF_DOOR_M = 0.6
CLEAR_OF_EXIT_M = 1.2
TOWARDS_PEOPLE_MPS = 0.4  # when it must turn back, they need time to give way
FOLLOWER_POINTS = 50
NOWHERE = np.empty((0, 2))
STAIR_EASING = np.hanning(13)[1:-1] / np.hanning(13).sum()  # rounds the height off at the ends of a stair


@dataclass(frozen=True, eq=False)
class Start:
    """Where a course begins: one point at rest, or the points that a moving reference is already committed to."""

    points_m: Floats  # x, y, z
    floors: Floats

    @classmethod
    def at(cls, point_m: Vector, floor: int) -> "Start":
        return cls(np.array([point_m]), np.array([float(floor)]))

    @property
    def place(self) -> tuple[float, float, int]:
        return float(self.points_m[-1, 0]), float(self.points_m[-1, 1]), int(self.floors[-1])


@dataclass(frozen=True, eq=False)
class Course:
    track: Track
    exit: Exit | None  # None if it only leads to a place to land
    exit_point: float = math.inf  # where on the track the exit is passed
    beyond_m: Floats | None = None  # the rest of a route that is too long to lay in one guide period


class CoursePlanner:
    def __init__(self, replanner: Replanner, profile: Profile, site: Site) -> None:
        self.replanner, self.building, self.profile, self.site = replanner, replanner.table.building, profile, site

    def to_exit(self, start: Start, flown_m: Floats = NOWHERE, horizon_m: float = math.inf) -> Course:
        """`flown_m` [n, xy] is the track so far, where the followers are. Raises Refused without a safe route."""
        route = self.replanner.route(*start.place, escape=True)
        cells = np.column_stack((route.points_m[:, :2], route.floors))
        if self._is_in_block(start):
            # Smoothing would push it away from the block and perhaps into a wall, so it leaves in a straight line.
            to_m = (*cells[0, :2], start.points_m[-1, 2])
            line_m = np.linspace(start.points_m[-1], to_m, 2 + int(math.dist(start.points_m[-1], to_m) / SPACING_M))
            start = Start(np.vstack((start.points_m, line_m[1:])), np.pad(start.floors, (0, len(line_m) - 1), "edge"))
        if len(cells) * self.replanner.grid.options.cell_m > 1.5 * horizon_m:
            self._require_in_box(route.points_m + np.array((0, 0, self.site.leading.height_m)))
            laid = round(horizon_m / self.replanner.grid.options.cell_m)
            return replace(self._course(start, cells[:laid], flown_m, route.exit, None), beyond_m=route.points_m[laid:])
        via = self._via(route)
        trail = np.vstack((flown_m, start.points_m[:, :2], cells[cells[:, 2] == route.exit.floor, :2]))
        if (key := (via, self.profile.radius_m)) not in self.replanner.cache:
            self.replanner.cache[key] = self._landing_search(via[:3])
        landing = self.replanner.cache[key].way_to_land(trail, self.site.box)
        return self._course(start, np.vstack((cells, landing)), flown_m, route.exit, via)

    def to_landing(self, start: Start, flown_m: Floats) -> Course:
        way = (
            np.array([start.place])
            if self._is_in_block(start)
            else self._landing_search(start.place).way_to_land(flown_m, self.site.box)
        )
        return self._course(start, way, flown_m, None, None)

    def _require_in_box(self, points_m: Floats) -> None:
        box = self.site.box
        box.require_route(points_m[((points_m < box.low_m) | (points_m > box.high_m)).any(axis=1)])

    def _is_in_block(self, start: Start) -> bool:
        """Whether a block lies over the vehicle's disc."""
        (x, y, floor), radius_m = start.place, self.profile.radius_m
        with_blocks, real = (
            g.walls[floor].at(x, y, radius_m) for g in (self.replanner.grid, self.replanner.table.grid)
        )
        return with_blocks < real

    def _landing_search(self, place: tuple[float, float, int]) -> LandingSearch:
        walls, gap_m = self.replanner.grid.walls[place[2]], 2 * (self.profile.radius_m + LEAST_SPARE_M + 0.01)
        return LandingSearch(self.building, walls, place, self.profile.radius_m, gap_m)

    def _via(self, route: Route) -> tuple[float, float, int, float]:
        """The point near the exit to aim for, and how near to it is near enough."""
        cache, (cell_x, cell_y, _) = self.replanner.cache, route.points_m[-1].tolist()
        if (key := (route.exit, cell_x, cell_y)) not in cache:
            x, y = self.replanner.grid.passing_point(route.exit, cell_x, cell_y)
            cache[key] = x, y, route.exit.floor, max(0.02, 0.3 - math.dist((x, y), route.exit.position_m[:2]))
        via: tuple[float, float, int, float] = cache[key]
        return via

    def _course(
        self,
        start: Start,
        chain: Floats,
        flown_m: Floats,
        way_out: Exit | None,
        via: tuple[float, float, int, float] | None,
    ) -> Course:
        walls, kept, links = self.replanner.grid.walls, len(start.floors), self.site.links
        head = np.column_stack((start.points_m[:, :2], start.floors))
        flat = smooth(np.vstack((head, chain)), kept, walls, self.profile.radius_m, via)
        floors = flat[:, 2].astype(np.intp)
        heights, on_stairs = self._heights(flat, start)
        leading, limits = self.site.leading, self.profile.limits
        paces = np.where(on_stairs, min(leading.stair_pace_mps, limits.climb_mps), leading.pace_mps)
        exit_point = nearest_index(flat, *via[:3], kept - 1) if via else 0
        for first, behind_m in ((kept, flown_m), (exit_point, flat[:exit_point, :2])):
            returning = first + np.flatnonzero(_retraces(flat[first:, :2], behind_m))
            paces[returning] = np.minimum(paces[returning], TOWARDS_PEOPLE_MPS)
        track = Track(
            np.column_stack((flat[:, :2], heights)),
            floors,
            np.minimum(paces, limits.speed_mps),
            LandingSpots(walls, *self._keep_clear_areas, self.profile.radius_m),
            walls,
            self.profile.radius_m,
            links.guide_delay_s + links.setpoint_timeout_s + REACTION_S,
            limits.braking_mps2,
        )
        if way_out is None:
            return Course(track, None)
        self._require_in_box(track.points_m[kept:])
        # It may begin too near a wall, where it was pushed, but must never come back to one.
        tight = track.spare_m < LEAST_SPARE_M
        tight[: max(kept, int(tight.argmin()) + 3)] = False
        if not via:  # an unfinished course ends on a cell, wherever that lies, and is never flown so far
            tight[-20:] = False
        if tight.any():
            x, y, _ = track.points_m[np.where(tight, track.spare_m, np.inf).argmin()]
            raise Refused(
                f"no safe route: the table leads through {x:.1f},{y:.1f}, which is too narrow or not walkable"
            )
        if via and math.dist(flat[exit_point, :2], way_out.position_m[:2]) > PASSED_EXIT_M:
            raise Refused(f"no safe route: there is no room to pass the exit '{way_out.name}'")
        return Course(track, way_out, exit_point if via else math.inf)

    def _heights(self, flat: Floats, start: Start) -> tuple[Floats, Mask]:
        surface, on_stairs = np.empty(len(flat)), np.zeros(len(flat), bool)
        for floor in {int(each) for each in flat[:, 2].tolist()}:
            here = flat[:, 2] == floor
            surface[here] = self.building.surface_m(flat[here], floor)
            on_stairs[here] = surface[here] != self.building.floors[floor].height_m
        if on_stairs.any():
            surface = np.convolve(np.pad(surface, len(STAIR_EASING) // 2, "edge"), STAIR_EASING, "valid")
        heights, kept = surface + self.site.leading.height_m, len(start.floors)
        # A start at another height comes back to the right one over a metre or two.
        fading = np.exp(-((np.arange(len(flat) - kept + 1) * SPACING_M) ** 2))
        heights[kept - 1 :] += (start.points_m[-1, 2] - heights[kept - 1]) * fading
        heights[:kept] = start.points_m[:, 2]
        return heights, on_stairs

    @cached_property
    def _keep_clear_areas(self) -> tuple[Floats, Floats, Floats]:
        """The exits, doors, stairs and floors, as LandingSpots takes them."""
        building = self.building
        discs = [[*each.position_m[:2], each.floor, CLEAR_OF_EXIT_M] for each in building.exits]
        for door in building.doors:
            xs, ys = door.outline_m.T.tolist()
            half_m = max(max(xs) - min(xs), max(ys) - min(ys)) / 2
            discs.append([(min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, door.floor, half_m + CLEAR_OF_DOOR_M])
        stairs = []
        for stair in building.stairs:
            bottom, top = np.array(stair.bottom_m[:2]), np.array(stair.top_m[:2])
            upward = (top - bottom) / stair.run_m
            stairs.append([*(bottom + top) / 2, stair.floor, *upward, stair.run_m / 2, stair.width_m / 2])
        heights = [floor.height_m + self.site.leading.height_m for floor in building.floors]
        return np.array(discs, float), np.array(stairs, float).reshape(-1, 7), np.array(heights)


def _retraces(ahead_m: Floats, behind_m: Floats) -> Mask:
    """Which of the first points ahead come back to the last few metres flown."""
    ahead_m, behind_m = ahead_m[: 2 * FOLLOWER_POINTS], behind_m[-FOLLOWER_POINTS:-10:3]
    squared = (ahead_m[:, :1] - behind_m[:, 0]) ** 2 + (ahead_m[:, 1:] - behind_m[:, 1]) ** 2
    return np.asarray((squared < 0.8**2).any(axis=1))
