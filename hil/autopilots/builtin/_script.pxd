from libc.stdint cimport uint32_t

from firmware_bridge.mavlink._wire cimport Frame


cdef class ScriptModel:
    cdef double outputs[6]
    cdef uint32_t newest_stamp_us
    cdef bint has_stamp, guarding
    cdef long heard_ms, driven_until_ms
    cdef public int age_to_report

    cdef void hear(self, const Frame* frame, long now_ms, bint guided, bint may_drive) noexcept nogil
    cdef bint must_land(self, long now_ms, bint guided) noexcept nogil
