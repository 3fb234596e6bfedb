cdef class LandingSpots:
    cdef list walls
    cdef const double[:, ::1] discs, stairs
    cdef const double[::1] heights
    cdef double radius

    cdef bint in_the_way(self, double x, double y, Py_ssize_t floor)
    cdef Py_ssize_t floor_at(self, double x, double y, Py_ssize_t floor) noexcept
    cdef object find(self, double x, double y, Py_ssize_t floor, double heading, double needed)
