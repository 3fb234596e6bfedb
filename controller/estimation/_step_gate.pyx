"""Tests a measurement by its normalised innovation, and tells an outlier from a step of the source.

One that fails is set aside. Each of the next is given to whichever it is nearer: the estimate, or those set aside. So
the estimate's doubt, which grows while it waits, never gets a step admitted.
"""

from libc.math cimport sqrt

from controller._algebra cimport dot, larger, over, smaller, sub, toward

cdef int STEP_COUNT = 4  # that agree with each other
cdef double STEP_S = 0.11  # or fewer, from a slow source, over this long
cdef double NOISE_SHARE = 0.01  # averages over some seconds


cdef class StepGate:
    def __init__(self, double stated_noise, int axes):
        self.stated_noise, self.variance, self.axes = stated_noise, stated_noise**2, axes
        self.leniency = 1
        self.gate = 13.0 if axes == 3 else 9.0  # chi-square: about one good measurement in 300 is set aside

    cdef double noise(self) noexcept nogil:
        """A source that is noisier than its site file says must not look as if it stepped."""
        return larger(self.leniency * self.stated_noise, sqrt(self.variance))

    cdef void learn(self, Vec innovation) noexcept nogil:
        cdef Vec change = sub(innovation, self.last)
        cdef double variance = smaller(dot(change, change) / (2 * self.axes), 9 * self.noise() ** 2)
        self.variance += NOISE_SHARE * (variance - self.variance)
        self.last = innovation

    cdef Verdict test(self, Vec innovation, Vec deviation, double time_s) noexcept nogil:
        """After STEP, `mean` is its size."""
        cdef Vec from_estimate = over(innovation, deviation), from_step = over(sub(innovation, self.mean), deviation)
        cdef double distance = dot(from_estimate, from_estimate)
        if self.count and dot(from_step, from_step) < smaller(distance, 4 * self.gate):
            self.count += 1
            self.mean = toward(self.mean, innovation, 1.0 / self.count)
            if self.count < STEP_COUNT and time_s - self.suspected_s < STEP_S:
                return SET_ASIDE
            self.count = 0
            return STEP
        self.count, self.mean, self.suspected_s = distance >= self.gate, innovation, time_s
        return SET_ASIDE if self.count else ADMIT
