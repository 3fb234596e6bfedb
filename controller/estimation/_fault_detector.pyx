"""Tells from the vehicle's own motion that a motor has failed, that it oscillates, or that the floor is carrying it.

A failing rotor takes thrust, tilt torque and yaw torque away together, in proportions that only that rotor has.
A gust, a wrong inertia or a knock changes some of them alone, and so fits no rotor.

The other five must take over within milliseconds, which is too soon to be sure. So a suspect is never switched off. It
keeps its command while its health is measured, and one that proves sound goes back into the mixer.
"""

from libc.math cimport NAN, hypot, sqrt

from controller._algebra cimport Vec, add_scaled, blend, clamp, dot, larger, over, smaller, sub, vec
from controller._records cimport wrench_toward

from params import thresholds
from params.profile import GRAVITY_MPS2

cdef double RECENT_RATE = 90.0  # rad/s, of each of two poles
cdef double USUAL_RATE = 0.7, SETTLING_RATE = 15.0
cdef double SETTLING_S = 0.25  # after lift-off, to learn what a wrong mass or an off-centre load leaves unexplained
cdef double LEARNING_S = 3.0  # and to learn the scatter and the hover
cdef double LOST_SHARE = thresholds.MOTOR_LOST_SHARE, MOST_LOST_SHARE = 0.65
cdef double SCATTERS = 5.0  # by which a loss must stand out
cdef double FIRST_SCATTER = 0.03, LEAST_SCATTER = 0.012  # of the weight
cdef double LEAST_LOSS = 0.06  # of the weight, to stand clear of the noise
cdef double LEAST_FIT = 0.8  # the share of the change, squared, that the rotor must account for
cdef double SUSPECT_S = 0.009
cdef double TRIAL_S = thresholds.MOTOR_TRIAL_S
cdef double TRIAL_RATE = 20.0, HEALTH_RATE = 5.0  # rad/s: how fast a motor's health is followed on trial, and after it
# Of weight times arm, since the take-off and in all: a motor that fades too slowly to be named, or a shifted load
cdef double LEANED_SHARE = 0.12, LOPSIDED_SHARE = 0.2, LOPSIDED_S = 0.3
cdef double FLOOR_PUSH_SHARE = 0.15  # of the weight
cdef double RESTING_RATE = 25.0  # rad/s, to see through vibration
cdef double RESTING_MPS2 = 2, RESTING_S = 0.08
cdef double RESTING_THRUST = 0.6  # of the hover thrust; with so little, a vehicle in the air would be falling


cdef class FaultDetector:
    def __init__(self, profile, DisturbanceObserver observer not None):
        self.observer = observer
        self.weight = profile.mass_kg * GRAVITY_MPS2
        self.arm, self.yaw_arm = profile.arm_m, profile.rotor.yaw_torque_m
        self.roll_swings = Oscillation()
        self.pitch_swings = Oscillation()
        self.reset()

    cdef void reset(self) noexcept nogil:
        cdef int motor
        self.airborne_s = self.suspected_s = self.lopsided_s = 0
        self.lost_motor, self.motor_margin = 0, NAN
        self.holds_a_motor = self.lopsided = self.oscillating = self.touched_down = False
        self.recent = self.smoothed = self.last = self.observer.unexplained
        cdef double first = (FIRST_SCATTER * self.weight) ** 2
        self.scatter = Wrench(first, vec(first * self.arm**2, first * self.arm**2, first * self.yaw_arm**2))
        self.usual = Wrench(0, self.recent.torque)
        for motor in range(6):
            self.held[motor], self.health[motor] = 0, 1

    cdef void feel_floor(self, double dt) noexcept nogil:
        self.climb_acceleration += blend(RESTING_RATE, dt) * (-self.observer.acceleration.z - self.climb_acceleration)
        cdef bint unloaded = self.observer.wrench.thrust < RESTING_THRUST * (self.weight - self.usual.thrust)
        self.unloaded_s = self.unloaded_s + dt if unloaded else 0
        self.resting_s = self.resting_s + dt if unloaded and abs(self.climb_acceleration) < RESTING_MPS2 else 0

    cdef bint update(self, bint descending, double dt) noexcept nogil:
        """Returns whether a motor has just left the mixer or come back, so that the observer's estimate is stale."""
        cdef int motor
        cdef double share = blend(RECENT_RATE, dt)
        self.airborne_s += dt
        # The rotors' tones lie near half the sample rate, where the mean of two samples cancels them.
        self.smoothed = wrench_toward(self.smoothed, wrench_toward(self.last, self.observer.unexplained, 0.5), share)
        self.recent, self.last = wrench_toward(self.recent, self.smoothed, share), self.observer.unexplained
        for motor in range(6):
            self.thrusts[motor] += share / 2 * (self.observer.thrusts[motor] - self.thrusts[motor])
        if self.airborne_s < SETTLING_S:
            self.usual = wrench_toward(self.usual, self.recent, blend(SETTLING_RATE, dt))
            return False

        cdef Wrench change = Wrench(self.recent.thrust - self.usual.thrust, sub(self.recent.torque, self.usual.torque))
        self.touched_down |= descending and self.resting_s > RESTING_S
        cdef bint pushed = change.thrust > FLOOR_PUSH_SHARE * self.weight and (descending or self.unloaded_s > 0)
        if self.touched_down or pushed:
            return False  # the floor is pushing, which says nothing about the motors
        cdef Vec rates = self.observer.last_rates
        self.oscillating |= self.roll_swings.update(rates.x, dt) | self.pitch_swings.update(rates.y, dt)
        self.usual = wrench_toward(self.usual, self.recent, blend(USUAL_RATE, dt))
        if self.holds_a_motor:
            for motor in range(6):
                if self.held[motor] and self._try(motor, change, dt):
                    return True
        elif not descending:
            self._measure_scatter(change, dt)
            self._measure_margin(dt)

        if self.airborne_s < LEARNING_S:
            self.at_take_off = self.usual
        cdef double leaned = hypot(
            self.usual.torque.x - self.at_take_off.torque.x, self.usual.torque.y - self.at_take_off.torque.y
        )
        leaned = larger(leaned / LEANED_SHARE, hypot(self.usual.torque.x, self.usual.torque.y) / LOPSIDED_SHARE)
        self.lopsided_s = self.lopsided_s + dt if leaned > self.weight * self.arm else 0
        self.lopsided |= self.lopsided_s > LOPSIDED_S

        motor = self._best_explanation(change)
        self.suspected_s = self.suspected_s + dt if motor >= 0 and motor == self.suspect else 0
        self.suspect = motor
        if self.suspected_s <= SUSPECT_S:
            return False
        # An arm with no rotor cannot fly. If both seem lost, the first was blamed wrongly.
        cdef int partner = self.observer.model.partner(motor)
        self.held[partner], self.health[partner] = 0, 1
        self.held[motor], self.health[motor], self.trial_s[motor] = self.thrusts[motor], 0, 0
        self.holds_a_motor, self.suspected_s = True, 0
        self.recent = self.smoothed = self.last = self.usual
        return True

    cdef void _measure_margin(self, double dt) noexcept nogil:
        """What one rotor can lift, over what the hardest-working arm lifts now: the true mass, balance and battery."""
        cdef double share = larger(dt / (self.airborne_s - SETTLING_S + dt), dt / LEARNING_S), most = 0
        cdef int arm
        for arm in range(3):
            self.hover_lifts[arm] += share * (self.observer.arm_load(arm) - self.hover_lifts[arm])
            most = larger(most, self.hover_lifts[arm])
        if self.airborne_s > LEARNING_S:
            self.motor_margin = 1 / most

    cdef Wrench _signature(self, int motor) noexcept nogil:
        """What this motor adds to the wrench when it is healthy."""
        cdef double thrusts[6]
        cdef int other
        for other in range(6):
            thrusts[other] = self.thrusts[other] * self.health[other]
        thrusts[motor] = 0
        cdef Wrench without = self.observer.model.wrench(thrusts)
        thrusts[motor] = self.thrusts[motor]
        cdef Wrench whole = self.observer.model.wrench(thrusts)
        return Wrench(whole.thrust - without.thrust, sub(whole.torque, without.torque))

    cdef bint _try(self, int motor, Wrench change, double dt) noexcept nogil:
        """Follows the health of a motor that is held. Returns whether it has just been found sound."""
        cdef Wrench signature = self._signature(motor)
        cdef bint on_trial = self.trial_s[motor] <= TRIAL_S
        cdef double surplus = self._overlap(signature, change) / (self._overlap(signature, signature) + 1e-9)
        cdef int other
        self.health[motor] += surplus * dt * (TRIAL_RATE if on_trial else HEALTH_RATE)
        self.health[motor] = clamp(self.health[motor], 0, 1.2)
        self.trial_s[motor] += dt
        if not on_trial or self.trial_s[motor] <= TRIAL_S:
            return False
        if self.health[motor] < 1 - self._least_loss(signature):
            self.lost_motor = motor + 1
            return False
        self.usual.thrust += (self.health[motor] - 1) * signature.thrust
        self.usual.torque = add_scaled(self.usual.torque, signature.torque, self.health[motor] - 1)
        self.held[motor], self.health[motor] = 0, 1
        self.recent = self.smoothed = self.last = self.usual
        self.acquittals += 1
        self.holds_a_motor = False
        for other in range(6):
            self.holds_a_motor |= self.held[other] > 0
        return True

    cdef void _measure_scatter(self, Wrench change, double dt) noexcept nogil:
        """How much each part of the wrench varies on sound rotors. A loss itself must not count."""
        cdef double share = larger(dt / (self.airborne_s - SETTLING_S + 0.3), dt / LEARNING_S), square
        cdef double* scatter = <double*>&self.scatter
        cdef double[4] levers = [1, self.arm, self.arm, self.yaw_arm]
        cdef int part
        for part in range(4):
            square = smaller((<double*>&change)[part] ** 2, 9 * scatter[part])
            scatter[part] += share * (square - scatter[part])
            scatter[part] = larger(scatter[part], (LEAST_SCATTER * self.weight * levers[part]) ** 2)

    cdef double _least_loss(self, Wrench signature) noexcept nogil:
        """The share of a rotor's thrust that stands out of the scatter."""
        return clamp(SCATTERS / sqrt(self._overlap(signature, signature) + 1e-9), LOST_SHARE, MOST_LOST_SHARE)

    cdef int _best_explanation(self, Wrench change) noexcept nogil:
        """The motor whose loss accounts for the recent change, or -1."""
        if change.thrust > -LEAST_LOSS * self.weight / 2:
            return -1
        cdef double best = LEAST_FIT * self._overlap(change, change), size, lost
        cdef Wrench signature
        cdef int motor, found = -1
        for motor in range(6):
            signature = self._signature(motor)
            size = self._overlap(signature, signature)
            lost = -self._overlap(signature, change) / (size + 1e-9)
            if lost > 0 and lost * lost * size > best:
                best = lost * lost * size
                found = motor if lost > self._least_loss(signature) and not self.held[motor] else -1
                found = found if lost * signature.thrust > LEAST_LOSS * self.weight else -1
        return found

    cdef double _overlap(self, Wrench a, Wrench b) noexcept nogil:
        """A dot product in which each part counts by how little it scatters."""
        return a.thrust * b.thrust / self.scatter.thrust + dot(a.torque, over(b.torque, self.scatter.torque))
