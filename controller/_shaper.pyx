"""Turns setpoints, which come in steps, into a smooth reference inside the limits and the flight box."""

from libc.math cimport INFINITY, M_PI, atan2, sqrt

from controller._algebra cimport (
    add, add_scaled, approach, capped, clamp, larger, norm, scale, smaller, sub, tuple_of, vec, vec_of,
    wrap,
)

cdef double BANDWIDTH = 7.0  # rad/s: a triple pole, so the reference joins the setpoints without overshoot
cdef double CARRY_S = 0.12  # a setpoint's acceleration is believed for this long, which bridges one lost message
cdef double HEADING_SPEED_MPS = 0.25  # below it the motion has no direction worth turning to
cdef double HEADING_LEASH = 0.35  # rad: when yaw is given up, its error must not bend the tilt correction
cdef double YAW_ACCELERATION = 1.5  # rad/s2


cdef class Shaper:
    def __init__(self, limits, box_low_ned=(-1e9, -1e9, -1e9), box_high_ned=(1e9, 1e9, 1e9)):
        self.speed = self.top_speed = limits.speed_mps
        self.top_climb = limits.climb_mps
        self.top_acceleration = limits.acceleration_mps2
        self.top_jerk = limits.jerk_mps3
        self.top_yaw_rate = limits.yaw_rate_dps * M_PI / 180
        self.box_low, self.box_high = vec_of(box_low_ned), vec_of(box_high_ned)

    cdef void start(self, Vec position, Vec velocity, double yaw) noexcept nogil:
        cdef Vec zero = vec(0, 0, 0)
        self.reference = Reference(position, velocity, zero, zero, yaw, 0)
        self.target.yaw, self.turning_on_request = yaw, False
        self.follow(NULL, zero, zero, 0)

    cdef void follow(self, const Vec* position, Vec velocity, Vec acceleration, double age) noexcept nogil:
        """Takes a setpoint that was valid `age` seconds ago. With no position, the velocity is integrated."""
        cdef Vec jerk = scale(sub(acceleration, self.last_acceleration), 1 / larger(self.target_age - age, 0.02))
        self.has_position = position != NULL
        self.speed = self.top_speed
        if self.has_position:
            self.target.position = position[0]
        self.target.velocity, self.target.acceleration = velocity, acceleration
        # Setpoints carry no jerk. What two differences in a row agree on is a trend; the rest is a step.
        self.target.jerk = vec(
            _agreed(jerk.x, self.last_jerk.x), _agreed(jerk.y, self.last_jerk.y), _agreed(jerk.z, self.last_jerk.z)
        )
        self.last_acceleration, self.last_jerk = acceleration, jerk
        if norm(acceleration) == 0:
            self.target.jerk = acceleration
        self.target_age = 0
        self._carry_target(age)

    cdef void _carry_target(self, double dt) noexcept nogil:
        if self.target_age > CARRY_S:
            self.target.acceleration = self.target.jerk = vec(0, 0, 0)
        _integrate(&self.target, dt)
        self.target_age += dt

    cdef void advance(self, double dt) noexcept nogil:
        cdef Reference* now = &self.reference
        _integrate(now, dt)
        self._carry_target(dt)

        cdef Vec velocity = self.target.velocity, acceleration = self.target.acceleration, jerk = self.target.jerk
        cdef double braking = self.top_acceleration / 3
        if self.has_position:
            velocity = add(velocity, approach(sub(self.target.position, now.position), BANDWIDTH / 3, braking))
        # Both caps scale the whole velocity, so that a straight line up a stair stays straight.
        cdef double excess = larger(sqrt(velocity.x**2 + velocity.y**2) / self.speed, abs(velocity.z) / self.top_climb)
        cdef Vec allowed = scale(velocity, 1 / excess) if excess > 1 else velocity
        # The room is measured from where the reference will be by the time that its braking has built up.
        cdef double build_up = self.top_acceleration / self.top_jerk
        cdef Vec coasted = add_scaled(now.position, add_scaled(now.velocity, now.acceleration, build_up / 2), build_up)
        coasted = add(coasted, self.box_offset)
        cdef Vec low = sub(coasted, self.box_low), high = sub(self.box_high, coasted)
        if self.landing:
            high.z = INFINITY
        allowed = vec(
            clamp(allowed.x, -_closing_speed(low.x, braking), _closing_speed(high.x, braking)),
            clamp(allowed.y, -_closing_speed(low.y, braking), _closing_speed(high.y, braking)),
            clamp(allowed.z, -_closing_speed(low.z, braking), _closing_speed(high.z, braking)),
        )
        if allowed.x != velocity.x or allowed.y != velocity.y or allowed.z != velocity.z:
            acceleration = jerk = vec(0, 0, 0)  # or the feed-forward would push through the limit
        acceleration = add(acceleration, approach(sub(allowed, now.velocity), BANDWIDTH, self.top_jerk / 2))
        if norm(acceleration) > self.top_acceleration:
            acceleration, jerk = capped(acceleration, self.top_acceleration), vec(0, 0, 0)
        jerk = add_scaled(jerk, sub(acceleration, now.acceleration), smaller(3 * BANDWIDTH, 1 / dt))
        now.jerk = capped(jerk, self.top_jerk)

    cdef void turn(self, double actual_yaw, double dt) noexcept nogil:
        """Equation 14: the heading follows the motion, and stays where it is in a hover."""
        cdef Reference* now = &self.reference
        if now.velocity.x**2 + now.velocity.y**2 > HEADING_SPEED_MPS**2:
            self.target.yaw, self.turning_on_request = atan2(now.velocity.y, now.velocity.x), False
        elif abs(now.yaw_rate) > 0.05 and not self.turning_on_request:
            self.target.yaw = now.yaw
        cdef double rate = approach(vec(wrap(self.target.yaw - now.yaw), 0, 0), 2.0, YAW_ACCELERATION / 2).x
        rate = clamp(rate, -self.top_yaw_rate, self.top_yaw_rate)
        now.yaw_rate += clamp(rate - now.yaw_rate, -YAW_ACCELERATION * dt, YAW_ACCELERATION * dt)
        cdef double ahead = wrap(now.yaw + now.yaw_rate * dt - actual_yaw)
        now.yaw = wrap(actual_yaw + clamp(ahead, -HEADING_LEASH, HEADING_LEASH))

    def restart(self, position_ned, velocity_ned=(0, 0, 0), double yaw=0):
        self.start(vec_of(position_ned), vec_of(velocity_ned), yaw)

    def set(self, velocity_ned, position_ned=None, acceleration_ned=(0, 0, 0), double speed_mps=INFINITY):
        cdef Vec position = vec_of(position_ned or (0, 0, 0))
        self.follow(NULL if position_ned is None else &position, vec_of(velocity_ned), vec_of(acceleration_ned), 0)
        self.speed = smaller(speed_mps, self.top_speed)

    def turn_by(self, double angle):
        """Turns on the spot, until the motion gives the heading a direction again."""
        self.target.yaw, self.turning_on_request = self.reference.yaw + angle, True

    def step(self, double dt):
        """Advances, and returns the 14 numbers of the reference."""
        self.advance(dt)
        self.turn(self.reference.yaw, dt)
        return (
            *tuple_of(self.reference.position), *tuple_of(self.reference.velocity),
            *tuple_of(self.reference.acceleration), *tuple_of(self.reference.jerk),
            self.reference.yaw, self.reference.yaw_rate,
        )


cdef inline void _integrate(Reference* r, double dt) noexcept nogil:
    cdef Vec mean_acceleration = add_scaled(r.acceleration, r.jerk, dt / 3)
    r.position = add_scaled(r.position, add_scaled(r.velocity, mean_acceleration, dt / 2), dt)
    r.velocity = add_scaled(r.velocity, add_scaled(r.acceleration, r.jerk, dt / 2), dt)
    r.acceleration = add_scaled(r.acceleration, r.jerk, dt)


cdef inline double _agreed(double a, double b) noexcept nogil:
    return clamp(a, smaller(0, 2 * b), larger(0, 2 * b))


cdef inline double _closing_speed(double room, double braking) noexcept nogil:
    """How fast a face of the box may be approached from `room` metres away."""
    return smaller(1.5 * room, sqrt(2 * braking * room)) if room > 0 else 0
