"""How the IMU sits on the airframe: askew, and shaken by six propellers."""

import numpy

cimport cython
from libc.math cimport M_PI, cos, sin, sqrt

from controller._algebra cimport axes_of, compose, quat, to_body

cdef double HOVER_TONE_HZ = 90.0
HARMONIC_SHARE = 0.5  # the second harmonic's amplitude over the tone's


@cython.final
cdef class Imu:
    def __init__(self, world, random):
        self.mount(0, 0)
        self.vibrates = world.vibration_mps2 > 0 or world.vibration_rad_s > 0
        rms = numpy.repeat([world.vibration_rad_s, world.vibration_mps2], 3)
        tone = rms / sqrt(3 * (1 + HARMONIC_SHARE**2))  # six rotors, each with half its amplitudes squared
        for index, (first, second) in enumerate(random.uniform(0, 2 * M_PI, (6, 2, 6))):
            shapes = [numpy.cos(first), numpy.sin(first), numpy.cos(second), numpy.sin(second)]
            self.tones[index].cosine, self.tones[index].sine = 1, 0
            self.tones[index].shapes = (tone * shapes * [[1], [1], [HARMONIC_SHARE], [HARMONIC_SHARE]]).tolist()

    def mount(self, double roll, double pitch):
        """Turns it on the airframe by the angles that `AHRS_TRIM_X` and `AHRS_TRIM_Y` make up for."""
        self.mounting = axes_of(
            compose(quat(cos(pitch / 2), 0, sin(pitch / 2), 0), quat(cos(roll / 2), sin(roll / 2), 0, 0))
        )

    cdef Reading mounted(self, Vec rates, Vec specific_force) noexcept nogil:
        return Reading(to_body(self.mounting, rates), to_body(self.mounting, specific_force))

    cdef Reading shaken(self, Reading reading, const double* loads, double dt) noexcept nogil:
        """The next raw sample, `dt` after the last. `loads` are the rotors' thrusts over those of a hover.

        An unbalanced propeller shakes with the square of its speed, and so in proportion to its thrust.
        """
        cdef double* axes = <double*>&reading
        cdef double half, p, q, per_length, cosine, sine, double_cosine, double_sine
        cdef Tone* tone
        cdef int index, axis
        for index in range(6):
            tone = &self.tones[index]
            # p / q is the tangent of half the step, by Pade's approximant. The turn made from it has length 1 exactly.
            half = M_PI * HOVER_TONE_HZ * sqrt(loads[index]) * dt
            p, q = half * (15 - half * half), 15 - 6 * half * half
            per_length = 1 / (p * p + q * q)
            cosine, sine = (q * q - p * p) * per_length, 2 * p * q * per_length
            tone.cosine, tone.sine = tone.cosine * cosine - tone.sine * sine, tone.sine * cosine + tone.cosine * sine
            cosine, sine = loads[index] * tone.cosine, loads[index] * tone.sine
            double_cosine, double_sine = cosine * tone.cosine - sine * tone.sine, 2 * cosine * tone.sine
            for axis in range(6):
                axes[axis] += (cosine * tone.shapes[0][axis] + sine * tone.shapes[1][axis]) + (
                    double_cosine * tone.shapes[2][axis] + double_sine * tone.shapes[3][axis]
                )
        return reading
