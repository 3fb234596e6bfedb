"""No guide leads to where the companion would stop it."""

import pytest

from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from params.errors import Refused
from params.site import Box, Site
from planner.guidance import patterns
from planner.guidance.scenario import Event


def fly(table, low_x, high_x, *events):
    site = Site(output="motors", box=Box(low_m=(low_x, -3, -1), high_m=(high_x, 13, 6)))
    return Evacuation(table, Setup(site=site), (7, 5, 0), events=events).flight().run()


def test_a_route_that_leaves_the_box_is_not_begun(two_floors_table):
    result = fly(two_floors_table, 3, 23)
    assert result.outcome == "no_route" and "leaves the flight box at" in result.reason and result.flown_m < 0.01


def test_a_new_route_that_leaves_the_box_ends_in_a_landing(two_floors_table):
    result = fly(two_floors_table, -3, 12, Event(1, "front"))
    assert result.outcome == "no_route" and result.sim_time_s < 40


def test_past_the_exit_it_lands_inside_the_box(two_floors_table):
    assert fly(two_floors_table, -3, 23).truth[-1].position_m[0] < -0.5
    result = fly(two_floors_table, -0.5, 23)
    assert result.outcome == "evacuated" and min(row.position_m[0] for row in result.truth) > -0.5


def test_a_pattern_that_leaves_the_box_is_refused():
    with pytest.raises(Refused, match="leaves the flight box"):
        patterns.square(Site(box=Box(low_m=(-1, -1, 0), high_m=(0.5, 2, 2)))).prepare((0, 0, 0))
