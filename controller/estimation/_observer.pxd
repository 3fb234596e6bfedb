from controller._algebra cimport Vec
from controller._mixer cimport Mixer
from controller._records cimport Disturbance, State, Wrench


cdef class DisturbanceObserver:
    cdef Mixer model  # of the rotors; it allocates nothing
    cdef double mass, gravity, rotor_rate, force_rate, trend_rate, torque_rate
    cdef double gyro_delay, accelerometer_delay  # of the autopilot's filters, beyond half a period
    cdef double slowing  # of the force's estimate, on a noisy accelerometer
    cdef Vec inertia, last_rates
    cdef Vec rates  # the gyro's, with less of its vibration
    cdef bint started
    cdef double applied[6]  # the thrust that each motor was last told to give
    cdef double thrusts[6]  # what it should be giving by now
    cdef double health[6]  # the share of that which it gives
    cdef Wrench wrench  # of those thrusts
    cdef Wrench felt[2]  # that wrench after each of two poles, which delay it as the IMU's filters do
    cdef Vec smooth_force[2]  # after each of two poles against vibration
    cdef Wrench unexplained  # what the IMU felt in the last sample, less that wrench
    cdef Vec acceleration
    cdef Disturbance disturbance

    cdef void update(self, const State* state, Vec acceleration, const double* outputs, double dt) noexcept nogil
    cdef Wrench wrench_of(self, const double* thrusts) noexcept nogil
    cdef double arm_load(self, int arm) noexcept nogil
    cdef void allow_for_noise(self, double noise) noexcept nogil
    cdef void set_health(self, const double* health) noexcept nogil
    cdef void restart(self, Wrench usual) noexcept nogil
