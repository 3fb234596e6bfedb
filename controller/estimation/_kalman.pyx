"""An error-state Kalman filter on an IMU and late position fixes."""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from controller._algebra cimport (
    Axes, add, add_scaled, axes_of, compose, cross, heading_turn, norm, scale, small_turn, sub, to_world, unit, vec,
    wrap, yaw_of,
)

from params.profile import GRAVITY_MPS2

cdef enum:
    POSITION = 0
    VELOCITY = 3
    ATTITUDE = 6

cdef double GYRO_SCALE_NOISE = 0.001  # per rad/s: a real gyro's scale is off by some tenths of a percent


cdef class KalmanFilter:
    """The noises and the biases' random walks are densities: per root second."""

    def __init__(self, double accelerometer_noise, double gyro_noise, double accelerometer_walk, double gyro_walk):
        self.accelerometer_noise, self.gyro_noise = accelerometer_noise, gyro_noise
        self.accelerometer_walk, self.gyro_walk = accelerometer_walk, gyro_walk
        self.gravity = GRAVITY_MPS2
        self.state.attitude.w = 1
        self.fix_age_s = INFINITY

    cdef void predict(self, Vec gyro, Vec specific_force, double dt) noexcept nogil:
        self.fix_age_s += dt
        self.unpropagated_s += dt
        self.state.rates = sub(gyro, self.gyro_bias)
        self.state.attitude = unit(compose(self.state.attitude, small_turn(scale(self.state.rates, dt))))
        self.acceleration = to_world(axes_of(self.state.attitude), sub(specific_force, self.accelerometer_bias))
        self.acceleration.z += self.gravity
        if self.has_position:
            self.state.velocity = add_scaled(self.state.velocity, self.acceleration, dt / 2)
            self.state.position = add_scaled(self.state.position, self.state.velocity, dt)
            self.state.velocity = add_scaled(self.state.velocity, self.acceleration, dt / 2)

    cdef void restart(self, const Fix* fix, Vec velocity) noexcept nogil:
        """Snaps to the fix, and keeps only the tilt and the biases."""
        cdef double[5] deviations = [fix.noise.x, 0.05, 0.015, 0.08, 0.003]
        cdef int index
        self.state.position, self.state.velocity = add_scaled(fix.position, velocity, fix.age), velocity
        self.state.attitude = compose(heading_turn(fix.yaw - yaw_of(self.state.attitude)), self.state.attitude)
        memset(self.covariance, 0, sizeof(self.covariance))
        for index in range(ERRORS):
            self.covariance[index][index] = deviations[index // 3] ** 2
        self.has_position, self.fix_age_s, self.unpropagated_s = True, 0, 0

    cdef Vec innovation(self, const Fix* fix) noexcept nogil:
        cdef Vec mean_velocity = add_scaled(self.state.velocity, self.acceleration, -fix.age / 2)
        return sub(fix.position, add_scaled(self.state.position, mean_velocity, -fix.age))

    cdef double yaw_innovation(self, const Fix* fix) noexcept nogil:
        return wrap(fix.yaw - yaw_of(self.state.attitude) + self.state.rates.z * fix.age)

    cdef Vec deviation(self, const Fix* fix) noexcept nogil:
        """Of the innovation, as of the last `propagate`."""
        return vec(
            sqrt(self.covariance[0][0] + fix.noise.x**2),
            sqrt(self.covariance[1][1] + fix.noise.y**2),
            sqrt(self.covariance[2][2] + fix.noise.z**2),
        )

    cdef double yaw_deviation(self, const Fix* fix) noexcept nogil:
        return sqrt(self.covariance[ATTITUDE + 2][ATTITUDE + 2] + fix.yaw_noise**2)

    cdef void fuse(self, const Fix* fix) noexcept nogil:
        cdef double correction[ERRORS]
        cdef Vec innovation = self.innovation(fix)
        cdef double turn = self.yaw_innovation(fix)
        self.propagate()
        self.fix_age_s = 0
        memset(correction, 0, sizeof(correction))
        self._measure(POSITION, fix.age, innovation.x, fix.noise.x, correction)
        self._measure(POSITION + 1, fix.age, innovation.y, fix.noise.y, correction)
        self._measure(POSITION + 2, fix.age, innovation.z, fix.noise.z, correction)
        self._measure(ATTITUDE + 2, 0, turn, fix.yaw_noise, correction)
        self._apply(correction)

    cdef void fuse_height(self, double innovation, double noise) noexcept nogil:
        cdef double correction[ERRORS]
        self.propagate()
        memset(correction, 0, sizeof(correction))
        self._measure(POSITION + 2, 0, innovation, noise, correction)
        self._apply(correction)

    cdef void doubt(self, double position, double velocity, double attitude) noexcept nogil:
        """Adds errors of these deviations."""
        cdef int axis
        for axis in range(3):
            self.covariance[POSITION + axis][POSITION + axis] += position * position
            self.covariance[VELOCITY + axis][VELOCITY + axis] += velocity * velocity
            self.covariance[ATTITUDE + axis][ATTITUDE + axis] += attitude * attitude

    cdef void _apply(self, const double* correction) noexcept nogil:
        cdef const Vec* parts = <Vec*>correction
        self.state.position = add(self.state.position, parts[0])
        self.state.velocity = add(self.state.velocity, parts[1])
        self.state.attitude = compose(small_turn(parts[2]), self.state.attitude)
        self.accelerometer_bias = add(self.accelerometer_bias, parts[3])
        self.gyro_bias = add(self.gyro_bias, parts[4])

    cdef void propagate(self) noexcept nogil:
        """P = F P F' + Q, as F applied to every row, a transposition, and the same again."""
        cdef double dt = self.unpropagated_s
        if dt == 0:
            return
        self.unpropagated_s = 0
        cdef Axes body = axes_of(self.state.attitude)
        cdef Vec force = sub(self.acceleration, vec(0, 0, self.gravity))
        cdef double turning = self.gyro_noise + GYRO_SCALE_NOISE * norm(self.state.rates)
        cdef double[5] noises = [0, self.accelerometer_noise, turning, self.accelerometer_walk, self.gyro_walk]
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
            self.covariance[row][row] += noises[row // 3] ** 2 * dt

    cdef void _measure(self, int seen, double age, double innovation, double noise, double* correction) noexcept nogil:
        """Fuses a measurement of error `seen` as it was `age` ago. Only a position may have an age."""
        cdef double shared[ERRORS]
        cdef int row, column, rate = seen + VELOCITY
        for row in range(ERRORS):
            shared[row] = self.covariance[seen][row] - age * self.covariance[rate][row]
        cdef double per_variance = 1 / (shared[seen] - age * shared[rate] + noise * noise)
        innovation -= correction[seen] - age * correction[rate]
        for row in range(ERRORS):
            correction[row] += shared[row] * per_variance * innovation
            for column in range(ERRORS):
                self.covariance[row][column] -= shared[row] * shared[column] * per_variance
