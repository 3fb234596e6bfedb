cimport cython


@cython.final
cdef class ClockOffset:
    cdef double offset

    cpdef void reset(self) noexcept nogil
    cpdef void update(self, double now_s, double stamp_s, double elapsed_s) noexcept nogil
    cpdef double local_s(self, double stamp_s) noexcept nogil
    cpdef double late_s(self, double now_s, double stamp_s) noexcept nogil
