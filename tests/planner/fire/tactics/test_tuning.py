import random
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from planner.fire.sample import sample_scenario, sample_town
from planner.fire.tactics._team import RULE_NAMES, TABLE_SHAPE
from planner.fire.tactics.evaluation import Task, interval
from planner.fire.tactics.policies import load_policy
from planner.fire.tactics.tuning import Budget, reinforce, sarsa, tune
from planner.fire.town import Rules
from y6evac.pool import worker_map

TOWN = sample_town()
TASK = Task(TOWN, sample_scenario(TOWN), Rules(), 70)


def test_evolution_has_the_papers_size_and_never_loses_ground():
    tuned = tune("fuzzy", TASK, Budget(), seed=0)
    history = np.array(tuned.history)
    assert history.shape == (51, 10)
    assert (np.diff(np.sort(history), axis=0) >= 0).all()
    assert history[-1].mean() > history[0].mean() + 0.1
    assert tuned.fitness == history.max() == TASK.evaluate([tuned.policy], [1]).item()


def test_reinforcement_moves_one_weight_a_step_and_keeps_the_best():
    tried = []

    def fitness(policy):
        tried.append(np.array(policy.weights))
        return 10 + policy.weights[2]

    tuned = reinforce(fitness, 1500, 0, lambda _: None)
    assert len(tried) == 1500
    assert np.abs(tried).max() <= 1
    assert all(sorted(np.abs(after - before)) == pytest.approx([0] * 5 + [0.2]) for before, after in pairwise(tried))
    assert tuned.policy.weights[2] == np.max(tried, axis=0)[2]


def test_sarsa_unlearns_a_bad_habit():
    team = load_policy("team")
    values = np.zeros(TABLE_SHAPE)
    values[:, RULE_NAMES.index("refill")] = 1e-6

    def score():
        policy = team.model_copy(update={"rules": [RULE_NAMES[k] for k in values.argmax(axis=1)]})
        return TASK.evaluate([policy], range(11, 21)).mean()

    before = score()
    sarsa(TASK, team.weights, values, [1, 2, 3, 4] * 250, random.Random(0))
    assert score() > before + 0.3


def test_the_pool_changes_nothing():
    budget = Budget(seeds=8, population=10, generations=2, runs=20)
    with worker_map() as pool_map:
        assert tune("team", TASK, budget, 1, pool_map).policy == tune("team", TASK, budget, 1).policy


def test_interval_is_students():
    scores = np.random.default_rng(0).normal(size=12)
    low, high = stats.ttest_1samp(scores, 0).confidence_interval()
    assert interval(scores[None]) == interval(scores[:, None]) == pytest.approx((high - low) / 2)
