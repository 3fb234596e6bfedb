"""The simulated hardware and its timers: all that a fault can act on, in a lock-step flight or a served one."""

import heapq
import math
import random
from collections.abc import Callable
from itertools import count
from typing import Literal

from firmware_bridge.onboard.states import COMMANDING, State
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

Phase = Literal["takeoff", "route", "landing"]
_LANDING = (State.DESCENDING, State.MOTOR_OUT, State.LANDING)


class Rig:
    autopilot: Autopilot  # from the start of the run

    def __init__(self, profile: Profile, site: Site, world: World, seed: int, space: Space, start_m: Vector) -> None:
        self.profile, self.world, self.seed, self.space = profile, world, seed, space
        self.chance = random.Random(seed)
        heading = self.chance.uniform(-math.pi, math.pi)
        self.plant = Plant(profile, world, space, start_m, heading, seed)
        self.sensor = PoseSensor(self.plant, world)
        self.own_position = OwnPosition() if site.pose.source == "autopilot" else None
        self.uplink, self.downlink = Wire(world.autopilot_delay_s), Wire(world.autopilot_delay_s)
        self.guide_runs = True
        self.companion_wakes_s = 0.0  # it does not run before then
        self.time_s = self.flown_m = 0.0
        self.began_s: dict[Phase, float] = {}
        self.truth: list[TruthRow] = []
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._timer_numbers = count()
        self._waiting: dict[Phase, list[tuple[float, Callable[[], object]]]] = {}
        self._health, self._wind_n = dict.fromkeys(range(1, 7), 1.0), (0.0, 0.0, 0.0)

    @property
    def took_off_s(self) -> float | None:
        """When the take-off ended."""
        return self.began_s.get("route")

    @property
    def companion_runs(self) -> bool:
        return self.time_s >= self.companion_wakes_s - 1e-7

    def weaken(self, motor: int, health: float) -> None:
        """A second fault mends no motor."""
        self._health[motor] = min(self._health[motor], health)
        self.plant.weaken(motor, self._health[motor])

    def add_wind(self, x_n: float, y_n: float) -> None:
        self._wind_n = self._wind_n[0] + x_n, self._wind_n[1] + y_n, 0.0
        self.plant.blow(self._wind_n)

    def during(self, phase: Phase, after_s: float, action: Callable[[], object]) -> None:
        """For a phase that has not begun."""
        self._waiting.setdefault(phase, []).append((after_s, action))

    def follow_phases(self, state: State) -> None:
        """The take-off begins when the propellers turn, the route at its end, and the landing with the descent."""
        phases: dict[Phase, bool] = {"takeoff": self.plant.powered, "route": state in COMMANDING}
        phases["landing"] = state in _LANDING and self.plant.has_flown
        for phase, is_on in phases.items():
            if is_on and phase not in self.began_s:
                self.began_s[phase] = self.time_s
                for after_s, action in self._waiting.pop(phase, ()):
                    self.later(after_s, action)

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
