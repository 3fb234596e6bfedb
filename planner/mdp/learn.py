"""Runs the methods that learn by moving, and turns what they learned into a table."""

import copy
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from params.errors import BadInput
from planner.grid import Grid
from planner.maps.raster import Floats
from planner.mdp._learn import Explorer, GridWorld, QLearner
from planner.mdp._sweep import ACTIONS, CUT_OFF, STRAIGHT, steps_to
from planner.mdp.table import Learning, Table, solve

MAX_LEARNED_CELLS = 5_000_000
MAX_STEPS = 4_000_000_000  # visits are counted in 32 bits
MIN_STEPS = 100
PAPER_STEPS = 2_000_000
# The paper says only that k rises, from a stage that favours the smallest Q to one that favours the largest.
FIRST_K, LAST_K = 0.99, 2.0
EXPLORE_STEPS, EXPLORE_STEPS_PER_CELL = 200_000, 60
EXPLORE_ROUNDS = 8
STRETCHES, STRETCH_STEPS = 4, 200
SLICE_STEPS = 2_000_000
EXIT_PLACE = 0xFFFF


def world_arrays(grid: Grid, goals: list[int]) -> tuple[NDArray[np.uint16], Floats, NDArray[np.intp]]:
    """A GridWorld's places, chances and starts. An episode that began where no exit can be reached would never end."""
    building, places = grid.building, np.zeros(grid.shape, np.uint16)
    openings = [each for each in (*building.doors, *building.windows) if each.closed > 0][: EXIT_PLACE - 1]
    for number, opening in enumerate(openings, 1):
        window = grid.tiling.window(opening.outline_m)
        layers = places[opening.floor * building.levels : (opening.floor + 1) * building.levels, *window]
        layers[:, grid.tiling.covered(opening.outline_m, window)] = number
    places.flat[goals] = EXIT_PLACE
    closed = np.array([0.0, *(each.closed for each in openings)])
    starts = np.flatnonzero(steps_to(goals, grid.moves, grid.offsets) > 0)
    if not len(starts):
        raise BadInput("there is nothing to learn: every cell that reaches an exit is one")
    return places.ravel(), closed, starts


def learn(grid: Grid, goals: list[int], steps: int | None, seed: int, progress: Callable[[float], None]) -> Table:
    if len(grid.cost) > MAX_LEARNED_CELLS:
        raise BadInput(f"learning by moving is limited to {MAX_LEARNED_CELLS:,} cells: give a larger --cell")
    if steps is not None and not MIN_STEPS <= steps <= MAX_STEPS:
        raise BadInput(f"the steps must be from {MIN_STEPS} to {MAX_STEPS:,}")
    world = GridWorld(grid.moves, *world_arrays(grid, goals), grid.offsets, grid.options.slip, seed)
    if grid.options.method == "paper":
        return _paper(grid, goals, world, steps or PAPER_STEPS, progress)
    enough = max(EXPLORE_STEPS, EXPLORE_STEPS_PER_CELL * int(np.count_nonzero(grid.moves)))
    return _explore(grid, goals, world, steps or enough, progress)


def _blank_trail(steps: int) -> NDArray[np.int32]:
    return np.zeros((STRETCHES, min(STRETCH_STEPS, steps // 20)), np.int32)


def _paper(grid: Grid, goals: list[int], world: GridWorld, steps: int, progress: Callable[[float], None]) -> Table:
    learner, trail, visits = QLearner(world), _blank_trail(steps), []
    growth = math.log(LAST_K / FIRST_K) / steps
    stretches = np.linspace(0, steps - trail.shape[1], STRETCHES).astype(int).tolist()
    for until in sorted({*stretches[1:], steps // 10, steps, *range(SLICE_STEPS, steps, SLICE_STEPS)}):
        record = trail[stretches.index(world.steps)] if world.steps in stretches else None
        learner.run(until - world.steps, math.log(FIRST_K) + growth * world.steps, growth, record)
        if until in (steps // 10, steps):
            visits.append(learner.table["visits"].sum(axis=1, dtype=np.uint32))
        progress(until / steps)
    q = np.full((len(grid.cost), ACTIONS), -np.inf, np.float32)
    q[:, :STRAIGHT] = learner.table["q"]
    policy = grid.blank_policy(goals)
    visited = (policy == CUT_OFF) & (visits[-1] > 0)
    policy[visited] = q[visited].argmax(axis=1)
    learning = Learning(q, np.array(visits), trail)
    return Table(grid.building, grid.options, policy, q.max(axis=1).astype(float), steps, learning)


def _explore(grid: Grid, goals: list[int], world: GridWorld, steps: int, progress: Callable[[float], None]) -> Table:
    explorer, trail = Explorer(world, grid.cost, grid.options.moves, EXPLORE_ROUNDS), _blank_trail(steps)
    explorer.run(trail.shape[1], trail[0])
    explorer.run(steps // 10 - world.steps)
    early_visits, last = explorer.visits.copy(), steps - trail[1:].size
    while world.steps < last and explorer.round < EXPLORE_ROUNDS:
        explorer.run(min(SLICE_STEPS, last - world.steps))
        progress(max(world.steps / steps, explorer.round / EXPLORE_ROUNDS))

    # The backups are replayed on what it has learned, and on nothing of the map.
    model = copy.copy(grid)
    model.cost, model.moves = explorer.cost.copy(), explorer.moves.copy()
    model.cost[(model.moves > 0) & (model.cost == np.inf)] = 1 / grid.options.pace_mps  # entered, but never left
    model.options = grid.options.model_copy(update={"slip": explorer.slip})
    solved = solve(model, goals)
    policy, values = solved.policy, solved.values
    q = model.action_values(values, policy)
    unknown = model.cost == np.inf
    policy[unknown] = grid.blank_policy(goals)[unknown]
    for stretch in trail[1:]:
        explorer.run(len(stretch), stretch, policy)
    learning = Learning(q, np.array([early_visits, explorer.visits]), trail)
    return Table(grid.building, grid.options, policy, values, world.steps, learning)
