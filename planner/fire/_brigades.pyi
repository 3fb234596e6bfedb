from numpy.typing import ArrayLike

from planner.fire._fire import Fire
from planner.fire.streets import Streets
from planner.fire.thermal import ThermalModel
from planner.fire.town import Rules, Scenario, Town

class Brigades:
    count: int
    buildings: int
    cycle: int
    capacity: int
    power: int
    reach_mm: float
    position: ArrayLike
    area: ArrayLike
    tank: ArrayLike
    seen_temperature: ArrayLike
    seen_fieryness: ArrayLike
    seen_cycle: ArrayLike
    def __init__(
        self,
        town: Town,
        scenario: Scenario,
        rules: Rules,
        thermal: ThermalModel,
        streets: Streets,
        fire: Fire,
        seed: int,
    ) -> None: ...
    def extinguish(self, brigade: int, building: int, amount: int) -> None: ...
    def drive(self, brigade: int, area: int) -> None: ...
    def wander(self, brigade: int) -> None: ...
    def attack(self, brigade: int, building: int) -> None: ...
    def fetch_water(self, brigade: int) -> None: ...
    def step(self) -> None: ...

class Policy:
    def command(self, brigades: Brigades) -> None: ...
