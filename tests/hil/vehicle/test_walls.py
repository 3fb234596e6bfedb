import numpy as np
import pytest

from hil.vehicle.walls import walls_of
from params.profile import Profile
from planner.maps.building import Building, load_building
from planner.maps.building_file import BuildingFile
from planner.maps.raster import Raster, Tiling


@pytest.mark.parametrize("seed", range(3))
def test_the_gap_is_exact_along_any_track(seed):
    rng = np.random.default_rng(seed)
    free, tiling = rng.random((60, 80)) > 0.003, Tiling(60, 80, 0.05, (1, -2), rng.uniform(-3, 3))
    walls = walls_of(Building(BuildingFile(floors=[{"map": ""}]), [Raster(tiling, free)]), Profile())
    rows, columns = np.nonzero(~np.pad(free, 1))
    for column, row in abs(rng.normal(0, 1, (1000, 2)).cumsum(axis=0)) % (80, 60):
        apart = np.hypot(np.maximum(abs(columns - 0.5 - column) - 0.5, 0), np.maximum(abs(rows - 0.5 - row) - 0.5, 0))
        assert walls.gap_m(*tiling.to_metres(column, row), 0) == pytest.approx(min(0.05 * apart.min() - 0.33, 1.2))


@pytest.mark.parametrize(
    ("point", "gap", "floor"),
    [
        ((2.5, 2, 2.1), 0.1, 0),  # under the ceiling
        ((2.45, 3.9, 1.75), 0.05, 0),  # under a lintel
        ((2.45, 3.9, 1.2), 0.12, 0),
        ((2.5, 2, 4.2), 1.0, 3),
        ((3, 9, 1.8), 0.37, 0.6),  # on a stair
        ((6.9, 9, 4.1), 0.37, 2.94),
        ((5, 2, 1.2), -0.33, 0),
        ((-50, 2, 1.2), -0.33, 0),
    ],
)
def test_ceilings_lintels_floors_and_stairs(point, gap, floor):
    walls = walls_of(load_building("two-floors"), Profile())
    assert (walls.gap_m(*point), walls.floor_m(*point)) == pytest.approx((gap, floor))
