from controller._algebra cimport Vec
from controller._records cimport State

cdef enum:
    ERRORS = 15  # position, velocity, attitude (about world axes), accelerometer bias, gyro bias

cdef struct Fix:  # a position and a heading, as they were `age` seconds before the estimator's state
    Vec position
    double yaw
    double age
    Vec noise
    double yaw_noise


cdef class KalmanFilter:
    cdef State state
    cdef Vec acceleration, accelerometer_bias, gyro_bias
    cdef double covariance[ERRORS][ERRORS]
    cdef double gravity, accelerometer_noise, gyro_noise, accelerometer_walk, gyro_walk
    cdef double unpropagated_s  # since the covariance was last brought up to date
    cdef readonly double fix_age_s
    cdef readonly bint has_position

    cdef void predict(self, Vec gyro, Vec specific_force, double dt) noexcept nogil
    cdef void restart(self, const Fix* fix, Vec velocity) noexcept nogil
    cdef Vec innovation(self, const Fix* fix) noexcept nogil
    cdef double yaw_innovation(self, const Fix* fix) noexcept nogil
    cdef Vec deviation(self, const Fix* fix) noexcept nogil
    cdef double yaw_deviation(self, const Fix* fix) noexcept nogil
    cdef void fuse(self, const Fix* fix) noexcept nogil
    cdef void fuse_height(self, double innovation, double noise) noexcept nogil
    cdef void doubt(self, double position, double velocity, double attitude) noexcept nogil
    cdef void propagate(self) noexcept nogil
    cdef void _apply(self, const double* correction) noexcept nogil
    cdef void _measure(self, int seen, double age, double innovation, double noise, double* correction) noexcept nogil
