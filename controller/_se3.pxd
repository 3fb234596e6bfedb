from controller._algebra cimport Vec
from controller._mixer cimport Mixer
from controller._records cimport Disturbance, Reference, State, Wrench

cdef struct Demand:
    Wrench wrench
    Vec down  # where the body's z axis should point
    Vec down_rate


cdef class Controller:
    cdef readonly Mixer mixer
    cdef double mass, gravity, tan_tilt, yaw_torque_cap
    cdef double pace  # of the horizontal position loop, which must be slower than whatever turns the vehicle
    cdef Vec inertia, position_gain, velocity_gain, attitude_gain, rate_gain

    cdef void demand(
        self, const State* state, const Reference* reference, const Disturbance* disturbance, double thrust, Demand* out
    ) noexcept nogil
