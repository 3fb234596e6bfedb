"""The built-in autopilot's 400 Hz loop: sensing, flight modes, setpoints and the fast streams."""

from types import SimpleNamespace

from libc.math cimport floor, isfinite
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from controller._algebra cimport Quat, Vec, clamp, finite, heading_turn, norm, quat, squared_norm, vec, yaw_of
from controller._mixer cimport Mixer
from controller._shaper cimport Shaper
from firmware_bridge.mavlink cimport _mavlink as mav
from firmware_bridge.mavlink._wire cimport Buffer, Frame, Parser, Writer, unpack
from hil.vehicle._plant cimport Plant
from hil.autopilots.builtin._navigation cimport Navigation
from hil.autopilots.builtin._script cimport ScriptModel
from hil.autopilots.builtin._stabiliser cimport Stabiliser

from params.ardupilot.vehicle import motor_outputs

cdef enum:
    GUIDED = 4
    LAND = 9

cdef double LOOP_S = 0.0025
cdef double ARMING_DELAY_S = 2.0, SPOOL_S = 0.5, LANDED_S = 1.0
cdef int SLOW_LOOPS = 20  # ArduCopter reads its rangefinder, and the outputs of its MAIN pins, at 20 Hz
cdef int[5] STREAMS = [
    mav.ATTITUDE_QUATERNION, mav.LOCAL_POSITION_NED, mav.HIGHRES_IMU, mav.SERVO_OUTPUT_RAW, mav.DISTANCE_SENSOR
]


cdef class Firmware:
    cdef Plant plant
    cdef readonly Navigation navigation
    cdef readonly ScriptModel script
    cdef Stabiliser stabiliser
    cdef Shaper shaper
    cdef Mixer curve
    cdef Writer outbox
    cdef Parser parser
    cdef Buffer other_frames
    cdef double pwm[6]
    cdef double read_back[6]
    cdef int outputs[6]  # that each motor is wired to
    cdef long loops
    cdef long stream_loops[5]
    cdef bint slow_read_back, has_rangefinder
    cdef mav.DistanceMessage distance
    cdef double rangefinder_height, full_volts, least_volts, most_volts
    cdef double pwm_min, pwm_range, spin_arm, guided_timeout, land_speed, top_climb
    cdef bint true_thrust

    cdef readonly int mode
    cdef readonly bint armed, landed, taking_off, script_landed
    cdef public bint script_running
    cdef public double pilot_climb_mps
    cdef double armed_s, spool_s, resting_s, target_s, take_off_down
    cdef bint attitude_target, has_target
    cdef Quat wanted_attitude
    cdef double wanted_thrust, wanted_yaw
    cdef int pose_resets

    def __init__(self, parameters, motors, profile, Plant plant not None, Writer outbox not None):
        self.plant, self.outbox, self.parser, self.other_frames = plant, outbox, Parser(), Buffer()
        self.navigation, self.stabiliser = Navigation(parameters, LOOP_S), Stabiliser(parameters, motors)
        self.script, self.script_running = ScriptModel(), parameters["SCR_ENABLE"]
        self.curve = Mixer(profile)
        self.top_climb = parameters["WPNAV_SPEED_UP"] / 100
        self.shaper = Shaper(
            SimpleNamespace(
                speed_mps=parameters["WPNAV_SPEED"] / 100,
                climb_mps=self.top_climb,
                acceleration_mps2=parameters["WPNAV_ACCEL"] / 100,
                jerk_mps3=parameters["PSC_JERK_XY"],
                yaw_rate_dps=60,
            )
        )
        self.pwm_min = parameters["MOT_PWM_MIN"]
        self.pwm_range = parameters["MOT_PWM_MAX"] - self.pwm_min
        self.pwm = [self.pwm_min] * 6
        self.read_back = [self.pwm_min] * 6
        self.outputs = motor_outputs(parameters)
        self.slow_read_back, self.full_volts = plant.world.slow_read_back, profile.battery.full_volts
        self.least_volts, self.most_volts = parameters["MOT_BAT_VOLT_MIN"], parameters["MOT_BAT_VOLT_MAX"]
        self.has_rangefinder = parameters["RNGFND1_TYPE"] != 0
        self.rangefinder_height, self.distance.orientation = parameters["RNGFND1_GNDCLEAR"] / 100, mav.DOWNWARD
        self.distance.min_distance = round(parameters["RNGFND1_MIN_CM"])
        self.distance.max_distance = round(parameters["RNGFND1_MAX_CM"])
        self.spin_arm, self.land_speed = parameters["MOT_SPIN_ARM"], parameters["LAND_SPEED"] / 100
        self.guided_timeout = max(parameters["GUID_TIMEOUT"], 0.1)
        self.true_thrust = int(parameters["GUID_OPTIONS"]) & 8
        self.landed = True

    @property
    def time_s(self):
        return self.loops * LOOP_S

    def stream(self, int message_id, double interval_s):
        """Sets the rate of a state stream, or stops it. Returns whether the message is one."""
        for index in range(5):
            if STREAMS[index] == message_id:
                self.stream_loops[index] = 2 * max(round(interval_s / (2 * LOOP_S)), 1) if interval_s > 0 else 0
                return True
        return False

    cpdef set_mode(self, int mode):
        if mode != self.mode:
            self.mode, self.taking_off = mode, False
            self._hold()

    def set_armed(self, bint armed):
        self.armed, self.armed_s, self.spool_s, self.landed, self.taking_off = armed, 0, 0, True, False
        self.script_landed = False
        self._hold()

    def take_off(self, double height_m):
        self.taking_off, self.take_off_down = True, self.navigation.state.position.z - height_m

    def advance(self, bytes received not None):
        """Two loops, the second of which reads `received`. Returns the frames that it leaves to Python."""
        cdef Frame frame
        self._sense()
        self._control()
        self._sense()
        self.parser.feed(received, len(received))
        while self.parser.next(&frame):
            if not self._take(&frame):
                self.other_frames.append(frame.start, frame.length)
        if self.script_running and self.script.must_land(self._milliseconds(), self.armed and self.mode == GUIDED):
            self.set_mode(LAND)
            self.script_landed = True
        self._control()
        self._send_streams()
        return self.other_frames.take()

    cdef long _milliseconds(self) noexcept:
        return self.loops * 5 // 2

    cdef void _sense(self) noexcept:
        self.plant.move(self.pwm, LOOP_S)
        self.plant.sense()
        self.navigation.predict(self.plant, LOOP_S)
        self.loops += 1
        if self.has_rangefinder and self.loops % SLOW_LOOPS == 0:
            self.distance.current_distance = <int>min(100 * self.plant.range_m(self.rangefinder_height), 65535)

    cdef double _output_for(self, double share) noexcept:
        """With battery compensation, a share is of the thrust at `MOT_BAT_VOLT_MAX`."""
        cdef double output = self.curve.output_for(share * self.curve.max_thrust), idle = self.curve.spin_min
        if not 0 < self.most_volts > self.least_volts:
            return output
        cdef double volts = clamp(self.full_volts * self.plant.voltage(), self.least_volts, self.most_volts)
        return idle + min((output - idle) * self.most_volts / volts, self.curve.spin_range)

    cdef void _hold(self) noexcept:
        """Starts position control afresh, braking to a stop."""
        self.attitude_target = self.has_target = False
        self.wanted_yaw = yaw_of(self.navigation.state.attitude)
        self.shaper.start(self.navigation.state.position, self.navigation.state.velocity, self.wanted_yaw)
        self.stabiliser.begin_position_control()

    cdef bint _take(self, const Frame* frame) noexcept:
        cdef mav.VisionMessage pose
        cdef bint guided = self.mode == GUIDED
        if frame.message_id == mav.VISION_POSITION_ESTIMATE:
            unpack(frame, &pose, sizeof(pose))
            if self.navigation.estimator.fix_age_s >= 0.02 and isfinite(pose.x + pose.y + pose.z + pose.yaw):
                self.navigation.fuse(vec(pose.x, pose.y, pose.z), pose.yaw, pose.reset_counter != self.pose_resets)
                self.pose_resets = pose.reset_counter
        elif frame.message_id == mav.SET_ACTUATOR_CONTROL_TARGET:
            if self.script_running:
                self.script.hear(frame, self._milliseconds(), guided and self.armed, self.spool_s >= SPOOL_S)
        elif frame.message_id == mav.SET_ATTITUDE_TARGET:
            if guided and not self._take_attitude_target(frame):
                self._hold()  # a rejected setpoint is not ignored: it stops the vehicle
        elif frame.message_id == mav.SET_POSITION_TARGET:
            if guided and not self._take_position_target(frame):
                self._hold()
        else:
            return False
        return True

    cdef bint _take_attitude_target(self, const Frame* frame) noexcept:
        cdef mav.AttitudeTarget target
        unpack(frame, &target, sizeof(target))
        cdef Quat attitude = quat(target.q[0], target.q[1], target.q[2], target.q[3])
        if target.type_mask not in (0, mav.IGNORE_BODY_RATES) or not abs(squared_norm(attitude) - 1) < 0.001:
            return False
        self.wanted_attitude, self.wanted_thrust = attitude, clamp(target.thrust, 0, 1)
        self.attitude_target, self.has_target, self.taking_off, self.target_s = True, True, False, 0
        return True

    cdef bint _take_position_target(self, const Frame* frame) noexcept:
        cdef mav.PositionTarget target
        unpack(frame, &target, sizeof(target))
        cdef Vec position = vec(target.x, target.y, target.z), velocity = vec(target.vx, target.vy, target.vz)
        cdef Vec acceleration = vec(target.afx, target.afy, target.afz)
        cdef bint has_position = not target.type_mask & mav.IGNORE_POSITION
        if target.type_mask & mav.IGNORE_ACCELERATION:
            acceleration = vec(0, 0, 0)
        elif target.type_mask & mav.FORCE_SET or (has_position and target.type_mask & mav.IGNORE_VELOCITY):
            return False
        if target.type_mask & mav.IGNORE_VELOCITY:
            velocity = vec(0, 0, 0)
        if target.coordinate_frame != mav.LOCAL_NED or not finite(velocity):
            return False
        if self.attitude_target:
            self._hold()
        self.shaper.follow(&position if has_position else NULL, velocity, acceleration, 0)
        if not target.type_mask & mav.IGNORE_YAW:
            self.wanted_yaw = target.yaw
        self.has_target, self.taking_off, self.target_s = True, False, 0
        return True

    cdef void _control(self) noexcept:
        cdef double shares[6]
        cdef int motor
        self.armed_s += LOOP_S
        self.target_s += LOOP_S
        cdef bint spinning = self.armed and self.armed_s > ARMING_DELAY_S
        cdef bint thrusting = self.attitude_target and self.wanted_thrust > (0 if self.true_thrust else 0.5)
        if spinning and (self.taking_off or thrusting or not self.landed):
            self.spool_s += LOOP_S
        else:
            self.spool_s = 0
        if self.spool_s < SPOOL_S:
            self.stabiliser.relax(&self.navigation.state)
            self.shaper.start(self.navigation.state.position, vec(0, 0, 0), self.wanted_yaw)
            for motor in range(6):
                shares[motor] = self.spin_arm * spinning
        else:
            self.landed = False
            self.stabiliser.hold_attitude(&self.navigation.state, self._fly(), LOOP_S, shares)
            for motor in range(6):
                shares[motor] = self._output_for(shares[motor])
        for motor in range(6):
            if self._milliseconds() < self.script.driven_until_ms:
                shares[motor] = self.script.outputs[motor]
            self.pwm[motor] = floor(self.pwm_min + self.pwm_range * shares[motor] + 0.5)
            if not self.slow_read_back or self.loops % SLOW_LOOPS == 0:
                self.read_back[motor] = self.pwm[motor]

    cdef Quat _fly(self) noexcept:
        """Runs the flight mode: sets the throttle, and returns the attitude to hold."""
        cdef Vec still = vec(0, 0, 0), goal
        cdef bint expired = self.has_target and self.target_s > self.guided_timeout
        if self.attitude_target and self.true_thrust and not expired:
            self.stabiliser.throttle = self.wanted_thrust
            self.shaper.start(self.navigation.state.position, self.navigation.state.velocity, 0)
            self.stabiliser.begin_position_control()
            return self.wanted_attitude

        if self.mode != GUIDED:
            goal = vec(0, 0, self.land_speed if self.mode == LAND else -self.pilot_climb_mps)
            self.shaper.follow(NULL, goal, still, 0)
        elif self.taking_off:
            goal = self.shaper.reference.position
            goal.z = self.take_off_down
            self.shaper.follow(&goal, still, still, 0)
            self.taking_off = self.navigation.state.position.z > goal.z + 0.1
        elif expired:
            self.shaper.follow(NULL, still, still, 0)
        elif self.attitude_target:
            self.shaper.follow(NULL, vec(0, 0, (1 - 2 * self.wanted_thrust) * self.top_climb), still, 0)
        self.shaper.advance(LOOP_S)
        self.shaper.reference.yaw = self.wanted_yaw
        self.stabiliser.climb(&self.navigation.state, &self.shaper.reference, self.navigation.acceleration, LOOP_S)
        self._detect_landing()
        if not self.attitude_target:
            if self.resting_s > 0:  # on the floor, it stops fighting for its position
                self.shaper.reference.position.x = self.navigation.state.position.x
                self.shaper.reference.position.y = self.navigation.state.position.y
            return self.stabiliser.lean_toward(&self.navigation.state, &self.shaper.reference, LOOP_S)
        # After the last attitude target it levels, and holds no position.
        return heading_turn(yaw_of(self.wanted_attitude)) if expired else self.wanted_attitude

    cdef void _detect_landing(self) noexcept:
        cdef bint resting = (
            self.stabiliser.throttle <= 0
            and self.shaper.reference.velocity.z > 0
            and norm(self.navigation.slow_acceleration) < 1
            and abs(self.navigation.state.velocity.z) < 1
        )
        self.resting_s = self.resting_s + LOOP_S if resting else 0
        if self.resting_s > LANDED_S:
            self.landed, self.resting_s = True, 0
            self.armed = self.armed and self.mode == GUIDED

    cdef void _send_streams(self) noexcept:
        cdef mav.AttitudeMessage attitude
        cdef mav.PositionMessage position
        cdef mav.ImuMessage imu
        cdef mav.ServoMessage servos
        cdef Navigation navigation = self.navigation
        cdef Quat q = navigation.state.attitude
        cdef Vec at = navigation.state.position, speed = navigation.state.velocity, rates = navigation.state.rates
        cdef Vec force = navigation.smooth.specific_force, gyro = navigation.smooth.gyro
        cdef bint[5] due
        cdef uint16_t width
        cdef int index
        for index in range(5):
            due[index] = self.stream_loops[index] and self.loops % self.stream_loops[index] == 0
        if due[0]:
            memset(&attitude, 0, sizeof(attitude))
            attitude.time_boot_ms = self._milliseconds()
            attitude.q1, attitude.q2, attitude.q3, attitude.q4 = q.w, q.x, q.y, q.z
            attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed = rates.x, rates.y, rates.z
            self.outbox.pack(mav.ATTITUDE_QUATERNION, &attitude, sizeof(attitude))
        if due[1] and navigation.estimator.has_position:
            position.time_boot_ms = self._milliseconds()
            position.x, position.y, position.z = at.x, at.y, at.z
            position.vx, position.vy, position.vz = speed.x, speed.y, speed.z
            self.outbox.pack(mav.LOCAL_POSITION_NED, &position, sizeof(position))
        if due[2]:
            memset(&imu, 0, sizeof(imu))
            imu.time_usec, imu.fields_updated = self.loops * 2500, 0x3F
            imu.xacc, imu.yacc, imu.zacc = force.x, force.y, force.z
            imu.xgyro, imu.ygyro, imu.zgyro = gyro.x, gyro.y, gyro.z
            self.outbox.pack(mav.HIGHRES_IMU, &imu, sizeof(imu))
        if due[3]:
            memset(&servos, 0, sizeof(servos))
            servos.time_usec = self.loops * 2500
            for index in range(6):
                width = <uint16_t>self.read_back[index]
                memcpy(mav.servo_field(&servos, self.outputs[index]), &width, 2)
            self.outbox.pack(mav.SERVO_OUTPUT_RAW, &servos, sizeof(servos))
        if due[4] and self.has_rangefinder:
            self.distance.time_boot_ms = self._milliseconds()
            self.outbox.pack(mav.DISTANCE_SENSOR, &self.distance, sizeof(self.distance))
