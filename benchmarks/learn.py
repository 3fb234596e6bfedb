"""The paper's Q-learning, against the same algorithm in the same world compiled by Numba, after its compilation."""

import math
from functools import partial

import numpy as np

from benchmarks import Result, best_seconds, case, worst_of
from benchmarks._maps import buildings
from params.errors import needs_extra
from planner.maps.building import load_building
from planner.mdp._learn import GridWorld, QLearner
from planner.mdp._sweep import EXIT
from planner.mdp.learn import EXIT_PLACE, FIRST_K, LAST_K, PAPER_STEPS, world_arrays
from planner.mdp.train import train

with needs_extra("peers"):
    import numba


@numba.njit(inline="always")
def _uniform(state):
    """SplitMix64, as ours has: several times as fast as Numba's own generator."""
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@numba.njit(fastmath=True)
def by_numba(moves, places, closed, starts, offsets, slip, steps, log_k, log_k_per_step):
    q, visits = np.zeros((len(moves), 6), np.float32), np.zeros((len(moves), 6), np.uint32)
    weights, state, stride = np.empty(6, np.float32), np.uint64(1), np.uint64(0x9E3779B97F4A7C15)
    cell = starts[0]
    for step in range(steps):
        best, total, sharpness = q[cell, 0], np.float32(0), np.float32(log_k + log_k_per_step * step)
        for action in range(1, 6):
            best = max(best, q[cell, action])
        for action in range(6):
            total += np.exp(sharpness * (q[cell, action] - best))
            weights[action] = total
        state += stride
        drawn, action = _uniform(state) * total, 0
        for each in range(5):
            action += weights[each] <= drawn
        state += stride
        luck = _uniform(state)
        made, target, reward = int(luck / slip * 7) if luck < slip else action, cell, np.float32(0)
        if made < 6:
            if moves[cell] >> made & 1:
                target += offsets[made]
                place = places[target]
                door = 0 < place < EXIT_PLACE and place != places[cell]
                if door and _uniform(np.uint64((np.int64(place) << 40) + (step >> 6))) < closed[place]:
                    target, reward = cell, np.float32(-1)
            else:
                reward = np.float32(-1)
        if places[target] == EXIT_PLACE:
            state += stride
            target, reward = starts[int(_uniform(state) * len(starts))], np.float32(100)
        else:
            best = q[target, 0]
            for each in range(1, 6):
                best = max(best, q[target, each])
            reward += np.float32(0.9) * best
        visits[cell, action] += 1
        q[cell, action] += (reward - q[cell, action]) / np.float32(1 + visits[cell, action])
        cell = target
    return q


def _by_us(world, schedule):
    QLearner(GridWorld(*world, 0)).run(*schedule)


def run() -> Result:
    cases, schedule = [], (PAPER_STEPS, math.log(FIRST_K), math.log(LAST_K / FIRST_K) / PAPER_STEPS)
    for name, building in (("paper", load_building()), *buildings("willow", "intel", "ut_gdc")):
        table = train(building, method="paper", steps=100)
        grid, goals = table.grid, np.flatnonzero(table.policy == EXIT).tolist()
        world = (grid.moves, *world_arrays(grid, goals), np.array(grid.offsets), grid.options.slip)
        ours = PAPER_STEPS / best_seconds(partial(_by_us, world, schedule))
        peer = PAPER_STEPS / best_seconds(partial(by_numba, *world, *schedule))
        cases.append(case(name, ours, peer, lower_is_better=False))
    return worst_of(cases, "steps/s")
