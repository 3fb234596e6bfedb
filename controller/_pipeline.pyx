"""From the estimate and a setpoint to a command: prediction over the link's delay, shaper, SE(3) law and mixer."""

from controller._algebra cimport (
    Vec, add, add_scaled, axes_of, blend, capped_level, clamp, compose, larger, norm, over, scale, small_turn, smaller,
    sub, to_body, tuple_of, upright_attitude, vec, vec_of, yaw_of,
)
from controller._records cimport wrench_toward
from controller._se3 cimport Demand

from params.profile import GRAVITY_MPS2

cdef double RUNDOWN_S = 0.25  # from touchdown to idle


cdef class Pipeline:
    """`delay_s` runs from the instant of a state to the instant that the command made from it reaches the motors."""

    def __init__(self, profile, estimator, Shaper shaper not None, Controller controller not None, double period_s):
        self.read_back = ReadBack(profile, period_s)
        self.navigator, self.observer, self.detector = estimator.navigator, estimator.observer, estimator.detector
        self.shaper, self.controller, self.mixer, self.period = shaper, controller, controller.mixer, period_s
        gains = profile.scaled_gains
        self.attitude_lead, self.rotor_lead = gains.attitude_lead_s, gains.rotor_lead
        self.autopilot_pace, self.angle_gain = 1, max(profile.autopilot_gains.angle * profile.agility, 3)
        self.arm, self.weight = profile.arm_m, profile.mass_kg * GRAVITY_MPS2

    def calibrate(self, profile, double pace, double extra_lead_s):
        """Takes the vehicle's own motors, and how much slower than the gains expect ArduPilot's attitude loop is."""
        self.mixer.calibrate(profile)
        self.observer.model.calibrate(profile)
        self.read_back.curve.calibrate(profile)
        self.autopilot_pace, self.extra_lead = pace, extra_lead_s

    cdef void take_over(self) noexcept nogil:
        """Starts the reference where the vehicle is, so that the change of hands gives no jolt."""
        cdef const State* state = &self.navigator.state
        cdef int index
        self.shaper.start(state.position, state.velocity, yaw_of(state.attitude))
        for index in range(REMEMBERED):
            self.sent[index] = self.observer.wrench
        self.rundown = 1

    cdef Wrench _predict(self, State* state, bint driving, bint steering) noexcept nogil:
        """Carries the state over the delay, under the commands that are on their way. Returns the wrench then."""
        cdef Wrench wrench = self.observer.wrench, before, applied = self.observer.wrench_of(self.observer.applied)
        cdef double left = smaller(self.delay_s, (REMEMBERED - 1) * self.period), dt
        cdef Vec turned = vec(0, 0, 0), spin_up
        cdef Vec force = add_scaled(self.observer.disturbance.force, axes_of(state.attitude).z, -wrench.thrust)
        cdef Vec acceleration = add_scaled(vec(0, 0, self.observer.gravity), force, 1 / self.observer.mass)
        state.position = add_scaled(state.position, add_scaled(state.velocity, acceleration, left / 2), left)
        state.velocity = add_scaled(state.velocity, acceleration, left)
        spin_up = over(add(wrench.torque, self.observer.disturbance.torque), self.observer.inertia)
        state.rates = add_scaled(self.observer.rates, spin_up, self.observer.gyro_delay)
        if not driving:  # ArduPilot makes the torque, and unless it is given a throttle, the thrust too
            applied.thrust = self.sent[self.ticks % REMEMBERED].thrust if steering else applied.thrust
            self.sent[self.ticks % REMEMBERED] = applied
        cdef int back = <int>(left / self.period)
        while back >= 0:
            dt = left - back * self.period
            before = wrench
            applied = self.sent[(self.ticks - back) % REMEMBERED]
            wrench = wrench_toward(wrench, applied, blend(self.observer.rotor_rate, dt))
            spin_up = add(wrench_toward(before, wrench, 0.5).torque, self.observer.disturbance.torque)
            spin_up = over(spin_up, self.observer.inertia)
            turned = add_scaled(turned, add_scaled(state.rates, spin_up, dt / 2), dt)
            state.rates = add_scaled(state.rates, spin_up, dt)
            left -= dt
            back -= 1
        state.attitude = compose(state.attitude, small_turn(turned))
        return wrench

    cdef void command(self, bint driving, bint steering, bint descending, double dt, Command* out) noexcept nogil:
        """`driving` says whether the motors are following `out.outputs`, or ArduPilot's own mixer.

        `steering` says whether that mixer is given `out.throttle`.
        """
        cdef State state = self.navigator.state
        cdef Wrench wrench = self._predict(&state, driving, steering)
        cdef Demand demand
        cdef double thrusts[6]
        cdef int motor
        self.shaper.landing = descending
        self.shaper.advance(dt)
        self.shaper.turn(yaw_of(state.attitude), dt)
        self.controller.pace = 1 if driving else self.autopilot_pace
        self.controller.demand(&state, &self.shaper.reference, &self.observer.disturbance, wrench.thrust, &demand)

        # Asking for more than the shortfall makes up for part of the rotors' lag.
        wrench = wrench_toward(wrench, demand.wrench, 1 + self.rotor_lead)
        # Half an arm times the thrust idles one arm. Beyond that the mixer would add thrust, and the vehicle climb.
        cdef double most_torque = 0.5 * self.arm * larger(wrench.thrust, 0.7 * self.weight)
        wrench.torque = capped_level(wrench.torque, most_torque)
        cdef Vec down = add_scaled(demand.down, demand.down_rate, self.attitude_lead + self.extra_lead)
        if self.detector.touched_down:
            self.rundown = larger(self.rundown - dt / RUNDOWN_S, 0)
            wrench = Wrench(self.rundown * smaller(wrench.thrust, 0.5 * self.weight), vec(0, 0, 0))
            down = axes_of(state.attitude).z
        down.z = larger(down.z, norm(vec(down.x, down.y, 0)) / self.controller.tan_tilt + 1e-9)

        self._allocate(wrench, thrusts)
        for motor in range(6):
            out.outputs[motor] = self.mixer.output_for(thrusts[motor])
        cdef double yaw = self.shaper.reference.yaw + self.attitude_lead * self.shaper.reference.yaw_rate
        # ArduPilot's rate loop takes part of a turn for roll and pitch when its IMU is askew, and leans to undo that.
        cdef Vec askew = to_body(self.navigator.trim, vec(0, 0, state.rates.z / self.angle_gain))
        out.attitude = compose(upright_attitude(scale(down, 1 / norm(down)), yaw), small_turn(vec(askew.x, askew.y, 0)))
        cdef double full_thrust = 3 * (2 - self.mixer.coaxial_loss) * self.mixer.max_thrust
        out.throttle = clamp(wrench.thrust / (full_thrust * self.read_back.throttle_gain), 0, 1)
        if driving:
            self.read_back.expect_thrusts(thrusts)
        elif steering:
            self.read_back.expect_throttle(out.throttle)
        self.ticks += 1
        self.sent[self.ticks % REMEMBERED] = self.observer.wrench_of(thrusts)

    cdef void _allocate(self, Wrench wanted, double* thrusts) noexcept nogil:
        """A motor that the detector holds follows only the collective; the others give what it does not."""
        cdef double collective = clamp(wanted.thrust / (self.weight - self.detector.usual.thrust), 0, 1)
        cdef int motor
        for motor in range(6):
            self.mixer.dead[motor] = self.detector.held[motor] > 0
            thrusts[motor] = collective * self.detector.held[motor]
        cdef Wrench given = self.observer.wrench_of(thrusts)
        self.mixer.allocate(Wrench(wanted.thrust - given.thrust, sub(wanted.torque, given.torque)), thrusts)
        for motor in range(6):
            thrusts[motor] += collective * self.detector.held[motor]

    def reference_ned(self, double after_s=0):
        """Where the vehicle should be, `after_s` seconds after the instant of the last state."""
        cdef double ahead = after_s - self.delay_s
        return tuple_of(add_scaled(self.shaper.reference.position, self.shaper.reference.velocity, ahead))

    @property
    def reference_speed_mps(self):
        return norm(self.shaper.reference.velocity)

    @property
    def error_m(self):
        return norm(sub(vec_of(self.reference_ned()), self.navigator.state.position))
