"""A model of y6evac.lua, held to it by the contract tests. The parser has already checked the checksum."""

from firmware_bridge.mavlink cimport _mavlink as mav
from firmware_bridge.mavlink._wire cimport unpack

cdef enum:
    OVERRIDE_MS = 27
    STALE_MS = 100
    SILENCE_MS = 200


cdef class ScriptModel:
    def __init__(self):
        self.age_to_report = -1

    cdef void hear(self, const Frame* frame, long now_ms, bint guided, bint may_drive) noexcept nogil:
        cdef mav.ActuatorTarget command
        cdef int motor
        unpack(frame, &command, sizeof(command))
        cdef uint32_t stamp_us = <uint32_t>command.time_usec
        cdef uint32_t age_ms = (<uint32_t>(now_ms * 1000) - stamp_us) // 1000
        if frame.system != mav.VEHICLE_SYSTEM or frame.component != mav.COMPANION_COMPONENT or age_ms > STALE_MS:
            return
        if self.has_stamp and <uint32_t>(self.newest_stamp_us - stamp_us) < STALE_MS * 1000:
            return
        if command.group_mlx != mav.MOTOR_GROUP and command.group_mlx != mav.KEEP_ALIVE_GROUP:
            return
        for motor in range(6):
            if not 0 <= command.controls[motor] <= 1:
                return
        self.newest_stamp_us, self.has_stamp = stamp_us, True
        self.heard_ms, self.guarding, self.age_to_report = now_ms, guided, age_ms
        if command.group_mlx == mav.MOTOR_GROUP and guided and may_drive:
            self.driven_until_ms = now_ms + OVERRIDE_MS
            for motor in range(6):
                self.outputs[motor] = command.controls[motor]

    cdef bint must_land(self, long now_ms, bint guided) noexcept nogil:
        self.guarding = self.guarding and guided
        return self.guarding and now_ms - self.heard_ms > SILENCE_MS
