from controller._records cimport Wrench


cdef class MotorTrial:
    cdef int suspect  # 0 to 5, or -1 while there is no trial
    cdef double age_s
    cdef Wrench change  # averaged
    cdef double overlaps[6]  # of each motor's signature with the change, averaged
    cdef double sizes[6]  # of each signature with itself

    cdef void begin(self, int motor, Wrench change, double size) noexcept nogil
    cdef void update(self, Wrench change, const double* overlaps, const double* sizes, double dt) noexcept nogil
    cdef double loss(self) noexcept nogil
    cdef double _explained(self, int motor) noexcept nogil
