"""Short flights in open space that measure how well a set of gains tracks. The tuner and the benchmarks share them."""

import math
from dataclasses import replace

from hil.faults import Fault
from hil.flight import Flight, Setup
from planner import patterns
from planner.patterns import PatternGuide

RAMP_S = 4.0
FAILED_M = 1.0  # the score of a flight that does not finish its pattern
GUST_AT_S = 4.0


def _errors_m(setup: Setup, guide: PatternGuide, from_s: float, to_s: float) -> list[float]:
    """The true distance from the pattern itself, so that the lag of any shaping counts too."""
    result = Flight(setup, guide).run(until=lambda flight: flight.time_s > (guide.began_s or math.inf) + to_s)
    began_s = guide.began_s
    if began_s is None or guide.interrupted or result.outcome != "timeout":
        return [FAILED_M]
    rows = [row for row in result.truth if from_s <= row.time_s - began_s <= to_s]
    return [math.dist(row.position_m, guide.point(row.time_s - began_s)) for row in rows]


def tracking_error_m(setup: Setup, rate: float, laps: int = 2) -> float:
    """RMS error on a 2 by 1 m figure of eight at `rate` rad/s, over `laps` at full speed."""
    guide = patterns.figure_of_eight(setup.site, rate, laps + 1, RAMP_S)
    errors = _errors_m(setup, guide, RAMP_S, RAMP_S + laps * math.tau / rate)
    return math.sqrt(sum(error**2 for error in errors) / len(errors))


def gust_error_m(setup: Setup) -> float:
    """Peak error in a hover under the `gust` fault."""
    gusty = replace(setup, faults=(Fault("gust", GUST_AT_S),))
    return max(_errors_m(gusty, patterns.hover(setup.site), GUST_AT_S, GUST_AT_S + 3))
