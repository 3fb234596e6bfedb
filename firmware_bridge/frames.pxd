from libc.math cimport M_SQRT1_2

from controller._algebra cimport Quat, Vec, quat, vec


cdef inline Vec swapped(Vec v) noexcept nogil:
    return vec(v.y, v.x, -v.z)


cdef inline Quat swapped_attitude(Quat q) noexcept nogil:
    return quat(M_SQRT1_2 * (q.w + q.z), M_SQRT1_2 * (q.x + q.y), M_SQRT1_2 * (q.x - q.y), M_SQRT1_2 * (q.w - q.z))
