"""The built-in autopilot's estimator: an error-state Kalman filter on the IMU and the delayed pose, like EKF3."""

from libc.math cimport INFINITY, M_PI, M_SQRT2
from libc.string cimport memset

from controller._algebra cimport (
    Axes, add, add_scaled, axes_of, blend, compose, cross, heading_turn, inverse, larger, norm, scale, small_turn, sub,
    to_world, toward, unit, upright_attitude, vec, wrap, yaw_of,
)

from params.profile import GRAVITY_MPS2

cdef enum:
    POSITION = 0
    VELOCITY = 3
    ATTITUDE = 6
    ACCELEROMETER = 9
    GYRO = 12

cdef double ALIGNMENT_S = 1.0
cdef double FILTER_STEP_S = 0.012  # EKF3's noise parameters are per step of this length


cdef class Estimator:
    def __init__(self, parameters):
        self.gravity = GRAVITY_MPS2
        self.state.attitude.w = 1
        self.pose_age_s = INFINITY
        # Two equal poles with the delay of ArduPilot's two-pole Butterworth filters
        self.gyro_filter = 2 * M_PI * M_SQRT2 * parameters["INS_GYRO_FILTER"]
        self.accelerometer_filter = 2 * M_PI * M_SQRT2 * parameters["INS_ACCEL_FILTER"]
        self.acceleration_noise, self.gyro_noise = parameters["EK3_ACC_P_NSE"], parameters["EK3_GYRO_P_NSE"]
        self.pose_delay = parameters["VISO_DELAY_MS"] / 1000
        self.position_noise, self.yaw_noise = parameters["VISO_POS_M_NSE"], parameters["VISO_YAW_M_NSE"]

    cdef void predict(self, Vec gyro, Vec specific_force, double dt) noexcept nogil:
        cdef double share = blend(self.gyro_filter, dt)
        cdef Vec down
        self.half_filtered_gyro = toward(self.half_filtered_gyro, gyro, share)
        self.filtered_gyro = toward(self.filtered_gyro, self.half_filtered_gyro, share)
        share = blend(self.accelerometer_filter, dt)
        self.half_filtered_force = toward(self.half_filtered_force, specific_force, share)
        self.specific_force = toward(self.specific_force, self.half_filtered_force, share)
        self.state.rates = sub(self.filtered_gyro, self.gyro_bias)
        self.pose_age_s += dt
        if not self.aligned:  # at rest after boot, the gyro reads its bias and the accelerometer points up
            self.rest_s += dt
            self.gyro_bias = toward(self.gyro_bias, gyro, dt / self.rest_s)
            self.acceleration = toward(self.acceleration, specific_force, dt / self.rest_s)
            down = scale(self.acceleration, -1 / norm(self.acceleration))
            self.state.attitude = inverse(upright_attitude(down, 0))
            self.aligned = self.rest_s >= ALIGNMENT_S
            return

        self.state.attitude = unit(compose(self.state.attitude, small_turn(scale(sub(gyro, self.gyro_bias), dt))))
        cdef Axes body = axes_of(self.state.attitude)
        cdef Vec falling = vec(0, 0, self.gravity)
        cdef Vec acceleration = add(to_world(body, sub(specific_force, self.accelerometer_bias)), falling)
        self.acceleration = add(to_world(body, sub(self.specific_force, self.accelerometer_bias)), falling)
        if self.has_position:
            self.state.velocity = add_scaled(self.state.velocity, acceleration, dt / 2)
            self.state.position = add_scaled(self.state.position, self.state.velocity, dt)
            self.state.velocity = add_scaled(self.state.velocity, acceleration, dt / 2)

    cdef void fuse(self, Vec position, double yaw, bint snap) noexcept nogil:
        cdef double correction[ERRORS]
        cdef double[5] first_deviations = [self.position_noise, 0.05, 0.015, 0.08, 0.001]
        cdef int index
        if not self.aligned:
            return
        if snap or not self.has_position:
            self.state.position, self.state.velocity, self.has_position = position, vec(0, 0, 0), True
            self.state.attitude = compose(heading_turn(yaw - yaw_of(self.state.attitude)), self.state.attitude)
            memset(self.covariance, 0, sizeof(self.covariance))
            for index in range(ERRORS):
                self.covariance[index][index] = first_deviations[index // 3] ** 2
            self.pose_age_s = 0
            return
        self._spread(self.pose_age_s)
        self.pose_age_s = 0

        cdef Vec mean_velocity = add_scaled(self.state.velocity, self.acceleration, -self.pose_delay / 2)
        cdef Vec miss = sub(position, add_scaled(self.state.position, mean_velocity, -self.pose_delay))
        cdef double turn = wrap(yaw - yaw_of(self.state.attitude) + self.state.rates.z * self.pose_delay)
        memset(correction, 0, sizeof(correction))
        # EKF3 has these floors under the noise that it is told.
        self._measure(POSITION, VELOCITY, miss.x, larger(self.position_noise, 0.01), correction)
        self._measure(POSITION + 1, VELOCITY + 1, miss.y, larger(self.position_noise, 0.01), correction)
        self._measure(POSITION + 2, VELOCITY + 2, miss.z, larger(self.position_noise, 0.1), correction)
        self._measure(ATTITUDE + 2, -1, turn, larger(self.yaw_noise, 5 * M_PI / 180), correction)
        cdef const Vec* parts = <Vec*>correction
        self.state.position = add(self.state.position, parts[0])
        self.state.velocity = add(self.state.velocity, parts[1])
        self.state.attitude = compose(small_turn(parts[2]), self.state.attitude)
        self.accelerometer_bias = add(self.accelerometer_bias, parts[3])
        self.gyro_bias = add(self.gyro_bias, parts[4])

    cdef void _spread(self, double dt) noexcept nogil:
        """P = F P F' + Q, as F applied to every row, a transposition, and the same again."""
        cdef Axes body = axes_of(self.state.attitude)
        cdef Vec force = sub(self.acceleration, vec(0, 0, self.gravity))
        cdef double[5] noises = [0, self.acceleration_noise, self.gyro_noise, 0.02, 0.001]
        cdef Vec* error
        cdef int row, column, _side
        for _side in range(2):
            for row in range(ERRORS):
                error = <Vec*>self.covariance[row]
                error[0] = add_scaled(error[0], error[1], dt)
                error[1] = add_scaled(error[1], sub(cross(error[2], force), to_world(body, error[3])), dt)
                error[2] = add_scaled(error[2], to_world(body, error[4]), -dt)
            for row in range(ERRORS):
                for column in range(row):
                    self.covariance[row][column], self.covariance[column][row] = (
                        self.covariance[column][row], self.covariance[row][column]
                    )
        for row in range(ERRORS):
            self.covariance[row][row] += noises[row // 3] ** 2 * FILTER_STEP_S * dt

    cdef void _measure(self, int seen, int rate, double innovation, double noise, double* correction) noexcept nogil:
        """Fuses a measurement of error `seen` as it was a pose delay ago. `rate` is its derivative, or -1."""
        cdef double shared[ERRORS]
        cdef double delay = self.pose_delay if rate >= 0 else 0
        cdef int row, column
        rate = max(rate, 0)
        for row in range(ERRORS):
            shared[row] = self.covariance[seen][row] - delay * self.covariance[rate][row]
        cdef double per_variance = 1 / (shared[seen] - delay * shared[rate] + noise * noise)
        innovation -= correction[seen] - delay * correction[rate]
        for row in range(ERRORS):
            correction[row] += shared[row] * per_variance * innovation
            for column in range(ERRORS):
                self.covariance[row][column] -= shared[row] * shared[column] * per_variance
