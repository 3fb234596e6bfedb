cimport cython
from libc.stdint cimport uint64_t

from planner.fire._fire cimport Fire


@cython.final
cdef class Brigades:
    cdef readonly int count, buildings, cycle
    cdef readonly int capacity, power
    cdef readonly double reach_mm, drive_mm, diagonal_mm, largest_m2
    cdef readonly double[:, ::1] position
    cdef readonly int[::1] area, tank
    # Last sightings: a row for each brigade, then one that pools them all, for policies that assume a radio.
    cdef readonly int[:, ::1] seen_temperature, seen_fieryness, seen_cycle
    cdef const double[:, ::1] waypoints, centres
    cdef const double[::1] ground_m2, heat_capacity, neighbour_mm
    cdef const int[::1] refuges, neighbour_start, neighbour, gate_start, behind_gate
    cdef const unsigned char[::1] is_refuge, is_hydrant
    cdef int refuge_refill, hydrant_refill
    cdef int[::1] order, target, amount
    cdef long long[::1] visited
    cdef long long visit
    cdef uint64_t random
    cdef object streets
    cdef list routes, views
    cdef Fire _fire

    cpdef void extinguish(self, int brigade, int building, int amount)
    cpdef void drive(self, int brigade, int area)
    cpdef void wander(self, int brigade)
    cpdef void attack(self, int brigade, int building)
    cpdef void fetch_water(self, int brigade)
    cdef double distance(self, int brigade, int area) noexcept
    cpdef void step(self)
    cdef void give(self, int brigade, int order, int target, int targets, int amount)
    cdef double to_waypoint(self, int brigade, int waypoint) noexcept
    cdef double way(self, int brigade, int goal, int* gate) except -1
    cdef int unvisited_gate(self, int brigade) noexcept
    cdef void move(self, int brigade)
    cdef void refill(self) noexcept
    cdef void look(self, int brigade)


cdef class Policy:
    cpdef void command(self, Brigades brigades)
