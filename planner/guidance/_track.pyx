"""A smoothed route with its speed limits, and the reference point that runs along it.

The route is a cubic B-spline over points about SPACING_M apart. Progress is counted in points, so the reference stays
smooth even where the route turns back on itself.
"""

import numpy as np

from libc.math cimport atan2, ceil, hypot, sqrt

from planner.maps._clearance cimport Clearance
from planner.guidance._landing_spots cimport LandingSpots

from planner.guidance._smooth import SPACING_M

cdef double SPACING = SPACING_M
cdef double SLOWEST_MPS = 0.15
cdef double GAP_SPEED_MPS = 0.1  # the speed with no room to spare
cdef double SPEED_PER_SPARE_M = 3.0
cdef double TURNING_MPS2 = 0.6
cdef double SPEEDING_MPS2 = 0.6
cdef double SLOWING_MPS2 = 0.5  # what the limits plan with; the reference may use more to keep to them
cdef double CATCHING_UP_MPS2 = 0.9
cdef double JERK_MPS3 = 2.5
cdef double SPEED_GAIN = 2.5  # 1/s
cdef double LOOK_AHEAD_S = 0.6
cdef double STOP_MARGIN_M = 0.1
cdef double AMPLE_M = 0.7  # more room than this to spare changes nothing
cdef double LAG_SLOWS_M = 0.2
cdef double LAG_STOPS_M = 0.6
cdef Py_ssize_t BEFORE_GAP = 4  # points


cdef class Track:
    """`points` are x, y, z. The vehicle goes on blind for `blind_s` after its last setpoint, and then brakes."""

    cdef readonly object points_m, floors, spare_m, limits_mps
    cdef double[:, ::1] points
    cdef double[::1] spare, limits
    cdef Py_ssize_t[::1] floor
    cdef LandingSpots landing_spots
    cdef list walls
    cdef Py_ssize_t last, landing_spot_for
    cdef object landing_spot
    cdef double radius, blind_s, braking
    cdef double[3] position, tangent, bend  # at the reference; per metre of progress
    cdef public double progress, speed, acceleration, goal
    cdef readonly double error_m

    def __init__(self, points, floors, paces, landing_spots, list walls, double radius, double blind_s, double braking):
        self.points = self.points_m = points
        self.floor = self.floors = floors
        self.limits = self.limits_mps = paces
        self.spare = self.spare_m = np.empty(len(points))
        self.landing_spots = landing_spots
        self.walls, self.radius, self.blind_s, self.braking = walls, radius, blind_s, braking
        self.goal = self.last = len(points) - 1
        self.landing_spot_for = -1
        self.measure()
        self.limit_speeds()

    cdef void measure(self):
        cdef Py_ssize_t index
        cdef Clearance walls
        for index in range(self.last + 1):
            walls = self.walls[self.floor[index]]
            self.evaluate(index)
            self.spare[index] = walls.nearest(self.position[0], self.position[1], self.radius + AMPLE_M).distance
            self.spare[index] -= self.radius

    cdef void limit_speeds(self):
        cdef Py_ssize_t index
        cdef double limit, run
        for index in range(self.last + 1):
            self.evaluate(index)
            limit = self.limits[index] / max(_length(self.tangent), 1)
            limit = min(limit, GAP_SPEED_MPS + SPEED_PER_SPARE_M * self.least_spare(index - 1, index + BEFORE_GAP))
            limit = min(limit, sqrt(TURNING_MPS2 / (_length(self.bend) + 1e-9)))
            run = self.free_run(index, self.blind_run(max(limit, 0)))
            limit = self.braking * (sqrt(self.blind_s**2 + 2 * run / self.braking) - self.blind_s)
            self.limits[index] = max(limit, min(SLOWEST_MPS, self.limits[index]))
        for index in range(self.last - 1, -1, -1):
            limit = sqrt(self.limits[index + 1] ** 2 + 2 * SLOWING_MPS2 * SPACING)
            self.limits[index] = min(self.limits[index], limit)

    cdef double least_spare(self, Py_ssize_t first, Py_ssize_t last) noexcept:
        cdef double least = AMPLE_M
        cdef Py_ssize_t index
        for index in range(max(first, 0), min(last, self.last) + 1):
            least = min(least, self.spare[index])
        return least

    cdef inline double blind_run(self, double speed) noexcept:
        """How far the vehicle goes on if the setpoints stop."""
        return speed * self.blind_s + speed * speed / (2 * self.braking)

    cdef double free_run(self, Py_ssize_t index, double wanted):
        """How much of a straight run from the evaluated point stays clear of the walls."""
        cdef Clearance walls = self.walls[self.floor[index]]
        cdef double needed = self.radius + min(STOP_MARGIN_M, 0.7 * self.least_spare(index, index + 10))
        cdef double level = hypot(self.tangent[0], self.tangent[1]) + 1e-9, run = 0, safe = 0, room
        while True:
            room = walls.nearest(
                self.position[0] + self.tangent[0] / level * run,
                self.position[1] + self.tangent[1] / level * run,
                needed + 0.5,
            ).distance
            if room < needed:
                return safe
            safe = run + room - needed
            if safe >= wanted:
                return wanted
            run = max(safe, run + 0.04)

    cdef inline double control(self, Py_ssize_t index, int axis) noexcept:
        """Past each end the points are mirrored, so that the curve reaches the end."""
        if index < 0:
            return 2 * self.points[0, axis] - self.points[1, axis]
        if index > self.last:
            return 2 * self.points[self.last, axis] - self.points[self.last - 1, axis]
        return self.points[index, axis]

    cdef void evaluate(self, double progress) noexcept:
        cdef Py_ssize_t index = min(<Py_ssize_t>progress, self.last - 1)
        cdef double t = progress - index, a, b, c, d, linear, square, cube
        cdef int axis
        for axis in range(3):
            a, b = self.control(index - 1, axis), self.control(index, axis)
            c, d = self.control(index + 1, axis), self.control(index + 2, axis)
            linear, square, cube = (c - a) / 2, (a + c) / 2 - b, (d - a) / 6 + (b - c) / 2
            self.position[axis] = b + square / 3 + t * (linear + t * (square + t * cube))
            self.tangent[axis] = (linear + t * (2 * square + 3 * t * cube)) / SPACING
            self.bend[axis] = (2 * square + 6 * t * cube) / (SPACING * SPACING)

    @property
    def seconds(self):
        """About how long the whole track takes."""
        cdef double total = 3, speed = 0
        cdef Py_ssize_t index
        for index in range(1, self.last + 1):
            speed = min(self.limits[index], sqrt(speed * speed + 2 * SPEEDING_MPS2 * SPACING))
            total += 1.1 * SPACING / speed
        return total

    @property
    def at_rest(self):
        return (self.goal - self.progress) * SPACING < 0.02 and self.speed < 0.02

    @property
    def easy_stop(self):
        """The first point at which the reference can rest without hard braking."""
        cdef double speed = self.speed + max(self.acceleration, 0) * 0.4
        cdef double metres = speed * LOOK_AHEAD_S + speed * speed / (2 * SLOWING_MPS2)
        return min(<Py_ssize_t>ceil(self.progress + metres / SPACING), self.last)

    def first_out_of_the_way(self, Py_ssize_t first, Py_ssize_t last):
        """The first of these points that is clear of doors, gaps and stairs, or else `first`."""
        cdef Py_ssize_t index
        for index in range(first, min(last, self.last) + 1):
            if not self.landing_spots.in_the_way(self.points[index, 0], self.points[index, 1], self.floor[index]):
                return index
        return first

    def first_obstructed(self, list walls, double margin):
        """Takes new walls. Returns the first point ahead that they leave too little room, or None."""
        cdef Py_ssize_t index
        cdef double needed
        self.walls, self.landing_spots.walls, self.landing_spot_for = walls, walls, -1
        for index in range(<Py_ssize_t>self.progress, self.last + 1):
            needed = self.radius + min(margin, self.spare[index] - 0.01)
            self.evaluate(index)
            if (<Clearance>walls[self.floor[index]]).nearest(
                self.position[0], self.position[1], needed
            ).distance < needed:
                return index
        return None

    cdef double wanted_speed(self, double x, double y, double z) noexcept:
        cdef Py_ssize_t here = <Py_ssize_t>self.progress, index
        cdef double ahead = self.progress + self.speed * LOOK_AHEAD_S / SPACING
        cdef double left = max((self.goal - self.progress) * SPACING, 0), speed = self.limits[here]
        cdef double dx = self.position[0] - x, dy = self.position[1] - y, dz = self.position[2] - z
        for index in range(here + 1, min(<Py_ssize_t>ahead + 1, self.last) + 1):
            speed = min(speed, self.limits[index])
        speed = min(speed, 0.7 * left + 0.002, sqrt(2 * SLOWING_MPS2 * left))
        # A vehicle that lags is waited for, and one that is off the line creeps up to a gap until it is back.
        self.error_m = sqrt(dx * dx + dy * dy + dz * dz)
        speed *= min(max((LAG_STOPS_M - self.error_m) / (LAG_STOPS_M - LAG_SLOWS_M), 0), 1)
        if abs(dx * self.tangent[1] - dy * self.tangent[0]) > max(0.7 * self.least_spare(here + 1, here + 8), 0.03):
            speed = min(speed, SLOWEST_MPS)
        return speed

    def advance(self, double seconds, double x, double y, double z):
        """Moves the reference on, for a vehicle at x, y, z. Returns its position, velocity and acceleration."""
        cdef double left = (self.goal - self.progress) * SPACING, before = self.acceleration, change, squared
        cdef double braking = CATCHING_UP_MPS2, jerk = JERK_MPS3
        self.evaluate(min(self.progress + self.speed * seconds / SPACING, self.last))
        change = SPEED_GAIN * (self.wanted_speed(x, y, z) - self.speed)
        if self.speed > 0.3 and self.speed * (0.25 + self.speed / (2 * CATCHING_UP_MPS2)) > left:  # a sudden block
            braking, jerk, change = 1.5 * self.braking, 4 * JERK_MPS3, -2 * SPEED_GAIN * self.speed
        elif before < -CATCHING_UP_MPS2:
            jerk = 4 * JERK_MPS3
        braking = min(braking, sqrt(jerk * self.speed))  # so that the braking has eased off by the time it stops
        change = min(max(change, -braking), SPEEDING_MPS2) - before
        self.acceleration += min(max(change, -jerk * seconds), jerk * seconds)
        self.progress += max(self.speed + (before / 3 + self.acceleration / 6) * seconds, 0) * seconds / SPACING
        self.speed += (before + self.acceleration) / 2 * seconds
        if self.speed < 0 or self.progress >= self.last:
            self.progress, self.speed, self.acceleration = min(self.progress, self.last), 0, 0
        self.evaluate(self.progress)
        squared = self.speed * self.speed
        return (
            (self.position[0], self.position[1], self.position[2]),
            (self.tangent[0] * self.speed, self.tangent[1] * self.speed, self.tangent[2] * self.speed),
            (
                self.tangent[0] * self.acceleration + self.bend[0] * squared,
                self.tangent[1] * self.acceleration + self.bend[1] * squared,
                self.tangent[2] * self.acceleration + self.bend[2] * squared,
            ),
        )

    def landing_spot_m(self):
        """Where to land if the last `advance` gave the last setpoint, or None if the vehicle would block nothing."""
        cdef double run = self.blind_run(self.speed)
        cdef Py_ssize_t stop = min(<Py_ssize_t>(self.progress + run / SPACING + 0.5), self.last)
        cdef double x = self.position[0] + self.tangent[0] * run, y = self.position[1] + self.tangent[1] * run
        cdef double margin = min(STOP_MARGIN_M, 0.6 * self.least_spare(stop - 10, stop + 10))
        cdef Py_ssize_t floor = self.floor[stop]
        if stop != self.landing_spot_for:
            self.landing_spot_for, self.landing_spot = stop, None
            # The end of the track is already the best place to land.
            if stop < self.last - BEFORE_GAP and self.landing_spots.in_the_way(x, y, floor):
                self.landing_spot = self.landing_spots.find(
                    x, y, floor, atan2(self.tangent[1], self.tangent[0]), self.radius + margin
                )
        return self.landing_spot

    def landing_spot_from_m(self, double x, double y, Py_ssize_t floor):
        """The same for a vehicle that has halted here."""
        if not self.landing_spots.in_the_way(x, y, floor):
            return None
        cdef Py_ssize_t near = <Py_ssize_t>self.progress
        cdef double margin = min(STOP_MARGIN_M, 0.6 * self.least_spare(near - 10, near + 10))
        return self.landing_spots.find(x, y, floor, atan2(self.tangent[1], self.tangent[0]), self.radius + margin)


cdef inline double _length(const double* vector) noexcept:
    return sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)
