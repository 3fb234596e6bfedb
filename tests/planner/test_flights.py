"""The guide on the simulated vehicle, with the real controller and links."""

from types import SimpleNamespace

import pytest

from hil.evacuation import Evacuation
from hil.flight import Setup
from params.site import Site
from planner.scenario import Event, Scenario
from planner.train import train


@pytest.mark.parametrize("velocity_only", [False, True])
@pytest.mark.parametrize("output", ["motors", "attitude", "velocity"])
def test_the_narrowest_gap_that_is_planned_through_is_flown_without_contact(with_door, output, velocity_only):
    table = train(with_door(0.76, 0.04, 0, 0.02))
    result = (
        Evacuation(table, Setup(site=Site(output=output)), (2.8, 2.2, 0), velocity_only=velocity_only).flight().run()
    )
    assert result.outcome == "evacuated"
    assert result.min_clearance_m > 0.02


@pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])
def test_two_floors_with_a_blockage(two_floors_table, autopilot):
    evacuation = Evacuation(two_floors_table, Setup(autopilot=autopilot), (7, 2, 3))
    scenario = Scenario([Event(4, "west-stair")])
    evacuation.scenarios.append(SimpleNamespace(step=lambda seconds, _: scenario.play(evacuation.guide, seconds)))
    assert evacuation.flight().run().outcome == "evacuated"
    assert evacuation.guide.exit.name == "back"
