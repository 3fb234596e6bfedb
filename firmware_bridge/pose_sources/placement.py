"""Fits a pose source to the building, from points whose place in both is known."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firmware_bridge.pose_sources.scale import UNIT_ERROR, Passage, scale_problem
from params.errors import BadInput, Refused
from params.files import Vector
from params.site import Placement

MIN_WIDTH_M = 0.5  # of the points' pattern; a line of points cannot show a mirrored axis
MAX_ERROR_M = 0.1
STANDING_ERROR_M = 0.005  # of a vehicle that is stood on a mark with care


class PlacementFit(NamedTuple):
    placement: Placement
    error_m: float  # of the worst point
    scale: float  # metres reported per metre
    scale_doubt: float  # the least error in it that these points show


def check_points(building_m: Sequence[Vector]) -> None:
    if len(building_m) >= 3:
        level = np.array(building_m)[:, :2]
        across = np.linalg.svd(level - level.mean(axis=0))[2][1]
        if np.ptp(level @ across) >= MIN_WIDTH_M:
            return
    raise BadInput(f"give at least 3 points, with one at least {MIN_WIDTH_M} m off the line through the others")


def fit_placement(measured_m: Sequence[Vector], building_m: Sequence[Vector], passage: Passage) -> PlacementFit:
    """`measured_m` is what the source reported at the points, with no placement."""
    check_points(building_m)
    measured, known = np.array(measured_m), np.array(building_m)
    # As complex numbers, a turn about the vertical is a product.
    seen, true = (points[:, 0] + 1j * points[:, 1] for points in (measured, known))
    seen_offsets, true_offsets = seen - seen.mean(), true - true.mean()
    spread_m = float(np.linalg.norm(known - known.mean(axis=0)))
    scale, doubt = float(np.linalg.norm(measured - measured.mean(axis=0))) / spread_m, 2 * STANDING_ERROR_M / spread_m
    problem = scale_problem(scale, doubt, passage)
    if abs(scale - 1) > UNIT_ERROR:
        raise Refused(problem)
    if np.ptp(measured[:, 2] - known[:, 2]) > 2 * MAX_ERROR_M:
        raise Refused("the source's heights differ from those of the points: check which of pose.axes is up")
    agreement = np.vdot(seen_offsets, true_offsets)
    if abs(np.dot(seen_offsets, true_offsets)) > abs(agreement):
        raise Refused("the source shows a mirror image of the points: check pose.axes and the order of the points")
    turn = agreement / abs(agreement)
    origin, height = true.mean() - turn * seen.mean(), np.mean(known[:, 2] - measured[:, 2])
    errors = np.hypot(abs(turn * seen + origin - true), measured[:, 2] + height - known[:, 2])
    # One point that is off changes the scale too, but only a wrong scale leaves the pattern's shape as it is.
    misshapen_m = abs(turn * seen_offsets / scale - true_offsets).max()
    if errors.max() > MAX_ERROR_M and not (problem and misshapen_m < errors.max() / 2):
        raise Refused(f"point {errors.argmax() + 1} misses by {errors.max():.2f} m: measure it again")
    if problem:
        raise Refused(problem + (", or measure the points again" if misshapen_m > 2 * STANDING_ERROR_M else ""))
    origin_m = (round(origin.real, 3), round(origin.imag, 3), round(height, 3))
    placement = Placement(yaw_deg=round(math.degrees(np.angle(turn)), 2), origin_m=origin_m)
    return PlacementFit(placement, float(errors.max()), scale, doubt)
