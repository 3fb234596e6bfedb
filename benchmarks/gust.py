"""Peak error in a hover under 2 N for a second, on real ArduCopter, against its own tuned controller."""

from benchmarks import Result
from benchmarks._flown import compare
from hil.experiments import trials
from hil.flight import Setup


def _error_m(setup: Setup) -> float:
    return trials.gust(setup).peak_m


def run() -> Result:
    return compare({"2 N for 1 s": _error_m})
