"""One simulated flight in lock-step: plant, autopilot, companion, guide and an operator who presses Start."""

import heapq
import math
import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

from controller import Controller
from firmware_bridge.frames import to_building
from firmware_bridge.ground.guide_link import GuideLink
from firmware_bridge.ground.operator import Operator
from firmware_bridge.logs.flight_log import FlightLog
from firmware_bridge.mavlink.requests import Request
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.supervisor import COMMANDING, State
from hil.autopilots.autopilot import Autopilot, start_autopilot
from hil.links import Radio, Wire
from hil.outcome import Outcome, Result, TruthRow
from hil.scenarios.faults import FAULTS, Fault
from hil.sensors.pose import OwnPosition, PoseSensor
from hil.vehicle._plant import Plant
from hil.vehicle._space import Space
from hil.world import World
from params.errors import Refused
from params.files import Vector
from params.guidance import Guide, GuideStatus
from params.profile import Profile
from params.site import Site

OBSERVE_S = 0.05
START_PATIENCE_S = 90.0
OVERDUE_S = 300.0  # beyond four times the route's own time
CRASH_MPS = 1.0  # a touchdown that fast is a crash
EXIT_REACH_M = 0.5
AT_REST_S = 0.3


class Scenario(Protocol):
    """Something else that happens in the building: people, a closing door, a fire."""

    def step(self, flown_s: float, position_m: Vector) -> None:
        """Called 20 times a second from the end of the take-off, with the vehicle's true position."""


class Watcher(Protocol):
    """A ground station attached to the flight. It may hold the flight to real time."""

    def exchange(self, now_s: float, heard: bytes) -> bytes:
        """Takes what the companion and the guide have sent, and returns what the station sends."""


@dataclass(frozen=True)
class Setup:
    """Everything about a flight but its guide and its building. The same setup gives the same flight."""

    profile: Profile = field(default_factory=Profile)
    site: Site = field(default_factory=lambda: Site(output="motors"))
    world: World = field(default_factory=World)
    autopilot: str = "builtin"
    faults: tuple[Fault, ...] = ()
    seed: int = 0
    parameters: Mapping[str, float] = field(default_factory=dict)  # ArduPilot's, over y6evac's own


class Flight:
    autopilot: Autopilot

    def __init__(
        self,
        setup: Setup,
        guide: Guide,
        start_m: Vector = (0.0, 0.0, 0.0),
        *,
        space: Space | None = None,
        exits_m: Sequence[Vector] = (),
        scenarios: Iterable[Scenario] = (),
        log: FlightLog | None = None,
        controller: Controller | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        """With a `watcher` the flight waits for its start command, and has no time limit."""
        self.setup, self.profile, site, world = setup, setup.profile, setup.site, setup.world
        self.chance = random.Random(setup.seed)
        heading = self.chance.uniform(-math.pi, math.pi)
        self.plant = Plant(self.profile, world, space or Space(), start_m, heading, setup.seed)
        self.sensor = PoseSensor(self.plant, world)
        self._own_position = OwnPosition() if site.pose.source == "autopilot" else None
        self.companion = Companion(self.profile, site, log, controller)
        self.guide_link = GuideLink(guide, self.profile, site)
        self.operator = Operator(site)
        self.uplink, self.downlink = Wire(world.autopilot_delay_s), Wire(world.autopilot_delay_s)
        self.to_ground = Radio(world.guide_delay_s, world.guide_loss, self.chance)
        self.from_ground = Radio(world.guide_delay_s, world.guide_loss, self.chance)
        self.companion_runs = self.guide_runs = True
        self.time_s = self.flown_m = 0.0
        self.took_off_s: float | None = None  # when the take-off ended
        self.truth: list[TruthRow] = []
        self._log, self._watcher, self._scenarios, self._exits_m = log, watcher, list(scenarios), exits_m
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()
        self._start: Request | None = None
        self._heard_on_ground = b""
        self._passed_exit = False
        self._guide_verdict: GuideStatus | None = None
        self._stirring_s = 0.0

    @property
    def share_done(self) -> float:
        return 0.0 if self.took_off_s is None else min((self.time_s - self.took_off_s) / self.guide_link.route_s, 1.0)

    def later(self, after_s: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (self.time_s + after_s - 1e-7, next(self._order), action))

    def run(self, until: Callable[["Flight"], object] = lambda _: False) -> Result:
        """Flies until the vehicle rests, crashes or is long overdue. Raises `Refused` if it is unfit to fly.

        `until` is called 20 times a simulated second. A true answer ends the flight as a `timeout`.
        """
        setup = self.setup
        self.autopilot = start_autopilot(setup.autopilot, self.plant, self.profile, setup.site, setup.parameters)
        try:
            started = time.perf_counter()
            while not (outcome := self._observe()) and not until(self):
                self._advance()
            return self._result(outcome or "timeout", time.perf_counter() - started)
        finally:
            self.autopilot.close()
            if self._log:
                self._log.flush()

    def _advance(self) -> None:
        """Runs everything for one observing period. This loop sets the simulator's speed."""
        autopilot, companion, guide_link, sensor = self.autopilot, self.companion, self.guide_link, self.sensor
        uplink, downlink, to_ground, from_ground = self.uplink, self.downlink, self.to_ground, self.from_ground
        period_s = autopilot.period_s
        phase_s = (downlink.delay_s + 1e-9) % period_s  # the companion wakes when the autopilot's bytes arrive
        first = round(self.time_s / period_s) + 1
        for tick in range(first, first + round(OBSERVE_S / period_s)):
            plant_s = tick * period_s
            now_s = plant_s + phase_s
            downlink.send(plant_s, autopilot.exchange(uplink.receive(plant_s)))
            poses = sensor.step(plant_s, now_s) if now_s >= sensor.due_s else ()
            if poses and self._own_position:
                uplink.send(now_s, self._own_position.messages(poses))
                poses = ()
            if self.companion_runs:
                up, down = companion.step(now_s, downlink.receive(now_s), from_ground.receive(now_s), poses)
                if up:
                    uplink.send(now_s, up)
                    autopilot.script_in_step = companion.loop.driving_motors
                if down:
                    to_ground.send(now_s, down)
            heard = to_ground.receive(now_s)
            if heard or now_s >= guide_link.next_step_s:
                sent = guide_link.step(now_s, heard) if self.guide_runs else b""
                if sent:
                    from_ground.send(now_s, sent)
                self._heard_on_ground += heard + sent
        self.time_s = plant_s
        self._attend_on_ground(now_s)

    def _attend_on_ground(self, now_s: float) -> None:
        heard, self._heard_on_ground = self._heard_on_ground, b""
        if self._watcher:
            if sent := self._watcher.exchange(now_s, heard):
                self.from_ground.send(now_s, sent)
                self.to_ground.send(now_s, sent)
        elif self.took_off_s is None:
            if (
                self.guide_link.state is State.READY
                and self.guide_link.status
                and (not self._start or self._start.failed)
            ):
                self._start = self.operator.start()
            self.from_ground.send(now_s, self.operator.step(now_s, heard))

    def _observe(self) -> Outcome | None:
        """Records the truth, lets faults and scenarios act, and says whether the flight is over."""
        plant, companion, position = self.plant, self.companion, self.plant.position_m
        reference = None
        if companion.state in COMMANDING and self.companion_runs and not plant.on_floor:
            state_instant_s = companion.loop.state_time - self.downlink.delay_s
            reference = to_building(companion.tracker.reference_ned(self.time_s - state_instant_s))
        if self.truth:
            self.flown_m += math.dist(position, self.truth[-1].position_m)
        self.truth.append(TruthRow(self.time_s, position, plant.state_ned[10:], reference))

        if self.took_off_s is None and companion.state in COMMANDING:
            self.took_off_s = self.time_s
            for fault in self.setup.faults:
                self.later(fault.after_s, lambda kind=fault.kind: FAULTS[kind](self))  # type: ignore[misc]
        while self._agenda and self._agenda[0][0] <= self.time_s:
            heapq.heappop(self._agenda)[2]()
        if self.took_off_s is not None:
            for scenario in self._scenarios:
                scenario.step(self.time_s - self.took_off_s, position)
            self._passed_exit = self._passed_exit or any(self._is_at(exit_m, position) for exit_m in self._exits_m)
            if self.guide_link.status in (GuideStatus.ARRIVED, GuideStatus.NO_ROUTE):
                self._guide_verdict = self._guide_verdict or self.guide_link.status
        return self._outcome()

    def _is_at(self, exit_m: Vector, position_m: Vector) -> bool:
        on_its_floor = -1 < position_m[2] - exit_m[2] < self.setup.site.leading.height_m + 1
        return on_its_floor and math.dist(exit_m[:2], position_m[:2]) <= EXIT_REACH_M

    def _outcome(self) -> Outcome | None:
        plant = self.plant
        if plant.least_gap_m <= 0 or plant.toppled or plant.touchdown_mps > CRASH_MPS:
            return "crashed"
        if plant.powered or not plant.on_floor:
            self._stirring_s = self.time_s
        return self._outcome_if_whole()

    def _outcome_if_whole(self) -> Outcome | None:
        if not self._stirring_s:
            return self._outcome_before_start()
        if self.time_s - self._stirring_s < AT_REST_S:
            limit_s = OVERDUE_S + 4 * self.guide_link.route_s
            late = not self._watcher and self.time_s > (self.took_off_s or START_PATIENCE_S) + limit_s
            return "timeout" if late else None
        if any(transition.state is State.PILOT for transition in self.companion.mission.transitions):
            return "pilot"
        if self._guide_verdict is GuideStatus.NO_ROUTE:
            return "no_route"
        return "evacuated" if self._passed_exit and self._guide_verdict else "landed"

    def _outcome_before_start(self) -> Outcome | None:
        may_clear = self._watcher and self.guide_link.route_s  # the operator's own block has cut the start off
        if (self.guide_link.refusal and not may_clear) or self.guide_link.status is GuideStatus.NO_ROUTE:
            return "no_route"
        if self.time_s > START_PATIENCE_S and not (self._watcher and self.companion.state is not State.CHECKING):
            raise Refused(f"unfit to fly: {(self.companion.problems or [self._reason()])[0]}")
        return None

    def _reason(self) -> str:
        if self.guide_link.refusal:
            return str(self.guide_link.refusal)
        if self.plant.least_gap_m <= 0:
            return "contact at {:.2f},{:.2f},{:.2f}".format(*self.plant.position_m)
        if self._guide_verdict is GuideStatus.NO_ROUTE:
            return "no safe route is left"
        if not self.companion_runs:
            return "the companion stopped"
        ending = (State.CLEARING, State.DESCENDING, State.MOTOR_OUT, State.LANDING, State.PILOT)
        return next((each.reason for each in self.companion.mission.transitions if each.state in ending), "")

    def _result(self, outcome: Outcome, wall_time_s: float) -> Result:
        plant = self.plant
        errors = [math.dist(row.position_m, row.reference_m) for row in self.truth if row.reference_m]
        return Result(
            outcome=outcome,
            reason=self._reason(),
            collisions=int(plant.least_gap_m <= 0),
            min_clearance_m=max(plant.least_gap_m, 0.0) if math.isfinite(plant.least_gap_m) else None,
            tracking_rms_m=math.sqrt(sum(error**2 for error in errors) / len(errors)) if errors else 0.0,
            tracking_max_m=max(errors, default=0.0),
            touchdown_speed_mps=plant.touchdown_mps,
            flown_m=self.flown_m,
            sim_time_s=self.time_s,
            wall_time_s=wall_time_s,
            truth=self.truth,
            transitions=list(self.companion.mission.transitions),
        )
