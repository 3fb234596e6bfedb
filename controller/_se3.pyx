"""The SE(3) control law: equations 14 to 19 of Sarabakha and Kayacan's Y6 paper, with feed-forward."""

import numpy

cimport numpy as cnp
from libc.math cimport M_PI, cos, isfinite, sin, tan

from controller._algebra cimport (
    Axes, add, add_scaled, axes_of, capped, capped_level, clamp, cross, dot, norm, scale, squared_norm, sub, times,
    to_body, to_world, vec, vec_of,
)

from params.profile import GRAVITY_MPS2

cnp.import_array()

cdef double POSITION_ERROR_CAP_M = 0.5  # from further away, the vehicle returns no more violently
cdef double LEAST_LIFT = 0.3, MOST_LIFT = 1.8  # in weights: free fall has no direction to point the thrust
cdef double TILT_RATE_CAP = 1.2  # rad/s; a rate that the rotors cannot soon take back would only overshoot


cdef class Controller:
    """The control law and the mixer. It keeps no state between calls."""

    def __init__(self, profile, dead=()):
        gains = profile.scaled_gains
        self.mixer = Mixer(profile, dead)
        self.mass, self.pace = profile.mass_kg, 1
        self.gravity = GRAVITY_MPS2
        self.inertia = vec_of(profile.inertia_kgm2)
        self.tan_tilt = tan(profile.limits.tilt_deg * M_PI / 180)
        # Half of the yaw authority in a hover: more would idle rotors, whose loss could then not be seen.
        self.yaw_torque_cap = 0.5 * profile.rotor.yaw_torque_m * self.mass * self.gravity
        self.position_gain = vec(gains.position, gains.position, gains.height)
        self.velocity_gain = vec(gains.velocity, gains.velocity, gains.climb)
        self.attitude_gain = times(self.inertia, vec(gains.tilt, gains.tilt, gains.yaw))
        self.rate_gain = times(self.inertia, vec(gains.tilt_rate, gains.tilt_rate, gains.yaw_rate))

    cdef void demand(
        self, const State* state, const Reference* reference, const Disturbance* disturbance, double thrust, Demand* out
    ) noexcept nogil:
        """`thrust` is what the rotors give now, or a negative number if they give what is asked at once."""
        cdef Axes body = axes_of(state.attitude), wanted
        cdef Vec position_error = capped(sub(state.position, reference.position), POSITION_ERROR_CAP_M)
        cdef Vec velocity_error = sub(state.velocity, reference.velocity)
        cdef Vec falling = add_scaled(vec(0, 0, self.gravity), disturbance.force, 1 / self.mass)
        cdef Vec pace = vec(self.pace, self.pace, 1)
        cdef Vec position_gain = times(self.position_gain, times(pace, pace))
        cdef Vec velocity_gain = times(self.velocity_gain, pace)

        # Equation 15, per unit of mass, with the sign that agrees with equations 12 and 19.
        cdef Vec push = add(times(position_gain, position_error), times(velocity_gain, velocity_error))
        push = add(push, sub(falling, reference.acceleration))
        push.z = clamp(push.z, LEAST_LIFT * self.gravity, MOST_LIFT * self.gravity)
        cdef Vec allowed = capped_level(push, self.tan_tilt * push.z)
        cdef bint at_tilt_cap = allowed.x != push.x or allowed.y != push.y
        cdef double per_push = 1 / norm(allowed)
        out.wrench.thrust = clamp(self.mass * dot(allowed, body.z), 0, 1e9)  # equation 19

        # Equations 14 and 16. The shaper has turned the heading along the motion.
        wanted.z = scale(allowed, per_push)
        cdef Vec heading = vec(cos(reference.yaw), sin(reference.yaw), 0)
        wanted.y = cross(wanted.z, heading)
        cdef double per_length = 1 / norm(wanted.y)
        wanted.y = scale(wanted.y, per_length)
        wanted.x = cross(wanted.y, wanted.z)

        # Equation 18 needs the rate of the wanted attitude, which follows from the derivative of the push.
        cdef Vec acceleration = add_scaled(falling, body.z, -(out.wrench.thrust if thrust < 0 else thrust) / self.mass)
        cdef Vec push_rate = times(velocity_gain, sub(acceleration, reference.acceleration))
        push_rate = sub(add(push_rate, times(position_gain, velocity_error)), reference.jerk)
        push_rate = add_scaled(push_rate, disturbance.force_rate, 1 / self.mass)
        push_rate = add_scaled(push_rate, wanted.z, -dot(push_rate, wanted.z))
        out.down = wanted.z
        out.down_rate = capped(scale(push_rate, 0 if at_tilt_cap else per_push), TILT_RATE_CAP)
        cdef Vec wanted_rates = vec(-dot(out.down_rate, wanted.y), dot(out.down_rate, wanted.x), 0)
        cdef double sideways = reference.yaw_rate * (heading.x * wanted.y.y - heading.y * wanted.y.x)
        wanted_rates.z = (sideways + wanted_rates.x * dot(heading, wanted.z)) * per_length
        cdef Vec rate_error = sub(state.rates, to_body(body, to_world(wanted, wanted_rates)))

        cdef Vec attitude_error = vec(  # equation 17
            0.5 * (dot(wanted.z, body.y) - dot(wanted.y, body.z)),
            0.5 * (dot(wanted.x, body.z) - dot(wanted.z, body.x)),
            0.5 * (dot(wanted.y, body.x) - dot(wanted.x, body.y)),
        )
        cdef Vec feedback = add(times(self.attitude_gain, attitude_error), times(self.rate_gain, rate_error))
        feedback.z = clamp(feedback.z, -self.yaw_torque_cap, self.yaw_torque_cap)
        cdef Vec gyroscopic = cross(state.rates, times(self.inertia, state.rates))
        out.wrench.torque = sub(sub(gyroscopic, feedback), disturbance.torque)  # equation 19

    def step(self, state_ned, reference_ned):
        """The six motor thrusts in newtons, for one state of shape (13,) or a batch of shape (n, 13).

        A state is position, velocity, attitude (w, x, y, z) and body rates. A reference, of 14 numbers, is
        position, velocity, acceleration, jerk, yaw and yaw rate. One reference may serve a whole batch.
        """
        cdef cnp.ndarray states = _rows(state_ned, 13, "state")
        cdef cnp.ndarray references = _rows(reference_ned, 14, "reference")
        cdef cnp.npy_intp shape[2]
        cdef bint batch = cnp.PyArray_NDIM(states) == 2, shared = cnp.PyArray_NDIM(references) == 1
        shape[0], shape[1] = cnp.PyArray_DIM(states, 0) if batch else 1, 6
        if not shared and (not batch or cnp.PyArray_DIM(references, 0) != shape[0]):
            raise ValueError("give one reference, or one for each state")
        cdef cnp.ndarray thrusts = cnp.PyArray_SimpleNew(1 + batch, shape + 1 - batch, cnp.NPY_DOUBLE)
        cdef const State* state = <State*>cnp.PyArray_DATA(states)
        cdef const Reference* reference = <Reference*>cnp.PyArray_DATA(references)
        cdef Disturbance calm = Disturbance(vec(0, 0, 0), vec(0, 0, 0), vec(0, 0, 0))
        cdef Demand demand
        cdef Py_ssize_t row
        for row in range(shape[0]):
            if not (_usable(<double*>state, 13) and _usable(<double*>reference, 14)):
                raise ValueError(f"row {row} holds a number that is not finite")
            if abs(squared_norm(state.attitude) - 1) > 1e-3:
                raise ValueError(f"the attitude in row {row} is not a unit quaternion")
            self.demand(state, reference, &calm, -1, &demand)
            self.mixer.allocate(demand.wrench, <double*>cnp.PyArray_DATA(thrusts) + 6 * row)
            state += 1
            reference += not shared
        return thrusts


cdef class CustomController(Controller):
    """Flies a Python function in place of the SE(3) law, at output level `motors`.

    `law(state_ned, reference_ned)` gets the arrays of `Controller.step` and returns the thrust and the three
    body torques. If it raises, or returns a number that is not finite, the built-in law flies that tick.
    """

    cdef object law

    def __init__(self, profile, law):
        super().__init__(profile)
        self.law = law

    cdef void demand(
        self, const State* state, const Reference* reference, const Disturbance* disturbance, double thrust, Demand* out
    ) noexcept nogil:
        cdef double wrench[4]
        Controller.demand(self, state, reference, disturbance, thrust, out)
        with gil:
            wrench = list(self.law(_array(<double*>state, 13), _array(<double*>reference, 14)))
        if _usable(wrench, 4):
            out.wrench.thrust, out.wrench.torque = wrench[0], vec(wrench[1], wrench[2], wrench[3])


cdef object _array(const double* numbers, int count):
    return numpy.array([numbers[index] for index in range(count)])


cdef inline bint _usable(const double* numbers, int count) noexcept nogil:
    cdef double total = 0
    cdef int index
    for index in range(count):
        total += numbers[index]
    return isfinite(total)


cdef inline cnp.ndarray _rows(object values, int width, str name):
    cdef cnp.ndarray rows
    if cnp.PyArray_CheckExact(values) and cnp.PyArray_ISCARRAY_RO(values) and (
        cnp.PyArray_TYPE(values) == cnp.NPY_DOUBLE
    ):
        rows = <cnp.ndarray>values
    else:
        rows = numpy.ascontiguousarray(values, dtype=float)
    if not 1 <= cnp.PyArray_NDIM(rows) <= 2 or cnp.PyArray_DIM(rows, cnp.PyArray_NDIM(rows) - 1) != width:
        raise ValueError(f"a {name} has shape ({width},) or (n, {width}), not {(<object>rows).shape}")
    return rows
