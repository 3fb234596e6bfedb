"""Tells from the vehicle's own motion that a motor has failed, that it oscillates, or that the floor is carrying it.

A failing rotor takes thrust, tilt torque and yaw torque away together, in proportions that only that rotor has.
A gust, a wrong inertia or a knock changes some of them alone, and so fits no rotor.

The other five must take over within milliseconds, which is too soon to be sure. So a suspect is never switched off. It
keeps its command while its health is measured, and one that proves sound goes back into the mixer.
"""

from libc.math cimport NAN, hypot, sqrt

from controller._algebra cimport Vec, add_scaled, blend, clamp, dot, larger, norm, over, smaller, sub, vec
from controller._records cimport wrench_toward

from params import thresholds
from params.profile import GRAVITY_MPS2

cdef double RECENT_RATE = 90.0  # rad/s, of each of two poles
cdef double USUAL_RATE = 0.7, SLOW_RATE = 4.0
cdef double SETTLING_S = 0.3  # after lift-off, to learn what a wrong mass or an off-centre load leaves unexplained
cdef double UNSURE_S = 1.2, SURE_LOSS = 0.11  # until then that is roughly known: a loss must be this much of the weight
cdef double LEARNING_S = 3.0  # and to learn the scatter and the hover
cdef double LOST_SHARE = thresholds.MOTOR_LOST_SHARE, MOST_LOST_SHARE = 0.65
cdef double SCATTERS = 5.0, LEAST_SCATTERS = 4.0  # by which a partial loss must stand out, and any loss
cdef double FIRST_SCATTER = 0.03, LEAST_SCATTER = 0.012  # of the weight
cdef double LEAST_LOSS = 0.06  # of the weight, to stand clear of the noise
cdef double LEAST_FIT = 0.8  # the share of the change, squared, that the rotor must account for
cdef double LEAST_TILT = 0.6  # of what the loss should cause
cdef double VERDICT_SHARE = 0.7  # of the loss that raises suspicion, because a trial averages the scatter down
cdef double SUSPECT_S = 0.009
cdef double TRIAL_S = thresholds.MOTOR_TRIAL_S
# Of weight times arm, since the take-off and in all: a motor that fades too slowly to be named, or a shifted load
cdef double LEANED_SHARE = 0.15, LOPSIDED_SHARE = 0.22, LOPSIDED_S = 0.3
cdef double FLOOR_PUSH_SHARE = 0.15  # of the weight
cdef double PROPPED_MPS = 0.15, PROPPED_S = 0.35  # a descent is twice as fast at the least
cdef double HIGH_TOUCHDOWN_S = thresholds.HIGH_TOUCHDOWN_S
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
        self.trial = MotorTrial()
        self.reset()

    cdef void reset(self) noexcept nogil:
        cdef int motor
        self.airborne_s = self.suspected_s = self.lopsided_s = self.propped_s = 0
        self.lost_motor, self.motor_margin = 0, NAN
        self.lopsided = self.oscillating = self.touched_down = False
        cdef double first = (FIRST_SCATTER * self.weight) ** 2
        self.scatter = Wrench(first, vec(first * self.arm**2, first * self.arm**2, first * self.yaw_arm**2))
        self.usual = Wrench(0, vec(0, 0, 0))
        for motor in range(6):
            self.kept[motor], self.known[motor] = 0, 1
        self.trial.suspect = -1
        self._hold()

    cdef void sense(self, double sink, double dt) noexcept nogil:
        """For every sample, on the ground too."""
        self._filter(dt)
        self.sink += blend(SLOW_RATE, dt) * (sink - self.sink)
        self.climb_acceleration += blend(RESTING_RATE, dt) * (-self.observer.acceleration.z - self.climb_acceleration)
        cdef bint unloaded = self.observer.wrench.thrust < RESTING_THRUST * (self.weight - self.usual.thrust)
        self.unloaded_s = self.unloaded_s + dt if unloaded else 0
        self.resting_s = self.resting_s + dt if unloaded and abs(self.climb_acceleration) < RESTING_MPS2 else 0

    cdef bint update(self, bint descending, bint near_floor, double dt) noexcept nogil:
        """Returns whether a motor has just left the mixer or come back, so that the observer's estimate is stale."""
        self.airborne_s += dt
        if self.airborne_s < SETTLING_S:
            self.usual = wrench_toward(self.usual, self.recent, dt / self.airborne_s)
            return False

        cdef Wrench change = _plus(self.recent, self.usual, -1)
        cdef bint pushed = change.thrust > FLOOR_PUSH_SHARE * self.weight and (descending or self.unloaded_s > 0)
        # On a stair, one foot takes a part of the weight and the controller holds the vehicle level on it.
        cdef bint propped = descending and (pushed or self.propped_s > 0) and self.sink < PROPPED_MPS
        self.propped_s = self.propped_s + dt if propped and self.has_sunk else 0
        self.has_sunk = descending and (self.has_sunk or self.sink > 1.5 * PROPPED_MPS)
        cdef double carried_s = larger(self.resting_s - RESTING_S, self.propped_s - PROPPED_S)
        self.touched_down |= descending and carried_s > (0 if near_floor else HIGH_TOUCHDOWN_S)
        if self.touched_down or pushed:
            return False  # the floor is pushing, which says nothing about the motors
        if self.trial.suspect >= 0:
            return self._go_on_with_trial(change, dt)

        cdef Vec rates = self.observer.last_rates
        self.oscillating |= self.roll_swings.update(rates.x, dt) | self.pitch_swings.update(rates.y, dt)
        self.usual = wrench_toward(self.usual, self.recent, larger(blend(USUAL_RATE, dt), dt / self.airborne_s))
        self._measure_scatter(change, dt)
        self._check_balance(dt)
        if not (descending or self.holds_a_motor):
            self._measure_margin(dt)

        cdef int motor = self._best_explanation(change)
        self.suspected_s = self.suspected_s + dt if motor >= 0 and motor == self.candidate else 0
        self.candidate = motor
        if self.suspected_s <= SUSPECT_S:
            return False
        cdef Wrench signature = self._signature(motor, self.thrusts)
        self.suspected_s, self.before = 0, self.slow_thrusts
        self.trial.begin(motor, change, self._overlap(signature, signature))
        self._hold()
        return True

    cdef void _filter(self, double dt) noexcept nogil:
        """Renews `recent`, as if the motor on trial were sound: its evidence must not depend on the verdict so far."""
        cdef Wrench newest = self.observer.unexplained, signature
        cdef double share = blend(RECENT_RATE, dt), assumed
        cdef int motor = self.trial.suspect
        if motor >= 0:
            signature, assumed = self._signature(motor, self.observer.thrusts), self.health[motor] - self.known[motor]
            newest = _plus(newest, signature, assumed)
        # The rotors' tones lie near half the sample rate, where the mean of two samples cancels them.
        self.smoothed = wrench_toward(self.smoothed, wrench_toward(self.last, newest, 0.5), share)
        self.recent, self.last = wrench_toward(self.recent, self.smoothed, share), newest
        for motor in range(6):
            self.thrusts[motor] += share / 2 * (self.observer.thrusts[motor] - self.thrusts[motor])
            self.slow_thrusts[motor] += blend(SLOW_RATE, dt) * (self.thrusts[motor] - self.slow_thrusts[motor])

    cdef bint _go_on_with_trial(self, Wrench change, double dt) noexcept nogil:
        cdef double overlaps[6]
        cdef double sizes[6]
        cdef Wrench signature
        cdef int motor, was = self.trial.suspect
        for motor in range(6):
            signature = self._signature(motor, self.thrusts)
            overlaps[motor], sizes[motor] = self._overlap(signature, change), self._overlap(signature, signature)
        self.trial.update(change, overlaps, sizes, dt)
        self._hold()
        if self.trial.age_s < TRIAL_S:
            return self.trial.suspect != was

        motor, self.trial.suspect = self.trial.suspect, -1
        signature = self._signature(motor, self.thrusts)
        cdef double loss = self.known[motor] - self.health[motor]
        # Leaving the ground effect takes thrust away, and a wrong inertia yaw torque, but neither tilts the vehicle.
        cdef Vec tilt = vec(signature.torque.x, signature.torque.y, 0)
        cdef bint tilts = -dot(tilt, self.trial.change.torque) > LEAST_TILT * loss * dot(tilt, tilt)
        cdef bint is_sure = self.airborne_s > UNSURE_S + TRIAL_S or loss * signature.thrust > SURE_LOSS * self.weight
        if tilts and is_sure and loss > larger(VERDICT_SHARE * self._least_loss(signature), LOST_SHARE):
            self.lost_motor, self.known[motor], self.kept[motor] = motor + 1, self.health[motor], self.held[motor]
            self.recent = self.smoothed = self.last = self.usual
            self._hold()
            return False
        self.usual = _plus(self.usual, self.trial.change, 1)
        self.acquittals += 1
        self._hold()
        return True

    cdef void _hold(self) noexcept nogil:
        """Takes out of the mixer the motors that have failed, and the one on trial."""
        cdef int motor, suspect = self.trial.suspect
        self.health, self.held = self.known, self.kept
        if suspect >= 0:
            self.health[suspect] = clamp(self.known[suspect] - self.trial.loss(), 0, 1)
            self.held[suspect] = self.kept[suspect] or larger(self.before[suspect], LEAST_LOSS * self.weight)
        self.holds_a_motor = False
        for motor in range(6):
            if self.held[motor] and self.held[self.observer.model.partner(motor)] and motor + 1 == self.lost_motor:
                self.held[motor] = 0  # an arm needs one rotor in the mixer, so the one blamed before gets another try
            self.holds_a_motor |= self.held[motor] > 0

    cdef void _check_balance(self, double dt) noexcept nogil:
        if self.airborne_s < LEARNING_S:
            self.at_take_off = self.usual
        cdef Vec whole = self.usual.torque, since = sub(whole, self.at_take_off.torque)
        whole.z *= self.arm / self.yaw_arm  # a load can hide the tilt of a motor that never started, but not its yaw
        cdef double leaned = larger(hypot(since.x, since.y) / LEANED_SHARE, norm(whole) / LOPSIDED_SHARE)
        cdef bint leans = leaned > self.weight * self.arm and self.airborne_s > UNSURE_S
        self.lopsided_s = self.lopsided_s + dt if leans else 0
        self.lopsided |= self.lopsided_s > LOPSIDED_S

    cdef void _measure_margin(self, double dt) noexcept nogil:
        """What one rotor can lift, over what the hardest-working arm lifts now: the true mass, balance and battery."""
        cdef double share = larger(dt / (self.airborne_s - SETTLING_S + dt), dt / LEARNING_S), most = 0
        cdef int arm
        for arm in range(3):
            self.hover_lifts[arm] += share * (self.observer.arm_load(arm) - self.hover_lifts[arm])
            most = larger(most, self.hover_lifts[arm])
        if self.airborne_s > LEARNING_S:
            self.motor_margin = 1 / most

    cdef Wrench _signature(self, int motor, const double* thrusts) noexcept nogil:
        """What this motor adds to the wrench when it is sound."""
        cdef double given[6]
        cdef int other
        for other in range(6):
            given[other] = thrusts[other] * self.known[other]
        given[motor] = 0
        cdef Wrench without = self.observer.model.wrench(given)
        given[motor] = thrusts[motor]
        return _plus(self.observer.model.wrench(given), without, -1)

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
        cdef bint stands_out
        for motor in range(6):
            signature = self._signature(motor, self.thrusts)
            size = self._overlap(signature, signature)
            lost = -self._overlap(signature, change) / (size + 1e-9)
            if lost > 0 and self.known[motor] > LOST_SHARE and lost * lost * size > best:
                best = lost * lost * size
                stands_out = lost > self._least_loss(signature) and best > LEAST_SCATTERS**2
                found = motor if stands_out and lost * signature.thrust > LEAST_LOSS * self.weight else -1
        return found

    cdef double _overlap(self, Wrench a, Wrench b) noexcept nogil:
        """A dot product in which each part counts by how little it scatters."""
        return a.thrust * b.thrust / self.scatter.thrust + dot(a.torque, over(b.torque, self.scatter.torque))


cdef inline Wrench _plus(Wrench a, Wrench b, double factor) noexcept nogil:
    return Wrench(a.thrust + factor * b.thrust, add_scaled(a.torque, b.torque, factor))
