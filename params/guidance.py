"""What a guide is. The planner and users implement it; the link and the simulator call it."""

from collections.abc import Hashable, Sequence, Sized
from enum import IntEnum
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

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


class BlockKind(IntEnum):
    """The numbers are those on the ground link."""

    BLOCKED = 1
    CLOSED_EXIT = 2
    FIRE = 3
    FIRE_SOON = 4
    RISK = 5  # open, but avoided


class Block(NamedTuple):
    key: Hashable  # as given, or the name of what was closed
    floor: int
    outline_m: NDArray[np.float64]  # [corner, xy]; one point for an exit
    seconds_per_m: float  # infinite unless it is only a risk
    kind: BlockKind


class MapExit(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def position_m(self) -> Vector: ...


class MapBuilding(Protocol):
    @property
    def fingerprint(self) -> str: ...
    @property
    def floors(self) -> Sized: ...
    @property
    def exits(self) -> Sequence[MapExit]: ...


@runtime_checkable
class MapGuide(Protocol):
    """What the link, which may not import the planner, needs of a guide whose map can be shown and edited."""

    @property
    def building(self) -> MapBuilding: ...
    @property
    def blocks(self) -> Sequence[Block]: ...
    @property
    def exit(self) -> MapExit | None: ...
    def route_ahead(self) -> NDArray[np.float64]: ...
    def risk(self, key: Hashable, floor: int, outline_m: NDArray[np.float64], seconds_per_m: float) -> None: ...
    def close(self, name: str) -> None: ...
    def clear(self, key_or_name: Hashable) -> bool: ...
