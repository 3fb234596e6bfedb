"""Fits a pose source to the building, from points whose place in both is known."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from params.errors import BadInput, Refused
from params.files import Vector
from params.site import Placement

MIN_WIDTH_M = 0.5  # of the points' pattern; a line of points cannot show a mirrored axis
MAX_ERROR_M = 0.1
MAX_SCALE_ERROR = 0.05


class PlacementFit(NamedTuple):
    placement: Placement
    error_m: float  # of the worst point


def check_points(building_m: Sequence[Vector]) -> None:
    if len(building_m) >= 3:
        level = np.array(building_m)[:, :2]
        across = np.linalg.svd(level - level.mean(axis=0))[2][1]
        if np.ptp(level @ across) >= MIN_WIDTH_M:
            return
    raise BadInput(f"give at least 3 points, with one at least {MIN_WIDTH_M} m off the line through the others")


def fit_placement(measured_m: Sequence[Vector], building_m: Sequence[Vector]) -> PlacementFit:
    """`measured_m` is what the source reported at the points, with no placement."""
    check_points(building_m)
    measured, known = np.array(measured_m), np.array(building_m)
    # As complex numbers, a turn about the vertical is a product.
    seen, true = (points[:, 0] + 1j * points[:, 1] for points in (measured, known))
    seen_offsets, true_offsets = seen - seen.mean(), true - true.mean()
    scale = np.linalg.norm(measured - measured.mean(axis=0)) / np.linalg.norm(known - known.mean(axis=0))
    if abs(scale - 1) > MAX_SCALE_ERROR:
        raise Refused(f"the source measures distances {scale:.3g} times as long as they are: check pose.unit")
    if np.ptp(measured[:, 2] - known[:, 2]) > 2 * MAX_ERROR_M:
        raise Refused("the source's heights differ from those of the points: check which of pose.axes is up")
    agreement = np.vdot(seen_offsets, true_offsets)
    if abs(np.dot(seen_offsets, true_offsets)) > abs(agreement):
        raise Refused("the source shows a mirror image of the points: check pose.axes and the order of the points")
    turn = agreement / abs(agreement)
    origin, height = true.mean() - turn * seen.mean(), np.mean(known[:, 2] - measured[:, 2])
    errors = np.hypot(abs(turn * seen + origin - true), measured[:, 2] + height - known[:, 2])
    if errors.max() > MAX_ERROR_M:
        raise Refused(f"point {errors.argmax() + 1} misses by {errors.max():.2f} m: measure it again")
    origin_m = (round(origin.real, 3), round(origin.imag, 3), round(height, 3))
    return PlacementFit(
        Placement(yaw_deg=round(math.degrees(np.angle(turn)), 2), origin_m=origin_m), float(errors.max())
    )
