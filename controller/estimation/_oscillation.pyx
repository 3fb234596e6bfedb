"""Tells a body rate that keeps swinging from one that is noisy, or that swings once or twice in a manoeuvre."""

from math import radians

from controller._algebra cimport blend

from params import thresholds

cdef double MEAN_RATE = 2.0  # rad/s
cdef double LONGEST_SWING_S = 0.35
cdef int LEAST_SWINGS = 6
cdef double AMPLITUDE = radians(thresholds.OSCILLATION_DPS)
cdef double LASTING_S = thresholds.OSCILLATION_S


cdef class Oscillation:
    cdef bint update(self, double value, double dt) noexcept nogil:
        self.mean += blend(MEAN_RATE, dt) * (value - self.mean)
        cdef int side = (value > self.mean + AMPLITUDE) - (value < self.mean - AMPLITUDE)
        self.since_swing_s += dt
        self.lasted_s += dt
        if self.since_swing_s > LONGEST_SWING_S:
            self.swings, self.lasted_s = 0, 0
        if side and side != self.side:
            self.side, self.since_swing_s = side, 0
            self.swings += 1
        return self.swings >= LEAST_SWINGS and self.lasted_s > LASTING_S
