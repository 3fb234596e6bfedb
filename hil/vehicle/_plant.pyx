"""The simulated Y6: a rigid body on three feet, six lagging rotors, and an IMU. NED and FRD inside.

It shares no matrix with the mixer. Each rotor pushes where it sits, so that a wrong sign cannot cancel out.
"""

from math import atan2, degrees, hypot, radians

import numpy

cimport cython
from libc.math cimport INFINITY, M_PI, ceil, cos, exp, sin, sqrt

from controller._algebra cimport (
    Axes, Quat, add, add_scaled, axes_of, capped, clamp, compose, cross, heading_turn, larger, norm, over, quat,
    scale, small_turn, smaller, sub, times, to_body, to_world, tuple_of, unit, vec, vec_of,
)
from firmware_bridge.frames cimport swapped, swapped_attitude
from hil.vehicle._biquad cimport butterworth, filtered

from params.errors import BadInput
from params.profile import ARM_BEARINGS_DEG, GRAVITY_MPS2

cdef double LEG_RATE = 40.0  # rad/s; the legs are critically damped springs
cdef double FRICTION = 0.8, GRIP_RATE = 60.0  # a foot slides when holding it would take more than FRICTION
cdef double AIRBORNE_M = 0.05
cdef double TOPPLED_COSINE = 0.7
cdef double WANDER_S = 0.3
cdef double CHATTER_HZ = 10.0
cdef double FOOTING_M = 0.001  # a foot that has moved this far looks for its ground again
MOST_PACK_USED = 0.8  # at the start of a flight
cdef enum:
    NOISE_BLOCK = 6144


@cython.final
cdef class Plant:
    def __init__(self, profile, world, Space space not None, start_m, double yaw_ned=0, seed=0):
        if len(start_m) != 3:
            raise BadInput("a start is three numbers: x, y and z")
        rotor = profile.rotor
        self.mass = profile.mass_kg * world.mass_scale
        cdef Vec inertia_scale = vec(world.roll_inertia_scale, world.pitch_inertia_scale, world.yaw_inertia_scale)
        self.inertia = times(vec_of(profile.inertia_kgm2), inertia_scale)
        self.per_inertia = over(vec(1, 1, 1), self.inertia)
        self.gravity, self.drag = GRAVITY_MPS2, world.drag_per_s
        self.max_thrust, self.lag, self.curve = rotor.max_thrust_n, rotor.lag_s * world.lag_scale, rotor.thrust_curve
        self.coaxial_loss = rotor.coaxial_loss
        self.pwm_stop = rotor.pwm_min_us
        self.pwm_idle = rotor.pwm_min_us + (rotor.pwm_max_us - rotor.pwm_min_us) * rotor.spin_min
        self.pwm_span = (rotor.pwm_max_us - rotor.pwm_min_us) * (rotor.spin_max - rotor.spin_min)
        arms = [(cos(radians(bearing)), sin(radians(bearing)), 0) for bearing in ARM_BEARINGS_DEG.values()]
        for index, motor in enumerate(profile.motors):
            self.rotors[index] = Rotor(
                position=scale(vec_of(arms[list(ARM_BEARINGS_DEG).index(motor.arm)]), profile.arm_m),
                # A propeller that turns clockwise twists the body anticlockwise, which is negative about "down".
                reaction=rotor.yaw_torque_m * (-1 if motor.clockwise else 1),
                above=-1 if motor.upper else [(m.arm, m.upper) for m in profile.motors].index((motor.arm, True)),
                health=1,
                strength=1,
                wander=0,
                thrust=0,
            )
        for index, arm in enumerate(arms):
            self.feet[index] = scale(vec_of(arm), profile.arm_m)

        self.random = numpy.random.default_rng([seed, 1])
        self.noise_used = NOISE_BLOCK
        self.gyro_noise, self.accelerometer_noise = world.gyro_noise, world.accelerometer_noise
        self.gyro_bias = vec_of(self.random.uniform(-1, 1, 3) * world.gyro_bias)
        self.accelerometer_bias = vec_of(self.random.uniform(-1, 1, 3) * world.accelerometer_bias)
        self.world, self.range_noise, self.loop_gain = world, world.range_noise_m, 1
        self._roughen(profile, world, numpy.random.default_rng([seed, 2]))

        self.arm, self.radius = profile.arm_m, profile.radius_m
        self.stiffest = 2 * LEG_RATE * max(1, self.mass * self.arm**2 / min(tuple_of(self.inertia)))  # 1/s
        self.ground[0] = self.ground[1] = self.ground[2] = vec(INFINITY, 0, 0)
        self.space = space
        self.state = State(swapped(vec_of(start_m)), vec(0, 0, 0), heading_turn(yaw_ned), vec(0, 0, 0))
        self.specific_force = vec(0, 0, -self.gravity)
        self.least_gap_m, self.on_floor = INFINITY, True
        self._touch(self.state.velocity, 0)

    def _roughen(self, profile, world, random):
        """Draws what makes this vehicle differ from its profile."""
        self.lag *= world.lag_low + (world.lag_high - world.lag_low) * random.random()
        self.pack_used, self.endurance = random.uniform(0, MOST_PACK_USED), profile.battery.endurance_s
        # Thrust follows the curve of voltage times output. This is the drop that costs `sag` of the full thrust.
        slope = 1 + self.curve
        self.voltage_drop = 2 * world.sag / (slope + sqrt(slope**2 - 4 * self.curve * world.sag))
        self.wander, self.ground_effect = world.wander, world.ground_effect
        heavy, askew = random.uniform(0, 2 * M_PI, 2)
        cdef Vec centre = scale(vec(cos(heavy), sin(heavy), 0), world.off_centre_m)
        for index in range(6):
            self.rotors[index].position = sub(self.rotors[index].position, centre)
            self.rotors[index].strength = 1 + world.motor_spread * random.uniform(-1, 1)
            self.rotors[index].wander = world.wander * random.standard_normal()
        self.trim_rad = radians(world.trim_deg) * cos(askew), radians(world.trim_deg) * sin(askew)
        self.imu, self.hover_thrust = Imu(world, random), profile.hover_share * self.max_thrust * world.mass_scale
        self.imu.mount(*self.trim_rad)

    cdef Vec _noise(self, double deviation) noexcept:
        if self.noise_used == NOISE_BLOCK:
            self.noise, self.noise_used = self.random.standard_normal(NOISE_BLOCK), 0
        cdef const double* drawn = &self.noise[self.noise_used]
        self.noise_used += 3
        return vec(drawn[0] * deviation, drawn[1] * deviation, drawn[2] * deviation)

    cdef Load _load(self, const double* thrusts) noexcept nogil:
        cdef Load load = Load(0, vec(0, 0, 0))
        cdef double thrust, height = (self.floor_down - self.state.position.z) / self.radius
        cdef double cushion = 1 + self.ground_effect / (1 + height * height)
        cdef int index
        for index in range(6):
            thrust = thrusts[index]
            if self.rotors[index].above >= 0:
                thrust = larger(thrust - self.coaxial_loss * thrusts[self.rotors[index].above], 0)
            thrust *= cushion * (1 + self.rotors[index].wander)
            load.thrust += thrust
            # position x (0, 0, -thrust), and the reaction to the propeller's turning
            load.torque.x -= self.rotors[index].position.y * thrust
            load.torque.y += self.rotors[index].position.x * thrust
            load.torque.z += self.rotors[index].reaction * thrust
        return load

    cdef State _slope(self, const State* state, Load load, bint near_floor) noexcept nogil:
        cdef Axes body = axes_of(state.attitude)
        cdef Vec acceleration = add_scaled(self.push, body.z, -load.thrust / self.mass), foot, speed, reaction
        cdef Vec torque = sub(load.torque, cross(state.rates, times(self.inertia, state.rates)))
        cdef double depth, support
        cdef int index
        for index in range(3 if near_floor else 0):
            foot = to_world(body, self.feet[index])
            # The legs are longer by what the weight compresses them, so that the vehicle rests at the floor's height.
            depth = state.position.z + foot.z - self.ground[index].z + self.gravity / LEG_RATE**2
            if depth > 0:
                speed = add(state.velocity, to_world(body, cross(state.rates, self.feet[index])))
                support = larger(LEG_RATE * (LEG_RATE * depth + 2 * speed.z), 0)
                reaction = capped(vec(-GRIP_RATE * speed.x, -GRIP_RATE * speed.y, 0), FRICTION * support)
                reaction = scale(vec(reaction.x, reaction.y, -support), 1.0 / 3)
                acceleration = add(acceleration, reaction)
                torque = add_scaled(torque, cross(self.feet[index], to_body(body, reaction)), self.mass)
        acceleration = add_scaled(acceleration, state.velocity, -self.drag)
        acceleration.z += self.gravity
        cdef Quat turning = compose(state.attitude, quat(0, state.rates.x / 2, state.rates.y / 2, state.rates.z / 2))
        return State(state.velocity, acceleration, turning, times(torque, self.per_inertia))

    cdef void move(self, const double* pwm, double dt) noexcept:
        cdef Vec[2] kicks
        cdef int index, _part
        if self.wander > 0:
            kicks[0] = self._noise(self.wander * sqrt(2 * dt / WANDER_S))
            kicks[1] = self._noise(self.wander * sqrt(2 * dt / WANDER_S))
            for index in range(6):
                self.rotors[index].wander += (<double*>kicks)[index] - self.rotors[index].wander * dt / WANDER_S
        self._count_chatter(pwm, dt)
        # On its legs, a body of little inertia moves too fast for one step.
        cdef bint near_floor = self.floor_down - self.state.position.z < 2 * self.arm
        cdef int parts = <int>ceil(self.stiffest * dt / 2) if near_floor else 1
        cdef const double* goals = self._drive(pwm, dt)
        for _part in range(parts):
            self._integrate(goals, dt / parts)

    cdef const double* _drive(self, const double* pwm, double dt) noexcept nogil:
        """The thrust that each rotor makes for now."""
        cdef double spin, goal, voltage = self.voltage()
        cdef int index
        self.steps += 1
        self.powered = False
        for index in range(6):
            self.powered |= pwm[index] > self.pwm_stop
            spin = voltage * clamp((pwm[index] - self.pwm_idle) / self.pwm_span, 0, 1)
            goal = self.rotors[index].health * self.max_thrust * (spin + self.curve * (spin * spin - spin))
            goal = larger(goal + (self.loop_gain - 1) * (goal - self.hover_thrust), 0)
            self.goals[self.steps % DELAYED][index] = goal * self.rotors[index].strength
        return self.goals[(self.steps - <unsigned int>smaller(self.extra_delay / dt + 0.5, DELAYED - 1)) % DELAYED]

    cdef void _count_chatter(self, const double* pwm, double dt) noexcept nogil:
        cdef Vec fast
        cdef int half
        if dt != self.chatter_step_s:
            self.above_10_hz[0] = self.above_10_hz[1] = butterworth(CHATTER_HZ, dt, True)
            self.chatter_step_s = dt
        cdef double counted_s = dt if self.powered and not self.on_floor else 0
        self.flown_s += counted_s
        for half in range(2):
            fast = filtered(&self.above_10_hz[half], (<const Vec*>pwm)[half])
            self.chatter[half] = add_scaled(self.chatter[half], times(fast, fast), counted_s)

    cdef double voltage(self) noexcept nogil:
        """The pack's, over a full one's."""
        return 1 - self.voltage_drop * smaller(self.pack_used + self.flown_s / self.endurance, 1)

    cdef void _integrate(self, const double* goals, double dt) noexcept nogil:
        """One step of RK4. The rotors' lag is linear, so their thrust is taken exactly at its three instants."""
        cdef double thrusts[3][6]
        cdef double goal
        cdef int index
        if dt != self.step_s:
            self.step_s, self.half_step_decay = dt, exp(-dt / (2 * self.lag))
        for index in range(6):
            goal = goals[index]
            thrusts[0][index] = self.rotors[index].thrust
            thrusts[1][index] = goal + (thrusts[0][index] - goal) * self.half_step_decay
            thrusts[2][index] = self.rotors[index].thrust = goal + (thrusts[1][index] - goal) * self.half_step_decay

        cdef bint near_floor = self.floor_down - self.state.position.z < 2 * self.arm
        cdef Load halfway = self._load(thrusts[1])
        cdef State before = self.state
        cdef State first = self._slope(&before, self._load(thrusts[0]), near_floor)
        cdef State trial = _ahead(before, first, dt / 2)
        cdef State second = self._slope(&trial, halfway, near_floor)
        trial = _ahead(before, second, dt / 2)
        cdef State third = self._slope(&trial, halfway, near_floor)
        trial = _ahead(before, third, dt)
        cdef State slope = _ahead(first, self._slope(&trial, self._load(thrusts[2]), near_floor), 1)
        slope = _ahead(slope, _ahead(second, third, 1), 2)
        self.state = _ahead(before, slope, dt / 6)
        self.state.attitude = unit(self.state.attitude)
        self.time_s += dt
        # Like a real IMU, it reports the mean over the step.
        self.specific_force = add_scaled(vec(0, 0, -self.gravity), slope.velocity, 1.0 / 6)
        self.specific_force = to_body(axes_of(trial.attitude), self.specific_force)
        self._touch(before.velocity, dt)

    cdef void sense(self) noexcept:
        """Sets `reading`: the last step's motion, with bias and noise."""
        cdef Reading true = self.imu.mounted(self.state.rates, self.specific_force)
        self.reading.gyro = add(add(true.gyro, self.gyro_bias), self._noise(self.gyro_noise))
        cdef Vec error = add(self.accelerometer_bias, self._noise(self.accelerometer_noise))
        self.reading.specific_force = add(true.specific_force, error)

    cdef Reading sample(self, double dt) noexcept nogil:
        """`reading` with the vibration of this instant, `dt` after the last sample."""
        cdef double loads[6]
        cdef int index
        if not self.imu.vibrates:
            return self.reading
        for index in range(6):
            loads[index] = self.rotors[index].thrust / self.hover_thrust
        return self.imu.shaken(self.reading, loads, dt)

    cpdef double range_m(self, double mount_m) noexcept:
        """What a rangefinder reads that looks along the body's down axis, from `mount_m` above the feet."""
        cdef Vec down = axes_of(self.state.attitude).z
        cdef Vec eye = add_scaled(self.state.position, down, -mount_m), spot = eye
        cdef double distance = 0
        cdef int _round
        for _round in range(4):  # on a slope, the height of the spot depends on where it falls
            distance = (self._ground_under(vec(spot.x, spot.y, eye.z)).z - eye.z) / larger(down.z, 0.01)
            spot = add_scaled(eye, down, distance)
        return larger(distance + self._noise(self.range_noise).x, 0)

    cdef Vec _ground_under(self, Vec point) noexcept nogil:
        cdef Vec at = swapped(point)
        return vec(point.x, point.y, -self.space.floor(at.x, at.y, at.z))

    cdef void _touch(self, Vec arriving, double dt) noexcept nogil:
        cdef Vec at = swapped(self.state.position)
        cdef double gap
        self.unchecked_m -= dt * norm(self.state.velocity)
        if self.unchecked_m <= 0:  # until then, no wall can have come nearer than the nearest so far
            gap = self.space.gap(at.x, at.y, at.z)
            self.least_gap_m = min(self.least_gap_m, gap)
            self.unchecked_m = clamp(gap - self.least_gap_m, 0.001, 0.05)
            self.floor_down = -self.space.floor(at.x, at.y, at.z)
        cdef double height = self.floor_down - self.state.position.z
        cdef Axes body
        cdef Vec foot
        cdef int index
        if height < 2 * self.arm:
            body, height = axes_of(self.state.attitude), INFINITY
            for index in range(3):
                foot = add(self.state.position, to_world(body, self.feet[index]))
                if abs(foot.x - self.ground[index].x) + abs(foot.y - self.ground[index].y) > FOOTING_M:
                    self.ground[index] = self._ground_under(foot)
                height = smaller(height, self.ground[index].z - self.state.position.z)
        if height > AIRBORNE_M:
            self.has_flown, self.on_floor = True, False
        elif height < 0.01 and not self.on_floor:
            self.on_floor, self.touchdown_mps = True, larger(self.touchdown_mps, norm(arriving))
        self.toppled |= height < self.arm and axes_of(self.state.attitude).z.z < TOPPLED_COSINE

    def step(self, pwm_us, double dt, long count=1):
        """Holds six outputs for `count` steps."""
        cdef double pwm[6]
        cdef long _index
        pwm = list(pwm_us)
        for _index in range(count):
            self.move(pwm, dt)

    def read_imu(self):
        """The last step's gyro and specific force, with their errors. Read it once for each step."""
        self.sense()
        cdef Reading raw = self.sample(self.chatter_step_s)
        return (*tuple_of(raw.gyro), *tuple_of(raw.specific_force))

    def noisy_pose(self, double noise_m, double noise_rad):
        """Position and attitude in the building frame, as a tracking system would report them."""
        cdef Quat q = swapped_attitude(compose(self.state.attitude, small_turn(self._noise(noise_rad))))
        return tuple_of(swapped(add(self.state.position, self._noise(noise_m)))), (q.w, q.x, q.y, q.z)

    def weaken(self, int motor, double health):
        """Leaves motor 1 to 6 this share of its thrust."""
        if not 1 <= motor <= 6:
            raise ValueError("motors are numbered 1 to 6")
        self.rotors[motor - 1].health = health

    def strain(self, double gain, double delay_s):
        """Multiplies each rotor's departure from the thrust of a hover, and delays it. This measures margins."""
        self.loop_gain, self.extra_delay = gain, delay_s

    def blow(self, force_n):
        """Pushes with this force, in the building frame, until told otherwise."""
        self.push = scale(swapped(vec_of(force_n)), 1 / self.mass)

    @property
    def thrusts_n(self):
        return tuple([self.rotors[index].thrust for index in range(6)])

    @property
    def voltage_share(self):
        return self.voltage()

    @property
    def motor_chatter_us(self):
        """RMS of the outputs above 10 Hz, in flight so far, for the worst motor."""
        return sqrt(max(*tuple_of(self.chatter[0]), *tuple_of(self.chatter[1])) / self.flown_s) if self.flown_s else 0.0

    @property
    def ground_slope_deg(self):
        """Of the plane through the ground under the three feet."""
        cdef Vec[3] under
        for index in range(3):
            under[index] = add(self.state.position, to_world(axes_of(self.state.attitude), self.feet[index]))
            under[index] = self._ground_under(under[index])
        cdef Vec normal = cross(sub(under[1], under[0]), sub(under[2], under[0]))
        return degrees(atan2(hypot(normal.x, normal.y), abs(normal.z)))

    @property
    def position_m(self):
        return tuple_of(swapped(self.state.position))

    @property
    def velocity_mps(self):
        return tuple_of(swapped(self.state.velocity))

    @property
    def state_ned(self):
        """Position, velocity, attitude (w, x, y, z) and body rates."""
        return tuple([(<double*>&self.state)[index] for index in range(13)])

    @state_ned.setter
    def state_ned(self, numbers):
        cdef double state[13]
        state = list(numbers)
        self.state = (<State*>state)[0]


cdef inline State _ahead(State state, State slope, double dt) noexcept nogil:
    cdef Quat q = state.attitude, rate = slope.attitude
    return State(
        add_scaled(state.position, slope.position, dt),
        add_scaled(state.velocity, slope.velocity, dt),
        quat(q.w + rate.w * dt, q.x + rate.x * dt, q.y + rate.y * dt, q.z + rate.z * dt),
        add_scaled(state.rates, slope.rates, dt),
    )
