"""The guide on the simulated vehicle, with the real controller and links."""

import numpy as np
import pytest

from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.faults import Fault
from params.errors import Refused
from params.site import Site
from planner.guidance.scenario import Event
from planner.maps.raster import distance_to
from planner.mdp.train import train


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
    evacuation = Evacuation(two_floors_table, Setup(autopilot=autopilot), (7, 2, 3), events=[Event(4, "west-stair")])
    assert evacuation.flight().run().outcome == "evacuated"
    assert evacuation.guide.exit.name == "back"


@pytest.mark.parametrize("kind", ["battery", "guide-loss", "motor3"])
@pytest.mark.parametrize("after_s", range(1, 22, 2))
def test_with_a_good_position_it_lands_clear_of_doors_and_stairs(two_floors_table, kind, after_s):
    result = Evacuation(two_floors_table, Setup(faults=(Fault(kind, after_s),)), (7, 2, 3)).flight().run()
    building, end_m = two_floors_table.building, result.truth[-1].position_m
    floor = building.floor_at(end_m)
    assert result.outcome in ("landed", "evacuated") and end_m[2] == pytest.approx(
        building.floors[floor].height_m, abs=0.01
    )
    for area in (*building.stairs_on(floor), *(door for door in building.doors if door.floor == floor)):
        assert distance_to(area.outline_m, np.array([end_m[:2]]))[0] > 0.33


def test_a_vehicle_that_seems_to_rest_above_the_floor_is_refused(two_floors_table):
    with pytest.raises(Refused, match=r"rests at a height of 0\.80 m"):
        Evacuation(two_floors_table, Setup()).guide.prepare((7, 2, 0.8))
