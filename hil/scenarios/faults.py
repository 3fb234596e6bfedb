"""What can go wrong in a simulated flight. Each fault is one function, applied once, at its time.

A function's last argument is the fault's size, and its default is the size of a fault that states none.
"""

import cmath
import math
import random
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from firmware_bridge.frames import attitude_to_building, euler_angles
from firmware_bridge.pose_sources.transform import from_euler, multiply
from hil.links import NoisyWire
from hil.rig import OBSERVE_S, Phase, Rig
from params.errors import BadInput
from params.files import Vector
from params.pose import Pose

GUST_S = 1.0
PILOT_HOVER_S = 2.0
CORRECTION_M = 0.3
CREEP_MPS = 0.02  # how fast the error before a correction builds up, at most
TIME_FORM = "[takeoff+|landing+]SECONDS"


class Fault(NamedTuple):
    kind: str
    after_s: float  # from the beginning of `phase`
    size: float | None = None  # in the unit of its kind
    phase: Phase = "route"  # which begins at the end of the take-off

    def __str__(self) -> str:
        size = "" if self.size is None else f"={self.size:g}"
        return f"{self.kind}{size}@{'' if self.phase == 'route' else f'{self.phase}+'}{self.after_s:g}"


class Sizes(NamedTuple):
    unit: str
    least: float  # that a campaign draws
    most: float
    limit: float  # that can be asked for

    def draw(self, chance: random.Random) -> float:
        """Evenly in the logarithm, to as many digits as a replay command shows."""
        return float(f"{self.least * (self.most / self.least) ** chance.random():.3g}")


class Kind(NamedTuple):
    strike: Callable[..., None]
    sizes: Sizes | None = None
    lead_up: Callable[[Rig, Fault], None] | None = None  # called before the flight


def _across_track(rig: Rig, length: float) -> Vector:
    vx, vy, _ = rig.plant.velocity_mps
    heading = euler_angles(attitude_to_building(rig.plant.state_ned[6:10]))[2]
    track = math.atan2(vy, vx) if math.hypot(vx, vy) > 0.1 else heading
    length *= rig.chance.choice((-1, 1))
    return -length * math.sin(track), length * math.cos(track), 0.0


def _any_direction(chance: random.Random, length: float) -> Vector:
    up = chance.uniform(-1, 1)  # which is even over the sphere
    level = cmath.rect(length * math.sqrt(1 - up**2), chance.uniform(0, math.tau))
    return level.real, level.imag, length * up


def _moved(pose: Pose, by: Vector, times: float = 1) -> Pose:
    x, y, z = pose.position_m
    return pose._replace(position_m=(x + times * by[0], y + times * by[1], z + times * by[2]))


def _turned(pose: Pose, angle: float) -> Pose:
    return pose._replace(quaternion_wxyz=multiply(from_euler(0, 0, angle), pose.quaternion_wxyz))


def _spoil_poses(rig: Rig, seconds: float, fault: Callable[[Pose], Pose | None]) -> None:
    until_s = rig.time_s + seconds + 1e-7
    rig.sensor.add_fault(lambda pose: fault(pose) if pose.time_s < until_s else pose)


def _motor(number: int, rig: Rig, lost: float = 1.0) -> None:
    rig.weaken(number, 1 - lost)


def _weak(number: int, rig: Rig, lost: float = 0.5) -> None:
    _motor(number, rig, lost)


def _fade(rig: Rig, seconds: float = 10.0) -> None:
    motor, steps = rig.chance.randint(1, 6), math.ceil(seconds / OBSERVE_S)
    for step in range(1, steps + 1):
        rig.later(seconds * step / steps, partial(rig.weaken, motor, 1 - step / steps))


def _gust(rig: Rig, newtons: float = 2.0) -> None:
    x, y, _ = _across_track(rig, newtons)
    rig.add_wind(x, y)
    rig.later(GUST_S, partial(rig.add_wind, -x, -y))


def _pose_gap(rig: Rig, seconds: float = 0.5) -> None:
    _spoil_poses(rig, seconds, lambda _: None)


def _pose_jump(rig: Rig, metres: float | None = None) -> None:
    by = _across_track(rig, 1.0) if metres is None else _any_direction(rig.chance, metres)
    rig.sensor.add_fault(partial(_moved, by=by))


def _pose_drift(rig: Rig, share: float | None = None) -> None:
    direction, flown_before_m = _across_track(rig, share or rig.world.pose_drift), rig.flown_m
    rig.sensor.add_fault(lambda pose: _moved(pose, direction, rig.flown_m - flown_before_m))


def _pose_freeze(rig: Rig, seconds: float = math.inf) -> None:
    first: dict[None, Pose] = {}
    _spoil_poses(rig, seconds, lambda pose: first.setdefault(None, pose)._replace(time_s=pose.time_s))


def _pose_nan(rig: Rig, seconds: float = math.inf) -> None:
    _spoil_poses(rig, seconds, partial(_moved, by=(math.nan, 0.0, 0.0)))


def _pose_delay(rig: Rig, seconds: float = 1.0) -> None:
    rig.sensor.delay_s = max(rig.sensor.delay_s, seconds)


def _turn(rig: Rig, degrees: float | None) -> float:
    return math.radians(45 if degrees is None else degrees * rig.chance.choice((-1, 1)))


def _pose_yaw(rig: Rig, degrees: float | None = None) -> None:
    rig.sensor.add_fault(partial(_turned, angle=_turn(rig, degrees)))


def _pose_turn(rig: Rig, degrees: float | None = None) -> None:
    angle, first = _turn(rig, degrees), dict[None, complex]()

    def turned(pose: Pose) -> Pose:
        x, y, z = pose.position_m
        pivot = first.setdefault(None, complex(x, y))
        place = pivot + (complex(x, y) - pivot) * cmath.rect(1, angle)
        return _turned(pose, angle)._replace(position_m=(place.real, place.imag, z))

    rig.sensor.add_fault(turned)


def _error_direction(rig: Rig) -> Vector:
    """Level, or the vehicle would seem not to stand on a floor."""
    bearing = random.Random(f"correction {rig.seed}").uniform(0, math.tau)
    return math.cos(bearing), math.sin(bearing), 0.0


def _misplace(rig: Rig, fault: Fault) -> None:
    """With an odd seed, as much of the error as can creep in on the route does. The rest is there from the start."""
    metres, direction = fault.size or CORRECTION_M, _error_direction(rig)
    creeps = rig.seed % 2 and fault.phase == "route"
    crept_m = min(metres, CREEP_MPS * fault.after_s) if creeps else 0.0

    def misplaced(pose: Pose) -> Pose:
        left_s = fault.after_s - (0 if rig.took_off_s is None else pose.time_s - rig.took_off_s)
        return _moved(pose, direction, metres - min(max(CREEP_MPS * left_s, 0), crept_m))

    rig.sensor.add_fault(misplaced)


def _pose_correction(rig: Rig, metres: float = CORRECTION_M) -> None:
    direction = _error_direction(rig)
    rig.sensor.add_fault(lambda pose: _moved(pose, direction, -metres)._replace(reset_counter=pose.reset_counter + 1))


def _guide_loss(rig: Rig) -> None:
    rig.guide_runs = False


def _companion_stall(rig: Rig, seconds: float = 0.1) -> None:
    rig.companion_wakes_s = max(rig.companion_wakes_s, rig.time_s + seconds)


def _corrupt(rig: Rig, share: float = 0.02) -> None:
    rig.uplink = NoisyWire(rig.uplink, share, rig.chance)
    rig.downlink = NoisyWire(rig.downlink, share, rig.chance)


def _battery(rig: Rig) -> None:
    rig.autopilot.set_battery(0.95 * rig.profile.battery.low_volts)


def _pilot(rig: Rig) -> None:
    rig.autopilot.pilot(descending=False)
    rig.later(PILOT_HOVER_S, lambda: rig.autopilot.pilot(descending=True))


_LOST = Sizes("share of its thrust", 0.1, 1, 1)
_STEP = Sizes("m", 0.02, 2, 1000)
_TURN = Sizes("degrees", 2, 180, 180)
_WHILE = Sizes("s", 0.05, 3, 600)

FAULTS: dict[str, Kind] = {
    **{f"motor{number}": Kind(partial(_motor, number), _LOST._replace(least=1)) for number in range(1, 7)},
    **{f"weak{number}": Kind(partial(_weak, number), _LOST) for number in range(1, 7)},
    "motor-fade": Kind(_fade, Sizes("s", 1, 30, 600)),
    "gust": Kind(_gust, Sizes("N", 0.5, 4, 100)),
    "pose-loss": Kind(partial(_pose_gap, seconds=math.inf)),
    "pose-gap": Kind(_pose_gap, _WHILE),
    "pose-jump": Kind(_pose_jump, _STEP),
    "pose-drift": Kind(_pose_drift, Sizes("m for each metre flown", 0.001, 0.03, 1)),
    "pose-freeze": Kind(_pose_freeze, _WHILE),
    "pose-nan": Kind(_pose_nan, _WHILE),
    "pose-delay": Kind(_pose_delay, _WHILE),
    "pose-yaw": Kind(_pose_yaw, _TURN),
    "pose-turn": Kind(_pose_turn, _TURN),
    "pose-correction": Kind(_pose_correction, _STEP, _misplace),
    "guide-loss": Kind(_guide_loss),
    "companion-loss": Kind(partial(_companion_stall, seconds=math.inf)),
    "companion-stall": Kind(_companion_stall, _WHILE),
    "corrupt": Kind(_corrupt, Sizes("share of the bursts", 0.002, 0.2, 1)),
    "battery": Kind(_battery),
    "pilot": Kind(_pilot),
}


def schedule_faults(rig: Rig, faults: Iterable[Fault]) -> list[Fault]:
    """Call it before the flight. The list that it returns gains each fault as it strikes."""
    struck: list[Fault] = []

    def strike(fault: Fault) -> None:
        struck.append(fault)
        FAULTS[fault.kind].strike(rig, *([] if fault.size is None else [fault.size]))

    for fault in faults:
        _check(fault.kind, fault.size)
        rig.during(fault.phase, fault.after_s, partial(strike, fault))
        if lead_up := FAULTS[fault.kind].lead_up:
            lead_up(rig, fault)
    return struck


def blame(faults: Iterable[Fault], struck: list[Fault]) -> str:
    """Those that have acted on the flight, in words."""
    early = [f"the lead-up to {fault}" for fault in faults if fault not in struck and FAULTS[fault.kind].lead_up]
    return " and ".join([*early, *map(str, struck)])


def _check(kind: str, size: float | None) -> None:
    if kind not in FAULTS:
        raise BadInput(f"no fault is called '{kind}'; the kinds are {', '.join(FAULTS)}")
    if size is None:
        return
    if not (sizes := FAULTS[kind].sizes):
        raise BadInput(f"the fault {kind} has no size")
    if not 0 < size <= sizes.limit:
        raise BadInput(f"the size of {kind} ({sizes.unit}) must be a number above 0 and at most {sizes.limit:g}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def parse_kind(text: str) -> tuple[str, float | None]:
    """The two parts of `KIND[=SIZE]`."""
    kind, sized, number = text.partition("=")
    kind, size = kind.strip().lower(), _number(number) if sized else None
    _check(kind, size)
    return kind, size


def split_time(text: str, form: str) -> tuple[str, float]:
    """The two parts of `WHAT@SECONDS`."""
    what, at, seconds = text.rpartition("@")
    if not (at and 0 <= _number(seconds) < math.inf):
        raise BadInput(f"'{text}' is not of the form {form}@SECONDS")
    return what, float(seconds)


def parse_fault(text: str) -> Fault:
    what, at, when = text.lower().rpartition("@")
    phases: tuple[Phase, ...] = "takeoff", "landing"
    phase: Phase = next((each for each in phases if when.startswith(f"{each}+")), "route")
    if not (at and 0 <= (after_s := _number(when.removeprefix(f"{phase}+"))) < math.inf):
        raise BadInput(f"'{text}' is not of the form KIND@SECONDS, or in full KIND[=SIZE]@{TIME_FORM}")
    kind, size = parse_kind(what)
    return Fault(kind, after_s, size, phase)
