"""The one conversion between the building frame (z up; body forward, left, up) and NED (body forward, right, down).

North is the building's y and east its x. The conversion is its own inverse; it has two names so that code says
which way it goes. Quaternions are w, x, y, z.
"""

from libc.math cimport asin, atan2

from controller._algebra cimport Axes, axes_of, clamp, tuple_of, vec_of, yaw_of


def to_ned(vector):
    return tuple_of(swapped(vec_of(vector)))


def attitude_to_ned(attitude):
    cdef Quat q = swapped_attitude(quat(attitude[0], attitude[1], attitude[2], attitude[3]))
    return q.w, q.x, q.y, q.z


to_building = to_ned
attitude_to_building = attitude_to_ned


def euler_angles(attitude):
    """Roll, pitch and yaw in radians, in the quaternion's own frame."""
    cdef Quat q = quat(attitude[0], attitude[1], attitude[2], attitude[3])
    cdef Axes body = axes_of(q)
    return atan2(body.y.z, body.z.z), asin(clamp(-body.x.z, -1, 1)), yaw_of(q)
