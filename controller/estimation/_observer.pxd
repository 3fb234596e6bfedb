from controller._algebra cimport Vec
from controller._mixer cimport Mixer
from controller._records cimport Disturbance, State, Wrench


cdef class DisturbanceObserver:
    cdef Mixer model  # of the rotors; it allocates nothing
    cdef double mass, gravity, rotor_rate, force_rate, torque_rate
    cdef Vec inertia, last_rates
    cdef bint started
    cdef double applied[6]  # the thrust that each motor was last told to give
    cdef double thrusts[6]  # what it should be giving by now
    cdef double health[6]  # the share of that which it gives
    cdef Wrench wrench  # of those thrusts
    cdef Wrench unexplained  # what the IMU felt in the last sample, less that wrench
    cdef Vec acceleration
    cdef Disturbance disturbance

    cdef void update(self, const State* state, Vec acceleration, const double* outputs, double dt) noexcept nogil
    cdef Wrench wrench_of(self, const double* thrusts) noexcept nogil
    cdef double arm_load(self, int arm) noexcept nogil
    cdef void set_health(self, const double* health) noexcept nogil
    cdef void restart(self, Wrench usual) noexcept nogil
