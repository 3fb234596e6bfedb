"""The built-in autopilot's IMU filters and alignment, around an estimator that is set up like EKF3."""

from libc.math cimport M_PI, M_SQRT2, sqrt

from controller._algebra cimport (
    add_scaled, axes_of, blend, compose, inverse, norm, scale, small_turn, sub, to_world, toward, upright_attitude, vec,
)
from hil.vehicle._biquad cimport butterworth, filtered

cdef int SAMPLES = 2  # of the IMU in each loop
cdef double LANDING_FILTER = 2 * M_PI  # rad/s
cdef double ALIGNMENT_S = 1.0
cdef double FILTER_STEP_S = 0.012  # EKF3's noise parameters are per step of this length


cdef class Navigation:
    def __init__(self, parameters, double loop_s):
        noises = ("EK3_ACC_P_NSE", "EK3_GYRO_P_NSE", "EK3_ABIAS_P_NSE", "EK3_GBIAS_P_NSE")
        self.estimator = KalmanFilter(*[parameters[name] * sqrt(FILTER_STEP_S) for name in noises])
        self.state = self.estimator.state
        self.untrim = small_turn(vec(-parameters["AHRS_TRIM_X"], -parameters["AHRS_TRIM_Y"], 0))
        self.gyro_biquad = butterworth(parameters["INS_GYRO_FILTER"], loop_s / SAMPLES, False)
        self.accelerometer_biquad = butterworth(parameters["INS_ACCEL_FILTER"], loop_s / SAMPLES, False)
        self.gyro_filter = 2 * M_PI * M_SQRT2 * parameters["INS_GYRO_FILTER"]
        self.accelerometer_filter = 2 * M_PI * M_SQRT2 * parameters["INS_ACCEL_FILTER"]
        # EKF3 has these floors under the noise that it is told.
        noise = parameters["VISO_POS_M_NSE"]
        self.fix.noise = vec(max(noise, 0.01), max(noise, 0.01), max(noise, 0.1))
        self.fix.yaw_noise = max(parameters["VISO_YAW_M_NSE"], 5 * M_PI / 180)
        self.fix.age = parameters["VISO_DELAY_MS"] / 1000

    cdef Reading _read(self, Plant plant, double dt) noexcept nogil:
        """Runs the filters over one loop's raw samples, and returns their mean, which is what EKF3 integrates."""
        cdef Reading raw = plant.reading, mean = Reading(vec(0, 0, 0), vec(0, 0, 0))
        cdef double share
        cdef int _sample
        if not plant.imu.vibrates:  # with nothing to reject only the delay counts, which two equal poles have too
            _lag(&self.halfway.gyro, &self.smooth.gyro, raw.gyro, blend(self.gyro_filter, dt))
            share = blend(self.accelerometer_filter, dt)
            _lag(&self.halfway.specific_force, &self.smooth.specific_force, raw.specific_force, share)
            return raw
        for _sample in range(SAMPLES):
            raw = plant.sample(dt / SAMPLES)
            self.smooth.gyro = filtered(&self.gyro_biquad, raw.gyro)
            self.smooth.specific_force = filtered(&self.accelerometer_biquad, raw.specific_force)
            mean.gyro = add_scaled(mean.gyro, raw.gyro, 1.0 / SAMPLES)
            mean.specific_force = add_scaled(mean.specific_force, raw.specific_force, 1.0 / SAMPLES)
        return mean

    cdef void predict(self, Plant plant, double dt) noexcept nogil:
        cdef Reading mean = self._read(plant, dt)
        cdef Vec gyro = mean.gyro, specific_force = mean.specific_force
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
        self.state.rates = sub(self.smooth.gyro, self.estimator.gyro_bias)
        specific_force = sub(self.smooth.specific_force, self.estimator.accelerometer_bias)
        self.acceleration = to_world(axes_of(self.state.attitude), specific_force)
        self.acceleration.z += self.estimator.gravity
        cdef double share = blend(LANDING_FILTER, dt) if plant.imu.vibrates else 1
        self.slow_acceleration = toward(self.slow_acceleration, self.acceleration, share)
        self.state.attitude = compose(self.state.attitude, self.untrim)  # ArduPilot leaves the rates in the IMU's axes

    cdef void fuse(self, Vec position, double yaw, bint snap) noexcept nogil:
        self.fix.position, self.fix.yaw = position, yaw
        if self.aligned and (snap or not self.estimator.has_position):
            self.estimator.restart(&self.fix, vec(0, 0, 0))
        elif self.aligned:
            self.estimator.fuse(&self.fix)


cdef inline void _lag(Vec* first, Vec* second, Vec sample, double share) noexcept nogil:
    first[0] = toward(first[0], sample, share)
    second[0] = toward(second[0], first[0], share)
