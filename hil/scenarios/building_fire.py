"""A fire that spreads through the rooms during a simulated flight."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from hil.scenarios.evacuation import Evacuation
from hil.scenarios.followers import SPACING_M
from params.errors import BadInput
from params.files import Vector
from planner.fire.avoidance import FireAvoidance
from planner.fire.rooms import ignition_cycles

CYCLE_RANGE_S = (0.05, 600)
LATEST_S = 3600


class BuildingFire:
    """A scenario. From the moment that a fire breaks out, the guide is given an exact forecast of it."""

    def __init__(
        self,
        evacuation: Evacuation,
        outbreaks: Iterable[tuple[Sequence[float], float]],
        cycle_s: float,
        followers: int = 1,
    ) -> None:
        """An outbreak is a point in a room and its seconds after the take-off. One at 0 is known before the start."""
        if not CYCLE_RANGE_S[0] <= cycle_s <= CYCLE_RANGE_S[1]:
            raise BadInput("a fire's cycle must last {} to {} seconds".format(*CYCLE_RANGE_S))
        self._building, self._cycle_s, self._seed = evacuation.table.building, cycle_s, evacuation.setup.seed
        if not self._building.rooms:
            raise BadInput("a fire needs a building file with rooms")
        leading = evacuation.setup.site.leading
        self._avoidance = FireAvoidance(evacuation.guide, leading.lead_m + SPACING_M * max(followers - 1, 0))
        self._lit: dict[int, float] = {}  # the cycle, by room
        self._waiting: list[tuple[float, int]] = []
        for point, at_s in outbreaks:
            self.light(point, at_s)
        x, y, z = evacuation.start_m
        self._time_s, self._position_m = 0.0, (x, y, z + leading.height_m)
        self._break_out(speed_mps=0)

    @property
    def ignites_s(self) -> dict[str, float]:
        """When each room catches fire from the outbreaks so far, in order. Rooms that never do are left out."""
        rooms, times_s = self._building.rooms, self._avoidance.ignites_s
        return {rooms[k].name: round(float(times_s[k]), 6) for k in np.argsort(times_s) if times_s[k] < math.inf}

    def light(self, point: Sequence[float], at_s: float) -> None:
        if (room := self._building.room_at(point)) is None:
            raise BadInput(f"the fire at {','.join(f'{each:g}' for each in point)} is in none of the building's rooms")
        if not 0 <= at_s <= LATEST_S:
            raise BadInput(f"a fire must break out 0 to {LATEST_S} seconds after the take-off")
        self._waiting = sorted([*self._waiting, (at_s, self._building.rooms.index(room))])

    def step(self, flown_s: float, position_m: Vector) -> None:
        seconds = flown_s - self._time_s
        speed_mps = math.dist(position_m, self._position_m) / seconds if seconds > 0 else 0
        self._time_s, self._position_m = flown_s, position_m
        self._break_out(speed_mps)
        self._avoidance.step(flown_s, position_m, speed_mps)

    def _break_out(self, speed_mps: float) -> None:
        known = len(self._lit)
        while self._waiting and self._waiting[0][0] <= self._time_s:
            at_s, room = self._waiting.pop(0)
            self._lit.setdefault(room, at_s / self._cycle_s)
        if len(self._lit) > known:
            ignites_s = ignition_cycles(self._building, self._lit, self._seed) * self._cycle_s
            self._avoidance.expect(ignites_s, self._time_s, self._position_m, speed_mps)
