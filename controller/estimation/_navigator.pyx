"""Where the vehicle is, in two frames. Odometry never jumps; the building frame follows it by a slow correction.

Attitude comes from the autopilot. Position and velocity are estimated again from its IMU and the poses: EKF3 rounds a
pose's time to its 12 ms step and trusts a height to 10 cm at best, which costs centimetres.

A step of the pose source goes into the source's alignment, so that its poses still serve as odometry. If the step is
believed, the building frame follows it. If not, the building frame stays, for as long as it takes to land.
"""

from math import degrees, radians

from libc.math cimport INFINITY, NAN, acos, hypot, sqrt

from controller._algebra cimport (
    add, add_scaled, axes_of, capped, clamp, compose, dot, inverse, larger, norm, over, small_turn, smaller, sub,
    to_world, toward, tuple_of, unit, vec, vec_of, wrap, yaw_of,
)
from controller.estimation._step_gate cimport ADMIT, STEP, Verdict
from controller.estimation._transform cimport identity, moved, transform, undone

from params import thresholds

cdef double RESTART_M = 0.25  # a trusted pose this far from the estimate starts it again
cdef double INNOVATION_SHARE = 0.15  # averages over about a dozen poses
cdef double GAP_S = 0.15
cdef double REPORTED_FIX_S = 0.024
cdef double TIMING_NOISE_S = 0.004  # of a pose's stamp, which at speed is noise in the pose
cdef int BLOCK_SAMPLES = 5  # the rotors' tones cancel within a block, as they do in the velocity
cdef double SPOOLING_NOISE = 0.5  # m/s per root second: rotors that spin up shake it too slowly to be told from motion
cdef double MOVED_DEVIATIONS = 5.0
cdef double DOUBT_M = 0.15, DOUBT_S = 0.7  # two alignments are told apart once they part by so much, or for so long
cdef double RANGE_NOISE_M = 0.03, PROVING_RANGE_M = 0.3
cdef double LENIENCY = 3.0  # on the noise of poses that have contradicted the IMU once
cdef double HOVER_MPS = 0.15  # any faster, and the floor below may be changing

cdef double SMALL_STEP_M = thresholds.POSE_JUMP_M, SMALL_STEP_RAD = radians(thresholds.POSE_TURN_DEG)
cdef double LARGEST_SMALL_STEP_M = thresholds.LARGEST_BELIEVED_JUMP_M
cdef double DECLARED_M = thresholds.DECLARED_STEP_M, DECLARED_RAD = radians(thresholds.DECLARED_STEP_DEG)
cdef double SECOND_STEP_S = thresholds.SECOND_STEP_S, MEAN_INNOVATION_M = thresholds.POSE_MEAN_INNOVATION_M
cdef double CORRECTION_MPS = thresholds.CORRECTION_MPS, RESTING_CORRECTION_MPS = thresholds.RESTING_CORRECTION_MPS
cdef double CORRECTION_ARM_M = 3.0  # a turn of the frame moves a point this far away at the correction's speed


cdef class Navigator:
    def __init__(self, imu, pose, double period_s):
        self.filter = KalmanFilter(imu.accelerometer_noise, imu.gyro_noise, imu.accelerometer_walk, imu.gyro_walk)
        self.stated_noise = imu.accelerometer_noise
        self.position_gate, self.heading_gate = StepGate(pose.noise_m, 3), StepGate(radians(pose.noise_deg), 1)
        self.has_own_fixes, self.period = pose.source != "autopilot", period_s
        self.state.attitude.w = self.reported.attitude.w = 1
        self.range_s = self.stepped_s = -INFINITY
        self.least_range = INFINITY
        self.set_trim(0, 0)
        self.join_frames()

    def set_trim(self, double roll, double pitch):
        """`AHRS_TRIM_X` and `_Y`, which turn the autopilot's attitude and not its IMU."""
        self.trim = axes_of(small_turn(vec(roll, pitch, 0)))

    def join_frames(self):
        """Makes the source's frame, odometry and the building frame one, as they are at arming."""
        if self.stepped_s > -INFINITY:
            self.forget_position()
        self.alignment = self.correction = self.wanted_correction = self.uncorrection = identity()
        self.heading_offset = self.step_m = self.step_rad = self.pending_m = self.pending_rad = 0
        self.in_doubt = self.declared = self.distrusted = self.contradicted = False
        self.position_gate.leniency = 1
        self.position_gate.count = self.heading_gate.count = 0
        self.stepped_s = -INFINITY

    def forget_position(self):
        self.filter.has_position, self.filter.fix_age_s = False, 1

    cdef void update(self, const State* reported, Vec gyro, Vec specific_force, double dt) noexcept nogil:
        self.gyro = to_world(self.trim, gyro)
        self.time_s += dt
        if not self.filter.has_position:
            self.filter.state = reported[0]
        elif dt > 4 * self.period:
            self._bridge(reported, dt)
        else:
            self.filter.predict(self.gyro, to_world(self.trim, specific_force), dt)
            self._measure_noise()
            if self.filter.unpropagated_s > GAP_S / 3:
                self.filter.propagate()
        self.reported = reported[0]
        self.reported.rates = to_world(self.trim, reported.rates)  # ArduPilot trims the attitude alone
        self.state = self.reported
        if not self.has_own_fixes and self.filter.fix_age_s > REPORTED_FIX_S:
            self._trust(self._fix(reported.position, yaw_of(reported.attitude), 0))
        self.state.position, self.state.velocity = self.filter.state.position, self.filter.state.velocity
        if self.pending_m or self.pending_rad:
            self._correct(dt)

    cdef void _bridge(self, const State* reported, double dt) noexcept nogil:
        """Too many samples were lost to integrate over, so the estimate moves as EKF3's has."""
        cdef State* state = &self.filter.state
        state.position = add(state.position, sub(reported.position, self.reported.position))
        state.velocity = add(state.velocity, sub(reported.velocity, self.reported.velocity))
        state.attitude = unit(compose(state.attitude, compose(inverse(self.reported.attitude), reported.attitude)))
        self.filter.doubt(0.02, 0.05, 0.005)
        self.filter.fix_age_s += dt

    cdef void _measure_noise(self) noexcept nogil:
        """Vibration differs from vehicle to vehicle and comes with the spool-up, so no profile can state it."""
        self.blocks[0] = add_scaled(self.blocks[0], self.filter.acceleration, 1.0 / BLOCK_SAMPLES)
        self.block_samples += 1
        if self.block_samples < BLOCK_SAMPLES:
            return
        # The second difference leaves out the vehicle's own smooth motion. For white noise it has 6 times the variance.
        cdef Vec bend = add_scaled(add(self.blocks[0], self.blocks[2]), self.blocks[1], -2)
        cdef double squared = dot(bend, bend) / (3 * 6) * BLOCK_SAMPLES * self.period
        self.noise_squared += (squared - self.noise_squared) * (0.3 if squared > 4 * self.noise_squared else 0.03)
        self.measured_noise = sqrt(self.noise_squared)
        self.filter.accelerometer_noise = larger(self.stated_noise, self.measured_noise)
        if self.spooling:
            self.filter.accelerometer_noise = larger(self.filter.accelerometer_noise, SPOOLING_NOISE)
        self.blocks[2], self.blocks[1], self.blocks[0] = self.blocks[1], self.blocks[0], vec(0, 0, 0)
        self.block_samples = 0

    cdef void _correct(self, double dt) noexcept nogil:
        """Moves the correction towards the wanted one, turning it about the vehicle."""
        cdef double most = dt * (RESTING_CORRECTION_MPS if self.at_rest else CORRECTION_MPS)
        cdef Vec here = self.state.position, image = moved(&self.correction, here)
        cdef Vec shift = sub(moved(&self.wanted_correction, here), image)
        cdef double turn = wrap(self.wanted_correction.yaw - self.correction.yaw)
        self.pending_m, self.pending_rad = larger(norm(shift) - most, 0), larger(abs(turn) - most / CORRECTION_ARM_M, 0)
        turn = clamp(turn, -most / CORRECTION_ARM_M, most / CORRECTION_ARM_M)
        self.correction = transform(self.correction.yaw + turn, here, add(image, capped(shift, most)))
        self.uncorrection = undone(&self.correction)

    cdef Fix _fix(self, Vec position, double yaw, double age) noexcept nogil:
        cdef double noise = hypot(self.position_gate.noise(), TIMING_NOISE_S * norm(self.state.velocity))
        cdef double yaw_noise = hypot(self.heading_gate.noise(), TIMING_NOISE_S * self.state.rates.z)
        position = moved(&self.alignment, position)
        return Fix(position, yaw + self.heading_offset, age, vec(noise, noise, noise), yaw_noise)

    cdef void _trust(self, Fix fix) noexcept nogil:
        cdef Vec innovation = self.filter.innovation(&fix)
        self.mean_innovation = vec(0, 0, 0)
        if self.filter.has_position and norm(innovation) < RESTART_M + 6 * fix.noise.x:
            self.position_gate.learn(innovation)
            self.heading_gate.learn(vec(self.filter.yaw_innovation(&fix), 0, 0))
            self.filter.fuse(&fix)
            return
        self.filter.state.attitude = self.reported.attitude
        self.filter.gyro_bias = sub(self.gyro, self.reported.rates)
        self.filter.accelerometer_bias = vec(0, 0, 0)
        self.filter.restart(&fix, self.reported.velocity)

    def trust_pose(self, position_ned, double yaw, double age_s):
        """Takes a pose untested, as on the ground. It was true `age_s` before the instant of the last state."""
        self._trust(self._fix(vec_of(position_ned), yaw, age_s))

    def test_pose(self, position_ned, double yaw, double age_s, bint declared=False):
        """Fuses a pose if it agrees with the IMU, and then returns its position and yaw in odometry; otherwise None.

        `declared` says that the source has just relocalised.
        """
        cdef Vec source_position = vec_of(position_ned)
        cdef Fix fix = self._fix(source_position, yaw, age_s)
        if not self.filter.has_position:
            self._trust(fix)
            return tuple_of(fix.position), fix.yaw
        self.declared |= declared
        self.filter.propagate()
        if self.in_doubt:
            self._resolve_doubt(source_position, &fix)
        cdef Vec innovation = self.filter.innovation(&fix), turn = vec(self.filter.yaw_innovation(&fix), 0, 0)
        if self.heading_gate.count:  # or half a turn would be two different ones
            turn.x = self.heading_gate.mean.x + wrap(turn.x - self.heading_gate.mean.x)
        self.heading_gate.learn(turn)
        self.position_gate.learn(innovation)

        cdef Verdict verdict = self.heading_gate.test(turn, vec(self.filter.yaw_deviation(&fix), 1, 1), self.time_s)
        if self.heading_gate.count == 1:
            # Unless the position has stepped too, it is left where it is: one pose's noise would stay in every other.
            has_moved = norm(over(innovation, self.filter.deviation(&fix))) > MOVED_DEVIATIONS
            self.pivot, self.pivot_image = source_position, sub(fix.position, innovation) if has_moved else fix.position
        if verdict == STEP and abs(self.heading_gate.mean.x) > SMALL_STEP_RAD:
            # The heading alone may have stepped, or the source's whole frame may have turned.
            innovation = sub(moved(&self.alignment, self.pivot), self.pivot_image)
            self.heading_offset -= self.heading_gate.mean.x
            self.other_alignment = transform(self.heading_offset, self.pivot, self.pivot_image)
            self.alignment = transform(self.alignment.yaw, self.pivot, self.pivot_image)
            if self.declared:
                self.alignment = self.other_alignment
            self.in_doubt, self.position_gate.count = not self.declared, 0
            self.parted_s, self.evidence = self.time_s, 0
            self._take_step(norm(innovation), abs(self.heading_gate.mean.x))
            return None
        if verdict != ADMIT and verdict != STEP:
            return None

        verdict = self.position_gate.test(innovation, self.filter.deviation(&fix), self.time_s)
        if verdict == STEP:
            self.alignment.shift = sub(self.alignment.shift, self.position_gate.mean)
            self.other_alignment.shift = sub(self.other_alignment.shift, self.position_gate.mean)
            self._take_step(norm(self.position_gate.mean), 0)
        if verdict != ADMIT:
            return None
        # Noise averages out of the mean innovation; wrong axes do not. After a gap it is the estimate's own drift.
        if self.filter.fix_age_s < GAP_S and not self.in_doubt:
            self.mean_innovation = toward(self.mean_innovation, innovation, INNOVATION_SHARE)
        if norm(self.mean_innovation) > MEAN_INNOVATION_M + 2 * fix.noise.x:
            self._contradict()
        self.declared = False
        self.filter.fuse(&fix)
        return tuple_of(fix.position), fix.yaw

    cdef void _resolve_doubt(self, Vec source_position, Fix* fix) noexcept nogil:
        """Once the two alignments part, the IMU alone is followed for a moment, to see which is right."""
        cdef Vec other = moved(&self.other_alignment, source_position)
        cdef Vec apart = sub(other, fix.position), innovation = self.filter.innovation(fix)
        if norm(apart) < self.position_gate.noise():
            self.parted_s, self.evidence = self.time_s, 0
            return
        self.evidence += dot(innovation, innovation) - dot(add(innovation, apart), add(innovation, apart))
        if norm(apart) < DOUBT_M and self.time_s - self.parted_s < DOUBT_S:
            fix.noise.x = fix.noise.y = 1
            return
        self.in_doubt = False
        if self.evidence > 0:
            self.alignment, fix.position = self.other_alignment, other

    cdef void _contradict(self) noexcept nogil:
        """Poses that only wander are still better to land on than none, so they get a second chance."""
        self.contradicted, self.distrusted = self.distrusted, True
        self.position_gate.leniency, self.mean_innovation = LENIENCY, vec(0, 0, 0)

    cdef void _take_step(self, double size_m, double size_rad) noexcept nogil:
        cdef double small_m = smaller(SMALL_STEP_M + 3 * self.position_gate.noise(), LARGEST_SMALL_STEP_M)
        cdef bint believed = size_m < small_m and size_rad == 0
        if self.declared:
            believed = size_m < DECLARED_M + 3 * self.position_gate.noise() and size_rad < DECLARED_RAD
        if self.time_s - self.stepped_s < SECOND_STEP_S:
            self._contradict()
        self.stepped_s, self.declared, self.mean_innovation = self.time_s, False, vec(0, 0, 0)
        if self.step_m or self.step_rad:
            return  # the building frame has been lost already
        if believed:
            self.wanted_correction = undone(&self.alignment)
            self.pending_m, self.pending_rad = size_m, size_rad
        else:
            self.step_m, self.step_rad = size_m, size_rad

    cdef void add_range(self, double distance) noexcept nogil:
        """From a downward rangefinder. With poses it finds the floor; without them it holds the height to the floor."""
        cdef double height = distance * axes_of(self.state.attitude).z.z
        cdef Vec velocity = self.filter.state.velocity
        cdef bint knows_floor = self.time_s - self.range_s < GAP_S
        cdef bint blind = self.filter.has_position and self.filter.fix_age_s > GAP_S
        cdef double innovation = self.floor_down - height - self.filter.state.position.z
        self.range_s = self.time_s
        # A stuck one repeats itself, and one that sees a leg never follows the take-off.
        cdef bint is_new = distance != self.last_range
        self.last_range, self.least_range = distance, smaller(self.least_range, distance)
        self.range_proven |= distance > self.least_range + PROVING_RANGE_M
        if not knows_floor or abs(innovation) > 4 * RANGE_NOISE_M:  # a table's edge, a stair or a person
            self.floor_down -= innovation
        elif blind and is_new and self.range_proven and hypot(velocity.x, velocity.y) < HOVER_MPS:
            self.filter.fuse_height(innovation, RANGE_NOISE_M)
        elif is_new or not blind:
            self.floor_down -= 0.3 * innovation

    def to_building(self, point_ned):
        """From odometry. Both frames are NED here."""
        return tuple_of(moved(&self.correction, vec_of(point_ned)))

    @property
    def height_m(self):
        """Above what is below, or NaN without a rangefinder."""
        return self.floor_down - self.state.position.z if self.time_s - self.range_s < GAP_S else NAN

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
    def reported_position_ned(self):
        return tuple_of(self.reported.position)

    @property
    def tilt_deg(self):
        return degrees(acos(clamp(axes_of(self.state.attitude).z.z, -1, 1)))
