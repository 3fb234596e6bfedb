"""Learning brigade policies: differential evolution, the paper's reinforcement learning, and SARSA."""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from params.workers import Map
from planner.fire.tactics._team import RULE_NAMES, TABLE_SHAPE, Team
from planner.fire.tactics.evaluation import Task
from planner.fire.tactics.policies import FuzzySettings, LinearSettings, PolicySettings, TeamSettings
from planner.fire.town import Floats

PAPER_SCALE = PAPER_CROSSOVER = 0.4
STEPS_TO_ONE = 5  # a linear weight moves in steps of 0.2
LINEAR_EXPLORATION = 1 / 11
SARSA_RATE, SARSA_DISCOUNT, SARSA_EXPLORATION = 0.002, 0.9, 0.1
SARSA_ROUNDS = 20

Progress = Callable[[float], None]


class Budget(NamedTuple):
    seeds: int = 1  # a policy's fitness is its mean over the seeds from 1 to this
    population: int = 10
    generations: int = 50
    runs: int = 1500  # of reinforcement learning

    @property
    def training_seeds(self) -> range:
        return range(1, self.seeds + 1)


BUDGETS = {"fuzzy": Budget(), "linear": Budget(), "team": Budget(seeds=16, population=40, generations=60, runs=4000)}


class Tuned(NamedTuple):
    policy: PolicySettings
    fitness: float
    history: list[Floats]  # the fitness of each generation's members, or of each step of reinforcement learning
    typical: list[PolicySettings]  # the member nearest each generation's mean


def _paper_trial(target: int, population: Floats, rng: np.random.Generator) -> Floats:
    """DE/best/1/bin. Unlike SciPy's own, it keeps all four vectors distinct and clips to the bounds."""
    first, second = population[rng.choice([k for k in range(1, len(population)) if k != target], 2, replace=False)]
    crossed = rng.random(len(first)) < PAPER_CROSSOVER
    crossed[rng.integers(len(first))] = True
    trial = np.where(crossed, population[0] + PAPER_SCALE * (first - second), population[target])
    low, high = np.transpose(FuzzySettings.BOUNDS)
    return np.array(trial.clip(low + 1e-9, high - 1e-9))  # SciPy draws again what its rounding puts outside


def evolve(
    kind: type[FuzzySettings | TeamSettings], task: Task, budget: Budget, seed: int, map: Map, progress: Progress
) -> Tuned:
    from scipy.optimize import differential_evolution

    history: list[Floats] = []
    typical: list[PolicySettings] = []

    def record(population: Any, fitness: Floats) -> None:
        history.append(fitness)
        typical.append(kind.of(population[np.abs(fitness - fitness.mean()).argmin()]))
        progress(len(history) / (budget.generations + 1))

    def loss(columns: Floats) -> Floats:
        fitness = task.evaluate([kind.of(vector) for vector in columns.T], budget.training_seeds, map).mean(axis=1)
        if not history:
            record(columns.T, fitness)
        return np.array(-fitness)

    def after_generation(intermediate_result: Any) -> None:
        record(intermediate_result.population, -intermediate_result.population_energies)

    rng = np.random.default_rng(seed)
    low, high = np.transpose(kind.BOUNDS)
    result = differential_evolution(
        loss,
        kind.BOUNDS,
        strategy=_paper_trial if kind is FuzzySettings else "best1bin",
        recombination=0.8,
        init=rng.uniform(low, high, (budget.population, len(low))),
        maxiter=budget.generations,
        tol=0,
        atol=-1,  # a population of equal scores has not converged: it is on a plateau
        polish=False,
        updating="deferred",
        vectorized=True,
        callback=after_generation,
        rng=rng,
    )
    return Tuned(kind.of(result.x), float(-result.fun), history, typical)


def reinforce(fitness: Callable[[PolicySettings], float], runs: int, seed: int, progress: Progress) -> Tuned:
    """Section 3 of the paper: the state is the six weights, and an action moves one of them by a step."""
    rng = random.Random(seed)
    state: tuple[int, ...] = (0,) * 6
    best_reward: dict[tuple[tuple[int, ...], tuple[int, ...]], float] = {}  # for every step on the trace
    tried: list[tuple[float, PolicySettings]] = []
    for run in range(runs):
        moves = [
            (*state[:k], weight + step, *state[k + 1 :])
            for k, weight in enumerate(state)
            for step in (-1, 1)
            if abs(weight + step) <= STEPS_TO_ONE
        ]
        if rng.random() >= LINEAR_EXPLORATION:
            values = [best_reward.get((state, move), 0) for move in moves]
            moves = [move for move, value in zip(moves, values, strict=True) if value == max(values)]
        move = rng.choice(moves)
        policy = LinearSettings(weights=[weight / STEPS_TO_ONE for weight in move])
        reward = fitness(policy)
        best_reward.setdefault((state, move), 0)
        best_reward.update([(step, reward) for step, old in best_reward.items() if old < reward])
        tried.append((reward, policy))
        state = move
        progress((run + 1) / runs)
    reward, best = max(tried, key=lambda each: each[0])
    return Tuned(best, reward, [np.array([reward]) for reward, _ in tried], [])


def sarsa(task: Task, weights: dict[str, float], values: Floats, seeds: Sequence[int], rng: random.Random) -> None:
    """Improves `values` in place, in one run for each seed. All brigades share the table, and the reward."""
    flat = values.reshape(-1)
    for seed in seeds:
        team = Team(weights, values, SARSA_EXPLORATION, rng.getrandbits(48))
        run = task.world.run(team, seed, task.cycles)
        before = next(run)[0].building_fraction()
        pending: dict[int, tuple[int, float, float]] = {}  # a brigade's last decision, its reward since, its discount
        for fire, _ in run:
            reward, before = fire.building_fraction() - before, fire.building_fraction()
            for brigade, decision in enumerate(np.asarray(team.decisions).tolist()):
                last, earned, discount = pending.get(brigade, (-1, 0, 1))
                if decision >= 0:
                    if last >= 0:
                        flat[last] += SARSA_RATE * (earned + discount * flat[decision] - flat[last])
                    last, earned, discount = decision, 0, 1
                pending[brigade] = last, earned + discount * reward, discount * SARSA_DISCOUNT
        for last, earned, _ in pending.values():
            if last >= 0:
                flat[last] += SARSA_RATE * (earned - flat[last])


def _tune_team(task: Task, budget: Budget, seed: int, map: Map, progress: Progress) -> Tuned:
    """Evolves the macro level, then learns the micro level under it and keeps the best of the rules met on the way."""
    tuned = evolve(TeamSettings, task, budget, seed, map, lambda share: progress(0.8 * share))
    assert isinstance(tuned.policy, TeamSettings)
    rng, values, candidates = random.Random(seed), np.zeros(TABLE_SHAPE), [tuned.policy]
    for done in range(SARSA_ROUNDS):
        seeds = rng.choices(budget.training_seeds, k=budget.runs // SARSA_ROUNDS)
        sarsa(task, tuned.policy.weights, values, seeds, rng)
        candidates.append(TeamSettings(weights=tuned.policy.weights, rules=[RULE_NAMES[k] for k in values.argmax(1)]))
        progress(0.8 + 0.2 * (done + 1) / SARSA_ROUNDS)
    fitness = task.evaluate(candidates, budget.training_seeds, map).mean(axis=1)
    return tuned._replace(policy=candidates[fitness.argmax()], fitness=float(fitness.max()))


def tune(
    method: str, task: Task, budget: Budget, seed: int, map: Map = map, progress: Progress = lambda _: None
) -> Tuned:
    """`seed` decides the search, not the fires that it trains on."""
    if method == "linear":
        seeds = budget.training_seeds
        return reinforce(lambda policy: float(task.evaluate([policy], seeds, map).mean()), budget.runs, seed, progress)
    if method == "fuzzy":
        return evolve(FuzzySettings, task, budget, seed, map, progress)
    return _tune_team(task, budget, seed, map, progress)
