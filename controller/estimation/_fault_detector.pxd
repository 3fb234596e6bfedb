from controller._records cimport Wrench
from controller.estimation._motor_trial cimport MotorTrial
from controller.estimation._observer cimport DisturbanceObserver
from controller.estimation._oscillation cimport Oscillation


cdef class FaultDetector:
    cdef DisturbanceObserver observer  # only read
    cdef double weight, arm, yaw_arm, airborne_s, suspected_s, lopsided_s, propped_s
    cdef double sink, climb_acceleration
    cdef bint has_sunk
    cdef int candidate
    cdef MotorTrial trial
    cdef Oscillation roll_swings, pitch_swings
    cdef double thrusts[6]  # as if healthy, filtered like `recent`
    cdef double slow_thrusts[6]
    cdef double before[6]  # those, when the trial began
    cdef double hover_lifts[3]
    cdef Wrench last, smoothed, recent, usual, at_take_off  # what the model leaves unexplained
    cdef Wrench scatter  # the variance of `recent` about `usual`
    cdef double held[6]  # the thrust that a motor on trial, or a failed one, gets in a hover; 0 for a sound one
    cdef double health[6]  # the share of its thrust that it gives
    cdef double kept[6]  # these two as the trials so far have left them
    cdef double known[6]
    cdef readonly bint holds_a_motor, lopsided, oscillating, touched_down
    cdef readonly int lost_motor  # 1 to 6, or 0
    cdef readonly int acquittals
    cdef readonly double unloaded_s, resting_s, motor_margin

    cdef void reset(self) noexcept nogil
    cdef void sense(self, double sink, double dt) noexcept nogil
    cdef bint update(self, bint descending, bint near_floor, double dt) noexcept nogil
    cdef void _measure_margin(self, double dt) noexcept nogil
    cdef void _filter(self, double dt) noexcept nogil
    cdef bint _go_on_with_trial(self, Wrench change, double dt) noexcept nogil
    cdef void _hold(self) noexcept nogil
    cdef void _check_balance(self, double dt) noexcept nogil
    cdef Wrench _signature(self, int motor, const double* thrusts) noexcept nogil
    cdef void _measure_scatter(self, Wrench change, double dt) noexcept nogil
    cdef double _least_loss(self, Wrench signature) noexcept nogil
    cdef int _best_explanation(self, Wrench change) noexcept nogil
    cdef double _overlap(self, Wrench a, Wrench b) noexcept nogil
