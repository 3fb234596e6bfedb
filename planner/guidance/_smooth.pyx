"""Turns a chain of cells into a curve: straight where it can be, away from walls, and centred in narrow gaps."""

import numpy as np

from libc.math cimport INFINITY, hypot

from planner.maps._clearance cimport Clearance, Wall

SPACING_M = 0.1

cdef int ROUNDS = 24
cdef double COMFORT_M = 0.5  # the spare room beyond which a wall no longer pushes
# Weights, against 1 for bending.
cdef double TENSION = 0.02
cdef double WALL_PUSH = 0.006
cdef double INERTIA = 3e-4
cdef double PINNED = 1e6


def resample(const double[:, ::1] points, Py_ssize_t kept):
    """Spaces the points (x, y, floor) evenly, from the last of the first `kept` onward."""
    cdef Py_ssize_t count = points.shape[0], index, at = kept - 1, steps
    cdef double[::1] along = np.zeros(count)
    cdef double wanted, share
    for index in range(kept, count):
        along[index] = along[index - 1] + hypot(
            points[index, 0] - points[index - 1, 0], points[index, 1] - points[index - 1, 1]
        )
    steps = max(1, round(along[count - 1] / SPACING_M))
    result = np.empty((kept + steps, 3))
    cdef double[:, ::1] even = result
    even[:kept] = points[:kept]
    for index in range(1, steps):
        wanted = along[count - 1] * index / steps
        while along[at + 1] < wanted:
            at += 1
        share = (wanted - along[at]) / (along[at + 1] - along[at])
        even[kept - 1 + index, 0] = points[at, 0] + share * (points[at + 1, 0] - points[at, 0])
        even[kept - 1 + index, 1] = points[at, 1] + share * (points[at + 1, 1] - points[at, 1])
        even[kept - 1 + index, 2] = points[at + (share > 0.5), 2]
    even[kept - 1 + steps] = points[count - 1]
    return result


def smooth(chain, Py_ssize_t kept, list walls, double radius, via=None):
    """The curve through `chain`, whose rows are x, y and floor. Its first `kept` points and its last do not move.

    `via` is (x, y, floor, tolerance): a place that it must pass.
    """
    cdef double[:, ::1] points = resample(chain, kept), work
    cdef double via_pull = 0.004, spare, weight, dx, dy, move, share
    cdef Py_ssize_t index, count, passing
    cdef int round_
    cdef Clearance floor
    cdef Wall wall, middle
    for round_ in range(ROUNDS):
        count = points.shape[0]
        work = np.zeros((count, 6))  # the matrix's three diagonals, the pulls in x and y, and the longest move
        for index in range(count):
            floor = walls[<Py_ssize_t>points[index, 2]]
            wall = floor.nearest(points[index, 0], points[index, 1], radius + 2 * COMFORT_M)
            spare = max(wall.distance - radius, 0.02)
            work[index, 5] = 0.03 + 0.7 * spare
            if index < kept or index == count - 1 or wall.distance == 0:
                _pull(work, index, PINNED, points[index, 0], points[index, 1])
                work[index, 5] = 0
                continue
            _pull(work, index, INERTIA * 1.2**round_, points[index, 0], points[index, 1])
            if spare < COMFORT_M:
                middle = floor.middle(points[index, 0], points[index, 1], wall, radius + COMFORT_M)
                _pull(work, index, WALL_PUSH * (1 / spare - 1 / COMFORT_M) ** 2, middle.x, middle.y)
        if via is not None:
            passing = nearest_index(points, via[0], via[1], via[2], kept - 1)
            if hypot(points[passing, 0] - via[0], points[passing, 1] - via[1]) > via[3]:
                via_pull *= 2
            _pull(work, passing, via_pull, via[0], via[1])
        _relax(work)
        share = 0.8 - 0.4 * round_ / ROUNDS  # the walls push harder than their weights say, so a whole move overshoots
        for index in range(count):
            dx, dy = work[index, 3] - points[index, 0], work[index, 4] - points[index, 1]
            move = hypot(dx, dy)
            weight = share if share * move <= work[index, 5] else work[index, 5] / move
            points[index, 0] += weight * dx
            points[index, 1] += weight * dy
        if round_ < ROUNDS - 3 and round_ % 2 == 0:
            points = resample(points, kept)
    return np.asarray(points)


cpdef Py_ssize_t nearest_index(const double[:, ::1] points, double x, double y, double floor, Py_ssize_t first):
    cdef Py_ssize_t index, found = points.shape[0] - 1
    cdef double best = INFINITY, squared
    for index in range(first, points.shape[0]):
        squared = (points[index, 0] - x) ** 2 + (points[index, 1] - y) ** 2
        if squared < best and points[index, 2] == floor:
            best, found = squared, index
    return found


cdef inline void _pull(double[:, ::1] work, Py_ssize_t index, double weight, double x, double y) noexcept:
    work[index, 0] += weight
    work[index, 3] += weight * x
    work[index, 4] += weight * y


cdef void _relax(double[:, ::1] work) noexcept:
    """Adds tension and bending to the pulls, and solves the five-band system for where the points come to rest."""
    cdef Py_ssize_t count = work.shape[0], index, band, axis
    cdef double factor
    for index in range(count - 1):
        work[index, 0] += TENSION
        work[index + 1, 0] += TENSION
        work[index, 1] -= TENSION
    for index in range(count - 2):
        work[index, 0] += 1
        work[index + 1, 0] += 4
        work[index + 2, 0] += 1
        work[index, 1] -= 2
        work[index + 1, 1] -= 2
        work[index, 2] += 1
    for index in range(count):
        for band in range(1, min(3, count - index)):
            factor = work[index, band] / work[index, 0]
            work[index + band, 0] -= factor * work[index, band]
            if band == 1:
                work[index + 1, 1] -= factor * work[index, 2]
            for axis in range(3, 5):
                work[index + band, axis] -= factor * work[index, axis]
    for index in range(count - 1, -1, -1):
        for axis in range(3, 5):
            for band in range(1, min(3, count - index)):
                work[index, axis] -= work[index, band] * work[index + band, axis]
            work[index, axis] /= work[index, 0]
