from controller._algebra cimport Vec
from controller._records cimport State
from controller.estimation._kalman cimport KalmanFilter


cdef class Navigator:
    cdef KalmanFilter filter
    cdef State reported  # by the autopilot
    cdef State state  # its attitude and rates, with the filter's position and velocity
    cdef Vec gyro, mean_innovation
    cdef double period, fix_noise, fix_yaw_noise
    cdef bint has_own_fixes

    cdef void update(self, const State* reported, Vec gyro, Vec specific_force, double dt) noexcept nogil
    cdef void _fix(self, Vec position, double yaw, double age) noexcept nogil
