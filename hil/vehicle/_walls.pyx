"""A building as the plant touches it. It shares no code with the planner's clearance, which it is there to judge."""

import numpy as np

from libc.math cimport INFINITY, ceil, cos, fabs, fmax, fmin, sin, sqrt

from hil.vehicle._space cimport Space

cdef double REACH_M = 1.2  # gaps are exact up to this much beyond the hull
cdef double ROAM_M = 0.15  # how far the vehicle may move before the nearby pixels are gathered again
cdef double UNMARKED_DOOR_M = 0.6  # a map shows no lintels, so one is assumed wherever a wall is this near
cdef double SUNK_M = 0.3  # feet this far below a floor still belong to it


cdef class Storey:
    """One floor, in its map's own pixels. It keeps the wall pixels that can be nearest from where it last looked."""

    cdef const unsigned char[:, ::1] free
    cdef const double[:, ::1] lintels  # sides of doors: x0, y0, x1, y1
    cdef const double[:, ::1] ramps  # bottom x, y, z; unit direction x, y; run; slope; half width
    cdef double[:, ::1] near
    cdef Py_ssize_t count
    cdef double height, size, origin_x, origin_y, cos, sin, reach, looked_u, looked_v

    def __init__(self, raster, double height, lintels, ramps, double radius):
        self.free, self.lintels, self.ramps = raster.free.view(np.uint8), lintels, ramps
        self.height, self.size = height, raster.tiling.size_m
        self.origin_x, self.origin_y = raster.tiling.origin_m
        self.cos, self.sin = cos(raster.tiling.yaw_rad), sin(raster.tiling.yaw_rad)
        self.reach = (radius + REACH_M) / self.size
        self.near = np.empty(((2 * int(self.reach + 2 * ROAM_M / self.size) + 5) ** 2, 2))
        self.looked_u = self.looked_v = INFINITY

    cdef inline bint is_free(self, Py_ssize_t column, Py_ssize_t row) noexcept nogil:
        return 0 <= row < self.free.shape[0] and 0 <= column < self.free.shape[1] and self.free[row, column]

    cdef void gather(self, double u, double v) noexcept nogil:
        cdef double roam = ROAM_M / self.size, nearest = self.reach, distance
        cdef Py_ssize_t span = <Py_ssize_t>ceil(self.reach + 2 * roam), row, column, index, found = 0
        for row in range(<Py_ssize_t>v - span, <Py_ssize_t>v + span + 1):
            for column in range(<Py_ssize_t>u - span, <Py_ssize_t>u + span + 1):
                if self.is_free(column, row):
                    continue
                if (
                    self.is_free(column - 1, row) or self.is_free(column + 1, row)
                    or self.is_free(column, row - 1) or self.is_free(column, row + 1)
                ):
                    self.near[found, 0], self.near[found, 1] = column + 0.5, row + 0.5
                    nearest = fmin(nearest, sqrt(self.squared(found, u, v)))
                    found += 1
        self.count, self.looked_u, self.looked_v = 0, u, v
        for index in range(found):
            distance = sqrt(self.squared(index, u, v))
            if distance <= nearest + 2 * roam:
                self.near[self.count, 0], self.near[self.count, 1] = self.near[index, 0], self.near[index, 1]
                self.count += 1

    cdef inline double squared(self, Py_ssize_t index, double u, double v) noexcept nogil:
        cdef double du = max(fabs(self.near[index, 0] - u) - 0.5, 0), dv = max(fabs(self.near[index, 1] - v) - 0.5, 0)
        return du * du + dv * dv

    cdef double to_wall(self, double x, double y) noexcept nogil:
        cdef double u = (self.cos * (x - self.origin_x) + self.sin * (y - self.origin_y)) / self.size
        cdef double v = (self.cos * (y - self.origin_y) - self.sin * (x - self.origin_x)) / self.size
        cdef double best = self.reach * self.reach
        cdef Py_ssize_t index
        if not (0 <= u < 1e9 and 0 <= v < 1e9 and self.is_free(<Py_ssize_t>u, <Py_ssize_t>v)):
            return 0
        if ((u - self.looked_u) ** 2 + (v - self.looked_v) ** 2) * self.size * self.size > ROAM_M * ROAM_M:
            self.gather(u, v)
        for index in range(self.count):
            best = min(best, self.squared(index, u, v))
        return sqrt(best) * self.size

    cdef double to_door(self, double x, double y) noexcept nogil:
        cdef double best = INFINITY, dx, dy, share, px, py
        cdef Py_ssize_t index
        for index in range(self.lintels.shape[0]):
            px, py = x - self.lintels[index, 0], y - self.lintels[index, 1]
            dx, dy = self.lintels[index, 2] - self.lintels[index, 0], self.lintels[index, 3] - self.lintels[index, 1]
            share = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), 0), 1)
            best = min(best, (px - share * dx) ** 2 + (py - share * dy) ** 2)
        return sqrt(best)

    cdef double surface(self, double x, double y) noexcept nogil:
        cdef const double* ramp
        cdef double along
        cdef Py_ssize_t index
        for index in range(self.ramps.shape[0]):
            ramp = &self.ramps[index, 0]
            along = (x - ramp[0]) * ramp[3] + (y - ramp[1]) * ramp[4]
            if 0 <= along <= ramp[5] and fabs((y - ramp[1]) * ramp[3] - (x - ramp[0]) * ramp[4]) <= ramp[7]:
                return ramp[2] + along * ramp[6]
        return self.height


cdef class Walls(Space):
    cdef list storeys
    cdef void* stack[64]  # the same storeys, for use without the GIL
    cdef Py_ssize_t count
    cdef double radius, tall, ceiling, door_height

    def __init__(self, list storeys, double radius, double tall, double ceiling, double door_height):
        if not 0 < len(storeys) <= 64:
            raise ValueError("expected 1 to 64 storeys")
        self.storeys, self.count = list(storeys), len(storeys)
        for index, storey in enumerate(storeys):
            self.stack[index] = <void*><Storey?>storey
        self.radius, self.tall, self.ceiling, self.door_height = radius, tall, ceiling, door_height

    cdef double gap_on(self, Storey storey, double x, double y, double above) noexcept nogil:
        cdef double wall = storey.to_wall(x, y), below_lintel = self.door_height - above - self.tall, aside
        cdef double gap = fmin(wall - self.radius, self.ceiling - above - self.tall)
        if below_lintel < gap:
            aside = 0 if wall < UNMARKED_DOOR_M else storey.to_door(x, y) - self.radius
            gap = fmin(gap, below_lintel if aside <= 0 else sqrt(aside * aside + fmax(below_lintel, 0) ** 2))
        return gap

    cdef double gap(self, double x, double y, double z) noexcept nogil:
        """A stair belongs to two storeys, each of which walls off its far end, so the roomier answer is true."""
        cdef double best = -INFINITY, above
        cdef Py_ssize_t index
        for index in range(self.count):
            above = z - (<Storey>self.stack[index]).surface(x, y)
            if (above > -SUNK_M or index == 0) and (above < self.ceiling or best == -INFINITY):
                best = fmax(best, self.gap_on(<Storey>self.stack[index], x, y, above))
        return best

    cdef double floor(self, double x, double y, double z) noexcept nogil:
        cdef double surface
        cdef Py_ssize_t index
        for index in range(self.count - 1, 0, -1):
            surface = (<Storey>self.stack[index]).surface(x, y)
            if z > surface - SUNK_M and (<Storey>self.stack[index]).to_wall(x, y) > 0:
                return surface
        return (<Storey>self.stack[0]).surface(x, y)
