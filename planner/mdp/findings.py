"""What a safety engineer should know about a building's grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from planner.grid import Grid
from planner.maps.raster import Mask

LEGAL_DOOR_M = 0.81
SQUEEZE_M = 0.2  # half the narrowest gap that is worth showing
BEYOND_GAP_M = 0.5


class Gap(NamedTuple):
    floor: int
    at_m: tuple[float, float]
    width_m: float

    @property
    def too_narrow_for(self) -> str:
        return "people and the vehicle" if self.width_m < LEGAL_DOOR_M else "the vehicle"


def narrow_gaps(grid: Grid) -> list[Gap]:
    """The gaps that would join two places where the vehicle fits, if only they were wider."""
    from scipy import ndimage

    tiling, gaps, around = grid.tiling, [], np.ones((3, 3), bool)
    needed_m = max(grid.options.gap_m, 2 * grid.options.radius_m + tiling.size_m)
    beyond = max(1, round(BEYOND_GAP_M / tiling.size_m))
    everywhere = np.ones(grid.shape[1:], bool)
    for floor, walls in enumerate(grid.walls):
        squeezes, passes = (
            walls.sample_cells(tiling, tiling.everything, everywhere, SQUEEZE_M, gap_m, 0, 0)[0] >= 0
            for gap_m in (0, needed_m)
        )
        fits = grid.moves.reshape(grid.shape)[grid.layer_of(floor)] > 0
        labels, _ = ndimage.label(squeezes & ~passes, around)
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            window = grid.widened(box, beyond)
            throat = labels[window] == label
            near = ndimage.binary_dilation(throat, around, beyond, squeezes[window])
            if ndimage.label(near & fits[window], around)[1] < 2:
                continue
            xs, ys = (each[throat].tolist() for each in np.broadcast_arrays(*tiling.centres(window)))
            widths = np.array([walls.width(x, y, needed_m) for x, y in zip(xs, ys, strict=True)])
            tightest = np.flatnonzero(widths <= widths.min() + 0.01)
            middle = tightest[len(tightest) // 2]
            gaps.append(Gap(floor, (round(xs[middle], 2), round(ys[middle], 2)), round(float(widths.min()), 2)))
    return gaps


def open_floors(grid: Grid, reachable: Mask) -> list[str]:
    """The floors on which a route could run out to the edge of the map, and so leave the building."""
    names = []
    for number, floor in enumerate(grid.building.floors):
        free, pixels = floor.raster.free, floor.raster.tiling
        if floor.outline_m is not None:
            continue
        inset = (grid.options.radius_m + grid.options.cell_m) / pixels.size_m
        along, up = np.flatnonzero(free[0]), np.flatnonzero(free[:, 0])
        far_along, far_up = np.flatnonzero(free[-1]), np.flatnonzero(free[:, -1])
        inside: list[tuple[ArrayLike, ArrayLike]] = [
            (along, inset),
            (far_along, pixels.rows - inset),
            (inset, up),
            (pixels.columns - inset, far_up),
        ]
        column, row = np.hstack([np.broadcast_arrays(*each) for each in inside])
        column, row = grid.tiling.to_squares(*pixels.to_metres(column, row))
        layer = reachable.reshape(grid.shape)[grid.layer_of(number)]
        if layer[row.astype(int).clip(0, len(layer) - 1), column.astype(int).clip(0, layer.shape[1] - 1)].any():
            names.append(floor.name)
    return names
