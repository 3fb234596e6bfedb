"""The paper's experiment: tune its two learners at its own settings, then judge every policy on unseen seeds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from params.workers import Map
from planner.fire.tactics.evaluation import UNSEEN_SEEDS, Task
from planner.fire.tactics.policies import PolicySettings
from planner.fire.tactics.tuning import BUDGETS, Progress, Tuned, tune
from planner.fire.town import Floats

LEARNERS = ("fuzzy", "linear")


class Entry(NamedTuple):
    """How one policy, or one learner in all its tunings, did on a task."""

    training: float  # the mean final building fraction on the paper's one training seed
    unseen: Floats  # the building fraction by tuning, seed and cycle
    tunings: list[Tuned]


def _entry(job: tuple[Task, str | PolicySettings, int]) -> Entry:
    task, policy, seed = job
    tunings = []
    if isinstance(policy, str):
        tunings.append(tune(policy, task, BUDGETS[policy], seed))
        policy = tunings[0].policy
    training = float(task.evaluate([policy], BUDGETS["fuzzy"].training_seeds).mean())
    return Entry(training, task.trace(policy, UNSEEN_SEEDS)[None], tunings)


def compare(
    tasks: Sequence[Task], fixed: Mapping[str, PolicySettings], seeds: Sequence[int], map: Map, progress: Progress
) -> list[dict[str, Entry]]:
    """For each task, the entry of each fixed policy and of each learner, which is tuned once for each of `seeds`."""
    players: list[tuple[str, str | PolicySettings, int]] = [(name, policy, 0) for name, policy in fixed.items()]
    players += [(method, method, seed) for method in LEARNERS for seed in seeds]
    jobs = [(task, policy, seed) for task in tasks for _, policy, seed in players]
    found: list[dict[str, list[Entry]]] = [{} for _ in tasks]
    for done, entry in enumerate(map(_entry, jobs)):
        found[done // len(players)].setdefault(players[done % len(players)][0], []).append(entry)
        progress((done + 1) / len(jobs))
    return [{name: _merged(entries) for name, entries in by_name.items()} for by_name in found]


def _merged(entries: list[Entry]) -> Entry:
    return Entry(
        float(np.mean([entry.training for entry in entries])),
        np.concatenate([entry.unseen for entry in entries]),
        [tuned for entry in entries for tuned in entry.tunings],
    )
