"""Tells from the vehicle's own motion that a motor has failed, or that the floor is carrying it.

A failing rotor takes thrust, tilt torque and yaw torque away together, in proportions that only that rotor has.
A gust, a wrong inertia or a knock changes some of them alone, and so fits no rotor.
"""

from libc.math cimport hypot

from controller._algebra cimport blend, sub
from controller._records cimport wrench_toward

from params.profile import GRAVITY_MPS2

cdef double RECENT_RATE = 50.0  # rad/s
cdef double USUAL_RATE = 0.7, SETTLING_RATE = 15.0
cdef double SETTLING_S = 0.25  # after lift-off, to learn what a wrong mass or an off-centre load leaves unexplained
cdef double LOST_SHARE = 0.3  # of the rotor's thrust; a motor this weak is stopped like a dead one
cdef double LEAST_LOSS = 0.06  # of the weight, to stand clear of the noise
cdef double LEAST_FIT = 0.8  # the share of the change, squared, that the rotor must account for
cdef double CONFIRM_S = 0.009
cdef double LOPSIDED_SHARE = 0.15  # of weight times arm: a motor that fades too slowly to be named, or a shifted load
cdef double LOPSIDED_S = 0.3
cdef double FLOOR_PUSH_SHARE = 0.15  # of the weight
cdef double RESTING_MPS = 0.3, RESTING_MPS2 = 2, RESTING_S = 0.08
cdef double RESTING_THRUST = 0.6  # of the hover thrust; with so little, a vehicle in the air would be falling


cdef class FaultDetector:
    def __init__(self, profile, DisturbanceObserver observer not None):
        self.observer = observer
        self.weight = profile.mass_kg * GRAVITY_MPS2
        self.arm, self.yaw_arm = profile.arm_m, profile.rotor.yaw_torque_m

    cdef void reset(self) noexcept nogil:
        self.airborne_s = self.suspected_s = self.lopsided_s = self.resting_s = 0
        self.lost_motor = 0
        self.lopsided = self.touched_down = False
        self.recent = self.usual = self.observer.unexplained

    cdef bint update(self, const State* state, bint descending, double dt) noexcept nogil:
        """Returns whether `lost_motor` has just been named."""
        cdef int motor
        cdef double share = blend(RECENT_RATE, dt)
        self.airborne_s += dt
        self.recent = wrench_toward(self.recent, self.observer.unexplained, share)
        for motor in range(6):
            self.thrusts[motor] += share * (self.observer.thrusts[motor] - self.thrusts[motor])
        if self.airborne_s < SETTLING_S:
            self.usual = wrench_toward(self.usual, self.recent, blend(SETTLING_RATE, dt))
            return False

        cdef bint resting = (
            descending
            and self.observer.wrench.thrust < RESTING_THRUST * (self.weight - self.usual.thrust)
            and abs(state.velocity.z) < RESTING_MPS
            and abs(self.observer.acceleration.z) < RESTING_MPS2
        )
        self.resting_s = self.resting_s + dt if resting else 0
        self.touched_down = self.touched_down or self.resting_s > RESTING_S
        cdef double push = self.recent.thrust - self.usual.thrust
        if self.touched_down or (descending and push > FLOOR_PUSH_SHARE * self.weight):
            return False  # the floor is pushing, which says nothing about the motors

        self.usual = wrench_toward(self.usual, self.recent, blend(USUAL_RATE, dt))
        cdef bint leaning = hypot(self.usual.torque.x, self.usual.torque.y) > LOPSIDED_SHARE * self.weight * self.arm
        self.lopsided_s = self.lopsided_s + dt if leaning else 0
        self.lopsided = self.lopsided or self.lopsided_s > LOPSIDED_S

        motor = self._best_explanation()
        self.suspected_s = self.suspected_s + dt if motor >= 0 and motor == self.suspect else 0
        self.suspect = motor
        if self.suspected_s <= CONFIRM_S:
            return False
        self.lost_motor, self.suspected_s, self.recent = motor + 1, 0, self.usual
        return True

    cdef int _best_explanation(self) noexcept nogil:
        """The motor whose loss accounts for the recent change, or -1."""
        cdef Wrench change = Wrench(self.recent.thrust - self.usual.thrust, sub(self.recent.torque, self.usual.torque))
        if change.thrust > -LEAST_LOSS * self.weight / 2:
            return -1
        cdef Wrench whole = self.observer.model.wrench(self.thrusts), loss
        cdef double kept, size, overlap, best = LEAST_FIT * self._overlap(change, change)
        cdef int motor, found = -1
        for motor in range(6):
            kept, self.thrusts[motor] = self.thrusts[motor], 0
            loss = self.observer.model.wrench(self.thrusts)
            self.thrusts[motor] = kept
            loss = Wrench(loss.thrust - whole.thrust, sub(loss.torque, whole.torque))
            size, overlap = self._overlap(loss, loss), self._overlap(loss, change)
            if size > 0 and overlap > LOST_SHARE * size and -loss.thrust * overlap > LEAST_LOSS * self.weight * size:
                if overlap * overlap > best * size:
                    best, found = overlap * overlap / size, motor
        return found

    cdef double _overlap(self, Wrench a, Wrench b) noexcept nogil:
        """A dot product with every torque in the newtons of rotor thrust that would cause it."""
        return (
            a.thrust * b.thrust
            + (a.torque.x * b.torque.x + a.torque.y * b.torque.y) / self.arm**2
            + a.torque.z * b.torque.z / self.yaw_arm**2
        )
