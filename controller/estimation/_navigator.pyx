"""Where the vehicle is. Attitude comes from the autopilot. Position and velocity are estimated again from its IMU and
the poses: EKF3 rounds a pose's time to its 12 ms step and trusts a height to 10 cm at best, which costs centimetres.
"""

from libc.math cimport M_PI

from controller._algebra cimport norm, sub, toward, tuple_of, vec, vec_of, yaw_of
from controller.estimation._kalman cimport Fix

cdef double RESTART_M = 0.25  # an estimate this far from a pose that EKF3 agrees with starts again from EKF3's
cdef double INNOVATION_SHARE = 0.15  # averages over about a dozen poses
cdef double GAP_S = 0.3
cdef double REPORTED_FIX_S = 0.024


cdef class Navigator:
    def __init__(self, imu, pose, double period_s):
        self.filter = KalmanFilter(imu.accelerometer_noise, imu.gyro_noise, imu.accelerometer_walk, imu.gyro_walk)
        self.fix_noise, self.fix_yaw_noise = pose.noise_m, pose.noise_deg * M_PI / 180
        self.has_own_fixes, self.period = pose.source != "autopilot", period_s
        self.state.attitude.w = self.reported.attitude.w = 1

    cdef void update(self, const State* reported, Vec gyro, Vec specific_force, double dt) noexcept nogil:
        self.state = self.reported = reported[0]
        self.gyro = gyro
        if not self.filter.has_position or dt > 4 * self.period:  # too many samples were lost to integrate over
            self.filter.state = self.reported
        else:
            self.filter.predict(gyro, specific_force, dt)
        if not self.has_own_fixes and self.filter.fix_age_s > REPORTED_FIX_S:
            self._fix(reported.position, yaw_of(reported.attitude), 0)
        self.state.position, self.state.velocity = self.filter.state.position, self.filter.state.velocity

    cdef void _fix(self, Vec position, double yaw, double age) noexcept nogil:
        cdef Fix fix = Fix(position, yaw, age, vec(self.fix_noise, self.fix_noise, self.fix_noise), self.fix_yaw_noise)
        cdef Vec innovation = self.filter.innovation(&fix)
        if self.filter.fix_age_s < GAP_S:
            self.mean_innovation = toward(self.mean_innovation, innovation, INNOVATION_SHARE)
        else:  # the first after a gap is the estimate's own drift
            self.mean_innovation = vec(0, 0, 0)
        if self.filter.has_position and norm(innovation) < RESTART_M + 6 * self.fix_noise:
            self.filter.fuse(&fix)
            return
        self.filter.state.attitude = self.reported.attitude
        self.filter.gyro_bias = sub(self.gyro, self.reported.rates)
        self.filter.accelerometer_bias = vec(0, 0, 0)
        self.filter.restart(&fix, self.reported.velocity)

    def add_pose(self, position_ned, double yaw, double age_s):
        """Takes a pose that was true `age_s` before the instant of the last state."""
        self._fix(vec_of(position_ned), yaw, age_s)

    def forget_position(self):
        self.filter.has_position, self.filter.fix_age_s = False, 1

    @property
    def mean_innovation_m(self):
        """How far the poses keep pulling one way against the IMU. Noise averages out of it; wrong axes do not."""
        return norm(self.mean_innovation)

    @property
    def position_ned(self):
        return tuple_of(self.state.position)

    @property
    def velocity_ned(self):
        return tuple_of(self.state.velocity)

    @property
    def attitude_ned(self):
        return self.state.attitude.w, self.state.attitude.x, self.state.attitude.y, self.state.attitude.z

    @property
    def yaw_rate(self):
        return self.state.rates.z

    @property
    def reported_position_ned(self):
        return tuple_of(self.reported.position)

    @property
    def reported_velocity_ned(self):
        return tuple_of(self.reported.velocity)
