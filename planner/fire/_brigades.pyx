"""Fire brigades: each takes one order a cycle, and knows of the fire only what it has seen."""

cimport cython
from libc.math cimport INFINITY, sqrt

import numpy as np

from planner.fire._fire cimport Fire
from planner.fire._random cimport next_bits, seeded

cdef enum:
    REST, EXTINGUISH, DRIVE, WANDER

cdef int FIRST_CYCLE_WITH_ORDERS = 3  # the server drops earlier ones


cdef class Policy:
    """Gives the orders for one cycle, and lasts one run. This one leaves every brigade at rest."""

    cpdef void command(self, Brigades brigades):
        pass


@cython.final
cdef class Brigades:
    def __init__(self, town, scenario, rules, thermal, streets, Fire fire, seed):
        areas = len(town.areas)
        self.count, self.buildings, self._fire = len(scenario.brigades), fire.count, fire
        self.capacity, self.power, self.refuge_refill, self.hydrant_refill, self.reach_mm, self.drive_mm = rules
        self.streets, self.routes, self.views = streets, streets.routes, streets.views
        self.waypoints, self.centres, self.diagonal_mm = streets.waypoints, town.centres, streets.diagonal_mm
        self.gate_start, self.behind_gate, _ = streets.gates
        self.neighbour_start, self.neighbour, self.neighbour_mm = streets.neighbours
        self.ground_m2, self.heat_capacity = thermal.ground_m2, thermal.capacity
        self.largest_m2 = thermal.ground_m2.max()
        self.refuges = np.array(scenario.refuges, np.int32)
        flags = np.zeros((2, areas), np.uint8)
        flags[0, scenario.refuges] = flags[1, scenario.hydrants] = True
        self.is_refuge, self.is_hydrant = flags
        self.area = np.array(scenario.brigades, np.int32)
        self.position = town.centres[list(scenario.brigades)]
        self.tank = np.full(self.count, self.capacity, np.int32)
        self.order, self.target, self.amount = np.zeros((3, self.count), np.int32)
        sightings = np.zeros((3, self.count + 1, self.buildings), np.int32)
        self.seen_temperature, self.seen_fieryness, self.seen_cycle = sightings
        self.visited = np.zeros(areas, np.longlong)
        self.random = seeded(seed * 2654435761 % 2**48)  # near seeds would start with near numbers

    cdef void give(self, int brigade, int order, int target, int targets, int amount):
        if not (0 <= brigade < self.count and 0 <= target < targets):
            raise IndexError(f"no brigade {brigade}, or no place {target}")
        self.order[brigade], self.target[brigade], self.amount[brigade] = order, target, amount

    cpdef void extinguish(self, int brigade, int building, int amount):
        """Dropped whole if out of reach, or more than the power or the tank allows."""
        self.give(brigade, EXTINGUISH, building, self.buildings, amount)

    cpdef void drive(self, int brigade, int area):
        self.give(brigade, DRIVE, area, self.centres.shape[0], 0)

    cpdef void wander(self, int brigade):
        self.give(brigade, WANDER, 0, 1, 0)

    cpdef void attack(self, int brigade, int building):
        """Full power if the building is in reach, or else towards it."""
        self.drive(brigade, building)
        if self.distance(brigade, building) <= self.reach_mm:
            self.extinguish(brigade, building, min(self.power, self.tank[brigade]))

    cpdef void fetch_water(self, int brigade):
        """To the nearest refuge, by road."""
        cdef double nearest = INFINITY, length
        cdef int k, gate
        self.wander(brigade)
        for k in range(self.refuges.shape[0]):
            length = self.way(brigade, self.refuges[k], &gate)
            if length < nearest:
                nearest = length
                self.drive(brigade, self.refuges[k])

    cdef double distance(self, int brigade, int area) noexcept:
        """In a straight line, to the area's centre."""
        return self.to_waypoint(brigade, self.behind_gate.shape[0] + area)

    cpdef void step(self):
        """Carries out the orders, lets the fire burn for one cycle, and looks around."""
        cdef int brigade, target, amount
        self.cycle += 1
        self.refill()
        for brigade in range(self.count if self.cycle >= FIRST_CYCLE_WITH_ORDERS else 0):
            target, amount = self.target[brigade], self.amount[brigade]
            if self.order[brigade] == EXTINGUISH:
                if 0 <= amount <= min(self.power, self.tank[brigade]):
                    if self.distance(brigade, target) <= self.reach_mm:
                        self.tank[brigade] -= amount
                        self._fire.pour(target, amount)
            elif self.order[brigade] != REST:
                self.move(brigade)
        self._fire.step()
        for brigade in range(self.count):
            self.order[brigade] = REST
            self.look(brigade)

    cdef double to_waypoint(self, int brigade, int waypoint) noexcept:
        cdef double dx = self.waypoints[waypoint, 0] - self.position[brigade, 0]
        cdef double dy = self.waypoints[waypoint, 1] - self.position[brigade, 1]
        return sqrt(dx * dx + dy * dy)

    cdef double way(self, int brigade, int goal, int* gate) except -1:
        """The length of the shortest way. Sets its first gate, or -1 if there is none to pass."""
        cdef int here = self.area[brigade], each
        cdef double shortest = INFINITY, length
        gate[0] = -1
        if here == goal:
            return self.distance(brigade, goal)
        if self.routes[goal] is None:
            self.routes[goal] = self.streets.route_to(goal).tobytes()
        cdef bytes route = self.routes[goal]
        for each in range(self.gate_start[here], self.gate_start[here + 1]):
            length = self.to_waypoint(brigade, each) + (<const double*><const char*>route)[each]
            if length < shortest:
                shortest, gate[0] = length, each
        return shortest

    cdef int unvisited_gate(self, int brigade) noexcept:
        """The next gate of a random walk that enters no area twice in a cycle, or -1 at a dead end."""
        cdef int here = self.area[brigade], chosen = -1, choices = 0, gate
        self.visited[here] = self.visit
        for gate in range(self.gate_start[here], self.gate_start[here + 1]):
            if self.visited[self.behind_gate[gate]] != self.visit:
                choices += 1
                if (next_bits(&self.random, 31) * choices) >> 31 == 0:
                    chosen = gate
        return chosen

    cdef void move(self, int brigade):
        cdef double left = self.drive_mm, length, share
        cdef int gate = 0, waypoint, axis
        self.visit += 1
        while gate >= 0:
            if self.order[brigade] == WANDER:
                gate = self.unvisited_gate(brigade)
            elif self.way(brigade, self.target[brigade], &gate) == INFINITY:
                return
            waypoint = gate if gate >= 0 else self.behind_gate.shape[0] + self.area[brigade]
            length = self.to_waypoint(brigade, waypoint)
            share = left / length if length > left else 1
            for axis in range(2):
                self.position[brigade, axis] += (self.waypoints[waypoint, axis] - self.position[brigade, axis]) * share
            if length > left:
                return
            left -= length
            if gate >= 0:
                self.area[brigade] = self.behind_gate[gate]

    cdef void refill(self) noexcept:
        cdef int brigade, here
        self.visit += 1
        for brigade in range(self.count):
            here = self.area[brigade]
            if self.is_refuge[here]:
                self.tank[brigade] = min(self.tank[brigade] + self.refuge_refill, self.capacity)
            elif self.is_hydrant[here] and self.visited[here] != self.visit:  # it serves only the first
                self.visited[here] = self.visit
                self.tank[brigade] = min(self.tank[brigade] + self.hydrant_refill, self.capacity)

    cdef void look(self, int brigade):
        """From the nearest of its area's gates and centre, so that each view is worked out only once."""
        cdef int here = self.area[brigade], waypoint = self.behind_gate.shape[0] + here, gate
        cdef int k, building, temperature, fieryness
        cdef double nearest = self.to_waypoint(brigade, waypoint), length
        for gate in range(self.gate_start[here], self.gate_start[here + 1]):
            length = self.to_waypoint(brigade, gate)
            if length < nearest:
                nearest, waypoint = length, gate
        if self.views[waypoint] is None:
            self.views[waypoint] = self.streets.view_from(waypoint).tobytes()
        cdef bytes view = self.views[waypoint]
        for k in range(<int>(len(view) // sizeof(int))):
            building = (<const int*><const char*>view)[k]
            temperature = <int>(self._fire.energy[building] / self.heat_capacity[building])
            fieryness = self._fire.fieryness[building]
            self.seen_temperature[brigade, building] = self.seen_temperature[self.count, building] = temperature
            self.seen_fieryness[brigade, building] = self.seen_fieryness[self.count, building] = fieryness
            self.seen_cycle[brigade, building] = self.seen_cycle[self.count, building] = self.cycle
