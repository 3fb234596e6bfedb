"""Guides that need no map: a hover and a square for first flights, a figure of eight and a line for tuning."""

import math
from collections.abc import Callable

from params.files import Vector
from params.guidance import Guidance, GuideStatus
from params.site import Site

Curve = Callable[[float], tuple[float, float]]  # from seconds to metres along x and y, starting and ending at rest

_STILL = (0.0, 0.0, 0.0)
_DIFFERENCE_S = 1e-3
_PEAK_OVER_MEAN = 15 / 8  # the speed of `_ease`
_SWAY_JERK_MPS3, _SWAY_RADPS = 2.0, (1.6 * math.tau, 2.0 * math.tau)


class PatternGuide:
    """Flies a curve from above the start. After an interruption it lands: it cannot rejoin a curve at speed."""

    def __init__(self, curve: Curve, duration_s: float, site: Site) -> None:
        self.curve, self.duration_s, self._height_m = curve, duration_s, site.leading.height_m
        self._box = site.box
        self.centre_m = _STILL
        self.began_s: float | None = None
        self.interrupted = False

    def prepare(self, start_m: Vector) -> float:
        self.centre_m = start_m[0], start_m[1], start_m[2] + self._height_m
        self._box.require_route(self.point(self.duration_s * step / 40) for step in range(40))
        return self.duration_s

    def point(self, elapsed_s: float) -> Vector:
        x, y = self.curve(min(max(elapsed_s, 0), self.duration_s))
        return self.centre_m[0] + x, self.centre_m[1] + y, self.centre_m[2]

    def step(self, time_s: float, position_m: Vector, velocity_mps: Vector, following: bool) -> Guidance:
        if self.began_s is None:
            if not following:
                return Guidance(GuideStatus.WAITING, _STILL, self.centre_m)
            self.began_s = time_s
        self.interrupted |= not following
        if self.interrupted:
            return Guidance(GuideStatus.ARRIVED if following else GuideStatus.WAITING, _STILL)
        elapsed_s = time_s - self.began_s
        (x0, y0, _), (x, y, z), (x1, y1, _) = (self.point(elapsed_s + side * _DIFFERENCE_S) for side in (-1, 0, 1))
        velocity = (x1 - x0) / (2 * _DIFFERENCE_S), (y1 - y0) / (2 * _DIFFERENCE_S), 0.0
        acceleration = (x1 - 2 * x + x0) / _DIFFERENCE_S**2, (y1 - 2 * y + y0) / _DIFFERENCE_S**2, 0.0
        status = GuideStatus.ARRIVED if elapsed_s > self.duration_s else GuideStatus.LEADING
        return Guidance(status, velocity, (x, y, z), acceleration)


def _ease(share: float) -> float:
    """From 0 to 1, with no speed or acceleration at either end."""
    share = min(max(share, 0), 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def _cruise(elapsed_s: float, duration_s: float, ramp_s: float) -> float:
    """A clock that starts and ends at rest and runs at full rate between. It ends at `duration_s - ramp_s`."""

    def run_up(time_s: float) -> float:
        share = min(max(time_s / ramp_s, 0), 1)
        return ramp_s * share**4 * (2.5 - 3 * share + share**2) + max(time_s - ramp_s, 0)

    return run_up(elapsed_s) - run_up(elapsed_s - (duration_s - ramp_s))


def hover(site: Site, duration_s: float = 10.0) -> PatternGuide:
    return PatternGuide(lambda _: (0.0, 0.0), duration_s, site)


def square(site: Site, side_m: float = 1.0, speed_mps: float = 0.5) -> PatternGuide:
    """Along +x, then +y, and back to the start."""
    side_s = _PEAK_OVER_MEAN * side_m / speed_mps

    def curve(elapsed_s: float) -> tuple[float, float]:
        done = [side_m * _ease(elapsed_s / side_s - side) for side in range(4)]
        return done[0] - done[2], done[1] - done[3]

    return PatternGuide(curve, 4 * side_s, site)


def sway(site: Site) -> PatternGuide:
    """The square, with a wobble of 2 mm or less that rocks the vehicle by about a degree, for `fit` to measure."""
    path = square(site)

    def curve(elapsed_s: float) -> tuple[float, float]:
        jerk_mps3 = _SWAY_JERK_MPS3 * _ease(elapsed_s) * _ease(path.duration_s - elapsed_s)
        x, y = (
            at + jerk_mps3 / rate**3 * math.sin(rate * elapsed_s)
            for at, rate in zip(path.curve(elapsed_s), _SWAY_RADPS, strict=True)
        )
        return x, y

    return PatternGuide(curve, path.duration_s, site)


def line(site: Site, length_m: float) -> PatternGuide:
    """Along +x at the walking pace."""
    pace_mps, ramp_s = site.leading.pace_mps, 2.0
    duration_s = length_m / pace_mps + ramp_s
    return PatternGuide(lambda elapsed_s: (pace_mps * _cruise(elapsed_s, duration_s, ramp_s), 0.0), duration_s, site)


def figure_of_eight(site: Site, rate: float, laps: int = 2, ramp_s: float = 4.0) -> PatternGuide:
    """2 m by 1 m, at `rate` radians a second."""
    duration_s = laps * math.tau / rate + ramp_s

    def curve(elapsed_s: float) -> tuple[float, float]:
        phase = rate * _cruise(elapsed_s, duration_s, ramp_s)
        return math.sin(phase), math.sin(2 * phase) / 2

    return PatternGuide(curve, duration_s, site)
