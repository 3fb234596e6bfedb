cdef class Oscillation:
    cdef double mean, since_swing_s, lasted_s
    cdef int side, swings

    cdef bint update(self, double value, double dt) noexcept nogil
