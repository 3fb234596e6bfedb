from controller._algebra cimport Axes, Vec
from controller._records cimport State
from controller.estimation._kalman cimport Fix, KalmanFilter
from controller.estimation._step_gate cimport StepGate
from controller.estimation._transform cimport Transform


cdef class Navigator:
    cdef KalmanFilter filter
    cdef State reported  # by the autopilot
    cdef State state  # its attitude and rates, with the filter's position and velocity
    cdef Axes trim  # the IMU's axes in the body
    cdef Vec gyro, mean_innovation
    cdef double period, time_s
    cdef bint has_own_fixes

    # The accelerometer's noise, from sums over blocks of samples
    cdef Vec blocks[3]
    cdef int block_samples
    cdef double stated_noise, noise_squared
    cdef readonly double measured_noise
    cdef bint spooling

    # From the pose source to odometry
    cdef StepGate position_gate, heading_gate
    cdef Transform alignment, other_alignment  # after a turn, until the motion shows which is right
    cdef bint in_doubt, declared
    cdef double heading_offset, stepped_s, parted_s, evidence
    cdef Vec pivot, pivot_image  # where a turn began, in the source's frame and in odometry
    cdef readonly double step_m, step_rad  # of a step that is not believed
    cdef readonly bint distrusted, contradicted  # the poses have contradicted the IMU once; twice

    # From odometry to the building
    cdef Transform correction, wanted_correction, uncorrection
    cdef readonly double pending_m, pending_rad
    cdef bint at_rest

    cdef double floor_down, range_s, last_range, least_range
    cdef bint range_proven

    cdef void update(self, const State* reported, Vec gyro, Vec specific_force, double dt) noexcept nogil
    cdef void add_range(self, double distance) noexcept nogil
    cdef void _bridge(self, const State* reported, double dt) noexcept nogil
    cdef void _measure_noise(self) noexcept nogil
    cdef void _correct(self, double dt) noexcept nogil
    cdef Fix _fix(self, Vec position, double yaw, double age) noexcept nogil
    cdef void _trust(self, Fix fix) noexcept nogil
    cdef void _resolve_doubt(self, Vec source_position, Fix* fix) noexcept nogil
    cdef void _contradict(self) noexcept nogil
    cdef void _take_step(self, double size_m, double size_rad) noexcept nogil
