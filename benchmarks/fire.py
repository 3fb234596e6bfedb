"""Cycles a second of the fire model, and the time that the paper's experiment takes, on one core. No peer is run.

Set Y6EVAC_RESCUE to `MAP:SCENARIO` to measure a RoboCup Rescue map as well as the bundled towns.
"""

import os
import time
from pathlib import Path

from benchmarks import Result, best_seconds
from planner.fire._brigades import Policy
from planner.fire.rescue_xml import read_scenario, read_town
from planner.fire.sample import sample_scenario, sample_town
from planner.fire.tactics._paper import Handcrafted
from planner.fire.tactics.evaluation import Task
from planner.fire.tactics.experiment import LEARNERS
from planner.fire.tactics.tuning import BUDGETS, tune
from planner.fire.town import Rules, Scenario, Town
from planner.fire.world import CYCLES

RUNS = 10
LARGEST_TO_TUNE = 100


def _measure(name: str, town: Town, scenario: Scenario) -> Result:
    task = Task(town, scenario, Rules(), CYCLES)
    world = task.world

    def cycles_a_second(policy: type[Policy]) -> float:
        return RUNS * CYCLES / best_seconds(lambda: [world.building_fraction(policy(), seed) for seed in range(RUNS)])

    result = {"name": f"{name}, {len(town.buildings)} buildings"}
    if len(town.buildings) <= LARGEST_TO_TUNE:
        started = time.perf_counter()
        for method in LEARNERS:
            tune(method, task, BUDGETS[method], seed=0)
        result["paper_experiment_s"] = time.perf_counter() - started
    return result | {
        "ours": cycles_a_second(Policy),
        "with_brigades": cycles_a_second(Handcrafted),
        "rays_for_a_new_seed_ms": 1000 * best_seconds(lambda: world.thermal.realise(1)),
    }


def run() -> Result:
    town, city = sample_town(), sample_town(10, 10)
    cases = [_measure("town", town, sample_scenario(town)), _measure("city", city, sample_scenario(city, 30))]
    if files := os.environ.get("Y6EVAC_RESCUE"):
        map_file, scenario_file = map(Path, files.split(os.pathsep))
        given = read_town(map_file)
        cases.append(_measure(map_file.name, given, read_scenario(scenario_file, given)))
    return {"ours": cases[0]["ours"], "peer": None, "ratio": None, "unit": "cycles a second", "cases": cases}
