from controller._algebra cimport Vec
from controller.estimation._kalman cimport KalmanFilter, Fix
from controller._records cimport State


cdef class Navigation:
    cdef readonly KalmanFilter estimator
    cdef State state  # the estimator's, with filtered rates
    cdef Vec acceleration  # world, filtered
    cdef Vec gyro[2]  # after each stage of the filter, and still biased
    cdef Vec force[2]
    cdef Vec resting_force
    cdef Fix fix
    cdef double gyro_filter, accelerometer_filter, rest_s
    cdef readonly bint aligned

    cdef void predict(self, Vec gyro, Vec specific_force, double dt) noexcept nogil
    cdef void fuse(self, Vec position, double yaw, bint snap) noexcept nogil
