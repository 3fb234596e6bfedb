"""The simulated hardware and its timers: all that a fault can act on, in a lock-step flight or a served one."""

import heapq
import math
import random
from collections.abc import Callable
from itertools import count

from hil.autopilots.autopilot import Autopilot
from hil.links import Wire
from hil.outcome import TruthRow
from hil.sensors.pose import OwnPosition, PoseSensor
from hil.vehicle._plant import Plant
from hil.vehicle._space import Space
from hil.world import World
from params.files import Vector
from params.profile import Profile
from params.site import Site

OBSERVE_S = 0.05  # between rows of the truth; faults, scenarios and the judge act as often


class Rig:
    autopilot: Autopilot  # from the start of the run

    def __init__(self, profile: Profile, site: Site, world: World, seed: int, space: Space, start_m: Vector) -> None:
        self.profile, self.world = profile, world
        self.chance = random.Random(seed)
        heading = self.chance.uniform(-math.pi, math.pi)
        self.plant = Plant(profile, world, space, start_m, heading, seed)
        self.sensor = PoseSensor(self.plant, world)
        self.own_position = OwnPosition() if site.pose.source == "autopilot" else None
        self.uplink, self.downlink = Wire(world.autopilot_delay_s), Wire(world.autopilot_delay_s)
        self.companion_runs = self.guide_runs = True
        self.time_s = self.flown_m = 0.0
        self.took_off_s: float | None = None  # when the take-off ended
        self.truth: list[TruthRow] = []
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._timer_numbers = count()

    def later(self, after_s: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self.time_s + after_s - 1e-7, next(self._timer_numbers), action))

    def run_timers(self) -> None:
        while self._timers and self._timers[0][0] <= self.time_s:
            heapq.heappop(self._timers)[2]()

    def record_truth(self, reference_m: Vector | None = None) -> None:
        position_m = self.plant.position_m
        if self.truth:
            self.flown_m += math.dist(position_m, self.truth[-1].position_m)
        self.truth.append(TruthRow(self.time_s, position_m, self.plant.state_ned[10:], reference_m))
