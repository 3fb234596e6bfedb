from controller._algebra cimport Vec
from controller._records cimport State

cdef enum:
    ERRORS = 15  # position, velocity, attitude (about world axes), accelerometer bias, gyro bias


cdef class Estimator:
    cdef State state  # its rates are filtered
    cdef Vec specific_force  # filtered, and still biased
    cdef Vec acceleration  # world, filtered
    cdef Vec accelerometer_bias, gyro_bias, half_filtered_gyro, filtered_gyro, half_filtered_force
    cdef double covariance[ERRORS][ERRORS]
    cdef double gravity, gyro_filter, accelerometer_filter, acceleration_noise, gyro_noise
    cdef double pose_delay, position_noise, yaw_noise, rest_s
    cdef readonly double pose_age_s
    cdef readonly bint aligned, has_position

    cdef void predict(self, Vec gyro, Vec specific_force, double dt) noexcept nogil
    cdef void fuse(self, Vec position, double yaw, bint snap) noexcept nogil
    cdef void _spread(self, double dt) noexcept nogil
    cdef void _measure(self, int seen, int rate, double innovation, double noise, double* correction) noexcept nogil
