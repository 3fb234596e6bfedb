"""What a seed decides: burn rates, and where each building's heat radiates to.

Single precision and the order of the draws are the server's; a ray that grazes a corner depends on both.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, cos, fabs, log, sin, sqrt
from libc.stdint cimport uint64_t

from planner.fire._random cimport seeded, uniform

cdef double RAY_MM = 200000, BIN_MM = 8000, STRIDE_MM = 4000, ROUNDING_MM = 100
cdef float RAYS_PER_MM = 0.0025


def burn_rates(uint64_t seed, int count):
    """The rate of a building in its first, second, ... cycle on fire."""
    cdef uint64_t state = seeded(seed)
    cdef double first, second, square, scale
    rates = []
    while len(rates) < count:
        first = 2 * uniform(&state) - 1
        second = 2 * uniform(&state) - 1
        square = first * first + second * second
        if 0 < square < 1:
            scale = sqrt(-2 * log(square) / square)
            rates += [first * scale * 0.02 + 0.15, second * scale * 0.02 + 0.15]
    return np.array(rates[:count])


cdef class Walls:
    """Walls as rows of x0, y0, x1, y1, sorted into square bins so that a ray meets only those along its way."""

    cdef const float[:, ::1] ends
    cdef const int[::1] owner, bin_start, binned
    cdef int columns, rows
    cdef double left, bottom

    def __init__(self, ends, owner):
        self.ends, self.owner = ends.astype(np.float32), owner.astype(np.int32)
        # A ray looks into one bin at each stride, so a bin also lists the walls within half a stride of it.
        low = np.minimum(ends[:, :2], ends[:, 2:]) - STRIDE_MM / 2 - ROUNDING_MM
        high = np.maximum(ends[:, :2], ends[:, 2:]) + STRIDE_MM / 2 + ROUNDING_MM
        self.left, self.bottom = origin = low.min(axis=0)
        first, last = ((np.array([low, high]) - origin) // BIN_MM).astype(int)
        self.columns, self.rows = last.max(axis=0) + 1
        width, height = (last - first + 1).T
        wall = np.repeat(np.arange(len(ends)), width * height)
        across, up = np.divmod(np.arange(len(wall)) - np.searchsorted(wall, wall), height[wall])
        bins = (first[wall, 0] + across) * self.rows + first[wall, 1] + up
        order = np.argsort(bins, kind="stable")
        self.binned = wall[order].astype(np.int32)
        self.bin_start = np.searchsorted(bins[order], np.arange(self.columns * self.rows + 1)).astype(np.int32)

    cdef int first_hit(self, int emitter, float x, float y, float dx, float dy) noexcept nogil:
        cdef int best = -1, previous = -1, stride, here, entry, wall
        cdef double nearest = INFINITY, distance, column, row, off_x, off_y
        cdef float wx, wy, ox, oy, cross, along_wall, along_ray
        for stride in range(<int>(RAY_MM / STRIDE_MM) + 1):
            column = (x + dx * (stride * STRIDE_MM / RAY_MM) - self.left) / BIN_MM
            row = (y + dy * (stride * STRIDE_MM / RAY_MM) - self.bottom) / BIN_MM
            if not (0 <= column < self.columns and 0 <= row < self.rows):
                break
            here = <int>column * self.rows + <int>row
            if here != previous:
                previous = here
                for entry in range(self.bin_start[here], self.bin_start[here + 1]):
                    wall = self.binned[entry]
                    wx, wy = self.ends[wall, 2] - self.ends[wall, 0], self.ends[wall, 3] - self.ends[wall, 1]
                    ox, oy = x - self.ends[wall, 0], y - self.ends[wall, 1]
                    cross = dx * wy - wx * dy
                    along_wall, along_ray = (dx * oy - dy * ox) / cross, (wx * oy - wy * ox) / cross
                    if wall != emitter and 0 <= along_wall <= 1 and 0 <= along_ray <= 1:
                        off_x, off_y = <int>(x + along_ray * dx) - x, <int>(y + along_ray * dy) - y
                        distance = sqrt(off_x * off_x + off_y * off_y)
                        if distance < nearest or (distance == nearest and wall < best):
                            nearest, best = distance, wall
            if nearest < (stride + 0.5) * STRIDE_MM - ROUNDING_MM:
                break
        return best

    def cast(self, uint64_t seed):
        """For every ray, the building that emits it and the one that it hits first, or -1."""
        ends = np.asarray(self.ends, dtype=float)
        counts = np.ceil(np.hypot(*(ends[:, 2:] - ends[:, :2]).T) * RAYS_PER_MM).astype(int)
        cdef const int[::1] emitters = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        cdef int[::1] targets = np.empty(len(emitters), np.int32)
        cdef uint64_t state = seeded(seed)
        cdef int ray, wall, hit
        cdef float ax, ay, bx, by, x, y, slope
        cdef double angle
        for ray in range(emitters.shape[0]):
            wall = emitters[ray]
            ax, ay, bx, by = self.ends[wall, 0], self.ends[wall, 1], self.ends[wall, 2], self.ends[wall, 3]
            x = <float>(fabs(ax - bx) * uniform(&state)) + min(ax, bx)
            if ax != bx:
                slope = (ay - by) / (ax - bx)
                y = <int>(slope * x + (ay - slope * ax))
            else:
                y = <int>(fabs(ay - by) * uniform(&state)) + min(ay, by)
            angle = uniform(&state) * 2 * M_PI
            hit = self.first_hit(wall, <int>x, y, <int>(sin(angle) * RAY_MM), <int>(cos(angle) * RAY_MM))
            targets[ray] = self.owner[hit] if hit >= 0 else -1
        return np.asarray(self.owner)[emitters], np.asarray(targets)
