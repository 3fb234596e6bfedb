import numpy as np
import pytest
from scipy.stats import chisquare

from planner.maps.building import load_building
from planner.mdp._learn import GridWorld, QLearner
from planner.mdp._sweep import follow
from planner.mdp.learn import EXIT_PLACE
from planner.mdp.train import train


def corridor(slip=0.0, closed=0.0):
    """Three cells in a row: the start, a door, the exit."""
    moves, places = np.array([0b01, 0b11, 0b10], np.uint16), np.array([0, 1, EXIT_PLACE], np.uint16)
    return QLearner(GridWorld(moves, places, np.array([0, closed]), np.array([0]), [1, -1, *[0] * 8], slip, 1))


def test_actions_are_drawn_in_proportion_to_k_to_the_q():
    learner, q = corridor(), np.array([100, 99, 98, 100, 95, 97.5], np.float32)
    for k in (0.7, 1.0, 2.0):
        drawn = np.bincount([learner.chosen(q, np.log(k)) for _ in range(30_000)])
        weights = k ** (q.astype(float) - 100)
        assert chisquare(drawn, 30_000 * weights / weights.sum()).pvalue > 1e-3


def test_q_learning_follows_equations_4_and_20():
    learner, trail = corridor(), np.zeros(1, np.int32)
    q, visits = np.zeros((3, 6)), np.zeros((3, 6))
    for _ in range(500):
        learner.run(1, 0, 0, trail)
        ((cell, action),) = np.argwhere(learner.table["visits"] != visits)
        target = {(0, 0): 1, (1, 0): 2, (1, 1): 0}.get((cell, action), cell)
        reward = 100 if target == 2 else -1 if target == cell else 0
        visits[cell, action] += 1
        q[cell, action] += (reward + 0.9 * q[target].max() - q[cell, action]) / (1 + visits[cell, action])
    assert learner.table["q"] == pytest.approx(q, abs=1e-3)


def test_a_door_is_closed_for_stretches_and_as_often_as_it_should_be():
    learner, trail = corridor(closed=0.5), np.zeros(64 * 2000, np.int32)
    learner.run(len(trail), 0, 0, trail)
    assert (trail.reshape(-1, 64)[:, 40:].max(axis=1) == 0).mean() == pytest.approx(0.5, abs=0.05)


def test_the_papers_recipe_is_repeatable_and_falls_short():
    first, second = (train(load_building(), method="paper", seed=3) for _ in range(2))
    assert (first.q == second.q).all()
    assert first.steps == first.learning.visits[-1].sum() == 2_000_000
    assert 0.2 < first.counts()["reach_exit"] / first.counts()["reachable"] < 0.6


def lengths(table):
    grid = table.grid
    chains = (follow(table.policy, grid.moves, grid.offsets, cell) for cell in np.flatnonzero(table.reachable))
    return np.array([np.array(grid.lengths_m)[table.policy[chain[:-1]]].sum() for chain in chains])


@pytest.mark.parametrize("moves", [6, 10])
def test_explore_leads_out_of_everywhere_by_routes_within_5_percent_of_the_shortest(moves):
    shortest = lengths(train(load_building(), moves=moves, slip=0))
    for seed in range(5):
        table = train(load_building(), method="explore", moves=moves, seed=seed)
        assert table.steps <= 200_000
        assert table.counts()["reach_exit"] == table.counts()["reachable"]
        assert (lengths(table) <= 1.05 * shortest).all()


@pytest.mark.parametrize("method", ["explore", "paper"])
@pytest.mark.parametrize("steps", [100, 3001])
def test_a_small_budget_is_kept_and_claims_little(method, steps):
    table = train(load_building(), method=method, steps=steps)
    assert table.steps <= steps
    assert table.counts()["reach_exit"] < table.counts()["reachable"]
