"""What a guide is. The planner and users implement it; the link and the simulator call it."""

from enum import IntEnum
from typing import NamedTuple, Protocol

from params.files import Vector

GUIDE_PERIOD_S = 0.05


class GuideStatus(IntEnum):
    LEADING = 1
    WAITING = 2  # for the followers, for a repair, or because the companion is not following
    ARRIVED = 3  # at rest over the place to land
    NO_ROUTE = 4  # no safe route is left: land


class Guidance(NamedTuple):
    """One setpoint, in the building frame, valid for the instant that it was asked for."""

    status: GuideStatus
    velocity_mps: Vector
    position_m: Vector | None = None
    acceleration_mps2: Vector | None = None
    # Where to land if this setpoint is the last: at flight height, in a clear straight line from where the
    # vehicle would stop. None where that stopping place blocks no door or stair.
    landing_spot_m: Vector | None = None


class Guide(Protocol):
    def prepare(self, start_m: Vector) -> float:
        """Plans from a vehicle resting at `start_m`. Returns the seconds it expects to fly, or raises `Refused`."""

    def step(self, time_s: float, position_m: Vector, velocity_mps: Vector, following: bool) -> Guidance:
        """The setpoint for the estimated state. While not `following`, it is ignored and the route must not run on."""
