from controller._records cimport Sample
from controller.estimation._fault_detector cimport FaultDetector
from controller.estimation._navigator cimport Navigator
from controller.estimation._observer cimport DisturbanceObserver


cdef class Estimator:
    cdef readonly Navigator navigator
    cdef readonly DisturbanceObserver observer
    cdef readonly FaultDetector detector

    cdef void update(self, const Sample* sample, bint airborne, bint descending, bint low, double dt) noexcept nogil
