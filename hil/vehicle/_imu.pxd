cimport cython

from controller._algebra cimport Axes, Vec

cdef struct Reading:  # in the IMU's own axes
    Vec gyro
    Vec specific_force

cdef struct Tone:
    double cosine, sine  # of the propeller's angle
    double shapes[4][6]  # what the cosine and sine, and those of twice the angle, add to a reading in a hover


@cython.final
cdef class Imu:
    cdef Axes mounting
    cdef Tone tones[6]
    cdef readonly bint vibrates

    cdef Reading mounted(self, Vec rates, Vec specific_force) noexcept nogil
    cdef Reading shaken(self, Reading reading, const double* loads, double dt) noexcept nogil
