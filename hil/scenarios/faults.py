"""What can go wrong in a simulated flight. Each fault is one function, applied once, at its time."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from firmware_bridge.frames import attitude_to_building, euler_angles
from hil.links import NoisyWire
from hil.rig import Rig
from params.errors import BadInput
from params.files import Vector
from params.pose import Pose

GUST_N, GUST_S = 2.0, 1.0
FADE_S, FADE_STEPS = 10.0, 200
JUMP_M = 1.0
PILOT_HOVER_S = 2.0


class Fault(NamedTuple):
    kind: str
    after_s: float  # from the end of the take-off

    def __str__(self) -> str:
        return f"{self.kind}@{self.after_s:g}"


def _across_track(rig: Rig, length: float) -> Vector:
    vx, vy, _ = rig.plant.velocity_mps
    heading = euler_angles(attitude_to_building(rig.plant.state_ned[6:10]))[2]
    track = math.atan2(vy, vx) if math.hypot(vx, vy) > 0.1 else heading
    length *= rig.chance.choice((-1, 1))
    return -length * math.sin(track), length * math.cos(track), 0.0


def _moved(pose: Pose, by: Vector, times: float = 1) -> Pose:
    x, y, z = pose.position_m
    return pose._replace(position_m=(x + times * by[0], y + times * by[1], z))


def _motor(number: int, health: float, rig: Rig) -> None:
    rig.plant.weaken(number, health)


def _fade(rig: Rig) -> None:
    motor = rig.chance.randint(1, 6)
    for step in range(1, FADE_STEPS + 1):
        rig.later(FADE_S * step / FADE_STEPS, partial(rig.plant.weaken, motor, 1 - step / FADE_STEPS))


def _gust(rig: Rig) -> None:
    rig.plant.blow(_across_track(rig, GUST_N))
    rig.later(GUST_S, lambda: rig.plant.blow((0, 0, 0)))


def _pose_loss(rig: Rig) -> None:
    rig.sensor.fault = lambda _: None


def _pose_gap(rig: Rig) -> None:
    _pose_loss(rig)
    rig.later(0.5, lambda: setattr(rig.sensor, "fault", None))


def _pose_jump(rig: Rig) -> None:
    rig.sensor.fault = partial(_moved, by=_across_track(rig, JUMP_M))


def _pose_drift(rig: Rig) -> None:
    direction, flown_before_m = _across_track(rig, rig.world.pose_drift), rig.flown_m
    rig.sensor.fault = lambda pose: _moved(pose, direction, rig.flown_m - flown_before_m)


def _pose_freeze(rig: Rig) -> None:
    position, attitude = rig.plant.noisy_pose(0, 0)
    rig.sensor.fault = lambda pose: Pose(pose.time_s, position, attitude)


def _pose_nan(rig: Rig) -> None:
    rig.sensor.fault = partial(_moved, by=(math.nan, 0.0, 0.0))


def _pose_delay(rig: Rig) -> None:
    rig.sensor.delay_s = 1.0


def _pose_yaw(rig: Rig) -> None:
    def turned(pose: Pose) -> Pose:
        w, x, y, z = pose.quaternion_wxyz
        c, s = math.cos(math.pi / 8), math.sin(math.pi / 8)
        return pose._replace(quaternion_wxyz=(c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w))

    rig.sensor.fault = turned


def _guide_loss(rig: Rig) -> None:
    rig.guide_runs = False


def _companion_loss(rig: Rig) -> None:
    rig.companion_runs = False


def _companion_stall(rig: Rig) -> None:
    _companion_loss(rig)
    rig.later(0.1, lambda: setattr(rig, "companion_runs", True))


def _corrupt(rig: Rig) -> None:
    rig.uplink = NoisyWire(rig.uplink, 0.02, rig.chance)
    rig.downlink = NoisyWire(rig.downlink, 0.02, rig.chance)


def _battery(rig: Rig) -> None:
    rig.autopilot.set_battery(0.95 * rig.profile.battery.low_volts)


def _pilot(rig: Rig) -> None:
    rig.autopilot.pilot(descending=False)
    rig.later(PILOT_HOVER_S, lambda: rig.autopilot.pilot(descending=True))


FAULTS: dict[str, Callable[[Rig], None]] = {
    **{f"motor{number}": partial(_motor, number, 0.0) for number in range(1, 7)},
    **{f"weak{number}": partial(_motor, number, 0.5) for number in range(1, 7)},
    "motor-fade": _fade,
    "gust": _gust,
    "pose-loss": _pose_loss,
    "pose-gap": _pose_gap,
    "pose-jump": _pose_jump,
    "pose-drift": _pose_drift,
    "pose-freeze": _pose_freeze,
    "pose-nan": _pose_nan,
    "pose-delay": _pose_delay,
    "pose-yaw": _pose_yaw,
    "guide-loss": _guide_loss,
    "companion-loss": _companion_loss,
    "companion-stall": _companion_stall,
    "corrupt": _corrupt,
    "battery": _battery,
    "pilot": _pilot,
}


def schedule_faults(rig: Rig, faults: Iterable[Fault]) -> None:
    """Their times count from now."""
    for fault in faults:
        rig.later(fault.after_s, partial(FAULTS[fault.kind], rig))


def parse_kind(text: str) -> str:
    kind = text.strip().lower()
    if kind not in FAULTS:
        raise BadInput(f"no fault is called '{text}'; the kinds are {', '.join(FAULTS)}")
    return kind


def split_time(text: str, form: str) -> tuple[str, float]:
    """The two parts of `WHAT@SECONDS`."""
    what, at, seconds = text.rpartition("@")
    try:
        if at and 0 <= float(seconds) < math.inf:
            return what, float(seconds)
    except ValueError:
        pass
    raise BadInput(f"'{text}' is not of the form {form}@SECONDS")


def parse_fault(text: str) -> Fault:
    kind, after_s = split_time(text, "KIND")
    return Fault(parse_kind(kind), after_s)
