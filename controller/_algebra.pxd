# Vectors and rotations by value, so that the compiler keeps them in registers.

from libc.math cimport M_PI, atan2, cos, isfinite, remainder, sin, sqrt

cdef struct Vec:
    double x
    double y
    double z

cdef struct Quat:  # from body to world
    double w
    double x
    double y
    double z

cdef struct Axes:  # a rotation matrix by its columns: the body's axes in the world
    Vec x
    Vec y
    Vec z


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    return smaller(larger(value, low), high)


cdef inline double wrap(double angle) noexcept nogil:
    return angle if -M_PI <= angle <= M_PI else remainder(angle, 2 * M_PI)


cdef inline double blend(double rate, double dt) noexcept nogil:
    """How far a first-order lag of bandwidth `rate` moves in `dt`: 1 - exp(-rate dt), to second order."""
    cdef double x = rate * dt
    return 1 - 1 / (1 + x + 0.5 * x * x)


cdef inline Vec vec(double x, double y, double z) noexcept nogil:
    cdef Vec v
    v.x, v.y, v.z = x, y, z
    return v


cdef inline Vec vec_of(object numbers):
    return vec(numbers[0], numbers[1], numbers[2])


cdef inline tuple tuple_of(Vec v):
    return v.x, v.y, v.z


cdef inline Vec add(Vec a, Vec b) noexcept nogil:
    return vec(a.x + b.x, a.y + b.y, a.z + b.z)


cdef inline Vec sub(Vec a, Vec b) noexcept nogil:
    return vec(a.x - b.x, a.y - b.y, a.z - b.z)


cdef inline Vec scale(Vec a, double factor) noexcept nogil:
    return vec(a.x * factor, a.y * factor, a.z * factor)


cdef inline Vec add_scaled(Vec a, Vec b, double factor) noexcept nogil:
    return vec(a.x + b.x * factor, a.y + b.y * factor, a.z + b.z * factor)


cdef inline Vec toward(Vec a, Vec b, double share) noexcept nogil:
    return add_scaled(a, sub(b, a), share)


cdef inline Vec times(Vec a, Vec b) noexcept nogil:
    return vec(a.x * b.x, a.y * b.y, a.z * b.z)


cdef inline Vec over(Vec a, Vec b) noexcept nogil:
    return vec(a.x / b.x, a.y / b.y, a.z / b.z)


cdef inline double dot(Vec a, Vec b) noexcept nogil:
    return a.x * b.x + a.y * b.y + a.z * b.z


cdef inline Vec cross(Vec a, Vec b) noexcept nogil:
    return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


cdef inline double norm(Vec a) noexcept nogil:
    return sqrt(dot(a, a))


cdef inline bint finite(Vec a) noexcept nogil:
    return isfinite(a.x + a.y + a.z)


cdef inline Vec capped(Vec a, double length) noexcept nogil:
    cdef double squared = dot(a, a)
    return a if squared <= length * length else scale(a, length / sqrt(squared))


cdef inline Vec capped_level(Vec a, double length) noexcept nogil:
    """Caps the horizontal part alone."""
    cdef Vec level = capped(vec(a.x, a.y, 0), length)
    return vec(level.x, level.y, a.z)


cdef inline Vec approach(Vec error, double gain, double braking) noexcept nogil:
    """The rate that closes `error`: proportional when near, and no faster than `braking` can undo when far."""
    cdef double distance = norm(error), linear = braking / (gain * gain)
    if distance <= linear:
        return scale(error, gain)
    return scale(error, sqrt(2 * braking * (distance - 0.5 * linear)) / distance)


cdef inline Quat quat(double w, double x, double y, double z) noexcept nogil:
    cdef Quat q
    q.w, q.x, q.y, q.z = w, x, y, z
    return q


cdef inline Quat compose(Quat a, Quat b) noexcept nogil:
    return quat(
        a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z,
        a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
        a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
        a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w,
    )


cdef inline Quat inverse(Quat q) noexcept nogil:
    return quat(q.w, -q.x, -q.y, -q.z)


cdef inline double squared_norm(Quat q) noexcept nogil:
    return q.w * q.w + q.x * q.x + q.y * q.y + q.z * q.z


cdef inline Quat unit(Quat q) noexcept nogil:
    cdef double factor = 1 / sqrt(squared_norm(q))
    return quat(q.w * factor, q.x * factor, q.y * factor, q.z * factor)


cdef inline Quat small_turn(Vec angle) noexcept nogil:
    """The rotation by a vector of up to about half a radian."""
    cdef double half = 0.5 + dot(angle, angle) / 24
    return unit(quat(1, angle.x * half, angle.y * half, angle.z * half))


cdef inline Quat heading_turn(double yaw) noexcept nogil:
    return quat(cos(yaw / 2), 0, 0, sin(yaw / 2))


cdef inline Vec turn_between(Quat start, Quat end) noexcept nogil:
    """The shortest rotation vector from `start` to `end`, in the body axes of `start`."""
    cdef Quat q = compose(inverse(start), end)
    cdef Vec axis = scale(vec(q.x, q.y, q.z), 1 if q.w >= 0 else -1)
    cdef double sine = norm(axis)
    return scale(axis, 2 if sine < 0.02 else 2 * atan2(sine, abs(q.w)) / sine)


cdef inline double yaw_of(Quat q) noexcept nogil:
    return atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y * q.y + q.z * q.z))


cdef inline Axes axes_of(Quat q) noexcept nogil:
    cdef Axes a
    a.x = vec(1 - 2 * (q.y * q.y + q.z * q.z), 2 * (q.x * q.y + q.w * q.z), 2 * (q.x * q.z - q.w * q.y))
    a.y = vec(2 * (q.x * q.y - q.w * q.z), 1 - 2 * (q.x * q.x + q.z * q.z), 2 * (q.y * q.z + q.w * q.x))
    a.z = vec(2 * (q.x * q.z + q.w * q.y), 2 * (q.y * q.z - q.w * q.x), 1 - 2 * (q.x * q.x + q.y * q.y))
    return a


cdef inline Quat upright_attitude(Vec down, double yaw) noexcept nogil:
    """The attitude whose z axis is the unit vector `down`, tilted by the shortest way from level at `yaw`."""
    return compose(unit(quat(1 + down.z, -down.y, down.x, 0)), heading_turn(yaw))


cdef inline Vec to_world(Axes a, Vec body) noexcept nogil:
    return add_scaled(add_scaled(scale(a.x, body.x), a.y, body.y), a.z, body.z)


cdef inline Vec to_body(Axes a, Vec world) noexcept nogil:
    return vec(dot(a.x, world), dot(a.y, world), dot(a.z, world))
