"""Bounded allocation over a Y6's six rotors: roll and pitch first, then thrust, then yaw.

Three arms make this solvable exactly, with no iteration. Roll, pitch and thrust fix what each arm lifts;
yaw only decides how an arm splits that between its two rotors.

A motor's "thrust" here is what its rotor would give alone. The lower one gives less, by the coaxial loss.
"""

from math import radians

from libc.math cimport INFINITY, cos, sin, sqrt

from controller._algebra cimport clamp, larger, smaller, tuple_of, vec, vec_of

from params.profile import ARM_BEARINGS_DEG


cdef class Mixer:
    def __init__(self, profile, dead=()):
        if not set(dead) <= {1, 2, 3, 4, 5, 6}:
            raise ValueError("motors are numbered 1 to 6")
        self.dead = [number in dead for number in range(1, 7)]
        self.calibrate(profile)

    def calibrate(self, profile):
        rotor = profile.rotor
        for index, (name, bearing) in enumerate(ARM_BEARINGS_DEG.items()):
            levels = {motor.upper: number for number, motor in enumerate(profile.motors) if motor.arm == name}
            self.arms[index] = Arm(
                x=profile.arm_m * cos(radians(bearing)),
                y=profile.arm_m * sin(radians(bearing)),
                upper=levels[True],
                lower=levels[False],
                yaw_per_newton=rotor.yaw_torque_m * (-1 if profile.motors[levels[True]].clockwise else 1),
            )
        self.max_thrust = rotor.max_thrust_n
        self.coaxial_loss = rotor.coaxial_loss
        self.curve = rotor.thrust_curve
        self.spin_min = rotor.spin_min
        self.spin_range = rotor.spin_max - rotor.spin_min
        self.newtons_per_torque = 2 / (3 * profile.arm_m**2)

    cdef void _share_among_arms(self, Wrench wanted, double* lifts) noexcept nogil:
        cdef double tilting[3]  # what each arm must lift above the mean, for the roll and pitch torque
        cdef double most[3]
        cdef double lowest_mean = -INFINITY, highest_mean = INFINITY
        cdef double best = INFINITY, excess, lift, miss
        cdef int arm, idle, full, free
        cdef Arm* a
        for arm in range(3):
            a = &self.arms[arm]
            tilting[arm] = self.newtons_per_torque * (a.x * wanted.torque.y - a.y * wanted.torque.x)
            most[arm] = self.max_thrust * (2 - self.dead[a.upper] - self.dead[a.lower])
            if not (self.dead[a.upper] or self.dead[a.lower]):
                most[arm] -= self.max_thrust * self.coaxial_loss
            lowest_mean = larger(lowest_mean, -tilting[arm])
            highest_mean = smaller(highest_mean, most[arm] - tilting[arm])
        if lowest_mean <= highest_mean:
            for arm in range(3):
                lifts[arm] = tilting[arm] + clamp(wanted.thrust * (1.0 / 3), lowest_mean, highest_mean)
            return
        # The torque is out of reach. The nearest one has an arm idle and another at full thrust.
        lifts[0] = lifts[1] = lifts[2] = 0
        for idle in range(3):
            for full in range(3):
                if idle == full:
                    continue
                free = 3 - idle - full
                excess = most[full] - tilting[full] - tilting[idle]
                lift = clamp(tilting[free] + excess / 2, 0, most[free])
                miss = tilting[idle] ** 2 + (most[full] - tilting[full]) ** 2 + (lift - tilting[free]) ** 2
                miss -= (excess + lift - tilting[free]) ** 2 / 3
                if miss < best:
                    best = miss
                    lifts[idle], lifts[full], lifts[free] = 0, most[full], lift

    cdef void allocate(self, Wrench wanted, double* thrusts) noexcept nogil:
        cdef double lifts[3]
        cdef double least[3]  # the upper rotor's range, and its share when both rotors lift alike
        cdef double most[3]
        cdef double even[3]
        cdef double furthest[3]
        cdef double missing = wanted.torque.z, available = 0, share, upper
        cdef int arm
        cdef Arm* a
        self._share_among_arms(wanted, lifts)
        for arm in range(3):
            a = &self.arms[arm]
            most[arm] = 0 if self.dead[a.upper] else smaller(lifts[arm], self.max_thrust)
            least[arm] = most[arm]
            if not self.dead[a.lower]:
                least[arm] = clamp((lifts[arm] - self.max_thrust) / (1 - self.coaxial_loss), 0, most[arm])
            even[arm] = clamp(lifts[arm] / 2, least[arm], most[arm])
            missing -= a.yaw_per_newton * (2 * even[arm] - lifts[arm])
        for arm in range(3):
            a = &self.arms[arm]
            furthest[arm] = most[arm] if missing * a.yaw_per_newton > 0 else least[arm]
            available += 2 * a.yaw_per_newton * (furthest[arm] - even[arm])
        share = smaller(missing / available, 1) if available != 0 else 0
        for arm in range(3):
            a = &self.arms[arm]
            upper = even[arm] + share * (furthest[arm] - even[arm])
            thrusts[a.upper] = clamp(upper, 0, self.max_thrust)
            thrusts[a.lower] = clamp(lifts[arm] - upper * (1 - self.coaxial_loss), 0, self.max_thrust)
            if self.dead[a.lower]:
                thrusts[a.lower] = 0

    cdef Wrench wrench(self, const double* thrusts) noexcept nogil:
        cdef Wrench total
        cdef double upper, lower
        cdef int arm
        cdef Arm* a
        total.thrust, total.torque = 0, vec(0, 0, 0)
        for arm in range(3):
            a = &self.arms[arm]
            upper = 0 if self.dead[a.upper] else thrusts[a.upper]
            lower = 0 if self.dead[a.lower] else larger(thrusts[a.lower] - self.coaxial_loss * upper, 0)
            total.thrust += upper + lower
            total.torque.x -= a.y * (upper + lower)
            total.torque.y += a.x * (upper + lower)
            total.torque.z += a.yaw_per_newton * (upper - lower)
        return total

    cdef int partner(self, int motor) noexcept nogil:
        cdef int arm = 0
        while motor != self.arms[arm].upper and motor != self.arms[arm].lower:
            arm += 1
        return self.arms[arm].upper + self.arms[arm].lower - motor

    cdef double output_for(self, double thrust) noexcept nogil:
        """The inverse of ArduPilot's thrust curve, as a share of the PWM range. This form holds at curve 0 too."""
        cdef double share = thrust / self.max_thrust, linear = 1 - self.curve
        cdef double root = linear + sqrt(linear * linear + 4 * self.curve * share)
        return self.spin_min + (2 * self.spin_range * share / root if share > 0 else 0)

    cdef double thrust_at(self, double output) noexcept nogil:
        cdef double spin = clamp((output - self.spin_min) / self.spin_range, 0, 1)
        return self.max_thrust * spin * (1 - self.curve + self.curve * spin)

    def thrusts_for(self, double thrust_n, torque_frd_nm):
        """The six motors' thrusts in newtons, in ArduPilot's order."""
        cdef double thrusts[6]
        self.allocate(Wrench(thrust_n, vec_of(torque_frd_nm)), thrusts)
        return tuple(thrusts)

    def wrench_of(self, thrusts_n):
        """Thrust, then roll, pitch and yaw torque, of six motor thrusts."""
        cdef double thrusts[6]
        thrusts = list(thrusts_n)
        cdef Wrench total = self.wrench(thrusts)
        return (total.thrust, *tuple_of(total.torque))

    def output_of(self, double thrust_n):
        """The output, from 0 at the least PWM to 1 at the most, that gives one motor this thrust."""
        return self.output_for(clamp(thrust_n, 0, self.max_thrust))
