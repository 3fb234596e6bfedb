"""People who walk the vehicle's trail in single file.

Each walks as far as where they last saw the vehicle, the person ahead or the exit that it passed, and stops there
until one of these is in sight again.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from params.errors import BadInput
from params.files import Vector
from params.guidance import GUIDE_PERIOD_S
from params.site import Site
from planner.maps._clearance import Clearance
from planner.maps.building import Building

MAX_FOLLOWERS = 200
WALK_MPS, WALK_SPREAD_MPS, WALK_RANGE_MPS = 1.2, 0.25, (0.6, 1.6)
STAIR_SHARE = 0.38  # of a person's speed on the level
SPACING_M = 0.6
SIGHT_M = 15.0
CRUMB_M = 0.1
AT_EXIT_M = 0.5
# How far the last person may be beyond their place in the file before the guide is told, and when it may go on.
BEHIND_M, CAUGHT_UP_M = 2.0, 1.0


@dataclass
class Person:
    speed_mps: float
    along_m: float  # on the trail; negative while queueing at the start
    seen_m: float = 0.0
    out_s: float | None = None


class Followers:
    def __init__(self, count: int, seed: int, building: Building, site: Site) -> None:
        if not 0 <= count <= MAX_FOLLOWERS:
            raise BadInput(f"the followers must number 0 to {MAX_FOLLOWERS}")
        speeds = np.random.default_rng(seed).normal(WALK_MPS, WALK_SPREAD_MPS, count).clip(*WALK_RANGE_MPS)
        self.people = [Person(speed, -place * SPACING_M) for place, speed in enumerate(speeds.tolist())]
        self.behind = False  # for TableGuide.followers_behind
        self._building, self._lead_m = building, site.leading.lead_m
        self._walls = [Clearance(floor.raster.tiling, floor.raster.free) for floor in building.floors if count]
        self._trail: list[tuple[float, float, float, int]] = []  # x, y, z and floor, on the ground
        self._along_m: list[float] = []
        self._exit_m = math.inf  # where on the trail the vehicle passed an exit
        self._exit_miss_m = AT_EXIT_M
        self._time_s = math.inf

    def step(self, time_s: float, vehicle_m: Vector) -> None:
        """Call it about 20 times a second with the vehicle's true position."""
        if not self.people:
            return
        seconds, self._time_s = max(time_s - self._time_s, 0), time_s
        self._drop_crumb(vehicle_m)
        vehicle_along_m, ahead_m = self._along_m[-1], math.inf
        limit_m = self._exit_m if self._exit_m < math.inf else vehicle_along_m - self._lead_m
        for person in self.people:
            if person.out_s is not None:
                continue
            here = self._crumb_at(person.along_m)
            for sought_m in (vehicle_along_m, self._exit_m, ahead_m):
                if person.seen_m < sought_m < math.inf and self._sees(here, self._crumb_at(sought_m)):
                    person.seen_m = sought_m
            on_stair = here[2] != self._building.floors[here[3]].height_m
            stride_m = person.speed_mps * (STAIR_SHARE if on_stair else 1) * seconds
            farthest_m = min(person.seen_m, limit_m, ahead_m - SPACING_M)
            ahead_m = person.along_m = max(person.along_m, min(person.along_m + stride_m, farthest_m))
            if person.along_m >= self._exit_m:
                person.out_s, ahead_m = time_s, math.inf
        lag_m = vehicle_along_m - self._lead_m - SPACING_M * (len(self.people) - 1) - self.people[-1].along_m
        self.behind = self._exit_m == math.inf and lag_m > (CAUGHT_UP_M if self.behind else BEHIND_M)

    def _drop_crumb(self, vehicle_m: Vector) -> None:
        x, y, _ = vehicle_m
        moved_m = math.hypot(x - self._trail[-1][0], y - self._trail[-1][1]) if self._trail else math.inf
        if not moved_m >= CRUMB_M:
            return
        floor = self._building.floor_at(vehicle_m)
        ground_m = float(self._building.surface_m(np.array([(x, y)]), floor)[0])
        self._along_m.append(self._along_m[-1] + moved_m if self._trail else 0.0)
        self._trail.append((x, y, ground_m, floor))
        for way_out in self._building.exits:
            miss_m = math.dist(way_out.position_m, (x, y, ground_m))
            if miss_m < self._exit_miss_m:
                self._exit_m, self._exit_miss_m = self._along_m[-1], miss_m

    def _crumb_at(self, along_m: float) -> tuple[float, float, float, int]:
        return self._trail[max(bisect_right(self._along_m, along_m) - 1, 0)]

    def _sees(self, eye: tuple[float, float, float, int], seen: tuple[float, float, float, int]) -> bool:
        """Another floor can be seen only along a stair, which is on both."""
        if math.dist(eye[:3], seen[:3]) > SIGHT_M:
            return False
        if eye[3] != seen[3] and abs(eye[2] - seen[2]) > math.dist(eye[:2], seen[:2]):
            return False
        return any(self._walls[floor].is_clear(eye[0], eye[1], seen[0], seen[1], 0) for floor in {eye[3], seen[3]})

    @property
    def positions_m(self) -> list[Vector]:
        """Where the feet are of those who are still inside."""
        return [self._crumb_at(each.along_m)[:3] for each in self.people if each.out_s is None and self._trail]

    def __str__(self) -> str:
        times_s = [each.out_s for each in self.people if each.out_s is not None]
        when = f", {min(times_s):.0f} to {max(times_s):.0f} s after the take-off" if times_s else ""
        return f"{len(times_s)} of {len(self.people)} out{when}"

    def finish(self) -> dict[str, object]:
        """Lets them walk on, with the vehicle where it ended, until nobody moves. Returns the summary."""
        before = None
        while self._trail and before != (before := [(each.along_m, each.seen_m) for each in self.people]):
            x, y, z, _ = self._trail[-1]
            self.step(self._time_s + GUIDE_PERIOD_S, (x, y, z))
        times_s = [round(each.out_s, 2) for each in self.people if each.out_s is not None]
        return {"followers": len(self.people), "followers_out": len(times_s), "followers_out_s": times_s}
