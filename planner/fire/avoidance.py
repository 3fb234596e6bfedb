"""Keeps a guide out of rooms that burn, and out of those that will burn before its followers are through.

The table knows nothing of time. But its route is about the quickest way to every place along it, so a door that the
route reaches too late cannot be reached in time at all. That door is closed, and the route is planned again.
"""

import math

import numpy as np

from params.errors import Refused
from params.files import Vector
from params.guidance import BlockKind
from planner.guidance._smooth import SPACING_M
from planner.guidance.course import Course, CoursePlanner, Start
from planner.guidance.guide import TableGuide
from planner.maps.building import DOOR_REACH_M
from planner.maps.raster import Floats, contains, distance_to, rectangle

PLANNING_MARGIN_S = 0.3  # a route that passed with this is kept until it has no margin left
BRAKING_S = 2.0  # a room that the vehicle could reach closes this long before it burns
CHECK_PERIOD_S = 1.0
SPEEDING_MPS2 = 0.6
LATENESS = 1.1  # of a vehicle, against its track's speed limits
BARRIER_M = 0.4  # half the side of a block where there is no door to close
MAX_BARRIERS = 12  # for one room; then all of it closes


def _key(kind: BlockKind, name: str) -> str:
    """In `TableGuide.blocks`, for people to read."""
    return f"fire: {name}" if kind is BlockKind.FIRE else f"fire soon: {name}"


class FireAvoidance:
    def __init__(self, guide: TableGuide, last_follower_m: float) -> None:
        """The last follower walks `last_follower_m` behind the vehicle."""
        self._guide, self._building, self._last_follower_m = guide, guide.building, last_follower_m
        self._course_planner = CoursePlanner(guide.replanner, guide.profile, guide.site)
        self._rooms = self._building.rooms
        self.ignites_s = np.full(len(self._rooms), np.inf)
        self._closed: dict[int, BlockKind] = {}
        self._barriers = [0] * len(self._rooms)
        self._next_check_s = math.inf

    def expect(self, ignites_s: Floats, time_s: float, position_m: Vector, speed_mps: float) -> None:
        """Takes a new forecast of when each room catches fire, and plans around it."""
        self.ignites_s = ignites_s
        self._close_rooms(time_s, position_m)
        self._avoid(time_s + PLANNING_MARGIN_S, position_m, speed_mps, spare_own_room=False)
        self._next_check_s = time_s + CHECK_PERIOD_S

    def step(self, time_s: float, position_m: Vector, speed_mps: float) -> None:
        """Closes rooms as they catch fire, and finds another way if the vehicle has fallen behind."""
        self._close_rooms(time_s, position_m)
        if time_s >= self._next_check_s and self._guide.exit:
            self._next_check_s = time_s + CHECK_PERIOD_S
            # People who are late in a room are best led on out of it.
            self._avoid(time_s, position_m, speed_mps, spare_own_room=True)

    def _close_rooms(self, time_s: float, position_m: Vector) -> None:
        for room in np.flatnonzero(self.ignites_s <= time_s + BRAKING_S).tolist():
            if self.ignites_s[room] <= time_s:
                self._close(room, BlockKind.FIRE)
            elif room not in self._closed and self._could_enter(room, position_m):
                self._close(room, BlockKind.FIRE_SOON)

    def _could_enter(self, room: int, position_m: Vector) -> bool:
        apart_m = distance_to(self._rooms[room].outline_m, np.array([position_m[:2]]))[0]
        inside = (
            apart_m < self._guide.profile.radius_m and self._building.floor_at(position_m) == self._rooms[room].floor
        )
        return bool(not inside and apart_m < BRAKING_S * self._guide.site.leading.pace_mps)

    def _close(self, room: int, kind: BlockKind) -> None:
        area = self._rooms[room]
        if (key := _key(kind, area.name)) not in self._guide.replanner.zones:  # again, should an operator clear it
            self._guide.edits.mark(key, kind, area.floor, area.outline_m)
        if kind is BlockKind.FIRE and self._closed.get(room) is BlockKind.FIRE_SOON:
            self._guide.clear(_key(BlockKind.FIRE_SOON, area.name))
        self._closed[room] = kind

    def _avoid(self, time_s: float, position_m: Vector, speed_mps: float, *, spare_own_room: bool) -> None:
        start = Start.at(position_m, self._building.floor_at(position_m))
        while True:
            self._guide.replanner.repair()
            try:
                course = self._course_planner.to_exit(start)
            except Refused:
                return
            through_s = time_s + self._followers_pass_s(course, speed_mps)
            if not (late := self._first_late(course, through_s, spare_own_room)):
                return
            self._add_barrier(*late)

    def _followers_pass_s(self, course: Course, speed_mps: float) -> Floats:
        """Seconds until the last follower is at each point of the course, up to its exit."""
        limits = course.track.limits_mps[: course.exit_point + 1]
        gained = 2 * SPEEDING_MPS2 * SPACING_M * np.arange(1, len(limits) + 1)
        speeds = np.sqrt(np.minimum.accumulate(np.minimum(limits**2 - gained, speed_mps**2)) + gained)
        vehicle_s = np.cumsum(LATENESS * SPACING_M / speeds)
        along_m = SPACING_M * np.arange(len(limits))
        ahead_m = along_m + self._last_follower_m
        beyond_exit_s = np.maximum(ahead_m - along_m[-1], 0) / self._guide.site.leading.pace_mps
        return np.asarray(np.interp(ahead_m, along_m, vehicle_s) + beyond_exit_s)

    def _first_late(self, course: Course, through_s: Floats, spare_own_room: bool) -> tuple[int, Floats] | None:
        """The first room that burns too soon, and where the course enters it too late or else leaves it too late."""
        points, floors = course.track.points_m[: len(through_s), :2], course.track.floors[: len(through_s)]
        found = []
        for room in np.flatnonzero(self.ignites_s < through_s[-1]).tolist():
            if room in self._closed:
                continue
            inside = contains(self._rooms[room].outline_m, *points.T) & (floors == self._rooms[room].floor)
            ends = inside & ~(np.append(True, inside[:-1]) & np.append(inside[1:], False))
            if spare_own_room:
                ends &= ~np.logical_and.accumulate(inside)
            found += [(point, room) for point in np.flatnonzero(ends & (through_s > self.ignites_s[room]))]
        return (min(found)[1], points[min(found)[0]]) if found else None

    def _add_barrier(self, room: int, point_m: Floats) -> None:
        area = self._rooms[room]
        self._barriers[room] += 1
        if self._barriers[room] > MAX_BARRIERS:
            self._close(room, BlockKind.FIRE_SOON)
            return
        doors = (door.outline_m for door in self._building.doors if door.floor == area.floor)
        square = rectangle(*(point_m - BARRIER_M), *(point_m + BARRIER_M))
        outline_m = next((door for door in doors if distance_to(door, point_m[None])[0] < DOOR_REACH_M / 2), square)
        key = _key(BlockKind.FIRE_SOON, f"{area.name} ({self._barriers[room]})")
        self._guide.edits.mark(key, BlockKind.FIRE_SOON, area.floor, outline_m)
