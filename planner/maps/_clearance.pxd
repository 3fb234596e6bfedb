cdef struct Wall:  # the nearest point of a wall
    double distance, x, y


cdef class Clearance:
    cdef readonly object tiling
    cdef unsigned short[:, :, ::1] runs
    cdef Py_ssize_t rows, columns
    cdef double size, origin_x, origin_y, cos, sin

    cdef Wall nearest(self, double x, double y, double reach) noexcept nogil
    cdef Wall middle(self, double x, double y, Wall wall, double reach) noexcept nogil
    cdef bint pinched(self, double x, double y, Wall wall, double half_gap) noexcept nogil
    cdef bint passes(
        self, double x0, double y0, double room0, double x1, double y1, double room1, double radius
    ) noexcept nogil
    cpdef bint is_clear(self, double x0, double y0, double x1, double y1, double radius) noexcept
