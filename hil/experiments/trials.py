"""Short flights in open space that measure how well a set of gains does. The tuner and the benchmarks share them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firmware_bridge.onboard.states import COMMANDING
from hil.flight import Flight, Setup
from hil.scenarios.faults import Fault
from params.errors import Refused
from planner.guidance import patterns
from planner.guidance.patterns import PatternGuide

RAMP_S = 4.0
FAULT_AT_S = 3.0
RINGING_ROWS = 10  # half a second


class Score(NamedTuple):
    rms_m: float
    peak_m: float
    ringing: float  # of the tilt rates as the trial ends, rad/s: it shows an oscillation that position hides
    chatter_us: float


FAILED = Score(1.0, 1.0, 1.0, 0.0)


def _rms(values: list[float]) -> float:
    return math.sqrt(sum(value**2 for value in values) / len(values))


def _score(flight: Flight, from_s: float, to_s: float, pattern: PatternGuide | None = None) -> Score:
    """Between two times after the take-off. Against the `pattern` itself, so that the lag of any shaping counts too;
    without one, against the companion's reference.
    """
    try:
        result = flight.run(until=lambda _: flight.time_s > (flight.took_off_s or math.inf) + to_s)
    except Refused:
        return FAILED
    if result.outcome != "timeout" or flight.companion.state not in COMMANDING or (pattern and pattern.interrupted):
        return FAILED
    rows = [row for row in result.truth if row.time_s - (flight.took_off_s or 0) >= from_s]
    wanted = [pattern.point(row.time_s - (pattern.began_s or 0)) if pattern else row.reference_m for row in rows]
    errors = [math.dist(row.position_m, point) for row, point in zip(rows, wanted, strict=True) if point] or [1.0]
    bends = np.diff([row.rates[:2] for row in rows[-RINGING_ROWS:]], 2, axis=0)
    ringing = _rms(np.linalg.norm(bends, axis=1).tolist())
    return Score(_rms(errors), max(errors), ringing, flight.plant.motor_chatter_us)


def figure_of_eight(setup: Setup, rate: float, laps: int = 2) -> Score:
    """2 by 1 m at `rate` rad/s, scored over `laps` at full speed."""
    guide = patterns.figure_of_eight(setup.site, rate, laps + 1, RAMP_S)
    return _score(Flight(setup, guide), RAMP_S, RAMP_S + laps * math.tau / rate, guide)


def gust(setup: Setup) -> Score:
    """A hover under the `gust` fault."""
    guide = patterns.hover(setup.site)
    flight = Flight(replace(setup, faults=(Fault("gust", FAULT_AT_S),)), guide)
    return _score(flight, FAULT_AT_S, FAULT_AT_S + 3, guide)


def sudden_stop(setup: Setup) -> Score:
    """The guide falls silent at walking pace, which is the hardest manoeuvre of any evacuation."""
    flight = Flight(replace(setup, faults=(Fault("guide-loss", FAULT_AT_S),)), patterns.line(setup.site, 10))
    return _score(flight, FAULT_AT_S, FAULT_AT_S + 1.9)


def motor_loss(setup: Setup, motor: int) -> Score:
    """A motor stops at walking pace."""
    flight = Flight(replace(setup, faults=(Fault(f"motor{motor}", FAULT_AT_S),)), patterns.line(setup.site, 10))
    return _score(flight, FAULT_AT_S, FAULT_AT_S + 2.5)
