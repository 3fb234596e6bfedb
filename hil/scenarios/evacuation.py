"""A simulated evacuation: a flight in a table's building, led by its guide."""

from collections.abc import Iterable

from controller import Controller
from firmware_bridge.logs.flight_log import FlightLog, Sink
from hil.flight import Flight, Scenario, Setup, Watcher
from hil.scenarios.followers import Followers
from hil.vehicle.walls import walls_of
from params.files import Vector
from planner.guidance.guide import TableGuide
from planner.guidance.scenario import Event, Events
from planner.mdp.table import Table, plan_bytes

LOG_EPOCH_S = 946_684_800  # every simulated log begins with the year 2000, so that one seed gives one file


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
    ) -> None:
        """Without `start_m`, a point on a floor, the start is drawn from the seed."""
        self.table, self.setup = table, setup
        self.start_m = table.random_start(setup.seed) if start_m is None else start_m
        self.guide = TableGuide(table, setup.profile, setup.site, velocity_only=velocity_only)
        self.space = walls_of(table.building, setup.profile)
        self.followers = Followers(followers, setup.seed, table.building, setup.site)
        self.scenarios: list[Scenario] = [self]
        self._events = Events(events)

    def step(self, flown_s: float, position_m: Vector) -> None:
        self._events.play(self.guide, flown_s)
        if self.followers.people:
            self.followers.step(flown_s, position_m)
            self.guide.followers_behind(self.followers.behind)

    def flight(
        self, log_sink: Sink | None = None, *, controller: Controller | None = None, watcher: Watcher | None = None
    ) -> Flight:
        profile, site = self.setup.profile, self.setup.site
        flight = Flight(
            self.setup,
            self.guide,
            self.start_m,
            space=self.space,
            exits_m=[each.position_m for each in self.table.building.exits],
            scenarios=self.scenarios,
            log=None if log_sink is None else FlightLog(log_sink, profile, site, plan_bytes(self.table), LOG_EPOCH_S),
            controller=controller,
            watcher=watcher,
        )
        assert flight.guide_link.map_sync
        flight.guide_link.map_sync.followers = lambda: self.followers.positions_m
        return flight
