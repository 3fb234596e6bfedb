from controller._algebra cimport Vec
from controller._records cimport Reference


cdef class Shaper:
    cdef Reference reference
    cdef Reference target
    cdef Vec last_acceleration, last_jerk, box_low, box_high
    cdef Vec box_offset  # from the reference's frame to the box's, where the vehicle is
    cdef bint has_position
    cdef bint turning_on_request
    cdef bint landing  # a landing may leave the box through its bottom
    cdef double target_age, speed, top_speed, top_climb, top_acceleration, top_jerk, top_yaw_rate

    cdef void start(self, Vec position, Vec velocity, double yaw) noexcept nogil
    cdef void follow(self, const Vec* position, Vec velocity, Vec acceleration, double age) noexcept nogil
    cdef void _carry_target(self, double dt) noexcept nogil
    cdef void advance(self, double dt) noexcept nogil
    cdef void turn(self, double actual_yaw, double dt) noexcept nogil
