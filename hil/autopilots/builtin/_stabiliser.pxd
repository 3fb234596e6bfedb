from controller._algebra cimport Quat, Vec
from controller._records cimport Reference, State

cdef struct Pid:
    double p, i, d, most_integral
    double target_filter, error_filter, derivative_filter  # rad/s; 0 for none
    double target, error, derivative, integral


cdef class Stabiliser:
    cdef Pid rate[3]
    cdef Pid velocity[2]
    cdef Pid lift
    cdef Vec factors[6]
    cdef Vec angle_gain, turn_acceleration, position_gain, target_rates
    cdef Quat target
    cdef double input_rate, climb_gain, hover, tan_tilt, gravity, yaw_headroom
    cdef readonly double throttle
    cdef bint saturated

    cdef void relax(self, const State* state) noexcept nogil
    cdef void begin_position_control(self) noexcept nogil
    cdef Quat lean_toward(self, const State* state, const Reference* reference, double dt) noexcept nogil
    cdef void climb(self, const State* state, const Reference* goal, Vec acceleration, double dt) noexcept nogil
    cdef void hold_attitude(self, const State* state, Quat wanted, double dt, double* shares) noexcept nogil
