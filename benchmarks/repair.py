"""The median processor time from a block on the route until the guide flies a new one, against one guide period."""

import time
from itertools import count

import numpy as np

from benchmarks import Result, case, worst_of
from benchmarks._maps import buildings
from params.guidance import GUIDE_PERIOD_S, GuideStatus
from params.profile import Profile
from params.site import Site
from planner.guidance.guide import TableGuide
from planner.mdp.table import Table
from planner.mdp.train import train

TRIALS = 41
STEPS_BEFORE = 60


def _one_repair(table: Table, seed: int) -> float:
    """Flies a vehicle that tracks perfectly, and blocks 2 x 2 m anywhere on the route ahead."""
    guide, (x, y, z), velocity = TableGuide(table, Profile(), Site()), table.random_start(seed), (0.0, 0.0, 0.0)
    guide.prepare((x, y, z))
    position = x, y, z + guide.site.leading.height_m
    for step in count():
        if step == STEPS_BEFORE:
            ahead = guide.route_ahead()
            x, y, _ = ahead[np.random.default_rng(seed).integers(min(30, len(ahead) - 1), len(ahead))]
            started = time.process_time()
            guide.block("trial", x - 1, y - 1, x + 1, y + 1)
        status, velocity, wanted, *_ = guide.step(step * GUIDE_PERIOD_S, position, velocity, True)
        position = wanted or position
        if step >= STEPS_BEFORE and (status is not GuideStatus.WAITING or guide.reason):
            break
    return time.process_time() - started


def run() -> Result:
    cases = []
    for name, building in buildings():
        table = train(building)
        seconds = [_one_repair(table, seed) for seed in range(TRIALS)]
        cases.append(case(name, float(np.median(seconds)), GUIDE_PERIOD_S, longest=max(seconds)))
    return worst_of(cases, "s")
