cimport cython

from controller._algebra cimport Vec
from controller._records cimport State
from hil.vehicle._biquad cimport Biquad
from hil.vehicle._imu cimport Imu, Reading
from hil.vehicle._space cimport Space

cdef enum:
    DELAYED = 128  # steps, which covers 160 ms at 800 Hz

cdef struct Rotor:
    Vec position  # body, from the centre of gravity
    double reaction  # yaw torque per newton
    int above  # the rotor whose wash it works in, or -1
    double health  # the share of its thrust that it still gives
    double strength  # over the profile's
    double wander  # the share that the air adds just now
    double thrust  # as it would be alone, in still air

cdef struct Load:  # on the body, in body axes
    double thrust
    Vec torque


@cython.final
cdef class Plant:
    cdef State state
    cdef Rotor rotors[6]
    cdef Vec feet[3]
    cdef Vec ground[3]  # the point under each foot, in the world
    cdef Vec inertia, per_inertia, push, specific_force, gyro_bias, accelerometer_bias
    cdef double mass, gravity, drag, max_thrust, lag, curve, coaxial_loss, pwm_idle, pwm_span, pwm_stop
    cdef double gyro_noise, accelerometer_noise, half_step_decay, step_s, floor_down, unchecked_m
    cdef double arm, radius, stiffest, hover_thrust, wander, ground_effect, range_noise, voltage_drop, endurance
    cdef Biquad above_10_hz[2]
    cdef Vec chatter[2]  # the six outputs' squares, integrated over the flight
    cdef double chatter_step_s, flown_s
    cdef Reading reading
    cdef readonly Imu imu
    cdef readonly object world, trim_rad
    cdef public double pack_used
    cdef double loop_gain, extra_delay
    cdef double goals[DELAYED][6]  # the thrust that each rotor was told to give, in each of the last steps
    cdef unsigned int steps
    cdef Space space
    cdef object random
    cdef double[::1] noise
    cdef Py_ssize_t noise_used
    cdef readonly double time_s, least_gap_m, touchdown_mps
    cdef readonly bint on_floor, has_flown, toppled, powered

    cdef Vec _noise(self, double deviation) noexcept
    cdef Load _load(self, const double* thrusts) noexcept nogil
    cdef State _slope(self, const State* state, Load load, bint near_floor) noexcept nogil
    cdef void move(self, const double* pwm, double dt) noexcept
    cdef const double* _drive(self, const double* pwm, double dt) noexcept nogil
    cdef void _integrate(self, const double* goals, double dt) noexcept nogil
    cdef void _count_chatter(self, const double* pwm, double dt) noexcept nogil
    cdef double voltage(self) noexcept nogil
    cdef void sense(self) noexcept
    cdef Reading sample(self, double dt) noexcept nogil
    cpdef double range_m(self, double mount_m) noexcept
    cdef Vec _ground_under(self, Vec point) noexcept nogil
    cdef void _touch(self, Vec arriving, double dt) noexcept nogil
