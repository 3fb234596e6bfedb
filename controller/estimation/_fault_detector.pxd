from controller._records cimport Wrench
from controller.estimation._observer cimport DisturbanceObserver
from controller.estimation._oscillation cimport Oscillation


cdef class FaultDetector:
    cdef DisturbanceObserver observer  # only read
    cdef double weight, arm, yaw_arm, airborne_s, suspected_s, lopsided_s, resting_s, climb_acceleration
    cdef int suspect
    cdef Oscillation roll_swings, pitch_swings
    cdef double thrusts[6]  # as if healthy, filtered like `recent`
    cdef double hover_lifts[3]
    cdef Wrench last, smoothed, recent, usual, at_take_off  # what the model leaves unexplained
    cdef Wrench scatter  # the variance of `recent` about `usual`
    cdef double held[6]  # the thrust that a motor on trial, or a failed one, gets in a hover; 0 for a sound one
    cdef double health[6]  # the share of its thrust that it gives
    cdef double trial_s[6]
    cdef readonly bint holds_a_motor, lopsided, oscillating, touched_down
    cdef readonly int lost_motor  # 1 to 6, or 0
    cdef readonly int acquittals
    cdef readonly double unloaded_s, motor_margin

    cdef void reset(self) noexcept nogil
    cdef void feel_floor(self, double dt) noexcept nogil
    cdef bint update(self, bint descending, double dt) noexcept nogil
    cdef void _measure_margin(self, double dt) noexcept nogil
    cdef Wrench _signature(self, int motor) noexcept nogil
    cdef bint _try(self, int motor, Wrench change, double dt) noexcept nogil
    cdef void _measure_scatter(self, Wrench change, double dt) noexcept nogil
    cdef double _least_loss(self, Wrench signature) noexcept nogil
    cdef int _best_explanation(self, Wrench change) noexcept nogil
    cdef double _overlap(self, Wrench a, Wrench b) noexcept nogil
