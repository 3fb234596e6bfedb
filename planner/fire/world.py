"""A town, a scenario and the rules, ready to be run with any policy and seed."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from planner.fire._brigades import Brigades, Policy
from planner.fire._fire import Fire
from planner.fire.streets import Streets
from planner.fire.thermal import ThermalModel
from planner.fire.town import RULES, Rules, Scenario, Town

CYCLES = 70  # the length of the paper's runs; a cycle stands for a minute
GAS_STATION_IMPORTANCE = 5
BLAST_MM = 50_000


class World:
    def __init__(self, town: Town, scenario: Scenario, rules: Rules = RULES["2014"]) -> None:
        self.town, self.scenario, self.rules = town, scenario, rules
        self.thermal = ThermalModel(town.buildings)
        self.streets = Streets(town, self.thermal)
        self._realise = lru_cache(256)(self.thermal.realise)
        self._flammable = ~np.isin(np.arange(self.thermal.count), scenario.refuges + scenario.offices)
        importance = np.array([building.importance for building in town.buildings])
        importance[list(scenario.gas_stations)] = GAS_STATION_IMPORTANCE
        self._worth = self.thermal.floor_m2 * importance

    def start(self, seed: int) -> tuple[Fire, Brigades]:
        fire = Fire(self.thermal, self._realise(seed), self._flammable, self._worth)
        for building in self.scenario.fires:
            fire.ignite(building)
        return fire, Brigades(self.town, self.scenario, self.rules, self.thermal, self.streets, fire, seed)

    def run(
        self, policy: Policy, seed: int, cycles: int = CYCLES, ignitions: float = 0
    ) -> Iterator[tuple[Fire, Brigades]]:
        """Yields the same two objects at the start and after each cycle. `ignitions` is the mean number a cycle."""
        fire, brigades = state = self.start(seed)
        new_fires = self._random_ignitions(fire, seed, ignitions) if ignitions else None
        yield state
        for _ in range(cycles):
            policy.command(brigades)
            brigades.step()
            yield state
            if new_fires:
                for building in next(new_fires):
                    fire.ignite(building)

    def building_fraction(self, policy: Policy, seed: int, cycles: int = CYCLES) -> float:
        *_, (fire, _) = self.run(policy, seed, cycles)
        return fire.building_fraction()

    def score(self, building_fraction: float) -> float:
        """The server's overall score of 2014, with every civilian unhurt."""
        return (len(self.scenario.civilians) + 1) * math.sqrt(building_fraction)

    def _random_ignitions(self, fire: Fire, seed: int, rate: float) -> Iterator[list[int]]:
        """Each cycle's new fires: random ones, and all around a gas station in the cycle after it catches fire."""
        random = np.random.default_rng(seed)
        waiting = random.permutation(fire.count).tolist()
        intact, exploding = set(self.scenario.gas_stations), set[int]()
        while True:
            count = random.poisson(rate)
            lit, waiting = waiting[:count], waiting[count:]
            for centre in self.town.centres[list(exploding)]:
                for index, building in enumerate(self.town.buildings):
                    if (
                        np.abs(centre.clip(building.outline.min(0), building.outline.max(0)) - centre) <= BLAST_MM
                    ).all():
                        lit.append(index)
            exploding = {station for station in intact if np.asarray(fire.fieryness)[station] == 1}
            intact -= exploding
            yield lit
