"""The take-off: ArduPilot lifts the vehicle to knee height, where it proves its poses, and only then it climbs.

At rest, a pose feed with a wrong axis or heading looks perfect; in a hover it sends the vehicle off within seconds.
And until the vehicle has turned, no estimator can tell an accelerometer's bias from a tilt, so a landing without
poses would drift by up to a metre. A small sway and a turn settle both, while the floor is half a second away.
"""

import cmath
import math

from controller import Tracker
from params.files import Vector

PROVING_HEIGHT_M = 0.3
LIFT_OFF_M = 0.1
OVERSHOOT_M = 0.25
LIFT_S = 9.0  # for ArduPilot's part: its arming delay, spool-up and climb take about half of it
SWAY_M = 0.045
SWAY_RATE = 4.5  # rad/s
SWAY_S = 2.2
TURN = math.radians(110)
ARRIVED_M = 0.08


def _sway(time_s: float) -> list[complex]:
    """Position, velocity and acceleration on a circle that swells and shrinks again, as north + i east."""
    rates = 1j * (SWAY_RATE + math.pi / SWAY_S), 1j * (SWAY_RATE - math.pi / SWAY_S)
    fast, slow = (SWAY_M / 2 * cmath.exp(rate * time_s) for rate in rates)
    return [fast * rates[0] ** order - slow * rates[1] ** order for order in range(3)]


class TakeOff:
    def __init__(self, tracker: Tracker, height_m: float, now_s: float) -> None:
        self._tracker, self._height_m, self._began_s = tracker, height_m, now_s
        self._floor_ned: Vector = tracker.position_ned
        self._proving_s: float | None = None  # when the companion took over

    @property
    def is_ours(self) -> bool:
        return self._proving_s is not None

    @property
    def drift_m(self) -> float:
        return math.dist(self._tracker.position_ned[:2], self._floor_ned[:2])

    def problem(self, now_s: float) -> str:
        """What has gone wrong with ArduPilot's part."""
        if self.is_ours:
            return ""
        if self._floor_ned[2] - self._tracker.position_ned[2] > PROVING_HEIGHT_M + OVERSHOOT_M:
            return "the autopilot climbs too high"
        return "the vehicle does not lift off" if now_s - self._began_s > LIFT_S else ""

    def step(self, now_s: float, *, in_air: bool) -> bool:
        """`in_air` says that ArduPilot has finished its part. Returns whether the vehicle is at flight height."""
        tracker, (north, east, floor) = self._tracker, self._floor_ned
        height_m = floor - tracker.position_ned[2]
        tracker.airborne |= height_m > LIFT_OFF_M
        if self._proving_s is None:
            if not (in_air and tracker.airborne):
                return False
            self._proving_s = now_s
            tracker.take_over()
            tracker.shaper.turn_by(TURN)
        if (swayed_s := now_s - self._proving_s) < SWAY_S:
            place, velocity, acceleration = ((each.real, each.imag, 0.0) for each in _sway(swayed_s))
            tracker.shaper.set(velocity, (north + place[0], east + place[1], floor - PROVING_HEIGHT_M), acceleration)
        else:
            tracker.shaper.go_to((north, east, floor - self._height_m), math.inf)
        return swayed_s >= SWAY_S and height_m > self._height_m - ARRIVED_M
