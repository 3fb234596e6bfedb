"""Passes poses to ArduPilot's estimator and to the tracker's, and keeps every bad one from both."""

import math
import struct

from controller import Tracker
from firmware_bridge.frames import attitude_to_ned, euler_angles, to_ned
from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import Outbox, mavlink
from params.files import Vector
from params.pose import Pose
from params.site import MAX_COORDINATE_M, PoseSettings

LEAST_INTERVAL_S = 0.021  # EKF3 drops a sample that comes within 20 ms of the last
LATE_S = 0.1  # beyond the delay that the site file states
PILOT_GAP_S = 1.0
JUMP_M = 0.1
CONTRADICTION_M = 0.01
DRIFT_MPS = 0.2  # how fast the estimate may stray while it gets no pose
YAW_STEP = math.radians(20)
TILT_MISMATCH = math.radians(20)

# VISION_POSITION_ESTIMATE with zero covariance, which makes every firmware use its noise parameters.
_PAYLOAD = struct.Struct("<Q6f84xB")


def send_pose(outbox: Outbox, time_s: float, position_ned: Vector, angles: Vector, resets: int = 0) -> None:
    payload = _PAYLOAD.pack(round(time_s * 1e6) % 2**64, *position_ned, *angles, resets % 256)
    outbox.send_payload(mavlink.MAVLINK_MSG_ID_VISION_POSITION_ESTIMATE, payload)


class PoseFeed:
    def __init__(self, settings: PoseSettings, tracker: Tracker, outbox: Outbox) -> None:
        self._settings, self._tracker, self._outbox = settings, tracker, outbox
        self._last: Pose | None = None
        self._sent_s = -math.inf
        self._resets = 0
        self.accepted_s = -math.inf  # when the last good pose arrived
        self.problem = "no pose has arrived"  # why there is none newer
        self.disagreement = ""  # between the last good pose and the estimate; only on the ground can there be one
        self.contradicted = False  # until the vehicle is disarmed
        self.relocalised = False  # for good: the source's frame may no longer be the building's
        self.clock_shift_s: float | None = None
        self.refused = 0

    def learn_clock(self, shift_s: float) -> None:
        """Poses are stamped on the autopilot's clock: stamps that went back with a restart would unsettle EKF3."""
        if self.clock_shift_s is None:
            self.clock_shift_s = shift_s

    def offer(
        self, now_s: float, pose: Pose, state_instant_s: float, autopilot: AutopilotStatus, *, piloted: bool
    ) -> None:
        armed, last = autopilot.armed, self._last
        limit_m = CONTRADICTION_M + 2 * self._settings.noise_m
        self.contradicted = armed and (self.contradicted or self._tracker.contradiction_m > limit_m)
        if self.contradicted:
            self._refuse("the poses move otherwise than the IMU: check their axes and heading")
            return
        # A pilot needs a position to hold, not the building's, and is better served by a reset than by none.
        may_snap = not armed or (piloted and now_s - self.accepted_s > PILOT_GAP_S)
        if problem := self._flaw(now_s, pose, may_snap):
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
            self._tracker.forget_position()
        elif abs(age_s := state_instant_s - pose.time_s) < 1:
            self._tracker.add_pose(position, angles[2], age_s)
        self._last, self.accepted_s, self.problem = pose, now_s, "the pose source is silent"
        is_due = pose.time_s - self._sent_s >= LEAST_INTERVAL_S
        if is_due and self.clock_shift_s is not None and autopilot.takes_poses(now_s):
            self._sent_s = pose.time_s
            send_pose(self._outbox, pose.time_s + self.clock_shift_s, position, angles, self._resets)

    @property
    def _jump_m(self) -> float:
        return JUMP_M + 6 * self._settings.noise_m

    def _refuse(self, problem: str) -> None:
        self.problem = problem
        self.refused += 1

    def _flaw(self, now_s: float, pose: Pose, may_snap: bool) -> str:
        """What is wrong with the pose in itself. Each test is written to fail for NaN."""
        last = self._last
        if not (
            math.hypot(*pose.position_m) < 2 * MAX_COORDINATE_M and 0.99 < math.hypot(*pose.quaternion_wxyz) < 1.01
        ):
            return "the pose is not finite, or out of range"
        if not -LATE_S < now_s - pose.time_s < self._settings.delay_s + LATE_S:
            return f"the pose is {now_s - pose.time_s:.2f} s old"
        if last is None:
            return ""
        if pose.time_s <= last.time_s:
            return "the pose repeats an old time"
        if not may_snap and pose.reset_counter != last.reset_counter:
            return "the pose source has relocalised"
        # A vehicle in the air never holds still to the last bit. One on the floor may.
        return "the pose is frozen" if self._tracker.airborne and pose[1:3] == last[1:3] else ""

    def _disagreement(self, now_s: float, position: Vector, angles: Vector, ahead_s: float) -> str:
        """How the pose contradicts the estimate, which between poses follows the IMU."""
        if not abs(ahead_s) < 1:
            return ""  # there is no estimate to compare with, and the estimator needs poses to make one
        (x, y, z), (vx, vy, vz) = self._tracker.position_ned, self._tracker.velocity_ned
        distance = math.dist(position, (x + vx * ahead_s, y + vy * ahead_s, z + vz * ahead_s))
        if distance > self._jump_m + DRIFT_MPS * min(now_s - self.accepted_s, 1):
            return f"the pose is {distance:.2f} m from the estimate"
        roll, pitch, yaw = euler_angles(self._tracker.attitude_ned)
        turn = abs(math.remainder(angles[2] - yaw - self._tracker.yaw_rate * ahead_s, math.tau))
        if turn > YAW_STEP + 3 * math.radians(self._settings.noise_deg):
            return f"the pose's heading is {math.degrees(turn):.0f} degrees from the estimate"
        tilt = math.hypot(math.remainder(angles[0] - roll, math.tau), angles[1] - pitch)
        if tilt > TILT_MISMATCH + 2 * abs(ahead_s):
            return f"the pose's tilt is {math.degrees(tilt):.0f} degrees from the IMU's: check its axes and mounting"
        return ""
