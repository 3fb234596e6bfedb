"""Flies one trial on real ArduCopter at each output level. Level `velocity` is ArduPilot's own controller: the peer."""

import statistics
from collections.abc import Callable, Mapping

from benchmarks import Result, case, worst_of
from hil.autopilots.sitl import find_arducopter
from hil.flight import Setup
from params.site import Site
from y6evac.pool import worker_map

SEEDS = range(1, 6)
OURS = ("motors", "attitude")


def compare(trials: Mapping[str, Callable[[Setup], float]]) -> Result:
    """Each trial returns an error in metres. The ratio is the worst trial's, at the better level."""
    find_arducopter("ardupilot")
    cases = []
    with worker_map() as pool_map:
        for name, trial in trials.items():
            mean_cm = {}
            for level in ("velocity", *OURS):
                setups = [Setup(site=Site(output=level), autopilot="ardupilot", seed=seed) for seed in SEEDS]
                mean_cm[level] = 100 * statistics.mean(pool_map(trial, setups))
            cases += [case(name, mean_cm[level], mean_cm["velocity"], level=level) for level in OURS]
    by_level = ([each for each in cases if each["level"] == level] for level in OURS)
    return worst_of(cases, "cm", max(by_level, key=lambda some: min(each["ratio"] for each in some)))
