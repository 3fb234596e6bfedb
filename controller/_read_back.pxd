from controller._mixer cimport Mixer

cdef enum:
    KEPT = 16  # commands, which covers 80 ms of delay at 200 Hz


cdef class ReadBack:
    cdef Mixer curve
    cdef double asked[KEPT][6]  # thrusts
    cdef bint by_throttle[KEPT]
    cdef unsigned int count
    cdef double reported[6]  # the outputs as they were last read afresh
    cdef double surplus[6]  # their thrust then, over what had been asked
    cdef double period, stale_s, given_sum, asked_sum
    cdef bint commanded, was_by_throttle
    cdef readonly double throttle_gain

    cdef void expect_thrusts(self, const double* thrusts) noexcept nogil
    cdef void expect_throttle(self, double throttle) noexcept nogil
    cdef void fill_in(self, double* outputs, double delay_s) noexcept nogil
