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

# VISION_POSITION_ESTIMATE with zero covariance, which makes every firmware use its noise parameters.
_PAYLOAD = struct.Struct("<Q6f84xB")
_SILENT = Cause(Reason.POSE_SILENT)


def send_pose(outbox: Outbox, time_s: float, position_ned: Vector, angles: Vector, resets: int = 0) -> None:
    payload = _PAYLOAD.pack(round(time_s * 1e6) % 2**64, *position_ned, *angles, resets % 256)
    outbox.send_payload(mavlink.MAVLINK_MSG_ID_VISION_POSITION_ESTIMATE, payload)


class PoseFeed:
    def __init__(self, settings: PoseSettings, navigator: Navigator, outbox: Outbox) -> None:
        self._settings, self._navigator, self._outbox = settings, navigator, outbox
        self._last: Pose | None = None
        self._sent_s = -math.inf
        self._resets = 0
        self.accepted_s = -math.inf  # when the last good pose arrived
        self.problem = Cause(Reason.NO_POSE_YET)  # why there is none newer
        self.disagreement: Cause | None = None  # of the last good pose with the estimate, which only the ground allows
        self.contradicted = False  # until the vehicle is disarmed
        self.relocalised = False  # for good: the source's frame may no longer be the building's
        self._clock_shift_s: float | None = None
        self.refused = 0

    def learn_clock(self, shift_s: float) -> None:
        """Poses are stamped on the autopilot's clock: stamps that went back with a restart would unsettle EKF3."""
        if self._clock_shift_s is None:
            self._clock_shift_s = shift_s

    def forget_clock(self) -> None:
        self._clock_shift_s = None

    def offer(
        self,
        now_s: float,
        pose: Pose,
        state_instant_s: float,
        autopilot: AutopilotStatus,
        airborne: bool,
        piloted: bool,
    ) -> None:
        armed, last = autopilot.armed, self._last
        limit_m = thresholds.POSE_MEAN_INNOVATION_M + 2 * self._settings.noise_m
        self.contradicted = armed and (self.contradicted or self._navigator.mean_innovation_m > limit_m)
        if self.contradicted:
            self._refuse(Cause(Reason.POSE_AGAINST_IMU))
            return
        # A pilot needs a position to hold, not the building's, and is better served by a reset than by none.
        may_snap = not armed or (piloted and now_s - self.accepted_s > thresholds.POSE_LOST_S)
        if problem := self._flaw(now_s, pose, may_snap, airborne):
            self._refuse(problem)
            return
        position = to_ned(pose.position_m)
        angles = euler_angles(attitude_to_ned(pose.quaternion_wxyz))
        self.disagreement = self._disagreement(now_s, position, angles, pose.time_s - state_instant_s)
        if self.disagreement and not may_snap:
            self._refuse(self.disagreement)
            return
        if last and may_snap:
            is_new = pose.reset_counter != last.reset_counter
            self.relocalised |= is_new
            # A changed counter makes the estimator snap to the pose, and the position target move with it.
            self._resets += is_new or armed or math.dist(pose.position_m, last.position_m) > self._jump_m
        if self.disagreement or (armed and may_snap):
            self._navigator.forget_position()
        elif abs(age_s := state_instant_s - pose.time_s) < 1:
            self._navigator.add_pose(position, angles[2], age_s)
        self._last, self.accepted_s, self.problem = pose, now_s, _SILENT
        is_due = pose.time_s - self._sent_s >= LEAST_INTERVAL_S
        if is_due and self._clock_shift_s is not None and autopilot.takes_poses(now_s):
            self._sent_s = pose.time_s
            send_pose(self._outbox, pose.time_s + self._clock_shift_s, position, angles, self._resets)

    @property
    def _jump_m(self) -> float:
        return thresholds.POSE_JUMP_M + 6 * self._settings.noise_m

    def _refuse(self, problem: Cause) -> None:
        self.problem = problem
        self.refused += 1

    def _flaw(self, now_s: float, pose: Pose, may_snap: bool, airborne: bool) -> Cause | None:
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
        if not may_snap and pose.reset_counter != last.reset_counter:
            return Cause(Reason.POSE_RELOCALISED)
        # A vehicle in the air never holds still to the last bit. One on the floor may.
        return Cause(Reason.POSE_FROZEN) if airborne and pose[1:3] == last[1:3] else None

    def _disagreement(self, now_s: float, position: Vector, angles: Vector, ahead_s: float) -> Cause | None:
        """How the pose contradicts the estimate, which between poses follows the IMU."""
        if not abs(ahead_s) < 1:
            return None  # there is no estimate to compare with, and the estimator needs poses to make one
        (x, y, z), (vx, vy, vz) = self._navigator.reported_position_ned, self._navigator.reported_velocity_ned
        distance = math.dist(position, (x + vx * ahead_s, y + vy * ahead_s, z + vz * ahead_s))
        if distance > self._jump_m + thresholds.ESTIMATE_DRIFT_MPS * min(now_s - self.accepted_s, 1):
            return Cause(Reason.POSE_JUMPED, distance)
        roll, pitch, yaw = euler_angles(self._navigator.attitude_ned)
        turn = abs(math.remainder(angles[2] - yaw - self._navigator.yaw_rate * ahead_s, math.tau))
        if turn > math.radians(thresholds.POSE_TURN_DEG + 3 * self._settings.noise_deg):
            return Cause(Reason.POSE_TURNED, math.degrees(turn))
        tilt = math.hypot(math.remainder(angles[0] - roll, math.tau), angles[1] - pitch)
        if tilt > math.radians(thresholds.POSE_TILT_DEG) + 2 * abs(ahead_s):
            return Cause(Reason.POSE_TILTED, math.degrees(tilt))
        return None
