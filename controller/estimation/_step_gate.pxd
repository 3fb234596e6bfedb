from controller._algebra cimport Vec

cdef enum Verdict:
    ADMIT, SET_ASIDE, STEP


cdef class StepGate:
    cdef double stated_noise, leniency, gate, axes, variance, suspected_s
    cdef int count  # of the measurements that are set aside
    cdef Vec mean, last  # of their innovations; the last innovation of all

    cdef double noise(self) noexcept nogil
    cdef void learn(self, Vec innovation) noexcept nogil
    cdef Verdict test(self, Vec innovation, Vec deviation, double time_s) noexcept nogil
