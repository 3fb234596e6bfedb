"""RMS error against the truth on a 2 by 1 m figure of eight, on real ArduCopter, against its own tuned controller."""

from functools import partial

from benchmarks import Result
from benchmarks._flown import compare
from hil.experiments import trials
from hil.flight import Setup


def _error_m(rate: float, setup: Setup) -> float:
    return trials.figure_of_eight(setup, rate).rms_m


def run() -> Result:
    return compare({f"{rate} rad/s": partial(_error_m, rate) for rate in (0.75, 1.1)})
