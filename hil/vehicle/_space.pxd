cdef class Space:
    cdef double gap(self, double x, double y, double z) noexcept nogil
    cdef double floor(self, double x, double y, double z) noexcept nogil
