"""All that the vehicle knows of itself: each sample goes through the navigator, the observer and the fault detector."""


cdef class Estimator:
    def __init__(self, profile, pose, double period_s):
        self.navigator = Navigator(profile.imu, pose, period_s)
        self.observer = DisturbanceObserver(profile)
        self.detector = FaultDetector(profile, self.observer)

    def set_filters(self, double gyro_hz, double accelerometer_hz):
        self.observer.set_filters(gyro_hz, accelerometer_hz)

    cdef void update(self, const Sample* sample, bint airborne, bint descending, bint low, double dt) noexcept nogil:
        self.navigator.spooling = not airborne and self.detector.unloaded_s > 0 and sample.outputs[0] > 0
        self.navigator.update(&sample.state, sample.gyro, sample.specific_force, dt)
        self.observer.allow_for_noise(self.navigator.measured_noise)
        self.observer.update(&self.navigator.state, self.navigator.filter.acceleration, sample.outputs, dt)
        self.detector.sense(self.navigator.state.velocity.z, dt)
        if not airborne:
            self.detector.reset()
        cdef bint reconfigured = airborne and self.detector.update(descending, low, dt)
        self.observer.set_health(self.detector.health)
        if reconfigured:
            self.observer.restart(self.detector.usual)

    def step(self, state_ned, gyro, specific_force, outputs, double dt, *, airborne=True, descending=False):
        """`update` from Python, for a state of 13 numbers and the six outputs from 0 to 1."""
        cdef double numbers[25]
        numbers = [*state_ned, *gyro, *specific_force, *outputs]
        self.update(<Sample*>numbers, airborne, descending, True, dt)
