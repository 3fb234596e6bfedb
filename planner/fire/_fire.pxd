cimport cython

cdef enum:
    IGNITION_POINT = 47
    HEAT_PER_WATER = 20  # on a fire; a fifth of that otherwise


cdef inline bint is_burning(int fieryness) noexcept nogil:
    return 1 <= fieryness <= 3


@cython.final
cdef class Fire:
    cdef readonly int count
    cdef readonly double[::1] energy
    cdef readonly float[::1] fuel
    cdef readonly long long[::1] water
    cdef readonly unsigned char[::1] fieryness
    cdef readonly double[:, ::1] air
    cdef double[:, ::1] next_air
    cdef double[::1] radiated
    cdef int[::1] cycles_burned
    cdef unsigned char[::1] watered
    cdef const unsigned char[::1] flammable
    cdef const float[::1] initial_fuel
    cdef const double[::1] capacity, wall_m2, worth, burn_rates, cover_share, ray_share
    cdef const int[::1] cover_start, cover_cell, ray_start, ray_target

    cpdef void ignite(self, int building)
    cpdef void pour(self, int building, int amount)
    cpdef void step(self)
    cpdef double building_fraction(self)
    cdef int classify(self, int building) noexcept nogil
    cdef void burn(self, int building) noexcept nogil
    cdef void cool(self, int building) noexcept nogil
    cdef void exchange_with_air(self) noexcept nogil
    cdef void radiate(self) noexcept nogil
