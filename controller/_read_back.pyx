"""Sets the outputs that the autopilot reports against what it was asked for.

A board reads its MAIN pins back at only 20 Hz, so the commands fill in what happened since. And ArduPilot scales a
throttle for the battery's voltage and the air's density. The force observer makes up for those already, so that scale
is measured here, for the pipeline to take out.
"""

from controller._algebra cimport clamp

cdef double LONGEST_HOLD_S = 0.06  # outputs that stay the same for longer really do
cdef double GAIN_MEMORY_S = 1.0
cdef double LEAST_GAIN = 0.7, MOST_GAIN = 1.8  # what ArduPilot's limits on voltage and density allow indoors


cdef class ReadBack:
    def __init__(self, profile, double period_s):
        self.curve, self.period, self.throttle_gain = Mixer(profile), period_s, 1

    cdef void expect_thrusts(self, const double* thrusts) noexcept nogil:
        cdef int motor
        self.count += 1
        for motor in range(6):
            self.asked[self.count % KEPT][motor] = thrusts[motor]
        self.by_throttle[self.count % KEPT], self.commanded = False, True

    cdef void expect_throttle(self, double throttle) noexcept nogil:
        """What ArduPilot's rate loop adds to each motor is not known, but it sums to nothing."""
        cdef double thrust = throttle * self.curve.max_thrust
        self.expect_thrusts([thrust, thrust, thrust, thrust, thrust, thrust])
        self.by_throttle[self.count % KEPT] = True

    cdef void fill_in(self, double* outputs, double delay_s) noexcept nogil:
        """Brings a sample's outputs up to its instant. Outputs that have changed are fresh, and stay as they are."""
        cdef unsigned int back = <unsigned int>clamp(delay_s / self.period - 0.5, 0, KEPT - 1)
        self.count *= self.commanded  # a sample that nothing answered ends the run of commands
        self.commanded = False
        cdef bint known = self.count > back, fresh = False
        cdef const double* asked = self.asked[(self.count - back) % KEPT]
        cdef bint by_throttle = known and self.by_throttle[(self.count - back) % KEPT]
        cdef double thrust, given = 0, gain = self.throttle_gain if by_throttle else 1
        cdef int motor
        for motor in range(6):
            fresh |= outputs[motor] != self.reported[motor]
            self.reported[motor] = outputs[motor]
            self.surplus[motor] *= by_throttle == self.was_by_throttle  # or it is the other mixer's
        self.was_by_throttle = by_throttle
        self.stale_s = LONGEST_HOLD_S if not known else 0 if fresh else self.stale_s + self.period
        if not fresh and self.stale_s < LONGEST_HOLD_S:
            for motor in range(6):
                thrust = clamp(gain * asked[motor] + self.surplus[motor], 0, self.curve.max_thrust)
                outputs[motor] = self.curve.output_for(thrust)
        elif known and fresh:
            for motor in range(6):
                thrust = self.curve.thrust_at(outputs[motor])
                self.surplus[motor], given = thrust - gain * asked[motor], given + thrust
            if by_throttle:
                self.given_sum += given / 6
                self.asked_sum += asked[0]
                self.throttle_gain = clamp(self.given_sum / (self.asked_sum + 1e-9), LEAST_GAIN, MOST_GAIN)
        self.given_sum *= 1 - self.period / GAIN_MEMORY_S
        self.asked_sum *= 1 - self.period / GAIN_MEMORY_S
