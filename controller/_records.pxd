# What the controller's parts hand to each other. World vectors are NED, body vectors FRD, units SI.

from controller._algebra cimport Quat, Vec, toward

cdef struct State:  # laid out like the 13 numbers of the Python interface
    Vec position
    Vec velocity
    Quat attitude
    Vec rates  # body

cdef struct Sample:  # one of each of the autopilot's four state streams
    State state
    Vec gyro
    Vec specific_force
    double outputs[6]  # shares of the PWM range

cdef struct Reference:  # laid out like the 14 numbers of the Python interface
    Vec position
    Vec velocity
    Vec acceleration
    Vec jerk
    double yaw
    double yaw_rate

cdef struct Wrench:
    double thrust  # along the body's up axis
    Vec torque  # body

cdef struct Disturbance:
    Vec force  # world
    Vec force_rate
    Vec torque  # body


cdef inline Wrench wrench_toward(Wrench a, Wrench b, double share) noexcept nogil:
    a.thrust += (b.thrust - a.thrust) * share
    a.torque = toward(a.torque, b.torque, share)
    return a
