"""The fire model of the RoboCup Rescue server. Temperature is energy over capacity, and 0 is ambient."""

cimport cython

import numpy as np

# The server holds its constants, and the fuel, in single precision.
cdef double AIR_RETENTION = <float>0.86
cdef double AIR_FLOW = <double><float>0.0015 * 5000
cdef double AIR_CELL_CAPACITY = 20
cdef double RADIATION = <double><float>0.011 * 5.6704e-8
cdef float LEAST_BURN = 0.005
cdef double[9] WORTH_LEFT = [1, 0.66, 0.33, 0, 0.9, 0.75, 0.5, 0.25, 0]  # by fieryness


cdef void diffuse(const double* air, double* result, Py_ssize_t columns, Py_ssize_t rows) noexcept nogil:
    """Each cell takes a share of the mean of its eight neighbours."""
    cdef Py_ssize_t column, k
    cdef double heat, share = AIR_RETENTION / 8
    for column in range(1, columns - 1):
        for k in range(column * rows + 1, (column + 1) * rows - 1):
            heat = share * (
                (air[k - rows - 1] + air[k - rows] + air[k - rows + 1] + air[k - 1])
                + (air[k + rows - 1] + air[k + rows] + air[k + rows + 1] + air[k + 1])
            )
            result[k] = heat if heat > 1e-30 else 0  # far from a fire, denormal numbers would be slow


@cython.final
cdef class Fire:
    """Fieryness: 0 unburnt, 1 to 3 burning, 4 wet, 5 to 7 put out, 8 burnt out."""

    def __init__(self, thermal, realisation, flammable, worth):
        self.count = thermal.count
        self.capacity, self.wall_m2, self.initial_fuel = thermal.capacity, thermal.wall_m2, thermal.fuel
        self.cover_start, self.cover_cell, self.cover_share = thermal.cover
        self.ray_start, self.ray_target, self.ray_share = realisation.radiation
        self.burn_rates = realisation.burn_rates
        self.flammable = (flammable & (thermal.fuel > 0)).astype(np.uint8)
        self.worth = worth
        self.fuel = thermal.fuel.copy()
        self.energy, self.radiated = np.zeros((2, self.count))
        self.fieryness, self.watered = np.zeros((2, self.count), np.uint8)
        self.water = np.zeros(self.count, np.longlong)
        self.cycles_burned = np.zeros(self.count, np.int32)
        self.air, self.next_air = np.zeros((2, *thermal.air_shape))

    @property
    def temperature(self):
        return np.divide(self.energy, self.capacity)

    cpdef void ignite(self, int building):
        """Sets an unburnt building alight. That shows after the next step."""
        if not 0 <= building < self.count:
            raise IndexError(building)
        if self.flammable[building] and self.fieryness[building] in (0, 4):
            self.energy[building] = <float>(self.capacity[building] * IGNITION_POINT) * 1.5

    cpdef void pour(self, int building, int amount):
        if not 0 <= building < self.count:
            raise IndexError(building)
        if amount > 0:
            self.water[building] += amount
            self.watered[building] = True

    cpdef void step(self):
        cdef int building
        for building in range(self.count):
            self.burn(building)
            self.cool(building)
        diffuse(&self.air[0, 0], &self.next_air[0, 0], self.air.shape[0], self.air.shape[1])
        self.air, self.next_air = self.next_air, self.air
        self.exchange_with_air()
        self.radiate()
        for building in range(self.count):
            self.cool(building)
            self.fieryness[building] = self.classify(building)

    cpdef double building_fraction(self):
        """The share of the town's worth that is left: the server's building score."""
        cdef double left = 0, whole = 0
        cdef int building
        for building in range(self.count):
            left += WORTH_LEFT[self.fieryness[building]] * self.worth[building]
            whole += self.worth[building]
        return left / whole

    cdef int classify(self, int building) noexcept nogil:
        cdef double fuel = self.fuel[building], initial = self.initial_fuel[building]
        if not self.flammable[building]:
            return 0
        if fuel == 0:
            return 8
        cdef int stage = 1 + (fuel < initial * 0.66) + (fuel < initial * 0.33)
        if self.energy[building] / self.capacity[building] >= IGNITION_POINT:
            return stage
        return 4 * self.watered[building] if fuel == initial else 4 + stage

    cdef void burn(self, int building) noexcept nogil:
        cdef double temperature = self.energy[building] / self.capacity[building]
        cdef float fuel = self.fuel[building], initial = self.initial_fuel[building], share, used
        if self.flammable[building] and temperature >= IGNITION_POINT and fuel > 0:
            share = <float>(temperature / 1000) * (fuel / initial) * self.burn_rates[self.cycles_burned[building]]
            used = min(initial * max(share, LEAST_BURN), fuel)
            self.cycles_burned[building] += 1
            self.energy[building] += used
            self.fuel[building] = fuel - used

    cdef void cool(self, int building) noexcept nogil:
        """Water that is not needed stays, which is why wetting a cold building protects it."""
        cdef long long water = self.water[building]
        if water <= 0 or self.energy[building] <= 0:
            return
        # Not simply the energy: the last bit decides whether a unit of water is spent.
        cdef double heat = self.energy[building] / self.capacity[building] * self.capacity[building]
        cdef double effect = water * (HEAT_PER_WATER if is_burning(self.classify(building)) else HEAT_PER_WATER // 5)
        cdef double needed = 1 - (effect - heat) / effect if effect > heat else 1
        self.water[building] -= <long long>(water * needed)
        self.energy[building] -= effect * needed

    cdef void exchange_with_air(self) noexcept nogil:
        cdef double* air = &self.air[0, 0]
        cdef double temperature, flow, gained, per_degree = AIR_FLOW, warming = 1 / AIR_CELL_CAPACITY
        cdef int building, entry
        for building in range(self.count):
            temperature = self.energy[building] / self.capacity[building]
            gained = 0
            for entry in range(self.cover_start[building], self.cover_start[building + 1]):
                flow = (air[self.cover_cell[entry]] - temperature) * (per_degree * self.cover_share[entry])
                air[self.cover_cell[entry]] -= flow * warming
                gained += flow
            self.energy[building] += gained

    cdef void radiate(self) noexcept nogil:
        cdef double kelvin, radiated
        cdef int building, entry
        for building in range(self.count):
            kelvin = self.energy[building] / self.capacity[building] + 293
            radiated = kelvin * kelvin * kelvin * kelvin * self.wall_m2[building] * RADIATION
            self.radiated[building] = min(radiated, self.energy[building])
        for building in range(self.count):
            radiated = self.radiated[building]
            if radiated != 0:
                for entry in range(self.ray_start[building], self.ray_start[building + 1]):
                    self.energy[self.ray_target[entry]] += radiated * self.ray_share[entry]
                self.energy[building] -= radiated
