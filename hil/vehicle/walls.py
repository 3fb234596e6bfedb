"""A building's true walls, for the plant to touch."""

import numpy as np

from hil.vehicle._space import Space
from hil.vehicle._walls import Storey, Walls
from params.profile import Profile
from planner.maps.building import Building, Stair


def walls_of(building: Building, profile: Profile) -> Space:
    """It is cheap to make and keeps a cache of its own, so give each flight a new one."""
    storeys = []
    for number, floor in enumerate(building.floors):
        doors = [door.outline_m for door in building.doors if door.floor == number]
        lintels = np.array([(*door[side - 1], *door[side]) for door in doors for side in range(len(door))], float)
        ramps = np.array([_ramp(stair) for stair in building.stairs_on(number)], float)
        storeys.append(
            Storey(floor.raster, floor.height_m, lintels.reshape(-1, 4), ramps.reshape(-1, 8), profile.radius_m)
        )
    return Walls(storeys, profile.radius_m, profile.height_m, building.ceiling_m, building.door_height_m)


def _ramp(stair: Stair) -> tuple[float, ...]:
    east, north, slope = np.subtract(stair.top_m, stair.bottom_m) / stair.run_m
    return (*stair.bottom_m, east, north, stair.run_m, slope, stair.width_m / 2)
