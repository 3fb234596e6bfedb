cimport cython

from controller._algebra cimport Vec
from controller._records cimport State
from hil.vehicle._space cimport Space

cdef struct Rotor:
    Vec position  # body
    double reaction  # yaw torque per newton
    int above  # the rotor whose wash it works in, or -1
    double health  # the share of its thrust that it still gives
    double thrust  # as it would be alone

cdef struct Load:  # on the body, in body axes
    double thrust
    Vec torque


@cython.final
cdef class Plant:
    cdef State state
    cdef Rotor rotors[6]
    cdef Vec feet[3]
    cdef Vec inertia, per_inertia, push, gyro, specific_force, gyro_bias, accelerometer_bias
    cdef double mass, gravity, drag, max_thrust, lag, curve, coaxial_loss, pwm_idle, pwm_span, pwm_stop
    cdef double gyro_noise, accelerometer_noise, half_step_decay, step_s, floor_down, unchecked_m
    cdef Space space
    cdef object random
    cdef double[::1] noise
    cdef Py_ssize_t noise_used
    cdef readonly double time_s, least_gap_m, touchdown_mps
    cdef readonly bint on_floor, has_flown, toppled, powered

    cdef Vec _noise(self, double deviation) noexcept
    cdef Load _load(self, const double* thrusts) noexcept nogil
    cdef State _slope(self, const State* state, Load load, bint near_floor) noexcept nogil
    cdef void move(self, const double* pwm, double dt) noexcept nogil
    cdef void sense(self) noexcept
    cdef void _touch(self, Vec arriving, double dt) noexcept nogil
