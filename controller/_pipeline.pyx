"""The whole control chain for one vehicle in flight: estimator, observers, shaper, prediction, law and mixer.

Attitude comes from the autopilot. Position and velocity are estimated here again, from its IMU and the poses:
EKF3 rounds a pose's time to its 12 ms step and never trusts a height to better than 10 cm, which costs centimetres.
"""

from libc.math cimport M_PI

from controller._algebra cimport (
    add, add_scaled, axes_of, blend, capped_level, clamp, compose, larger, norm, over, scale, small_turn, smaller, sub,
    toward, tuple_of, upright_attitude, vec, vec_of, yaw_of,
)
from controller._records cimport wrench_toward
from controller._se3 cimport Demand

cdef double LOST_M = 0.25  # an estimate this far from a pose that EKF3 agrees with starts again from EKF3's
cdef double MISS_SHARE = 0.15  # averages over about a dozen poses
cdef double GAP_S = 0.3
cdef double REPORTED_FIX_S = 0.024
cdef double RUNDOWN_S = 0.25  # from touchdown to idle


cdef class Tracker:
    """`delay_s` runs from the instant of a state to the instant that the command made from it reaches the motors."""

    def __init__(self, profile, pose, Controller controller not None, Shaper shaper not None, double period_s):
        self.controller, self.shaper, self.period = controller, shaper, period_s
        self.mixer = controller.mixer
        self.observer = Observer(profile, self.mixer)
        self.watch = MotionWatch(profile, self.observer)
        self.attitude_lead = profile.gains.attitude_lead_s
        self.rotor_lead = profile.gains.rotor_lead
        imu = profile.imu
        self.estimator = Estimator(imu.accelerometer_noise, imu.gyro_noise, imu.accelerometer_walk, imu.gyro_walk)
        self.fix_noise, self.fix_yaw_noise = pose.noise_m, pose.noise_deg * M_PI / 180
        self.has_own_fixes = pose.source != "autopilot"
        self.state.attitude.w = self.reported.attitude.w = 1

    cdef void observe(self, const State* reported, Vec gyro, Vec force, const double* output, double dt) noexcept nogil:
        self.state = self.reported = reported[0]
        self.gyro = gyro
        if not self.estimator.has_position or dt > 4 * self.period:  # too many samples were lost to integrate over
            self.estimator.state = self.reported
        else:
            self.estimator.predict(gyro, force, dt)
        if not self.has_own_fixes and self.estimator.fix_age_s > REPORTED_FIX_S:
            self._fix(reported.position, yaw_of(reported.attitude), 0)
        self.state.position, self.state.velocity = self.estimator.state.position, self.estimator.state.velocity
        self.observer.update(&self.state, self.estimator.acceleration, output, dt)
        if self.airborne:
            self.watch.update(&self.state, self.descending, dt)
        else:
            self.watch.reset()
            self.rundown = 1

    cdef void _fix(self, Vec position, double yaw, double age) noexcept nogil:
        cdef Fix fix = Fix(position, yaw, age, vec(self.fix_noise, self.fix_noise, self.fix_noise), self.fix_yaw_noise)
        cdef Vec miss = self.estimator.miss(&fix)
        # After a gap, the first miss is the estimate's own drift.
        cdef bint follows_on = self.estimator.fix_age_s < GAP_S
        self.lasting_miss = toward(self.lasting_miss, miss, MISS_SHARE) if follows_on else vec(0, 0, 0)
        if self.estimator.has_position and norm(miss) < LOST_M + 6 * self.fix_noise:
            self.estimator.fuse(&fix)
            return
        self.estimator.state.attitude = self.reported.attitude
        self.estimator.gyro_bias = sub(self.gyro, self.reported.rates)
        self.estimator.accelerometer_bias = vec(0, 0, 0)
        self.estimator.restart(&fix, self.reported.velocity)

    def add_pose(self, position_ned, double yaw, double age_s):
        """Takes a pose that was true `age_s` before the instant of the last state."""
        self._fix(vec_of(position_ned), yaw, age_s)

    def forget_position(self):
        self.estimator.has_position, self.estimator.fix_age_s = False, 1

    cdef Wrench _predict(self, State* state, bint driving) noexcept nogil:
        """Carries the state over the delay, under the commands that are on their way. Returns the wrench then."""
        cdef Wrench wrench = self.observer.wrench, before, applied = self.mixer.wrench(self.observer.applied)
        cdef double left = smaller(self.delay_s, (REMEMBERED - 1) * self.period), dt
        cdef Vec turned = vec(0, 0, 0), spin_up
        cdef Vec force = add_scaled(self.observer.disturbance.force, axes_of(state.attitude).z, -wrench.thrust)
        cdef Vec acceleration = add_scaled(vec(0, 0, self.observer.gravity), force, 1 / self.observer.mass)
        state.position = add_scaled(state.position, add_scaled(state.velocity, acceleration, left / 2), left)
        state.velocity = add_scaled(state.velocity, acceleration, left)
        if not driving:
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

    cdef void command(self, bint driving, double dt, Command* out) noexcept nogil:
        """`driving` says whether the motors are following `out.outputs`, or ArduPilot's own self.mixer."""
        cdef State state = self.state
        cdef Wrench wrench = self._predict(&state, driving)
        cdef Demand demand
        cdef double thrusts[6]
        cdef int motor
        self.shaper.landing = self.descending
        self.shaper.advance(dt)
        self.shaper.turn(yaw_of(state.attitude), dt)
        self.controller.demand(&state, &self.shaper.reference, &self.observer.disturbance, wrench.thrust, &demand)

        # Asking for more than the shortfall makes up for part of the rotors' lag.
        wrench = wrench_toward(wrench, demand.wrench, 1 + self.rotor_lead)
        # Half an arm times the thrust idles one arm. Beyond that the mixer would add thrust, and the vehicle climb.
        cdef double most_torque = 0.5 * self.watch.arm * larger(wrench.thrust, 0.7 * self.watch.weight)
        wrench.torque = capped_level(wrench.torque, most_torque)
        cdef Vec down = add_scaled(demand.down, demand.down_rate, self.attitude_lead)
        if self.watch.touched_down:
            self.rundown = larger(self.rundown - dt / RUNDOWN_S, 0)
            wrench = Wrench(self.rundown * smaller(wrench.thrust, 0.5 * self.watch.weight), vec(0, 0, 0))
            down = axes_of(state.attitude).z
        down.z = larger(down.z, norm(vec(down.x, down.y, 0)) / self.controller.tan_tilt + 1e-9)

        self.mixer.allocate(wrench, thrusts)
        for motor in range(6):
            out.outputs[motor] = 0 if self.mixer.dead[motor] else self.mixer.output_for(thrusts[motor])
        cdef double yaw = self.shaper.reference.yaw + self.attitude_lead * self.shaper.reference.yaw_rate
        out.attitude = upright_attitude(scale(down, 1 / norm(down)), yaw)
        out.throttle = clamp(wrench.thrust / (3 * (2 - self.mixer.coaxial_loss) * self.mixer.max_thrust), 0, 1)
        self.ticks += 1
        self.sent[self.ticks % REMEMBERED] = self.mixer.wrench(thrusts)

    def take_over(self):
        """Starts the reference where the vehicle is, so that the change of hands gives no jolt."""
        self.shaper.start(self.state.position, self.state.velocity, yaw_of(self.state.attitude))
        for index in range(REMEMBERED):
            self.sent[index] = self.observer.wrench

    @property
    def contradiction_m(self):
        """How far the poses keep pulling one way against the IMU. Noise averages out of it; wrong axes do not."""
        return norm(self.lasting_miss)

    # What the autopilot reports

    @property
    def position_ned(self):
        return tuple_of(self.reported.position)

    @property
    def velocity_ned(self):
        return tuple_of(self.reported.velocity)

    @property
    def attitude_ned(self):
        return self.state.attitude.w, self.state.attitude.x, self.state.attitude.y, self.state.attitude.z

    @property
    def yaw_rate(self):
        return self.state.rates.z

    def reference_ned(self, double after_s=0):
        """Where the vehicle should be, `after_s` seconds after the instant of the last state."""
        cdef double ahead = after_s - self.delay_s
        return tuple_of(add_scaled(self.shaper.reference.position, self.shaper.reference.velocity, ahead))

    @property
    def reference_speed_mps(self):
        return norm(self.shaper.reference.velocity)

    @property
    def error_m(self):
        return norm(sub(vec_of(self.reference_ned()), self.state.position))
