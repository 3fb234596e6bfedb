"""Estimates the force and torque that the model does not explain: gusts, drag, a wrong mass, an off-centre load.

It works from the outputs that the autopilot reports, so it stays right whoever is driving the motors.
"""

from controller._algebra cimport (
    Axes, add, add_scaled, axes_of, blend, cross, dot, larger, over, scale, sub, times, toward, tuple_of, vec, vec_of,
)

from params.ardupilot.vehicle import filter_delay_s
from params.profile import GRAVITY_MPS2

cdef double SMOOTHING_RATE = 100.0  # rad/s; what the rotors shake into the IMU must not come back to the rotors
cdef double QUIET_NOISE = 0.03  # m/s per root second, up to which the force is followed at its full bandwidth
cdef double RATES_RATE = 150.0
cdef double ALLOWED_FOR_S = 0.003  # of a filter's delay; the model's wrench and the link's delay hold this much already


cdef class DisturbanceObserver:
    def __init__(self, profile):
        self.model = Mixer(profile)
        self.health = [1] * 6
        self.mass = profile.mass_kg
        self.gravity = GRAVITY_MPS2
        self.inertia = vec_of(profile.inertia_kgm2)
        self.rotor_rate = 1 / profile.rotor.lag_s
        gains = profile.scaled_gains
        self.force_rate, self.torque_rate = gains.force_observer, gains.torque_observer
        self.trend_rate = gains.force_trend  # fed forward, so that the tilt meets a gust as it builds

    def set_filters(self, double gyro_hz, double accelerometer_hz):
        """Takes `INS_GYRO_FILTER` and `INS_ACCEL_FILTER`, of which 0 means none."""
        self.gyro_delay = larger(filter_delay_s(gyro_hz) - ALLOWED_FOR_S, 0)
        self.accelerometer_delay = larger(filter_delay_s(accelerometer_hz) - ALLOWED_FOR_S, 0)

    cdef void update(self, const State* state, Vec acceleration, const double* outputs, double dt) noexcept nogil:
        cdef Axes body = axes_of(state.attitude)
        cdef int motor
        if not self.started:
            self.last_rates, self.rates, self.started = state.rates, state.rates, True
        self.acceleration = acceleration

        cdef Wrench felt = self.wrench
        cdef int pole
        for pole in range(2):
            self.felt[pole].thrust += (felt.thrust - self.felt[pole].thrust) * dt / (dt + self.accelerometer_delay / 2)
            self.felt[pole].torque = toward(self.felt[pole].torque, felt.torque, dt / (dt + self.gyro_delay / 2))
            felt = self.felt[pole]
        acceleration.z -= self.gravity
        cdef Vec force = add_scaled(scale(acceleration, self.mass), body.z, felt.thrust)
        cdef Vec torque = scale(times(self.inertia, sub(state.rates, self.last_rates)), 1 / dt)
        torque = add(torque, cross(state.rates, times(self.inertia, state.rates)))
        self.unexplained = Wrench(-dot(force, body.z), sub(torque, felt.torque))
        for pole in range(2):
            force = self.smooth_force[pole] = toward(self.smooth_force[pole], force, blend(SMOOTHING_RATE, dt))
        cdef Vec change = scale(sub(force, self.disturbance.force), blend(self.slowing * self.force_rate, dt))
        self.disturbance.force = add(self.disturbance.force, change)
        change = scale(change, 1 / dt)
        cdef double trend_share = blend(self.slowing * self.trend_rate, dt)
        self.disturbance.force_rate = toward(self.disturbance.force_rate, change, trend_share)
        self.disturbance.torque = toward(self.disturbance.torque, self.unexplained.torque, blend(self.torque_rate, dt))
        self.last_rates = state.rates
        # The model carries the fast part of the rates, so that smoothing them costs no delay.
        self.rates = add_scaled(self.rates, over(add(felt.torque, self.disturbance.torque), self.inertia), dt)
        self.rates = toward(self.rates, state.rates, blend(RATES_RATE, dt))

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

    cdef void allow_for_noise(self, double noise) noexcept nogil:
        """The force is fed forward into the tilt, so an accelerometer's noise would rock the vehicle."""
        self.slowing = QUIET_NOISE / larger(noise, QUIET_NOISE)

    cdef void set_health(self, const double* health) noexcept nogil:
        cdef int motor
        for motor in range(6):
            self.health[motor] = health[motor]

    cdef void restart(self, Wrench usual) noexcept nogil:
        """The model has changed at a stroke, so the estimates go back to what is `usual`."""
        self.disturbance.torque = usual.torque
        self.disturbance.force.z, self.disturbance.force_rate = -usual.thrust, vec(0, 0, 0)
        self.smooth_force[0] = self.smooth_force[1] = self.disturbance.force
        self.wrench = self.felt[0] = self.felt[1] = self.wrench_of(self.thrusts)

    @property
    def estimate(self):
        """The force and its rate, in the world, and the torque, in the body."""
        cdef Disturbance now = self.disturbance
        return tuple_of(now.force), tuple_of(now.force_rate), tuple_of(now.torque)
