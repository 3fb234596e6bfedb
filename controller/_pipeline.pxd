from controller._algebra cimport Quat
from controller._mixer cimport Mixer
from controller._read_back cimport ReadBack
from controller._records cimport State, Wrench
from controller._se3 cimport Controller
from controller._shaper cimport Shaper
from controller.estimation._fault_detector cimport FaultDetector
from controller.estimation._navigator cimport Navigator
from controller.estimation._observer cimport DisturbanceObserver

cdef enum:
    REMEMBERED = 16  # commands, which covers 80 ms of delay at 200 Hz

cdef struct Command:
    double outputs[6]  # shares of the PWM range
    Quat attitude  # with `throttle`, the same demand for ArduPilot's attitude controller
    double throttle


cdef class Pipeline:
    cdef Navigator navigator  # these three are only read
    cdef DisturbanceObserver observer
    cdef FaultDetector detector
    cdef Shaper shaper
    cdef Controller controller
    cdef Mixer mixer
    cdef readonly ReadBack read_back
    cdef Wrench sent[REMEMBERED]
    cdef unsigned int ticks
    cdef double period, attitude_lead, angle_gain, rotor_lead, rundown, arm, weight
    cdef double autopilot_pace, extra_lead
    cdef readonly double delay_s

    cdef void take_over(self) noexcept nogil
    cdef Wrench _predict(self, State* state, bint driving, bint steering) noexcept nogil
    cdef void command(self, bint driving, bint steering, bint descending, double dt, Command* out) noexcept nogil
    cdef void _allocate(self, Wrench wanted, double* thrusts) noexcept nogil
