"""The 200 Hz path, from bytes received to bytes to send. It allocates nothing and runs without the GIL.

The supervisor's `Authority` says what the loop may send. The loop's own gates stop it sooner than the
supervisor could: stale state sends nothing, and a stale setpoint brakes.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.stdlib cimport labs
from libc.string cimport memcpy, memset

from controller._algebra cimport (
    Quat, Vec, add_scaled, clamp, finite, norm, quat, squared_norm, sub, tuple_of, unit, vec,
)
from controller._records cimport Reference, Sample
from controller.estimation._estimator cimport Estimator
from controller._pipeline cimport Command, Pipeline
from controller.estimation._navigator cimport Navigator
from controller.estimation._transform cimport moved, turned
from firmware_bridge.mavlink cimport _mavlink as mav
from firmware_bridge.mavlink._clock cimport ClockOffset
from firmware_bridge.mavlink._wire cimport Buffer, Frame, Parser, Recorder, Writer, unpack

from params import thresholds

cdef enum:
    ATTITUDE, POSITION, IMU, SERVOS, STREAMS

cdef enum:
    FROM_AUTOPILOT, FROM_GROUND, NOTE, SENT  # the log's channels

cdef double PERIOD_S = 0.005
cdef double STALE_STATE_S = thresholds.COMMAND_STALE_S
cdef double LATE_TICK_S = thresholds.LATE_TICK_S
cdef int SAME_BURST_MS = 3  # the four streams leave in one autopilot loop, or in two when it is busy
cdef double ABSURD_SPEED_MPS = thresholds.ABSURD_SPEED_MPS
cdef double ABSURD_ACCELERATION_MPS2 = thresholds.ABSURD_ACCELERATION_MPS2
cdef double ABSURD_DISTANCE_M = thresholds.ABSURD_DISTANCE_M
cdef double LANDING_SPOT_RANGE_M = thresholds.LANDING_SPOT_RANGE_M
cdef int LANDING_SPOT_MATCH_MS = 180  # a spot belongs to the setpoints around it, and outlasts two lost messages
cdef double NEW_CLOCK_S = thresholds.NEW_CLOCK_S


cdef class ControlLoop:
    cdef Estimator estimator
    cdef Navigator navigator
    cdef Pipeline pipeline
    cdef Writer to_autopilot, to_ground, as_autopilot
    cdef Recorder recorder
    cdef readonly Parser autopilot_parser, ground_parser
    cdef Buffer other_frames
    cdef int guide_system, guide_component
    cdef double guide_delay, setpoint_timeout, pwm_min, pwm_range
    cdef int outputs[6]  # that each motor is on

    # The last `Authority`
    cdef bint keep_alive, commanding, following, sends_attitude, sends_motors, may_take_motors, airborne, descending
    cdef bint near_floor

    # The newest sample of each stream, stamped in the autopilot's milliseconds
    cdef Sample sample
    cdef uint32_t stamps[STREAMS]
    cdef readonly unsigned long counts[STREAMS]
    cdef unsigned long reported_count
    cdef uint32_t observed_ms, commanded_ms
    cdef bint unobserved, due
    cdef ClockOffset autopilot_clock, guide_clock

    cdef double setpoint_arrival
    cdef uint32_t setpoint_ms, spot_ms
    cdef bint has_spot
    cdef Vec spot  # in the building frame
    cdef readonly double state_time, setpoint_time  # when the last usable one was new, on our clock
    cdef readonly unsigned long ticks, late_ticks, refused_setpoints
    cdef readonly bint driving_motors
    cdef double tick_time

    def __init__(self, profile, site, estimator, pipeline, Writer to_autopilot, Writer to_ground, Recorder recorder):
        self.estimator, self.navigator, self.pipeline = estimator, estimator.navigator, pipeline
        self.to_autopilot, self.to_ground, self.recorder = to_autopilot, to_ground, recorder
        self.as_autopilot = Writer(mav.VEHICLE_SYSTEM, mav.AUTOPILOT_COMPONENT, recorder, SENT)
        self.autopilot_parser, self.ground_parser, self.other_frames = Parser(), Parser(), Buffer()
        self.guide_system, self.guide_component = site.links.guide_id
        self.guide_delay, self.setpoint_timeout = site.links.guide_delay_s, site.links.setpoint_timeout_s
        self.wire(profile.rotor, range(1, 7))
        self.state_time = self.setpoint_time = self.setpoint_arrival = -INFINITY
        self.autopilot_clock, self.guide_clock = ClockOffset(), ClockOffset()
        self.sample.state.attitude.w = 1

    def wire(self, rotor, outputs):
        if not 1 <= min(outputs) <= max(outputs) <= 16:
            raise ValueError("outputs are numbered 1 to 16")
        self.outputs = list(outputs)
        self.pwm_min, self.pwm_range = rotor.pwm_min_us, rotor.pwm_max_us - rotor.pwm_min_us

    def obey(self, authority):
        self.sends_motors = authority.sends_motors
        self.keep_alive, self.commanding = authority.keep_alive, authority.commanding
        self.following, self.may_take_motors = authority.following, authority.may_take_motors
        self.airborne, self.descending = authority.airborne, authority.descending
        self.near_floor = authority.near_floor
        self.sends_attitude, self.navigator.at_rest = authority.sends_attitude, authority.at_rest
        if (setpoint := authority.setpoint) is None:
            return
        shaper = self.pipeline.shaper
        if setpoint.take_over:
            self.pipeline.take_over()
        if setpoint.turn:
            shaper.turn_by(setpoint.turn)
        shaper.set(setpoint.velocity_ned, setpoint.position_ned, setpoint.acceleration_ned, setpoint.speed_mps)

    @property
    def landing_spot_ned(self):
        """The guide's, in odometry, if its last setpoints came with one."""
        return tuple_of(moved(&self.navigator.uncorrection, self.spot)) if self.has_spot else None

    def set_delay(self, double delay_s):
        self.pipeline.delay_s = delay_s

    def synchronise(self, double now, double autopilot_time):
        """For a stamp that is known to have come without queueing."""
        self.autopilot_clock.reset()
        self.autopilot_clock.update(now, autopilot_time, 0)

    def read_autopilot(self, double now, bytes data not None):
        """Takes the state streams out of `data`, and returns the other frames."""
        cdef Frame frame
        self.autopilot_parser.feed(data, len(data))
        with nogil:
            while self.autopilot_parser.next(&frame):
                if self.recorder is not None:
                    self.recorder.record(FROM_AUTOPILOT, frame.start, frame.length)
                if not self._take_state(now, &frame):
                    self.other_frames.append(frame.start, frame.length)
        return self.other_frames.take()

    def read_ground(self, double now, bytes data not None):
        """Takes the setpoints and landing spots out of `data`, and returns the other frames."""
        cdef Frame frame
        self.ground_parser.feed(data, len(data))
        with nogil:
            while self.ground_parser.next(&frame):
                if self.recorder is not None:
                    self.recorder.record(FROM_GROUND, frame.start, frame.length)
                if frame.message_id == mav.SET_POSITION_TARGET:
                    self.refused_setpoints += not (self._is_guides(&frame) and self._take_setpoint(now, &frame))
                elif frame.message_id == mav.LANDING_TARGET:
                    self.refused_setpoints += not (self._is_guides(&frame) and self._take_spot(now, &frame))
                else:
                    self.other_frames.append(frame.start, frame.length)
        return self.other_frames.take()

    def command(self, double now):
        """Answers the newest state, once. A backlog of states gets one answer."""
        if self.due:
            with nogil:
                self._command(now)

    cdef bint _take_state(self, double now, const Frame* frame) noexcept nogil:
        cdef mav.AttitudeMessage attitude
        cdef mav.PositionMessage position
        cdef mav.ImuMessage imu
        cdef mav.ServoMessage servos
        cdef uint16_t width
        cdef mav.DistanceMessage below
        cdef Quat turn
        cdef Vec first, second
        cdef int motor
        if frame.system != mav.VEHICLE_SYSTEM or frame.component != mav.AUTOPILOT_COMPONENT:
            return False
        if frame.message_id == mav.ATTITUDE_QUATERNION:
            unpack(frame, &attitude, sizeof(attitude))
            turn = quat(attitude.q1, attitude.q2, attitude.q3, attitude.q4)
            first = vec(attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed)
            if abs(squared_norm(turn) - 1) < 0.01 and finite(first):
                if self.unobserved:
                    self._observe(now)  # part of the last burst was lost
                self.sample.state.attitude, self.sample.state.rates, self.unobserved = unit(turn), first, True
                self._stamp(ATTITUDE, attitude.time_boot_ms, frame, 20)
        elif frame.message_id == mav.LOCAL_POSITION_NED:
            unpack(frame, &position, sizeof(position))
            first, second = vec(position.x, position.y, position.z), vec(position.vx, position.vy, position.vz)
            if finite(first) and finite(second):
                self.sample.state.position, self.sample.state.velocity = first, second
                self._stamp(POSITION, position.time_boot_ms, frame, 0)
        elif frame.message_id == mav.HIGHRES_IMU:
            unpack(frame, &imu, sizeof(imu))
            first, second = vec(imu.xgyro, imu.ygyro, imu.zgyro), vec(imu.xacc, imu.yacc, imu.zacc)
            if finite(first) and finite(second):
                self.sample.gyro, self.sample.specific_force = first, second
                self._stamp(IMU, <uint32_t>(imu.time_usec // 1000), frame, 200)
        elif frame.message_id == mav.SERVO_OUTPUT_RAW:
            unpack(frame, &servos, sizeof(servos))
            if servos.port == 0:
                for motor in range(6):
                    memcpy(&width, mav.servo_field(&servos, self.outputs[motor]), 2)
                    self.sample.outputs[motor] = (width - self.pwm_min) / self.pwm_range
                # Its microseconds wrap after 71 minutes, so it is placed relative to the attitude's stamp.
                motor = <int32_t>(servos.time_usec - self.stamps[ATTITUDE] * 1000)
                self._stamp(SERVOS, self.stamps[ATTITUDE] + motor // 1000, frame, 20)
        elif frame.message_id == mav.DISTANCE_SENSOR:
            unpack(frame, &below, sizeof(below))
            if below.orientation == mav.DOWNWARD and below.min_distance < below.current_distance < below.max_distance:
                self.navigator.add_range(0.01 * below.current_distance)
            return False  # the ground may want it too
        else:
            return False
        if self.unobserved and self._oldest_stream_ms() <= SAME_BURST_MS:
            self._observe(now)
        return True

    cdef void _stamp(self, int stream, uint32_t stamp_ms, const Frame* frame, int thinning) noexcept nogil:
        self.stamps[stream] = stamp_ms
        self.counts[stream] += 1
        if thinning and self.counts[stream] % thinning == 0:
            self.to_ground.append(frame.start, frame.length)

    cdef int _oldest_stream_ms(self) noexcept nogil:
        cdef int stream, oldest = 0
        for stream in range(STREAMS):
            if self.counts[stream] == 0:
                return 1 << 30
            oldest = max(oldest, labs(<int32_t>(self.stamps[ATTITUDE] - self.stamps[stream])))
        return oldest

    cdef void _observe(self, double now) noexcept nogil:
        cdef uint32_t stamp = self.stamps[ATTITUDE]
        cdef int elapsed_ms = <int32_t>(stamp - self.observed_ms)
        cdef Sample sample = self.sample
        self.unobserved = False
        if self._oldest_stream_ms() > 1000 * STALE_STATE_S or -1000 < elapsed_ms <= 0:
            return  # incomplete, or repeated
        self.observed_ms = stamp
        self.autopilot_clock.update(now, stamp * 1e-3, 0)  # `synchronise` takes up the drift
        self.state_time = self.autopilot_clock.local_s(stamp * 1e-3)
        cdef double position_age = <int32_t>(stamp - self.stamps[POSITION]) * 1e-3
        sample.state.position = add_scaled(sample.state.position, sample.state.velocity, position_age)
        self.pipeline.read_back.fill_in(sample.outputs, self.pipeline.delay_s)
        self.estimator.update(&sample, self.airborne, self.descending, self.near_floor, _interval(elapsed_ms))
        self.due = True
        if self.counts[POSITION] >= self.reported_count + 10:
            self.reported_count = self.counts[POSITION]
            self._report_position(stamp)

    cdef void _report_position(self, uint32_t stamp_ms) noexcept nogil:
        """In place of the autopilot's own, which is in odometry: all that the ground gets is in the building frame."""
        cdef mav.PositionMessage message
        cdef Vec at = moved(&self.navigator.correction, self.navigator.state.position)
        cdef Vec speed = turned(&self.navigator.correction, self.navigator.state.velocity)
        message.time_boot_ms, message.x, message.y, message.z = stamp_ms, at.x, at.y, at.z
        message.vx, message.vy, message.vz = speed.x, speed.y, speed.z
        self.as_autopilot.pack(mav.LOCAL_POSITION_NED, &message, sizeof(message))
        self.to_ground.append(self.as_autopilot.data, self.as_autopilot.length)
        self.as_autopilot.length = 0
        self.pipeline.shaper.box_offset = sub(at, self.navigator.state.position)

    cdef bint _is_guides(self, const Frame* frame) noexcept nogil:
        return frame.system == self.guide_system and frame.component == self.guide_component

    cdef bint _take_spot(self, double now, const Frame* frame) noexcept nogil:
        """A landing spot counts only beside a setpoint that was taken."""
        cdef mav.LandingTarget target
        unpack(frame, &target, sizeof(target))
        cdef uint32_t stamp_ms = <uint32_t>((target.time_usec + 500) // 1000)
        cdef Vec spot = vec(target.x, target.y, target.z)
        cdef Vec here = moved(&self.navigator.correction, self.navigator.state.position)
        if not (  # each comparison is false for NaN
            target.frame == mav.LOCAL_NED
            and target.position_valid
            and now - self.setpoint_time <= self.setpoint_timeout
            and 0 <= <int32_t>(stamp_ms - self.setpoint_ms) + 1 <= LANDING_SPOT_MATCH_MS
            and norm(sub(spot, here)) < LANDING_SPOT_RANGE_M
        ):
            return False
        self.spot, self.spot_ms, self.has_spot = spot, stamp_ms, True
        return True

    cdef bint _take_setpoint(self, double now, const Frame* frame) noexcept nogil:
        cdef mav.PositionTarget target
        unpack(frame, &target, sizeof(target))
        cdef bint has_position = not target.type_mask & mav.IGNORE_POSITION
        cdef Vec position = moved(&self.navigator.uncorrection, vec(target.x, target.y, target.z))
        cdef Vec velocity = turned(&self.navigator.uncorrection, vec(target.vx, target.vy, target.vz))
        cdef Vec acceleration = turned(&self.navigator.uncorrection, vec(target.afx, target.afy, target.afz))
        if target.type_mask & mav.IGNORE_ACCELERATION:
            acceleration = vec(0, 0, 0)
        if not (  # each comparison is false for NaN
            target.coordinate_frame == mav.LOCAL_NED
            and target.target_system in (0, mav.VEHICLE_SYSTEM)
            and not target.type_mask & mav.IGNORE_VELOCITY
            and norm(velocity) < ABSURD_SPEED_MPS
            and norm(acceleration) < ABSURD_ACCELERATION_MPS2
            and (not has_position or norm(sub(position, self.navigator.state.position)) < (
                ABSURD_DISTANCE_M if self.commanding else INFINITY
            ))
        ):
            return False

        cdef double stamp = target.time_boot_ms * 1e-3, silence = now - self.setpoint_arrival
        if silence > NEW_CLOCK_S and not self.commanding:
            self.guide_clock.reset()  # a guide that starts anew has a new clock
        elif <int32_t>(target.time_boot_ms - self.setpoint_ms) <= 0:
            return False  # repeated or overtaken
        elif self.guide_clock.late_s(now, stamp) < -NEW_CLOCK_S:
            return False  # from the future
        self.guide_clock.update(now, stamp, min(silence, NEW_CLOCK_S))
        if self.guide_clock.late_s(now, stamp) > self.setpoint_timeout:
            return False
        self.setpoint_ms, self.setpoint_arrival = target.time_boot_ms, now
        self.setpoint_time = now - self.guide_clock.late_s(now, stamp)
        self.has_spot &= labs(<int32_t>(self.setpoint_ms - self.spot_ms)) <= LANDING_SPOT_MATCH_MS
        # The reference stands at the instant when the last command reaches the motors.
        cdef double age = self.tick_time + self.pipeline.delay_s / 2 - (self.setpoint_time - self.guide_delay)
        if self.following:
            self.pipeline.shaper.follow(&position if has_position else NULL, velocity, acceleration, age)
        return True

    cdef void _command(self, double now) noexcept nogil:
        cdef Command command
        cdef Vec still = vec(0, 0, 0)
        self.due = False
        self.ticks += 1
        self.late_ticks += now - self.tick_time > LATE_TICK_S
        self.tick_time = now
        if now - self.state_time > STALE_STATE_S:
            return
        cdef double dt = _interval(<int32_t>(self.observed_ms - self.commanded_ms))
        self.commanded_ms = self.observed_ms
        cdef bint was_driving = self.driving_motors
        self.driving_motors = self.commanding and self.may_take_motors and (
            self.sends_motors or self.estimator.detector.holds_a_motor or self.estimator.detector.lopsided
        )
        if self.commanding:
            if self.following and now - self.setpoint_time > self.setpoint_timeout:
                self.pipeline.shaper.follow(NULL, still, still, 0)
            self.pipeline.command(was_driving, self.sends_attitude, self.descending, dt, &command)
            if not finite(vec(command.throttle, squared_norm(command.attitude), _total(command.outputs))):
                self.state_time = -INFINITY  # silence makes the script land; zero thrust would be a fall
                return
            if self.driving_motors:
                self._send_to_script(mav.MOTOR_GROUP, command.outputs)
            if self.sends_attitude or self.driving_motors:
                self._send_attitude(&command)
            elif self.ticks % 4 == 0:
                self._send_reference(&self.pipeline.shaper.reference)
        if self.keep_alive and not self.driving_motors and self.ticks % 4 == 2:
            self._send_to_script(mav.KEEP_ALIVE_GROUP, NULL)

    cdef void _send_to_script(self, int group, const double* outputs) noexcept nogil:
        cdef mav.ActuatorTarget message
        cdef int motor
        memset(&message, 0, sizeof(message))
        message.time_usec = 1000ULL * self.observed_ms  # the script judges the age of the state behind the command
        for motor in range(6 if outputs != NULL else 0):
            message.controls[motor] = clamp(outputs[motor], 0, 1)
        message.group_mlx = group
        message.target_system, message.target_component = mav.VEHICLE_SYSTEM, mav.AUTOPILOT_COMPONENT
        self.to_autopilot.pack(mav.SET_ACTUATOR_CONTROL_TARGET, &message, sizeof(message))

    cdef void _send_attitude(self, const Command* command) noexcept nogil:
        cdef mav.AttitudeTarget message
        memset(&message, 0, sizeof(message))
        message.time_boot_ms, message.type_mask = self.observed_ms, mav.IGNORE_BODY_RATES
        message.q[:] = [command.attitude.w, command.attitude.x, command.attitude.y, command.attitude.z]
        message.thrust = command.throttle
        message.target_system, message.target_component = mav.VEHICLE_SYSTEM, mav.AUTOPILOT_COMPONENT
        self.to_autopilot.pack(mav.SET_ATTITUDE_TARGET, &message, sizeof(message))

    cdef void _send_reference(self, const Reference* reference) noexcept nogil:
        cdef mav.PositionTarget message
        memset(&message, 0, sizeof(message))
        message.time_boot_ms, message.coordinate_frame = self.observed_ms, mav.LOCAL_NED
        message.x, message.y, message.z = reference.position.x, reference.position.y, reference.position.z
        message.vx, message.vy, message.vz = reference.velocity.x, reference.velocity.y, reference.velocity.z
        message.afx, message.afy = reference.acceleration.x, reference.acceleration.y
        message.afz = reference.acceleration.z
        message.yaw, message.yaw_rate = reference.yaw, reference.yaw_rate
        message.target_system, message.target_component = mav.VEHICLE_SYSTEM, mav.AUTOPILOT_COMPONENT
        self.to_autopilot.pack(mav.SET_POSITION_TARGET, &message, sizeof(message))


cdef inline double _interval(int elapsed_ms) noexcept nogil:
    """Stamps are whole milliseconds, so one within a millisecond of the period is the period."""
    return PERIOD_S if 4 <= elapsed_ms <= 6 else clamp(elapsed_ms * 1e-3, PERIOD_S / 2, 0.1)


cdef inline double _total(const double* outputs) noexcept nogil:
    return outputs[0] + outputs[1] + outputs[2] + outputs[3] + outputs[4] + outputs[5]
