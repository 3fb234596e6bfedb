"""A simulated evacuation: a flight in a table's building, led by its guide."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from controller import Controller
from firmware_bridge.logs.flight_log import FlightLog, Sink
from hil.flight import Flight, Scenario, Setup, Watcher
from hil.judge import EXIT_REACH_M
from hil.rig import Rig
from hil.scenarios.followers import Followers
from hil.scenarios.unmapped import Obstacle, Shut, Thing
from hil.vehicle.walls import walls_of
from params.errors import BadInput, Refused
from params.files import Vector
from planner.guidance.guide import TableGuide
from planner.guidance.scenario import Event, Events
from planner.maps.building import Building
from planner.mdp.table import Table, plan_bytes

LOG_EPOCH_S = 946_684_800  # every simulated log begins with the year 2000, so that one seed gives one file
TRUE_EXIT_REACH_M = 1.0  # where the truth is not the plan


class Evacuation:
    """Add to `scenarios` whatever else happens in the building, then call `flight` and run that."""

    def __init__(
        self,
        table: Table,
        setup: Setup,
        start_m: Vector | None = None,
        *,
        velocity_only: bool = False,
        events: Iterable[Event] = (),
        followers: int = 0,
        truth: Building | None = None,
        unmapped: Iterable[Shut | Obstacle] = (),
    ) -> None:
        """Without `start_m`, a point on a floor, the start is drawn from the seed.

        `truth` is the building as it really is. Only the plant, the people and the judge meet it and `unmapped`.
        """
        self.table, self.setup, self.truth = table, setup, truth or table.building
        self.start_m = table.random_start(setup.seed) if start_m is None else start_m
        if truth:
            self.start_m = truth.resting_point(self.start_m)
        self.exits_m = [each.position_m for each in self.truth.exits or table.building.exits]
        self.exit_reach_m = TRUE_EXIT_REACH_M if truth else EXIT_REACH_M
        self.guide = TableGuide(table, setup.profile, setup.site, velocity_only=velocity_only)
        self.space = walls_of(self.truth, setup.profile)
        self.followers = Followers(
            followers, setup.seed, self.truth, setup.site, setup.profile, self.exits_m, self.exit_reach_m
        )
        self.scenarios: list[Scenario] = [self]
        self._events, self._unmapped = Events(events), list(unmapped)
        self.things: list[Thing] = []  # that are up
        for each in self._unmapped:
            each.things(self.truth, 0)  # so that bad input is refused now, and not in flight
            if each.after_s is None:
                self._put_up(each, self.start_m)
        if name := self.space.thing_at(*self.start_m):
            raise BadInput(f"the start at {self.start_m[0]:g},{self.start_m[1]:g} touches {name}")

    def _put_up(self, unmapped: Shut | Obstacle, vehicle_m: Vector) -> None:
        for thing in unmapped.things(self.truth, self.space.storey_at(*vehicle_m)):
            self.things.append(thing)
            self.space.add_thing(*thing)
            self.followers.bar(thing)

    def schedule_unmapped(self, rig: Rig) -> None:
        def put_up(unmapped: Shut | Obstacle) -> None:
            self._put_up(unmapped, rig.plant.position_m)

        for each in self._unmapped:
            if each.after_s is not None:
                rig.during("route", each.after_s, partial(put_up, each))

    def step(self, flown_s: float, position_m: Vector) -> None:
        self._events.play(self.guide, flown_s)
        if self.followers.people:
            self.followers.step(flown_s, position_m)
            self.guide.followers_behind(self.followers.behind)

    def flight(
        self, log_sink: Sink | None = None, *, controller: Controller | None = None, watcher: Watcher | None = None
    ) -> Flight:
        profile, site = self.setup.profile, self.setup.site
        if self.followers.people:
            with suppress(Refused, BadInput):  # the flight will say so
                self.guide.prepare(self.start_m)
            self.followers.gather(self.start_m, self.guide.route_ahead())
        flight = Flight(
            self.setup,
            self.guide,
            self.start_m,
            space=self.space,
            exits_m=self.exits_m,
            exit_reach_m=self.exit_reach_m,
            people=self.followers if self.followers.people else None,
            scenarios=self.scenarios,
            log=None if log_sink is None else FlightLog(log_sink, profile, site, plan_bytes(self.table), LOG_EPOCH_S),
            controller=controller,
            watcher=watcher,
        )
        self.schedule_unmapped(flight)
        assert flight.guide_link.map_sync
        flight.guide_link.map_sync.followers = lambda: self.followers.inside.values()
        return flight
