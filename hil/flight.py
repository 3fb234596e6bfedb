"""The clock of a simulated flight: it steps the plant, autopilot, companion, guide and station in lock-step."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from controller import Controller
from firmware_bridge.ground.guide_link import GuideLink
from firmware_bridge.logs.flight_log import FlightLog
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.states import COMMANDING
from hil.autopilots.start import start_autopilot
from hil.judge import EXIT_REACH_M, Judge, People, Witness
from hil.links import Radio
from hil.operator import SimulatedOperator
from hil.outcome import Outcome, Result
from hil.rig import OBSERVE_S, Rig
from hil.scenarios.faults import Fault, blame, schedule_faults
from hil.vehicle._space import Space
from hil.world import World
from params.ardupilot.vehicle import as_calibrated
from params.errors import BadInput
from params.files import Vector
from params.guidance import Guide
from params.profile import Profile
from params.site import Site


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
    sensors: str = "pose"  # what the vehicle carries: an outside pose source

    def __post_init__(self) -> None:
        if self.sensors != "pose":
            raise BadInput(f"the sensors '{self.sensors}' cannot be simulated: there is no lidar yet, so give pose")

    @property
    def vehicle(self) -> Profile:
        """What is simulated: its motors are those that the parameters describe. The companion has to read them."""
        return as_calibrated(self.profile, self.parameters)


class Flight(Rig):
    def __init__(
        self,
        setup: Setup,
        guide: Guide,
        start_m: Vector = (0.0, 0.0, 0.0),
        *,
        space: Space | None = None,
        exits_m: Sequence[Vector] = (),
        exit_reach_m: float = EXIT_REACH_M,
        people: People | None = None,
        scenarios: Iterable[Scenario] = (),
        log: FlightLog | None = None,
        controller: Controller | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        """With a `watcher` the flight waits for its start command, and has no time limit."""
        self.setup, site, world = setup, setup.site, setup.world
        super().__init__(setup.vehicle, site, world, setup.seed, space or Space(), start_m)
        self.companion = Companion(setup.profile, site, log, controller)
        self.guide_link = GuideLink(guide, self.profile, site)
        self.to_ground = Radio(world.guide_delay_s, world.guide_loss, self.chance)
        self.from_ground = Radio(world.guide_delay_s, world.guide_loss, self.chance)
        self._operator = SimulatedOperator(site, self.guide_link)
        self._judge = Judge(Witness(site, exits_m, exit_reach_m, people), self.guide_link, attended=bool(watcher))
        self._log, self._watcher, self._scenarios = log, watcher, list(scenarios)
        self._heard_on_ground = b""
        self.struck = schedule_faults(self, setup.faults)

    @property
    def share_done(self) -> float:
        return 0.0 if self.took_off_s is None else min((self.time_s - self.took_off_s) / self.guide_link.route_s, 1.0)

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
            wall_time_s, faults = time.perf_counter() - started, blame(setup.faults, self.struck)
            result = self._judge.result(self, self.companion, outcome or "timeout", faults, wall_time_s)
            if self._log:
                self._log.note_verdict(result.outcome, result.reason)
            return result
        finally:
            self.autopilot.close()
            if self._log:
                self._log.flush()

    def _advance(self) -> None:
        """Runs everything for one observing period. This loop sets the simulator's speed."""
        autopilot, companion, guide_link, sensor = self.autopilot, self.companion, self.guide_link, self.sensor
        uplink, downlink, to_ground, from_ground = self.uplink, self.downlink, self.to_ground, self.from_ground
        period_s, at_motors = autopilot.period_s, self.setup.site.output == "motors"
        phase_s = (downlink.delay_s + 1e-9) % period_s  # the companion wakes when the autopilot's bytes arrive
        wakes_s = self.companion_wakes_s + 1e-7
        first = round(self.time_s / period_s) + 1
        for tick in range(first, first + round(OBSERVE_S / period_s)):
            plant_s = tick * period_s
            now_s = plant_s + phase_s
            downlink.send(plant_s, autopilot.exchange(uplink.receive(plant_s)))
            poses = sensor.step(plant_s, now_s) if now_s >= sensor.due_s else ()
            if poses and self.own_position:
                uplink.send(now_s, self.own_position.messages(poses))
                poses = ()
            if plant_s > wakes_s:
                up, down = companion.step(now_s, downlink.receive(now_s), from_ground.receive(now_s), poses)
                if up:
                    uplink.send(now_s, up)
                    autopilot.script_in_step = companion.loop.driving_motors or (at_motors and companion.status.armed)
                if down:
                    to_ground.send(now_s, down)
            heard = to_ground.receive(now_s)
            if heard or now_s >= guide_link.next_step_s:
                sent = guide_link.step(now_s, heard) if self.guide_runs else b""
                if sent:
                    from_ground.send(now_s, sent)
                self._heard_on_ground += heard + sent
        self.time_s = plant_s
        self._step_station(now_s)

    def _step_station(self, now_s: float) -> None:
        heard, self._heard_on_ground = self._heard_on_ground, b""
        if self._watcher:
            if sent := self._watcher.exchange(now_s, heard):
                self.from_ground.send(now_s, sent)
                self.to_ground.send(now_s, sent)
        elif self.took_off_s is None:
            self.from_ground.send(now_s, self._operator.step(now_s, heard))

    def _observe(self) -> Outcome | None:
        """Records the truth, lets faults and scenarios act, and asks the judge whether the flight is over."""
        companion, reference_m = self.companion, None
        if companion.state in COMMANDING and self.companion_runs and not self.plant.on_floor:
            state_instant_s = companion.loop.state_time - self.downlink.delay_s
            reference_m = companion.reference_m(self.time_s - state_instant_s)
        self.record_truth(reference_m)
        self.follow_phases(companion.state)
        self.run_timers()
        if self.took_off_s is not None:
            for scenario in self._scenarios:
                scenario.step(self.time_s - self.took_off_s, self.truth[-1].position_m)
        return self._judge.observe(self, companion)
