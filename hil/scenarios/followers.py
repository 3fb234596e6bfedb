"""People who walk the vehicle's trail in single file.

Each walks as far as where they last saw the vehicle, the person ahead or the exit that it passed, and stops there
until one of these is in sight again. Nobody walks up to turning propellers, and nobody gets out of their way.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hil.scenarios.unmapped import Thing
from hil.vehicle.walls import walls_of
from params.errors import BadInput
from params.files import Vector
from params.guidance import GUIDE_PERIOD_S
from params.profile import Profile
from params.site import Site
from planner.guidance.landing import LandingSearch
from planner.maps._clearance import Clearance
from planner.maps.building import Building
from planner.maps.raster import Floats, distance_to

MAX_FOLLOWERS = 200
BODY_RADIUS_M, BODY_HEIGHT_M = 0.25, 1.7
WALK_MPS, WALK_SPREAD_MPS, WALK_RANGE_MPS = 1.2, 0.25, (0.6, 1.6)
STAIR_SHARE = 0.38  # of a person's speed on the level
SPACING_M = 0.6
WARY_M = 0.6  # from the hull to the body: nobody walks any nearer
SIGHT_M = 15.0
CRUMB_M = 0.1
# How far the last person may be beyond their place in the file before the guide is told, and when it may go on.
BEHIND_M, CAUGHT_UP_M = 2.0, 1.0


class Spot(NamedTuple):
    x: float
    y: float
    z: float  # of the ground
    floor: int


@dataclass
class Person:
    speed_mps: float
    along_m: float  # on the trail; negative before it joins the vehicle's track
    spot: Spot | None = None
    seen_m: float = 0.0
    out_s: float | None = None


class Followers:
    def __init__(
        self,
        count: int,
        seed: int,
        building: Building,
        site: Site,
        profile: Profile,
        exits_m: Sequence[Vector],
        exit_reach_m: float,
    ) -> None:
        if not 0 <= count <= MAX_FOLLOWERS:
            raise BadInput(f"the followers must number 0 to {MAX_FOLLOWERS}")
        speeds = np.random.default_rng(seed).normal(WALK_MPS, WALK_SPREAD_MPS, count).clip(*WALK_RANGE_MPS)
        self.people = [Person(speed, -place * SPACING_M) for place, speed in enumerate(speeds.tolist())]
        self.behind = False  # for TableGuide.followers_behind
        self._building, self._lead_m, self._profile, self._exits_m = building, site.leading.lead_m, profile, exits_m
        self._clear_m = profile.radius_m + BODY_RADIUS_M + WARY_M  # between the centres
        self._walls = [Clearance(floor.raster.tiling, floor.raster.free) for floor in building.floors if count]
        self._ground = walls_of(building, profile)
        self._trail: list[Spot] = []
        self._along_m: list[float] = []
        self._things: list[Thing] = []
        self._barred_m: list[float] = []  # where on the trail something has come in the way
        self._exit_m = math.inf  # where on the trail the vehicle passed an exit
        self._exit_miss_m = exit_reach_m
        self._time_s = math.inf

    def gather(self, start_m: Vector, route_m: Floats) -> None:
        """Lines them up before the take-off, clear of the route. Where the line is too short, they crowd its end."""
        start = self._spot_under(start_m)
        is_level = np.abs(route_m[:, 2] - start.z - BODY_HEIGHT_M / 2) < BODY_HEIGHT_M
        route = KDTree(np.vstack((route_m[is_level, :2], [start[:2]])))
        way_m, walls = self._way_aside(start, route), self._walls[start.floor]
        aside_m, nearest = route.query(way_m)
        lines_m = np.hstack((way_m, route.data[nearest])).tolist()
        in_the_way = (aside_m < self._clear_m) & [walls.is_clear(x0, y0, x1, y1, 0) for x0, y0, x1, y1 in lines_m]
        if in_the_way[0] and aside_m[0] <= self._profile.radius_m + BODY_RADIUS_M:
            raise BadInput("near the start, the followers have no room to wait clear of the route")
        way_m = way_m[: in_the_way.argmax() + 1]  # it ends where they join the trail
        heights_m = self._building.surface_m(way_m, start.floor).tolist()
        along_m = np.r_[0, np.linalg.norm(np.diff(way_m, axis=0), axis=1).cumsum()]
        self._trail = [Spot(x, y, z, start.floor) for (x, y), z in zip(way_m.tolist(), heights_m, strict=True)]
        self._along_m = (along_m - along_m[-1]).tolist()
        for thing in self._things:
            self._bar_trail(thing)
        for person in self.people:
            person.along_m -= max(self._lead_m - self._clear_m, CRUMB_M)
            person.spot = self._spot_at(person.along_m)

    def _way_aside(self, start: Spot, route: KDTree) -> Floats:
        """Rows of x and y, to the start from the best place to wait: far from the route, and if possible in sight."""
        walls, origin = self._walls[start.floor], (start.x, start.y, start.floor)
        search = LandingSearch(self._building, walls, origin, BODY_RADIUS_M, 2 * BODY_RADIUS_M)
        aside_m = route.query(search.places)[0]
        in_sight = [walls.is_clear(start.x, start.y, x, y, 0) for x, y in search.places.tolist()]
        lines_m = np.linspace(start[:2], search.places, 20).reshape(-1, 2)
        for thing in self._things:
            if thing.low_m <= start.z < thing.high_m:
                aside_m[(distance_to(thing.outline_m, lines_m) < BODY_RADIUS_M).reshape(20, -1).any(axis=0)] = 0
        scores = np.minimum(aside_m, self._lead_m + SPACING_M * len(self.people)) - 0.05 * search.efforts_m
        return search.way_to(int(np.argmax(scores + 100 * ((aside_m > self._clear_m) & in_sight))))[::-1, :2]

    def bar(self, thing: Thing) -> None:
        """Nobody gets past it."""
        self._things.append(thing)
        self._bar_trail(thing)

    def _bar_trail(self, thing: Thing) -> None:
        trail = np.array(self._trail).reshape(-1, 4)
        is_near = distance_to(thing.outline_m, trail[:, :2]) < BODY_RADIUS_M
        is_level = (thing.low_m - BODY_HEIGHT_M < trail[:, 2]) & (trail[:, 2] < thing.high_m)
        self._barred_m = sorted([*self._barred_m, *np.compress(is_near & is_level, self._along_m).tolist()])

    def step(self, time_s: float, vehicle_m: Vector | None) -> None:
        """Call it about 20 times a second after `gather`, with the vehicle's true position while it is running."""
        seconds, self._time_s = max(time_s - self._time_s, 0), time_s
        if vehicle_m:
            self._drop_crumb(vehicle_m)
        vehicle_along_m, ahead_m = self._along_m[-1], math.inf
        limit_m = self._exit_m if self._exit_m < math.inf else vehicle_along_m - self._lead_m
        for person in self.people:
            if not (here := person.spot):
                continue
            for sought_m in (vehicle_along_m, self._exit_m, ahead_m):
                if person.seen_m < sought_m < math.inf and self._sees(here, self._spot_at(sought_m)):
                    person.seen_m = sought_m
            stride_m = person.speed_mps * (STAIR_SHARE if self._is_on_stair(here) else 1) * seconds
            to_m = min(person.along_m + stride_m, person.seen_m, limit_m, ahead_m - SPACING_M)
            if to_m > person.along_m and not self._is_barred(person.along_m, to_m):
                there = self._spot_at(to_m)
                if not vehicle_m or self._gap_m(there, vehicle_m, WARY_M) >= self._gap_m(here, vehicle_m, WARY_M):
                    person.along_m, person.spot = to_m, there
            ahead_m = person.along_m
            if person.along_m >= self._exit_m:
                person.out_s, person.spot, ahead_m = time_s, None, math.inf
        lag_m = vehicle_along_m - self._lead_m - SPACING_M * (len(self.people) - 1) - self.people[-1].along_m
        self.behind = self._exit_m == math.inf and lag_m > (CAUGHT_UP_M if self.behind else BEHIND_M)

    def _is_barred(self, from_m: float, to_m: float) -> bool:
        return bisect_right(self._barred_m, from_m) != bisect_right(self._barred_m, to_m)

    def _spot_under(self, vehicle_m: Vector) -> Spot:
        floor = self._ground.storey_at(*vehicle_m)
        return Spot(vehicle_m[0], vehicle_m[1], self._ground.floor_m(*vehicle_m), floor)

    def _drop_crumb(self, vehicle_m: Vector) -> None:
        if (moved_m := math.dist(vehicle_m[:2], self._trail[-1][:2])) < CRUMB_M:
            return
        spot, has_joined = self._spot_under(vehicle_m), self._along_m[-1] > 0
        if not has_joined and not (moved_m < self._clear_m + 2 * CRUMB_M and self._sees(self._trail[-1], spot)):
            return  # it has yet to come by
        self._along_m.append(self._along_m[-1] + moved_m)
        self._trail.append(spot)
        for exit_m in self._exits_m:
            if (miss_m := math.dist(exit_m, self._trail[-1][:3])) < self._exit_miss_m:
                self._exit_m, self._exit_miss_m = self._along_m[-1], miss_m

    def _spot_at(self, along_m: float) -> Spot:
        after = bisect_right(self._along_m, along_m)
        if not 0 < after < len(self._trail):
            return self._trail[max(after - 1, 0)]
        (x0, y0, z0, floor), (x1, y1, z1, _) = self._trail[after - 1 : after + 1]
        share = (along_m - self._along_m[after - 1]) / (self._along_m[after] - self._along_m[after - 1])
        return Spot(x0 + share * (x1 - x0), y0 + share * (y1 - y0), z0 + share * (z1 - z0), floor)

    def _is_on_stair(self, spot: Spot) -> bool:
        return spot.z != self._building.floors[spot.floor].height_m

    def _sees(self, eye: Spot, seen: Spot) -> bool:
        """Another floor can be seen only along a stair, which is on both."""
        if math.dist(eye[:3], seen[:3]) > SIGHT_M:
            return False
        if eye.floor != seen.floor:
            is_steep = abs(eye.z - seen.z) > math.dist(eye[:2], seen[:2])
            if is_steep or not (self._is_on_stair(eye) or self._is_on_stair(seen)):
                return False
        return any(self._walls[floor].is_clear(eye.x, eye.y, seen.x, seen.y, 0) for floor in {eye.floor, seen.floor})

    def _gap_m(self, body: Spot, vehicle_m: Vector, most_m: float) -> float:
        x, y, z = vehicle_m
        aside_m = math.hypot(body.x - x, body.y - y) - self._profile.radius_m - BODY_RADIUS_M
        if aside_m >= most_m or not self._sees(body, self._spot_under(vehicle_m)):
            return most_m
        apart_m = max(z - body.z - BODY_HEIGHT_M, body.z - z - self._profile.height_m)
        return min(aside_m if apart_m <= 0 else math.hypot(max(aside_m, 0), apart_m), most_m)

    def gap_m(self, vehicle_m: Vector, most_m: float) -> float:
        """From the hull to the nearest body with no wall between, or `most_m` if that is less."""
        for person in self.people:
            if person.spot:
                most_m = self._gap_m(person.spot, vehicle_m, most_m)
        return most_m

    @property
    def inside(self) -> dict[int, Vector]:
        """Where the feet are of those who are not out, by their place in the file, from 1."""
        return {number: each.spot[:3] for number, each in enumerate(self.people, 1) if each.spot}

    def __str__(self) -> str:
        times_s = [each.out_s for each in self.people if each.out_s is not None]
        when = f", {min(times_s):.0f} to {max(times_s):.0f} s after the take-off" if times_s else ""
        return f"{len(times_s)} of {len(self.people)} out{when}"

    def finish(self) -> None:
        """Lets them walk on, with the vehicle still, until nobody moves."""
        before = None
        while self._time_s < math.inf and before != (before := [(each.along_m, each.seen_m) for each in self.people]):
            self.step(self._time_s + GUIDE_PERIOD_S, None)

    def figures(self) -> dict[str, object]:
        times_s = [round(each.out_s, 2) for each in self.people if each.out_s is not None]
        return {"followers": len(self.people), "followers_out": len(times_s), "followers_out_s": times_s}
