from controller._records cimport Wrench

cdef struct Arm:
    double x  # forward of the centre
    double y  # right of the centre
    int upper  # motor indices
    int lower
    double yaw_per_newton  # of the upper rotor; the lower one turns the other way


cdef class Mixer:
    cdef Arm arms[3]
    cdef bint dead[6]
    cdef double max_thrust, coaxial_loss, curve, spin_min, spin_range, newtons_per_torque

    cdef void allocate(self, Wrench wanted, double* thrusts) noexcept nogil
    cdef void _share_among_arms(self, Wrench wanted, double* lifts) noexcept nogil
    cdef Wrench wrench(self, const double* thrusts) noexcept nogil
    cdef int partner(self, int motor) noexcept nogil
    cdef double output_for(self, double thrust) noexcept nogil
    cdef double thrust_at(self, double output) noexcept nogil
