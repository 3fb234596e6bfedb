from controller.estimation._observer cimport DisturbanceObserver
from controller._records cimport State, Wrench


cdef class FaultDetector:
    cdef DisturbanceObserver observer  # only read
    cdef double weight, arm, yaw_arm, airborne_s, suspected_s, lopsided_s, resting_s
    cdef int suspect
    cdef double thrusts[6]
    cdef Wrench recent, usual
    cdef readonly int lost_motor  # 1 to 6, or 0
    cdef readonly bint lopsided, touched_down

    cdef void reset(self) noexcept nogil
    cdef bint update(self, const State* state, bint descending, double dt) noexcept nogil
    cdef int _best_explanation(self) noexcept nogil
    cdef double _overlap(self, Wrench a, Wrench b) noexcept nogil
