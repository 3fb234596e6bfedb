from controller._algebra cimport Quat, Vec
from controller.estimation._kalman cimport KalmanFilter, Fix
from controller._records cimport State
from hil.vehicle._biquad cimport Biquad
from hil.vehicle._imu cimport Reading
from hil.vehicle._plant cimport Plant


cdef class Navigation:
    cdef readonly KalmanFilter estimator
    cdef State state  # the estimator's, with the trimmed attitude and the filtered rates
    cdef Vec acceleration  # world, filtered
    cdef Vec slow_acceleration  # filtered again, for the landing detector
    cdef Reading smooth, halfway  # after the filters, and after their first pole; still biased
    cdef Biquad gyro_biquad, accelerometer_biquad
    cdef Quat untrim
    cdef Vec resting_force
    cdef Fix fix
    cdef double gyro_filter, accelerometer_filter, rest_s
    cdef readonly bint aligned

    cdef Reading _read(self, Plant plant, double dt) noexcept nogil
    cdef void predict(self, Plant plant, double dt) noexcept nogil
    cdef void fuse(self, Vec position, double yaw, bint snap) noexcept nogil
