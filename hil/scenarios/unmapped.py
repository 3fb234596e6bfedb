"""Shut doors and obstacles, which are in the true building only: nobody tells the guide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from params.errors import BadInput
from params.site import MAX_COORDINATE_M
from planner.maps._clearance import Clearance
from planner.maps.building import DOOR_REACH_M, Area, Building, Exit, Stair
from planner.maps.raster import Floats, distance_to, rectangle

WIDEST_EXIT_M = 3.0


class Thing(NamedTuple):
    """An upright prism."""

    name: str  # as in "contact with ..."
    outline_m: Floats
    low_m: float
    high_m: float


class Shut(NamedTuple):
    name: str  # of a door or stair; or of a room or exit, whose doors are shut
    after_s: float | None = None  # from the end of the take-off; None for from the start

    def things(self, building: Building, floor: int) -> list[Thing]:
        part = building.named(self.name)
        if isinstance(part, Stair):
            high_m = part.top_m[2] + building.ceiling_m
            return [Thing(f"the shut stair '{part.name}'", part.outline_m, part.bottom_m[2], high_m)]
        doors = [part] if isinstance(part, Area) and part in building.doors else _doors_of(part, building)
        if doors:
            return [_standing(f"the shut door '{door.name}'", door.outline_m, building, door.floor) for door in doors]
        if not isinstance(part, Exit):
            raise BadInput(f"the room '{part.name}' has no door to shut: give an obstacle in its place")
        raster, (x, y, _) = building.floors[part.floor].raster, part.position_m
        half_m = min(Clearance(raster.tiling, raster.free).width(x, y, WIDEST_EXIT_M), WIDEST_EXIT_M) / 2
        outline_m = rectangle(x - half_m, y - half_m, x + half_m, y + half_m)
        return [_standing(f"the shut exit '{part.name}'", outline_m, building, part.floor)]


class Obstacle(NamedTuple):
    """A rectangle that stands from the floor to the ceiling."""

    corners_m: Sequence[float]  # X0, Y0, X1, Y1, and the height of its floor unless that is the vehicle's
    after_s: float | None = None

    def things(self, building: Building, floor: int) -> list[Thing]:
        if len(self.corners_m) not in (4, 5) or not np.abs(self.corners_m).max() <= MAX_COORDINATE_M:
            raise BadInput(f"an obstacle needs X0,Y0,X1,Y1[,Z], each within {MAX_COORDINATE_M:g} m")
        outline_m, (low_m, high_m) = rectangle(*self.corners_m[:4]), building.bounds_m
        name = "the obstacle " + ",".join(f"{each:g}" for each in self.corners_m)
        is_beside = (outline_m.max(axis=0) < low_m[:2]).any() or (outline_m.min(axis=0) > high_m[:2]).any()
        if is_beside or not all(low_m[2] - 1 <= z <= high_m[2] for z in self.corners_m[4:]):
            raise BadInput(f"{name} is off the map")
        for z in self.corners_m[4:]:
            floor = building.floor_at((*outline_m.mean(axis=0), z))
        return [_standing(name, outline_m, building, floor)]


def _doors_of(part: Area | Exit, building: Building) -> list[Area]:
    doors = [door for door in building.doors if door.floor == part.floor]
    if isinstance(part, Exit):
        return [door for door in doors if distance_to(door.outline_m, np.array([part.position_m[:2]])) <= DOOR_REACH_M]
    return [door for door in doors if distance_to(part.outline_m, door.outline_m.mean(axis=0)[None]) <= DOOR_REACH_M]


def _standing(name: str, outline_m: Floats, building: Building, floor: int) -> Thing:
    ground_m = float(building.surface_m(outline_m.mean(axis=0)[None], floor)[0])  # which may be a stair
    return Thing(name, outline_m, ground_m, ground_m + building.ceiling_m)
