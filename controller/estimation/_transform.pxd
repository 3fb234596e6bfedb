# A turn about the vertical and a shift, from one level frame to another.

from libc.math cimport cos, sin

from controller._algebra cimport Vec, add, scale, sub, vec

cdef struct Transform:
    double yaw
    double cos
    double sin
    Vec shift


cdef inline Vec turned(const Transform* t, Vec v) noexcept nogil:
    return vec(t.cos * v.x - t.sin * v.y, t.sin * v.x + t.cos * v.y, v.z)


cdef inline Vec moved(const Transform* t, Vec point) noexcept nogil:
    return add(turned(t, point), t.shift)


cdef inline Transform transform(double yaw, Vec point, Vec image) noexcept nogil:
    """The one that turns by `yaw` and takes `point` to `image`."""
    cdef Transform t = Transform(yaw, cos(yaw), sin(yaw), vec(0, 0, 0))
    t.shift = sub(image, turned(&t, point))
    return t


cdef inline Transform identity() noexcept nogil:
    return Transform(0, 1, 0, vec(0, 0, 0))


cdef inline Transform undone(const Transform* t) noexcept nogil:
    cdef Transform back = Transform(-t.yaw, t.cos, -t.sin, vec(0, 0, 0))
    back.shift = scale(turned(&back, t.shift), -1)
    return back
