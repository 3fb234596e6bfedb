"""Estimates the force and torque that the model does not explain: gusts, drag, a wrong mass, an off-centre load.

It works from the outputs that the autopilot reports, so it stays right whoever is driving the motors.
"""

from controller._algebra cimport (
    Axes, add, add_scaled, axes_of, blend, capped, cross, scale, sub, times, to_body, to_world, toward, vec, vec_of,
)

from params.profile import GRAVITY_MPS2

cdef double BIAS_RATE = 0.7  # rad/s: slower than the autopilot's estimator, whose velocity is the yardstick
cdef double BIAS_CAP_MPS2 = 1.0


cdef class Observer:
    def __init__(self, profile, Mixer mixer not None):
        self.mixer = mixer
        self.mass = profile.mass_kg
        self.gravity = GRAVITY_MPS2
        self.inertia = vec_of(profile.inertia_kgm2)
        self.rotor_rate = 1 / profile.rotor.lag_s
        self.force_rate = profile.gains.force_observer
        self.torque_rate = profile.gains.torque_observer

    cdef void update(self, const State* state, Vec specific_force, const double* outputs, double dt) noexcept nogil:
        cdef Axes body = axes_of(state.attitude)
        cdef int motor
        if not self.started:
            self.last_velocity, self.last_rates, self.started = state.velocity, state.rates, True

        # The accelerometer is quick but biased; the estimator's velocity is slow but right.
        specific_force = sub(specific_force, self.accelerometer_bias)
        self.acceleration = add(to_world(body, specific_force), vec(0, 0, self.gravity))
        cdef Vec overstated = sub(scale(self.acceleration, dt), sub(state.velocity, self.last_velocity))
        self.accelerometer_bias = capped(
            add_scaled(self.accelerometer_bias, to_body(body, overstated), BIAS_RATE), BIAS_CAP_MPS2
        )

        # The IMU's filter delays it by about half a period, so it is set against the wrench of a period ago.
        cdef Vec force = add(scale(specific_force, self.mass), vec(0, 0, self.wrench.thrust))
        cdef Vec torque = scale(times(self.inertia, sub(state.rates, self.last_rates)), 1 / dt)
        torque = add(torque, cross(state.rates, times(self.inertia, state.rates)))
        self.unexplained = Wrench(-force.z, sub(torque, self.wrench.torque))
        self.disturbance.force = toward(self.disturbance.force, to_world(body, force), blend(self.force_rate, dt))
        self.disturbance.torque = toward(self.disturbance.torque, self.unexplained.torque, blend(self.torque_rate, dt))
        self.last_velocity, self.last_rates = state.velocity, state.rates

        cdef double share = blend(self.rotor_rate, dt)
        for motor in range(6):
            self.thrusts[motor] += share * (self.applied[motor] - self.thrusts[motor])
            self.applied[motor] = self.mixer.thrust_at(outputs[motor])
        self.wrench = self.mixer.wrench(self.thrusts)
