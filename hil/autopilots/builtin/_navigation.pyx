"""The built-in autopilot's IMU filters and alignment, around an estimator that is set up like EKF3."""

from libc.math cimport M_PI, M_SQRT2, sqrt

from controller._algebra cimport axes_of, blend, inverse, norm, scale, sub, to_world, toward, upright_attitude, vec

cdef double ALIGNMENT_S = 1.0
cdef double FILTER_STEP_S = 0.012  # EKF3's noise parameters are per step of this length


cdef class Navigation:
    def __init__(self, parameters):
        noises = ("EK3_ACC_P_NSE", "EK3_GYRO_P_NSE", "EK3_ABIAS_P_NSE", "EK3_GBIAS_P_NSE")
        self.estimator = KalmanFilter(*[parameters[name] * sqrt(FILTER_STEP_S) for name in noises])
        self.state = self.estimator.state
        # Two equal poles with the delay of ArduPilot's two-pole Butterworth filters
        self.gyro_filter = 2 * M_PI * M_SQRT2 * parameters["INS_GYRO_FILTER"]
        self.accelerometer_filter = 2 * M_PI * M_SQRT2 * parameters["INS_ACCEL_FILTER"]
        # EKF3 has these floors under the noise that it is told.
        noise = parameters["VISO_POS_M_NSE"]
        self.fix.noise = vec(max(noise, 0.01), max(noise, 0.01), max(noise, 0.1))
        self.fix.yaw_noise = max(parameters["VISO_YAW_M_NSE"], 5 * M_PI / 180)
        self.fix.age = parameters["VISO_DELAY_MS"] / 1000

    cdef void predict(self, Vec gyro, Vec specific_force, double dt) noexcept nogil:
        _filter(self.gyro, gyro, blend(self.gyro_filter, dt))
        _filter(self.force, specific_force, blend(self.accelerometer_filter, dt))
        if self.aligned:
            self.estimator.predict(gyro, specific_force, dt)
        else:  # at rest after boot, the gyro reads its bias and the accelerometer points up
            self.rest_s += dt
            self.estimator.gyro_bias = toward(self.estimator.gyro_bias, gyro, dt / self.rest_s)
            self.resting_force = toward(self.resting_force, specific_force, dt / self.rest_s)
            self.estimator.state.attitude = inverse(
                upright_attitude(scale(self.resting_force, -1 / norm(self.resting_force)), 0)
            )
            self.aligned = self.rest_s >= ALIGNMENT_S
        self.state = self.estimator.state
        self.state.rates = sub(self.gyro[1], self.estimator.gyro_bias)
        specific_force = sub(self.force[1], self.estimator.accelerometer_bias)
        self.acceleration = to_world(axes_of(self.state.attitude), specific_force)
        self.acceleration.z += self.estimator.gravity

    cdef void fuse(self, Vec position, double yaw, bint snap) noexcept nogil:
        self.fix.position, self.fix.yaw = position, yaw
        if self.aligned and (snap or not self.estimator.has_position):
            self.estimator.restart(&self.fix, vec(0, 0, 0))
        elif self.aligned:
            self.estimator.fuse(&self.fix)


cdef inline void _filter(Vec* stages, Vec sample, double share) noexcept nogil:
    stages[0] = toward(stages[0], sample, share)
    stages[1] = toward(stages[1], stages[0], share)
