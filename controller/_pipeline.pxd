from controller._algebra cimport Quat, Vec
from controller.estimation._kalman cimport Estimator, Fix
from controller._mixer cimport Mixer
from controller.estimation._fault_detector cimport MotionWatch
from controller.estimation._observer cimport Observer
from controller._records cimport State, Wrench
from controller._se3 cimport Controller
from controller._shaper cimport Shaper

cdef enum:
    REMEMBERED = 16  # commands, which covers 80 ms of delay at 200 Hz

cdef struct Command:
    double outputs[6]  # shares of the PWM range
    Quat attitude  # with `throttle`, the same demand for ArduPilot's attitude controller
    double throttle


cdef class Tracker:
    cdef Controller controller
    cdef Mixer mixer
    cdef Observer observer
    cdef readonly Shaper shaper
    cdef readonly MotionWatch watch
    cdef Estimator estimator
    cdef State reported  # by the autopilot
    cdef State state  # its attitude and rates, with the estimator's position and velocity
    cdef Vec gyro
    cdef Vec lasting_miss
    cdef double fix_noise, fix_yaw_noise
    cdef bint has_own_fixes
    cdef Wrench sent[REMEMBERED]
    cdef unsigned int ticks
    cdef double period, attitude_lead, rotor_lead, rundown
    cdef public double delay_s
    cdef public bint airborne, descending

    cdef void observe(self, const State* reported, Vec gyro, Vec force, const double* output, double dt) noexcept nogil
    cdef void _fix(self, Vec position, double yaw, double age) noexcept nogil
    cdef Wrench _predict(self, State* state, bint driving) noexcept nogil
    cdef void command(self, bint driving, double dt, Command* out) noexcept nogil
