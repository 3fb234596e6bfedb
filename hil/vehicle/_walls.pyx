"""A building as the plant touches it. It shares no code with the planner's clearance, which it is there to judge."""

import numpy as np

from libc.math cimport INFINITY, ceil, cos, fabs, fmax, fmin, sin, sqrt

from hil.vehicle._space cimport Space

cdef double REACH_M = 1.2  # gaps are exact up to this much beyond the hull
cdef double ROAM_M = 0.15  # how far the vehicle may move before the nearby pixels are gathered again
cdef double UNMARKED_DOOR_M = 0.6  # a map shows no lintels, so one is assumed wherever a wall is this near
cdef double SUNK_M = 0.3  # feet this far below a floor still belong to it
cdef double LEAP_M = 1.5  # no flight moves so far from one question to the next


cdef inline double _squared_to_side(const double* side, double x, double y) noexcept nogil:
    cdef double px = x - side[0], py = y - side[1], dx = side[2] - side[0], dy = side[3] - side[1]
    cdef double share = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), 0), 1)
    return (px - share * dx) ** 2 + (py - share * dy) ** 2


cdef class Storey:
    """One floor, in its map's own pixels. It keeps the wall pixels that can be nearest from where it last looked."""

    cdef const unsigned char[:, ::1] free
    cdef const double[:, ::1] lintels  # sides of doors: x0, y0, x1, y1
    cdef const double[:, ::1] ramps  # bottom x, y, z; unit direction x, y; run; slope; half width; lower storey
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
        cdef double best = INFINITY
        cdef Py_ssize_t index
        for index in range(self.lintels.shape[0]):
            best = min(best, _squared_to_side(&self.lintels[index, 0], x, y))
        return sqrt(best)

    cdef const double* ramp_at(self, double x, double y) noexcept nogil:
        cdef const double* ramp
        cdef double aside
        cdef Py_ssize_t index
        for index in range(self.ramps.shape[0]):
            ramp = &self.ramps[index, 0]
            aside = (y - ramp[1]) * ramp[3] - (x - ramp[0]) * ramp[4]
            if 0 <= _along(ramp, x, y) <= ramp[5] and fabs(aside) <= ramp[7]:
                return ramp
        return NULL

    cdef double surface(self, double x, double y) noexcept nogil:
        cdef const double* ramp = self.ramp_at(x, y)
        return ramp[2] + _along(ramp, x, y) * ramp[6] if ramp else self.height


cdef inline double _along(const double* ramp, double x, double y) noexcept nogil:
    return (x - ramp[0]) * ramp[3] + (y - ramp[1]) * ramp[4]


cdef class Walls(Space):
    """It follows the vehicle from storey to storey by the stairs. Height alone cannot tell them apart: over a
    half-landing the vehicle flies level with the floor above, whose map shows no opening there.
    """

    cdef list storeys, names
    cdef const double[:, ::1] sides  # of the things, one after the other: x0, y0, x1, y1, low, high, the thing's number
    cdef Py_ssize_t storey, nearest_thing, first_touched
    cdef double last_x, last_y, last_z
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
        self.names, self.sides, self.first_touched, self.last_x = [], np.empty((0, 7)), -1, INFINITY

    def add_thing(self, str name, outline_m, double low_m, double high_m):
        about = np.tile((low_m, high_m, len(self.names)), (len(outline_m), 1))
        self.sides = np.vstack((self.sides, np.hstack((outline_m, np.roll(outline_m, -1, axis=0), about))))
        self.names.append(name)

    def thing_at(self, double x, double y, double z):
        """The name of a thing that the hull would touch there, or nothing."""
        return self.names[self.nearest_thing] if self.to_thing(x, y, z) <= self.radius else ""

    def storey_at(self, double x, double y, double z):
        """Ask along a track, in order."""
        self.follow(x, y, z)
        return self.storey

    @property
    def touched(self):
        return self.names[self.first_touched] if self.first_touched >= 0 else super().touched

    cdef double to_thing(self, double x, double y, double z) noexcept nogil:
        cdef double best = INFINITY, squared = INFINITY
        cdef const double* side
        cdef bint inside = False
        cdef Py_ssize_t index, count = self.sides.shape[0]
        for index in range(count):
            side = &self.sides[index, 0]
            if not side[4] - self.tall < z < side[5]:
                continue
            squared = min(squared, _squared_to_side(side, x, y))
            if (side[1] > y) != (side[3] > y):  # the even-odd rule
                inside ^= x < side[0] + (y - side[1]) * (side[2] - side[0]) / (side[3] - side[1])
            if index + 1 == count or self.sides[index + 1, 6] != side[6]:
                if inside or squared < best:
                    best, self.nearest_thing = 0 if inside else squared, <Py_ssize_t>side[6]
                squared, inside = INFINITY, False
        return sqrt(best)

    cdef Py_ssize_t storey_of(self, double x, double y, double z) noexcept nogil:
        cdef const double* ramp
        cdef Py_ssize_t index = self.storey
        if (x - self.last_x) ** 2 + (y - self.last_y) ** 2 + (z - self.last_z) ** 2 > LEAP_M * LEAP_M:
            index = self.count - 1
            while index and not (
                z > (<Storey>self.stack[index]).surface(x, y) - SUNK_M and (<Storey>self.stack[index]).to_wall(x, y) > 0
            ):
                index -= 1
        ramp = (<Storey>self.stack[index]).ramp_at(x, y)
        return <Py_ssize_t>ramp[8] + (_along(ramp, x, y) > ramp[5] / 2) if ramp else index

    cdef void follow(self, double x, double y, double z) noexcept nogil:
        self.storey = self.storey_of(x, y, z)
        self.last_x, self.last_y, self.last_z = x, y, z

    cdef double gap_on(self, Storey storey, double x, double y, double above) noexcept nogil:
        cdef double wall = storey.to_wall(x, y), below_lintel = self.door_height - above - self.tall, aside
        cdef double gap = fmin(wall - self.radius, self.ceiling - above - self.tall)
        if below_lintel < gap:
            aside = 0 if wall < UNMARKED_DOOR_M else storey.to_door(x, y) - self.radius
            gap = fmin(gap, below_lintel if aside <= 0 else sqrt(aside * aside + fmax(below_lintel, 0) ** 2))
        return gap

    cdef double gap(self, double x, double y, double z) noexcept nogil:
        """A stair belongs to two storeys, each of which walls off its far end, so the roomier answer is true."""
        self.follow(x, y, z)
        cdef const double* ramp = (<Storey>self.stack[self.storey]).ramp_at(x, y)
        cdef double above = z - (<Storey>self.stack[self.storey]).surface(x, y)
        cdef Py_ssize_t lowest = <Py_ssize_t>ramp[8] if ramp else self.storey
        cdef double gap = self.gap_on(<Storey>self.stack[lowest], x, y, above)
        if ramp:
            gap = fmax(gap, self.gap_on(<Storey>self.stack[lowest + 1], x, y, above))
        cdef double thing_gap = self.to_thing(x, y, z) - self.radius
        if thing_gap <= 0 and self.first_touched < 0:
            self.first_touched = self.nearest_thing
        return fmin(gap, thing_gap)

    cdef double floor(self, double x, double y, double z) noexcept nogil:
        return (<Storey>self.stack[self.storey_of(x, y, z)]).surface(x, y)
