"""Estimates the force and torque that the model does not explain: gusts, drag, a wrong mass, an off-centre load.

It works from the outputs that the autopilot reports, so it stays right whoever is driving the motors.
"""

from controller._algebra cimport (
    Axes, add, add_scaled, axes_of, blend, cross, dot, scale, sub, times, toward, tuple_of, vec, vec_of,
)

from params.profile import GRAVITY_MPS2

cdef double TREND_RATE = 20.0  # rad/s; the force's trend is fed forward, so that the tilt meets a gust as it builds


cdef class DisturbanceObserver:
    def __init__(self, profile):
        self.model = Mixer(profile)
        self.health = [1] * 6
        self.mass = profile.mass_kg
        self.gravity = GRAVITY_MPS2
        self.inertia = vec_of(profile.inertia_kgm2)
        self.rotor_rate = 1 / profile.rotor.lag_s
        self.force_rate = profile.gains.force_observer
        self.torque_rate = profile.gains.torque_observer

    cdef void update(self, const State* state, Vec acceleration, const double* outputs, double dt) noexcept nogil:
        cdef Axes body = axes_of(state.attitude)
        cdef int motor
        if not self.started:
            self.last_rates, self.started = state.rates, True
        self.acceleration = acceleration

        # The IMU's filter delays it by about half a period, so it is set against the wrench of a period ago.
        acceleration.z -= self.gravity
        cdef Vec force = add_scaled(scale(acceleration, self.mass), body.z, self.wrench.thrust)
        cdef Vec torque = scale(times(self.inertia, sub(state.rates, self.last_rates)), 1 / dt)
        torque = add(torque, cross(state.rates, times(self.inertia, state.rates)))
        self.unexplained = Wrench(-dot(force, body.z), sub(torque, self.wrench.torque))
        cdef Vec change = scale(sub(force, self.disturbance.force), blend(self.force_rate, dt))
        self.disturbance.force = add(self.disturbance.force, change)
        self.disturbance.force_rate = toward(self.disturbance.force_rate, scale(change, 1 / dt), blend(TREND_RATE, dt))
        self.disturbance.torque = toward(self.disturbance.torque, self.unexplained.torque, blend(self.torque_rate, dt))
        self.last_rates = state.rates

        cdef double share = blend(self.rotor_rate, dt)
        for motor in range(6):
            self.thrusts[motor] += share * (self.applied[motor] - self.thrusts[motor])
            self.applied[motor] = self.model.thrust_at(outputs[motor])
        self.wrench = self.wrench_of(self.thrusts)

    cdef Wrench wrench_of(self, const double* thrusts) noexcept nogil:
        cdef double given[6]
        cdef int motor
        for motor in range(6):
            given[motor] = thrusts[motor] * self.health[motor]
        return self.model.wrench(given)

    cdef double arm_load(self, int arm) noexcept nogil:
        """The share of its full output that one rotor would need, to lift what this arm lifts."""
        cdef double upper = self.thrusts[self.model.arms[arm].upper], lower = self.thrusts[self.model.arms[arm].lower]
        return (upper * (1 - self.model.coaxial_loss) + lower) / self.model.max_thrust

    cdef void set_health(self, const double* health) noexcept nogil:
        cdef int motor
        for motor in range(6):
            self.health[motor] = health[motor]

    cdef void restart(self, Wrench usual) noexcept nogil:
        """The model has changed at a stroke, so the estimates go back to what is `usual`."""
        self.disturbance.torque = usual.torque
        self.disturbance.force.z, self.disturbance.force_rate = -usual.thrust, vec(0, 0, 0)
        self.wrench = self.wrench_of(self.thrusts)

    @property
    def estimate(self):
        """The force and its rate, in the world, and the torque, in the body."""
        cdef Disturbance now = self.disturbance
        return tuple_of(now.force), tuple_of(now.force_rate), tuple_of(now.torque)
