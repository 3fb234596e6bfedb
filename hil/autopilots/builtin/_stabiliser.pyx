"""The built-in autopilot's own controllers and mixer: ArduCopter's cascade in outline, on its parameters."""

from libc.math cimport INFINITY, M_PI, tan

from controller._algebra cimport (
    add, approach, axes_of, capped_level, clamp, compose, dot, inverse, larger, norm, scale, small_turn, smaller,
    sub, times, to_world, turn_between, unit, upright_attitude, vec, vec_of,
)

from params.profile import GRAVITY_MPS2

ARM_FACTORS = {"right": (-0.5, 0.25), "rear": (0.0, -0.5), "left": (0.5, 0.25)}  # roll and pitch


cdef class Stabiliser:
    def __init__(self, parameters, motors):
        get = parameters.__getitem__
        for axis, name in enumerate(("RLL", "PIT", "YAW")):
            self.rate[axis] = _pid(get, f"ATC_RAT_{name}", 1, 1)
        self.velocity[0] = self.velocity[1] = _pid(get, "PSC_VELXY", 1, 0.01)
        self.lift = _pid(get, "PSC_ACCZ", 0.1, 0.001)
        for index, motor in enumerate(motors):
            self.factors[index] = vec_of((*ARM_FACTORS[motor.arm], -0.5 if motor.clockwise else 0.5))
        self.angle_gain = vec_of([get(f"ATC_ANG_{name}_P") for name in ("RLL", "PIT", "YAW")])
        self.turn_acceleration = vec_of([get(f"ATC_ACCEL_{name}_MAX") * M_PI / 18000 for name in "RPY"])
        self.position_gain = vec(get("PSC_POSXY_P"), get("PSC_POSXY_P"), get("PSC_POSZ_P"))
        self.input_rate = 1 / max(get("ATC_INPUT_TC"), 0.01)
        self.climb_gain, self.hover = get("PSC_VELZ_P"), get("MOT_THST_HOVER")
        self.tan_tilt, self.yaw_headroom = tan(get("ANGLE_MAX") * M_PI / 18000), get("MOT_YAW_HEADROOM") / 1000
        self.gravity = GRAVITY_MPS2

    cdef void relax(self, const State* state) noexcept nogil:
        cdef int axis
        self.target, self.target_rates, self.throttle = state.attitude, vec(0, 0, 0), 0
        for axis in range(3):
            _restart(&self.rate[axis], 0)
        self.begin_position_control()

    cdef void begin_position_control(self) noexcept nogil:
        """The height controller starts from the throttle in force."""
        _restart(&self.velocity[0], 0)
        _restart(&self.velocity[1], 0)
        _restart(&self.lift, self.throttle - self.hover)

    cdef Quat lean_toward(self, const State* state, const Reference* reference, double dt) noexcept nogil:
        cdef Vec velocity = add(reference.velocity, times(self.position_gain, sub(reference.position, state.position)))
        cdef Vec push = vec(
            -reference.acceleration.x - _update(&self.velocity[0], velocity.x, state.velocity.x, False, dt),
            -reference.acceleration.y - _update(&self.velocity[1], velocity.y, state.velocity.y, False, dt),
            self.gravity,
        )
        push = capped_level(push, self.gravity * self.tan_tilt)
        return upright_attitude(scale(push, 1 / norm(push)), reference.yaw)

    cdef void climb(self, const State* state, const Reference* goal, Vec acceleration, double dt) noexcept nogil:
        cdef double sink = goal.velocity.z + self.position_gain.z * clamp(goal.position.z - state.position.z, -1, 1)
        cdef double wanted = goal.acceleration.z + self.climb_gain * (sink - state.velocity.z)
        cdef bint at_limit = not 0 < self.throttle < 1 and (self.throttle > 0) == (self.lift.error > 0)
        self.throttle = clamp(self.hover + _update(&self.lift, -wanted, -acceleration.z, at_limit, dt), 0, 1)

    cdef void hold_attitude(self, const State* state, Quat wanted, double dt, double* shares) noexcept nogil:
        """Writes each motor's share of full thrust. An inner target chases `wanted`, and its rate is fed forward."""
        cdef Vec ahead = turn_between(self.target, wanted)
        cdef Vec error = turn_between(state.attitude, self.target)
        cdef Vec fed = to_world(axes_of(compose(inverse(state.attitude), self.target)), self.target_rates)
        cdef Vec rates = add(times(self.angle_gain, error), fed), effort
        cdef double* target_rates = <double*>&self.target_rates
        cdef double most, chase, measured, output
        cdef int axis, motor
        for axis in range(3):
            most = (<double*>&self.turn_acceleration)[axis] or 1e6
            chase = approach(vec((<double*>&ahead)[axis], 0, 0), self.input_rate, most).x
            target_rates[axis] += clamp(chase - target_rates[axis], -most * dt, most * dt)
            measured = (<double*>&state.rates)[axis]
            output = _update(&self.rate[axis], (<double*>&rates)[axis], measured, self.saturated, dt)
            (<double*>&effort)[axis] = clamp(output, -1, 1)
        self.target = unit(compose(self.target, small_turn(scale(self.target_rates, dt))))

        # Yaw yields first, down to its headroom; then all three shrink together; then the throttle moves.
        cdef double lowest = INFINITY, highest = -INFINITY, yaw_room = 1, middle = clamp(self.throttle, 0.1, 0.5)
        for motor in range(6):
            shares[motor] = dot(self.factors[motor], vec(effort.x, effort.y, 0))
            output = middle + shares[motor]
            yaw_room = smaller(yaw_room, 2 * (1 - output if effort.z * self.factors[motor].z > 0 else output))
        yaw_room = larger(yaw_room, self.yaw_headroom)
        for motor in range(6):
            shares[motor] += self.factors[motor].z * clamp(effort.z, -yaw_room, yaw_room)
            lowest, highest = smaller(lowest, shares[motor]), larger(highest, shares[motor])
        cdef double shrink = smaller(1 / larger(highest - lowest, 1), middle / larger(-lowest, 1e-9))
        self.saturated = shrink < 1
        middle = clamp(self.throttle, -lowest * shrink, 1 - highest * shrink)
        for motor in range(6):
            shares[motor] = middle + shrink * shares[motor]


cdef Pid _pid(get, str prefix, double gain_scale, double limit_scale):
    cdef Pid pid
    pid.p, pid.i, pid.d = [gain_scale * get(f"{prefix}_{term}") for term in "PID"]
    pid.most_integral = limit_scale * get(f"{prefix}_IMAX")
    pid.target_filter, pid.error_filter, pid.derivative_filter = [2 * M_PI * get(f"{prefix}_FLT{of}") for of in "TED"]
    _restart(&pid, 0)
    return pid


cdef inline void _restart(Pid* pid, double integral) noexcept nogil:
    pid.target = pid.error = pid.derivative = 0
    pid.integral = integral


cdef inline double _share(double rate, double dt) noexcept nogil:
    return rate * dt / (1 + rate * dt) if rate > 0 else 1


cdef inline double _update(Pid* pid, double target, double measured, bint at_limit, double dt) noexcept nogil:
    cdef double before = pid.error
    pid.target += (target - pid.target) * _share(pid.target_filter, dt)
    pid.error += (pid.target - measured - pid.error) * _share(pid.error_filter, dt)
    pid.derivative += ((pid.error - before) / dt - pid.derivative) * _share(pid.derivative_filter, dt)
    if not at_limit or pid.integral * pid.error < 0:
        pid.integral = clamp(pid.integral + pid.i * pid.error * dt, -pid.most_integral, pid.most_integral)
    return pid.p * pid.error + pid.integral + pid.d * pid.derivative
