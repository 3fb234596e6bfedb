"""A map as pixels, and the outlines that are drawn on it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from params.errors import BadInput

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Window = tuple[slice, slice]  # rows, columns

MAX_PIXELS = 64_000_000
TOUCH_M = 1e-6  # an outline that only touches a pixel's edge does not cover the pixel


@dataclass(frozen=True)
class Tiling:
    """Squares laid over the building frame. Row 0 is at the origin; the yaw turns about it, anticlockwise."""

    rows: int
    columns: int
    size_m: float
    origin_m: tuple[float, float] = (0.0, 0.0)
    yaw_rad: float = 0.0

    def to_squares(self, x: Any, y: Any) -> tuple[Any, Any]:
        """The column and row, with their fractions, of a point or of arrays of points."""
        cos, sin = math.cos(self.yaw_rad) / self.size_m, math.sin(self.yaw_rad) / self.size_m
        x, y = x - self.origin_m[0], y - self.origin_m[1]
        return cos * x + sin * y, cos * y - sin * x

    def to_metres(self, column: Any, row: Any) -> tuple[Any, Any]:
        cos, sin = math.cos(self.yaw_rad) * self.size_m, math.sin(self.yaw_rad) * self.size_m
        return self.origin_m[0] + cos * column - sin * row, self.origin_m[1] + sin * column + cos * row

    def square_at(self, x: float, y: float) -> tuple[int, int] | None:
        """The row and column that hold a point, or None off the edge."""
        column, row = self.to_squares(x, y)
        return (int(row), int(column)) if 0 <= row < self.rows and 0 <= column < self.columns else None

    @property
    def everything(self) -> Window:
        return slice(0, self.rows), slice(0, self.columns)

    @property
    def corners_m(self) -> Floats:
        return np.column_stack(self.to_metres(*rectangle(0, 0, self.columns, self.rows).T))

    def window(self, outline: Floats, margin_m: float = 0.0) -> Window:
        """The squares around an outline. It may be empty."""
        margin = (margin_m - TOUCH_M) / self.size_m
        columns, rows = self.to_squares(*outline.T)

        def span(along: Floats, count: int) -> slice:
            low, high = np.clip((along.min() - margin, along.max() + margin), 0, count)
            return slice(math.floor(low), max(math.floor(low), math.ceil(high)))

        return span(rows, self.rows), span(columns, self.columns)

    def centres(self, window: Window) -> tuple[Floats, Floats]:
        row, column = np.ogrid[window]
        return self.to_metres(column + 0.5, row + 0.5)

    def inside(self, outline: Floats, window: Window) -> Mask:
        """Which squares of `window` have their centre within the outline."""
        row, column = np.ogrid[window]
        return contains(np.column_stack(self.to_squares(*outline.T)), column + 0.5, row + 0.5)

    def covered(self, outline: Floats, window: Window) -> Mask:
        """Which squares of `window` the outline overlaps at all, however thin it is."""
        mask = self.inside(outline, window)
        row, column = np.ogrid[window]
        corners = np.column_stack(self.to_squares(*outline.T))
        half = 0.5 - TOUCH_M / self.size_m
        for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            (dx, dy), (x, y) = end - start, (start + end) / 2
            across, up = column + 0.5 - x, row + 0.5 - y
            near = (abs(across) < half + abs(dx) / 2) & (abs(up) < half + abs(dy) / 2)
            mask |= near & (abs(across * dy - up * dx) <= half * (abs(dx) + abs(dy)))
        return mask


@dataclass(frozen=True, eq=False)
class Raster:
    tiling: Tiling
    free: Mask  # [row, column]; walls and unknown space are both False

    def is_free(self, x: float, y: float) -> bool:
        square = self.tiling.square_at(x, y)
        return square is not None and bool(self.free[square])

    def copy(self) -> "Raster":
        return Raster(self.tiling, self.free.copy())

    def paint(self, outline: Floats, *, free: bool) -> None:
        """Frees the pixels whose centres are inside the outline, or blocks all that it overlaps."""
        window = self.tiling.window(outline)
        self.free[window][(self.tiling.inside if free else self.tiling.covered)(outline, window)] = free


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Floats:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], dtype=float)


def contains(outline: Floats, x: ArrayLike, y: ArrayLike) -> Mask:
    """Whether each point is within the outline, by the even-odd rule."""
    x, y = np.asarray(x), np.asarray(y)
    within = np.zeros(np.broadcast_shapes(x.shape, y.shape), dtype=bool)
    for (x0, y0), (x1, y1) in zip(outline.tolist(), np.roll(outline, -1, axis=0).tolist(), strict=True):
        if y0 != y1:
            within ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * ((x1 - x0) / (y1 - y0)))
    return within


def distance_to(outline: Floats, points: Floats) -> Floats:
    """Metres from each of the points [n, 2] to the area within the outline."""
    sides = np.roll(outline, -1, axis=0) - outline
    offsets = points[:, None] - outline
    share = np.clip((offsets * sides).sum(axis=2) / np.maximum((sides**2).sum(axis=1), 1e-12), 0, 1)
    nearest = np.linalg.norm(offsets - share[..., None] * sides, axis=2).min(axis=1)
    return np.where(contains(outline, *points.T), 0.0, nearest)


def check_pixels(columns: int, rows: int, source: object) -> None:
    if columns * rows > MAX_PIXELS:
        raise BadInput(f"{source}: {columns:,} x {rows:,} pixels is over the limit of {MAX_PIXELS:,}")
