"""A building's true walls, for the plant to touch."""

from collections.abc import Iterable, Sequence

import numpy as np

from hil.vehicle._walls import Storey, Walls
from params.profile import Profile
from planner.maps.building import Building, Stair


def walls_of(building: Building, profile: Profile) -> Walls:
    """It is cheap to make and follows one vehicle, so give each flight a new one."""
    storeys = []
    for number, floor in enumerate(building.floors):
        doors = [door.outline_m for door in building.doors if door.floor == number]
        lintels = np.array([(*door[side - 1], *door[side]) for door in doors for side in range(len(door))], float)
        ramps = np.array([_ramp(stair) for stair in building.stairs_on(number)], float)
        storeys.append(
            Storey(floor.raster, floor.height_m, lintels.reshape(-1, 4), ramps.reshape(-1, 9), profile.radius_m)
        )
    return Walls(storeys, profile.radius_m, profile.height_m, building.ceiling_m, building.door_height_m)


def floors_along(building: Building, track_m: Iterable[Sequence[float]]) -> list[int]:
    walls = walls_of(building, Profile())
    return [walls.storey_at(x, y, z) for x, y, z in track_m]


def _ramp(stair: Stair) -> tuple[float, ...]:
    east, north, slope = np.subtract(stair.top_m, stair.bottom_m) / stair.run_m
    return (*stair.bottom_m, east, north, stair.run_m, slope, stair.width_m / 2, stair.floor)
