"""Fits the loss of each motor to what the vehicle feels, by least squares over a window that grows. The best fit is
the suspect, so that one blamed wrongly at first is soon let off.
"""

from controller._algebra cimport clamp, larger
from controller._records cimport wrench_toward

cdef double LEAST_WINDOW_S = 0.06
cdef double CLEARLY_BETTER = 1.1
cdef double LEAST_LOSS = 0.3  # of its thrust, for another motor to become the suspect


cdef class MotorTrial:
    def __init__(self):
        self.suspect = -1

    cdef void begin(self, int motor, Wrench change, double size) noexcept nogil:
        """It starts from the worst case, that the motor has stopped."""
        cdef int other
        for other in range(6):
            self.overlaps[other], self.sizes[other] = -size if other == motor else 0, size
        self.suspect, self.age_s, self.change = motor, 0, change

    cdef void update(self, Wrench change, const double* overlaps, const double* sizes, double dt) noexcept nogil:
        cdef int motor
        self.age_s += dt
        cdef double share = dt / larger(LEAST_WINDOW_S, self.age_s / 2)
        self.change = wrench_toward(self.change, change, share)
        for motor in range(6):
            self.overlaps[motor] += share * (overlaps[motor] - self.overlaps[motor])
            self.sizes[motor] += share * (sizes[motor] - self.sizes[motor])
        for motor in range(6):
            if self._explained(motor) > CLEARLY_BETTER * self._explained(self.suspect) and (
                self.overlaps[motor] < -LEAST_LOSS * self.sizes[motor]
            ):
                self.suspect = motor

    cdef double loss(self) noexcept nogil:
        """The share of its thrust that the suspect has lost."""
        return -self.overlaps[self.suspect] / (self.sizes[self.suspect] + 1e-9)

    cdef double _explained(self, int motor) noexcept nogil:
        cdef double loss = clamp(-self.overlaps[motor] / (self.sizes[motor] + 1e-9), 0, 1)  # none loses more than all
        return -loss * (2 * self.overlaps[motor] + loss * self.sizes[motor])
