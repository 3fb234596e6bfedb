# Two-pole Butterworth filters of three signals, by the bilinear transform, as in ArduPilot's LowPassFilter2p.

from libc.math cimport M_PI, M_SQRT2, tan

from controller._algebra cimport Vec, add_scaled, scale, smaller, vec

cdef struct Biquad:
    double b0, b1, b2, a1, a2
    Vec last, before_last  # of the inner signal


cdef inline Biquad butterworth(double cutoff_hz, double dt, bint high_pass) noexcept nogil:
    """A cutoff of 0 passes everything."""
    if cutoff_hz <= 0:
        return Biquad(1, 0, 0, 0, 0, vec(0, 0, 0), vec(0, 0, 0))
    cdef double k = tan(M_PI * smaller(cutoff_hz * dt, 0.4)), c = 1 + M_SQRT2 * k + k * k
    cdef double b0 = (1 if high_pass else k * k) / c, a1 = 2 * (k * k - 1) / c, a2 = (1 - M_SQRT2 * k + k * k) / c
    return Biquad(b0, -2 * b0 if high_pass else 2 * b0, b0, a1, a2, vec(0, 0, 0), vec(0, 0, 0))


cdef inline Vec filtered(Biquad* f, Vec sample) noexcept nogil:
    cdef Vec inner = add_scaled(add_scaled(sample, f.last, -f.a1), f.before_last, -f.a2)
    cdef Vec output = add_scaled(add_scaled(scale(inner, f.b0), f.last, f.b1), f.before_last, f.b2)
    f.before_last, f.last = f.last, inner
    return output
