"""What can go wrong in a simulated flight. Each fault is one function, applied once, at its time."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from firmware_bridge.frames import attitude_to_building, euler_angles
from hil.links import NoisyWire
from params.errors import BadInput
from params.files import Vector
from params.pose import Pose

if TYPE_CHECKING:
    from hil.flight import Flight

GUST_N, GUST_S = 2.0, 1.0
FADE_S, FADE_STEPS = 10.0, 200
JUMP_M = 1.0
PILOT_HOVER_S = 2.0


class Fault(NamedTuple):
    kind: str
    after_s: float  # from the end of the take-off

    def __str__(self) -> str:
        return f"{self.kind}@{self.after_s:g}"


def _across_track(flight: "Flight", length: float) -> Vector:
    vx, vy, _ = flight.plant.velocity_mps
    heading = euler_angles(attitude_to_building(flight.plant.state_ned[6:10]))[2]
    track = math.atan2(vy, vx) if math.hypot(vx, vy) > 0.1 else heading
    length *= flight.chance.choice((-1, 1))
    return -length * math.sin(track), length * math.cos(track), 0.0


def _moved(pose: Pose, by: Vector, times: float = 1) -> Pose:
    x, y, z = pose.position_m
    return pose._replace(position_m=(x + times * by[0], y + times * by[1], z))


def _motor(number: int, health: float, flight: "Flight") -> None:
    flight.plant.weaken(number, health)


def _fade(flight: "Flight") -> None:
    motor = flight.chance.randint(1, 6)
    for step in range(1, FADE_STEPS + 1):
        flight.later(FADE_S * step / FADE_STEPS, partial(flight.plant.weaken, motor, 1 - step / FADE_STEPS))


def _gust(flight: "Flight") -> None:
    flight.plant.blow(_across_track(flight, GUST_N))
    flight.later(GUST_S, lambda: flight.plant.blow((0, 0, 0)))


def _pose_loss(flight: "Flight") -> None:
    flight.sensor.fault = lambda _: None


def _pose_gap(flight: "Flight") -> None:
    _pose_loss(flight)
    flight.later(0.5, lambda: setattr(flight.sensor, "fault", None))


def _pose_jump(flight: "Flight") -> None:
    flight.sensor.fault = partial(_moved, by=_across_track(flight, JUMP_M))


def _pose_drift(flight: "Flight") -> None:
    direction, flown_before_m = _across_track(flight, flight.setup.world.pose_drift), flight.flown_m
    flight.sensor.fault = lambda pose: _moved(pose, direction, flight.flown_m - flown_before_m)


def _pose_freeze(flight: "Flight") -> None:
    position, attitude = flight.plant.noisy_pose(0, 0)
    flight.sensor.fault = lambda pose: Pose(pose.time_s, position, attitude)


def _pose_nan(flight: "Flight") -> None:
    flight.sensor.fault = partial(_moved, by=(math.nan, 0.0, 0.0))


def _pose_delay(flight: "Flight") -> None:
    flight.sensor.delay_s = 1.0


def _pose_yaw(flight: "Flight") -> None:
    def turned(pose: Pose) -> Pose:
        w, x, y, z = pose.quaternion_wxyz
        c, s = math.cos(math.pi / 8), math.sin(math.pi / 8)
        return pose._replace(quaternion_wxyz=(c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w))

    flight.sensor.fault = turned


def _guide_loss(flight: "Flight") -> None:
    flight.guide_runs = False


def _companion_loss(flight: "Flight") -> None:
    flight.companion_runs = False


def _companion_stall(flight: "Flight") -> None:
    _companion_loss(flight)
    flight.later(0.1, lambda: setattr(flight, "companion_runs", True))


def _corrupt(flight: "Flight") -> None:
    flight.uplink = NoisyWire(flight.uplink, 0.02, flight.chance)
    flight.downlink = NoisyWire(flight.downlink, 0.02, flight.chance)


def _battery(flight: "Flight") -> None:
    flight.autopilot.set_battery(0.95 * flight.profile.battery.low_volts)


def _pilot(flight: "Flight") -> None:
    flight.autopilot.pilot(descending=False)
    flight.later(PILOT_HOVER_S, lambda: flight.autopilot.pilot(descending=True))


FAULTS: dict[str, Callable[["Flight"], None]] = {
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
