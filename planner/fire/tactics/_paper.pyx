"""The three policies of Riaño Salamanca and Visser. Each brigade acts on its own sightings alone."""

from libc.math cimport INFINITY, exp

import numpy as np

from planner.fire._brigades cimport Brigades, Policy
from planner.fire._fire cimport is_burning

cdef enum:
    TANK, TEMPERATURE, DISTANCE, AREA, FIERYNESS, NEIGHBOURS, INPUTS  # the paper's p0 to p5


cdef class Handcrafted(Policy):
    """The sample brigade of the 2014 server: refill, or fight the nearest fire, or walk at random."""

    cpdef void command(self, Brigades brigades):
        cdef int brigade, building, target
        cdef double best, priority
        for brigade in range(brigades.count):
            if brigades.is_refuge[brigades.area[brigade]] and brigades.tank[brigade] < brigades.capacity:
                continue
            if brigades.tank[brigade] == 0:
                brigades.fetch_water(brigade)
                continue
            best, target = -INFINITY, -1
            for building in range(brigades.buildings):
                if is_burning(brigades.seen_fieryness[brigade, building]):
                    priority = self.priority(brigades, brigade, building)
                    if priority > best:
                        best, target = priority, building
            if target < 0:
                brigades.wander(brigade)
            else:
                brigades.attack(brigade, target)

    cdef double priority(self, Brigades brigades, int brigade, int building) noexcept:
        return -brigades.distance(brigade, building)


cdef inline double warmth(Brigades brigades, int brigade, int building) noexcept:
    return min(brigades.seen_temperature[brigade, building] * 0.001, 1)


cdef void observe(Brigades brigades, int brigade, int building, double* inputs) noexcept:
    """Section 2.3, each scaled to lie between 0 and 1."""
    cdef double around = 0
    cdef int entry, other
    for entry in range(brigades.neighbour_start[building], brigades.neighbour_start[building + 1]):
        other = brigades.neighbour[entry]
        around += warmth(brigades, brigade, other) * brigades.ground_m2[other]
    inputs[<int>TANK] = <double>brigades.tank[brigade] / brigades.capacity
    inputs[<int>TEMPERATURE] = warmth(brigades, brigade, building)
    inputs[<int>DISTANCE] = brigades.distance(brigade, building) / brigades.diagonal_mm
    inputs[<int>AREA] = brigades.ground_m2[building] / brigades.largest_m2
    inputs[<int>FIERYNESS] = brigades.seen_fieryness[brigade, building] / 8.0
    inputs[<int>NEIGHBOURS] = min(around / brigades.largest_m2, 1)


cdef class Linear(Handcrafted):
    """Equation 2 chooses among the fires; all else is as handcrafted."""

    cdef const double[::1] weights

    def __init__(self, weights):
        self.weights = np.array(weights, float).reshape(INPUTS)

    cdef double priority(self, Brigades brigades, int brigade, int building) noexcept:
        cdef double[INPUTS] inputs
        cdef double total = 0
        cdef int k
        observe(brigades, brigade, building, inputs)
        for k in range(INPUTS):
            total += self.weights[k] * inputs[k]
        return total


cdef double infer(const double* theta, const double* inputs, int count) noexcept:
    """Equation 1 with two rules. `theta` holds their widths, then their means, then their two weights."""
    cdef double total = 0, exponent, offset
    cdef int rule, k
    for rule in range(2):
        exponent = 0
        for k in range(count):
            offset = (inputs[k] - theta[(2 + rule) * count + k]) / theta[rule * count + k]
            exponent += offset * offset
        total += theta[4 * count + rule] * exp(-0.5 * exponent)
    return total


cdef class Fuzzy(Policy):
    """One fuzzy system picks a building in reach or a refuge; a second decides to water it or to drive into it."""

    cdef const double[::1] theta

    def __init__(self, theta):
        self.theta = np.array(theta, float).reshape(36)

    cpdef void command(self, Brigades brigades):
        cdef double[INPUTS] inputs
        cdef double best, utility
        cdef int brigade, building, target
        for brigade in range(brigades.count):
            best, target = -INFINITY, -1
            for building in range(brigades.buildings):
                if brigades.is_refuge[building] or brigades.distance(brigade, building) <= brigades.reach_mm:
                    observe(brigades, brigade, building, inputs)
                    utility = infer(&self.theta[0], inputs, INPUTS)
                    if utility > best:
                        best, target = utility, building
            if target < 0:
                brigades.wander(brigade)
                continue
            observe(brigades, brigade, target, inputs)
            inputs[1] = inputs[<int>FIERYNESS]  # the second system sees the tank and the fieryness
            if brigades.tank[brigade] > 0 and infer(&self.theta[26], inputs, 2) > 0:
                brigades.attack(brigade, target)
            else:
                brigades.drive(brigade, target)
