"""Runs many policies on many seeds, over a `map` function that may reach other processes or machines."""

import pickle
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import product

import numpy as np

from params.workers import Map
from planner.fire.tactics.policies import PolicySettings
from planner.fire.town import Floats, Rules, Scenario, Town
from planner.fire.world import World

MAX_TRAINING_SEEDS = 1000  # training takes seeds from 1 up
UNSEEN_SEEDS = range(MAX_TRAINING_SEEDS + 1, MAX_TRAINING_SEEDS + 101)
BUILDING_RUNS_PER_JOB = 2000  # some 30 ms; less is not worth sending to another process


@lru_cache(4)
def _world(packed: bytes) -> World:
    """Each worker builds a world once, and keeps its rays, routes and views between jobs."""
    return World(*pickle.loads(packed))


def _run(packed: bytes, cycles: int, runs: Sequence[tuple[PolicySettings, int]]) -> list[float]:
    return [_world(packed).building_fraction(policy.build(), seed, cycles) for policy, seed in runs]


class Task:
    """A world and a run's length, in a form that is cheap to send."""

    def __init__(self, town: Town, scenario: Scenario, rules: Rules, cycles: int) -> None:
        self._packed, self.cycles = pickle.dumps((town, scenario, rules)), cycles

    @property
    def world(self) -> World:
        return _world(self._packed)

    def evaluate(self, policies: Sequence[PolicySettings], seeds: Sequence[int], map: Map = map) -> Floats:
        """The final building fraction, with a row for each policy and a column for each seed."""
        runs = [(policy, seed) for seed, policy in product(seeds, policies)]
        size = 1 + BUILDING_RUNS_PER_JOB // self.world.thermal.count
        jobs = [runs[first : first + size] for first in range(0, len(runs), size)]
        work = partial(_run, self._packed, self.cycles)
        results = list(map(work, jobs)) if len(jobs) > 1 else [work(runs)]
        return np.concatenate(results).reshape(len(seeds), len(policies)).T

    def trace(self, policy: PolicySettings, seeds: Sequence[int]) -> Floats:
        """The building fraction, with a row for each seed and a column for each cycle from 0."""
        runs = (self.world.run(policy.build(), seed, self.cycles) for seed in seeds)
        return np.array([[fire.building_fraction() for fire, _ in run] for run in runs])


def interval(scores: Floats) -> Floats:
    """Half the 95 % confidence interval of the mean of `scores[tuning, seed, ...]`, from both kinds of chance."""
    from scipy.special import stdtrit

    squared = np.zeros(scores.shape[2:])
    for means in (scores.mean(axis=0), scores.mean(axis=1)):
        if len(means) > 1:
            squared += stdtrit(len(means) - 1, 0.975) ** 2 * means.var(axis=0, ddof=1) / len(means)
    return np.sqrt(squared)
