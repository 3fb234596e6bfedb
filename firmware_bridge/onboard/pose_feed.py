"""Passes poses to ArduPilot's estimator and to the navigator, and keeps every bad one from both."""

import math
import struct

from controller import Navigator
from firmware_bridge.frames import attitude_to_ned, euler_angles, to_ned
from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import Outbox, mavlink
from firmware_bridge.onboard.reasons import Cause, Reason
from params import thresholds
from params.files import Vector
from params.pose import Pose
from params.site import MAX_COORDINATE_M, PoseSettings

LEAST_INTERVAL_S = 0.021  # EKF3 drops a sample that comes within 20 ms of the last
NO_STATE_S = 1.0  # with a state this far from the pose there is nothing to compare, and EKF3 needs poses to make one

# VISION_POSITION_ESTIMATE with zero covariance, which makes every firmware use its noise parameters.
_PAYLOAD = struct.Struct("<Q6f84xB")
_SILENT = Cause(Reason.POSE_SILENT)


def send_pose(outbox: Outbox, time_s: float, position_ned: Vector, angles: Vector, resets: int = 0) -> None:
    payload = _PAYLOAD.pack(round(time_s * 1e6) % 2**64, *position_ned, *angles, resets % 256)
    outbox.send_payload(mavlink.MAVLINK_MSG_ID_VISION_POSITION_ESTIMATE, payload)


class PoseFeed:
    def __init__(self, settings: PoseSettings, navigator: Navigator, outbox: Outbox) -> None:
        self._settings, self._navigator, self._outbox = settings, navigator, outbox
        self._last: Pose | None = None  # that had no flaw in itself
        self._last_ned: Vector | None = None  # the last good one, in odometry
        self._sent_s = -math.inf
        self._floor_down_m = self._rise_m = 0.0  # by the poses as they came, since arming
        self._resets = 0
        self._clock_shift_s: float | None = None
        self.accepted_s = -math.inf  # when the last good pose arrived
        self.problem = Cause(Reason.NO_POSE_YET)  # why there is none newer
        self.disagreement: Cause | None = None  # of the last pose with EKF3, while disarmed
        self.relocalised = False  # for good: the source's frame may no longer be the building's
        self.refused = 0

    def learn_clock(self, shift_s: float) -> None:
        """Poses are stamped on the autopilot's clock: stamps that went back with a restart would unsettle EKF3."""
        if self._clock_shift_s is None:
            self._clock_shift_s = shift_s

    def forget_clock(self) -> None:
        self._clock_shift_s = None

    def stayed_on_floor(self, now_s: float) -> bool:
        """Whether the source, believed or not, has watched the vehicle stand since it was armed."""
        is_watching = self._last is not None and now_s - self._last.time_s < thresholds.POSE_LOST_S
        return is_watching and self._rise_m < thresholds.LIFT_OFF_M

    def offer(
        self,
        now_s: float,
        pose: Pose,
        state_instant_s: float,
        autopilot: AutopilotStatus,
        airborne: bool,
        piloted: bool,
    ) -> None:
        # Frozen poses hold the estimate on the floor, but ArduPilot also goes by its throttle and its IMU.
        airborne |= autopilot.armed and autopilot.landed_state != mavlink.MAV_LANDED_STATE_ON_GROUND
        if flaw := self._flaw(now_s, pose, airborne):
            return self._refuse(flaw)
        last, self._last, navigator = self._last or pose, pose, self._navigator
        declared, age_s = pose.reset_counter != last.reset_counter, state_instant_s - pose.time_s
        position, (roll, pitch, yaw) = to_ned(pose.position_m), euler_angles(attitude_to_ned(pose.quaternion_wxyz))
        self._rise_m = max(self._rise_m, abs(position[2] - self._floor_down_m))
        if not autopilot.armed:
            self._floor_down_m, self._rise_m = position[2], 0.0
        tilted = self._tilt_problem(roll, pitch, age_s)
        # A pilot needs a position to hold, not the building's, and is better served by a reset than by none.
        if not autopilot.armed or (piloted and now_s - self.accepted_s > thresholds.POSE_LOST_S):
            self.relocalised |= declared
            jumped = math.dist(position, self._last_ned or position) > self._jump_m
            # A changed counter makes EKF3 snap to the pose, and the position target move with it.
            self._resets += declared or autopilot.armed or jumped
            self.disagreement = self._disagreement(position, yaw, age_s) or tilted
            navigator.join_frames()
            if self.disagreement or autopilot.armed:
                navigator.forget_position()
            if abs(age_s) < NO_STATE_S:
                navigator.trust_pose(position, yaw, age_s)
        elif navigator.contradicted:
            return self._refuse(Cause(Reason.POSE_AGAINST_IMU))
        elif tilted:
            return self._refuse(tilted)
        elif abs(age_s) < NO_STATE_S:
            if not (in_odometry := navigator.test_pose(position, yaw, age_s, declared)):
                # One in a hundred or so is set aside by chance, which is no problem.
                is_problem = navigator.contradicted or now_s - self.accepted_s > thresholds.POSE_GAP_S / 2
                reason = Reason.POSE_AGAINST_IMU if navigator.contradicted else Reason.POSE_DOUBTED
                return self._refuse(Cause(reason)) if is_problem else None
            position, yaw = in_odometry
        self._last_ned, self.accepted_s, self.problem = position, now_s, _SILENT
        is_due = pose.time_s - self._sent_s >= LEAST_INTERVAL_S
        if is_due and self._clock_shift_s is not None and autopilot.takes_poses(now_s):
            self._sent_s, angles = pose.time_s, (roll, pitch, math.remainder(yaw, math.tau))
            send_pose(self._outbox, pose.time_s + self._clock_shift_s, position, angles, self._resets)
        return None

    @property
    def _jump_m(self) -> float:
        return thresholds.EKF_MISMATCH_M + 6 * self._settings.noise_m

    def _refuse(self, problem: Cause) -> None:
        self.problem = problem
        self.refused += 1

    def _flaw(self, now_s: float, pose: Pose, airborne: bool) -> Cause | None:
        """What is wrong with the pose in itself. Each test is written to fail for NaN."""
        last = self._last
        if not (
            math.hypot(*pose.position_m) < 2 * MAX_COORDINATE_M and 0.99 < math.hypot(*pose.quaternion_wxyz) < 1.01
        ):
            return Cause(Reason.POSE_INVALID)
        if not -thresholds.POSE_LATE_S < now_s - pose.time_s < self._settings.delay_s + thresholds.POSE_LATE_S:
            return Cause(Reason.POSE_OLD, now_s - pose.time_s)
        if last is None:
            return None
        if pose.time_s <= last.time_s:
            return Cause(Reason.POSE_REPEATED)
        # A vehicle in the air never holds still to the last bit. One on the floor may.
        return Cause(Reason.POSE_FROZEN) if airborne and pose[1:3] == last[1:3] else None

    def _tilt_problem(self, roll: float, pitch: float, age_s: float) -> Cause | None:
        own_roll, own_pitch, _ = euler_angles(self._navigator.attitude_ned)
        tilt = math.hypot(math.remainder(roll - own_roll, math.tau), pitch - own_pitch)
        is_off = abs(age_s) < NO_STATE_S and tilt > math.radians(thresholds.POSE_TILT_DEG) + 2 * abs(age_s)
        return Cause(Reason.POSE_TILTED, math.degrees(tilt)) if is_off else None

    def _disagreement(self, position: Vector, yaw: float, age_s: float) -> Cause | None:
        """How EKF3 has yet to come round to the poses."""
        if not abs(age_s) < NO_STATE_S:
            return None
        if (distance := math.dist(position, self._navigator.reported_position_ned)) > self._jump_m:
            return Cause(Reason.EKF_ELSEWHERE, distance)
        turn = math.degrees(abs(math.remainder(yaw - euler_angles(self._navigator.attitude_ned)[2], math.tau)))
        is_off = turn > thresholds.EKF_MISMATCH_DEG + 3 * self._settings.noise_deg
        return Cause(Reason.EKF_TURNED, turn) if is_off else None
