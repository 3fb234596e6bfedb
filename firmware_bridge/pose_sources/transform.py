"""From a source's axes, unit, mounting and clock to the vehicle's pose in the building, on the companion's clock."""

import math
from collections.abc import Sequence

from firmware_bridge.mavlink._clock import ClockOffset
from firmware_bridge.pose_sources.source import PoseSource, Reading
from params.files import Vector
from params.pose import Pose
from params.site import DIRECTIONS, UNITS_M

Quaternion = tuple[float, float, float, float]

RESTART_S = 1.0  # a clock that steps back further has been restarted


def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


def rotate(q: Quaternion, v: Vector) -> Vector:
    return multiply(multiply(q, (0.0, *v)), inverse(q))[1:]


def from_euler(roll: float, pitch: float, yaw: float) -> Quaternion:
    about_x = (math.cos(roll / 2), math.sin(roll / 2), 0.0, 0.0)
    about_y = (math.cos(pitch / 2), 0.0, math.sin(pitch / 2), 0.0)
    about_z = (math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2))
    return multiply(about_z, multiply(about_y, about_x))


class CaptureClock:
    """A pose source's timestamps on our clock. It counts how often the source's clock has started again."""

    def __init__(self) -> None:
        self.restarts = 0
        self._stamp_s = -math.inf
        self._clock = ClockOffset()

    def local_time(self, stamp_s: float, now_s: float) -> float | None:
        """None for a stamp that is repeated or out of order."""
        if stamp_s < self._stamp_s - RESTART_S:
            self.restarts += 1
            self._clock.reset()
        elif stamp_s <= self._stamp_s:
            return None
        self._clock.update(now_s, stamp_s, stamp_s - self._stamp_s)
        self._stamp_s = stamp_s
        return self._clock.local_s(stamp_s)


class Transform:
    def __init__(self, source: PoseSource) -> None:
        settings = source.settings
        self._axes = [DIRECTIONS[word] for word in (settings.axes or source.axes).split()]
        (x, x_sign), (y, y_sign), (_, z_sign) = self._axes
        self._handedness = x_sign * y_sign * z_sign * (1 if (y - x) % 3 == 1 else -1)
        self._metres = UNITS_M[settings.unit or source.unit]
        self._placement = from_euler(0, 0, math.radians(source.x_heading_deg + settings.placement.yaw_deg))
        self._origin_m = settings.placement.origin_m
        self._unmount = inverse(from_euler(*map(math.radians, settings.mounting.rotation_deg)))
        self._offset_m = settings.mounting.offset_m
        self._delay_s = settings.delay_s
        self._clock, self._keeps_its_frame = CaptureClock(), source.keeps_its_frame

    def _forward_left_up(self, vector: Sequence[float], scale: float) -> Vector:
        result = [0.0, 0.0, 0.0]
        for (axis, sign), value in zip(self._axes, vector, strict=True):
            result[axis] = sign * scale * float(value)
        return result[0], result[1], result[2]

    def pose(self, reading: Reading, now_s: float) -> Pose | None:
        """None for a reading that is no pose: not finite, without an attitude, or not newer than the last."""
        length = math.hypot(*reading.quaternion_wxyz)
        if not (0.9 < length < 1.1 and math.isfinite(sum(reading.position) + (reading.time_s or 0))):
            return None
        time_s = now_s if reading.time_s is None else self._clock.local_time(reading.time_s, now_s)
        if time_s is None:
            return None
        w, *xyz = reading.quaternion_wxyz
        sensor = (float(w) / length, *self._forward_left_up(xyz, self._handedness / length))
        attitude = multiply(self._placement, multiply(sensor, self._unmount))
        x, y, z = rotate(self._placement, self._forward_left_up(reading.position, self._metres))
        lever, origin = rotate(attitude, self._offset_m), self._origin_m
        position_m = (x + origin[0] - lever[0], y + origin[1] - lever[1], z + origin[2] - lever[2])
        resets = reading.reset_counter + (0 if self._keeps_its_frame else self._clock.restarts)
        return Pose(time_s - self._delay_s, position_m, attitude, resets % 256)
