"""The take-off: ArduPilot lifts the vehicle to knee height, where it proves its poses, and only then it climbs.

At rest, a pose feed with a wrong axis or heading looks perfect; in a hover it sends the vehicle off within seconds.
And until the vehicle has turned, no estimator can tell an accelerometer's bias from a tilt, so a landing without
poses would drift by up to a metre. A small sway and a turn settle both, while the floor is half a second away.
"""

import cmath
import math

from firmware_bridge.mavlink.messages import mavlink
from firmware_bridge.onboard.reasons import Cause, Reason
from firmware_bridge.onboard.records import Setpoint, Snapshot
from firmware_bridge.onboard.states import Event, Events
from params import thresholds

PROVING_HEIGHT_M = 0.3
OVERSHOOT_M = 0.25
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
    def __init__(self, now: Snapshot, height_m: float) -> None:
        self._height_m, self._began_s, self._floor_ned = height_m, now.time_s, now.position_ned
        self._proving_s: float | None = None  # when the companion took over
        self.has_lifted = self.is_done = False

    @property
    def floor_down_m(self) -> float:
        return self._floor_ned[2]

    @property
    def is_ours(self) -> bool:
        return self._proving_s is not None

    def check(self, now: Snapshot) -> Events:
        events: Events = {}
        if (drift_m := math.dist(now.position_ned[:2], self._floor_ned[:2])) > thresholds.OFF_TRACK_M:
            events[Event.OFF_TRACK] = Cause(Reason.OFF_TRACK, drift_m)
        if self.is_ours:
            return events
        if self._floor_ned[2] - now.position_ned[2] > PROVING_HEIGHT_M + OVERSHOOT_M:
            events[Event.TIMED_OUT] = Cause(Reason.TOO_HIGH)
        elif now.time_s - self._began_s > thresholds.LIFT_OFF_LIMIT_S:
            events[Event.TIMED_OUT] = Cause(Reason.NO_LIFT_OFF)
        return events

    def step(self, now: Snapshot) -> Setpoint | None:
        """None until ArduPilot has finished its part."""
        north, east, floor = self._floor_ned
        height_m, begins = floor - now.position_ned[2], self._proving_s is None
        self.has_lifted |= height_m > thresholds.LIFT_OFF_M
        if self._proving_s is None:
            if not (self.has_lifted and now.autopilot.landed_state == mavlink.MAV_LANDED_STATE_IN_AIR):
                return None
            self._proving_s = now.time_s
        if (swayed_s := now.time_s - self._proving_s) >= SWAY_S:
            self.is_done = height_m > self._height_m - ARRIVED_M
            return Setpoint(position_ned=(north, east, floor - self._height_m))
        place, velocity, acceleration = ((each.real, each.imag, 0.0) for each in _sway(swayed_s))
        position = north + place[0], east + place[1], floor - PROVING_HEIGHT_M
        return Setpoint(velocity, position, acceleration, take_over=begins, turn=TURN if begins else 0.0)
