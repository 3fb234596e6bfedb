import shutil

import numpy as np
import pytest

from params.errors import BadInput, Refused
from planner.maps.building import DATA, load_building
from planner.maps.raster import contains
from planner.mdp.findings import narrow_gaps, open_floors
from planner.mdp.repair import Replanner
from planner.mdp.train import train


@pytest.fixture
def edited(tmp_path):
    """Loads the two-floor example with one piece of its text replaced."""
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)

    def load(old, new):
        text = (DATA / "two-floors.yaml").read_text()
        assert old in text
        (tmp_path / "two-floors.yaml").write_text(text.replace(old, new, 1))
        return load_building(tmp_path / "two-floors.yaml")

    return load


def test_the_bundled_building_is_of_the_papers_kind(paper_table):
    building = paper_table.building
    assert paper_table.grid.shape == (5, 20, 20)
    assert (len(building.rooms), len(building.exits)) == (16, 2)
    assert sorted(building.neighbours["a1"]) == [("a1-a2", "a2"), ("a1-b1", "b1")]
    free = paper_table.free.reshape(5, 20, 20)
    assert free[:, 2, 5].tolist() == [True, True, False, False, False]  # a door, under its lintel
    assert not free[:, 0, 7].any()  # a window


def test_rooms_are_joined_by_stairs_and_found_by_height(two_floors_table):
    building = two_floors_table.building
    assert ("west-stair", "west-hall-1") in building.neighbours["west-hall-0"]
    assert [building.room_at(point).name for point in ((2, 2), (2, 2, 1.2), (2, 2, 3))] == ["room-01"] * 2 + ["room-11"]
    assert [building.floor_at(point) for point in ((3, 9, 1.8), (6, 9, 3.6))] == [0, 1]


def test_a_route_walks_down_a_stair_and_keeps_out_of_the_lift(two_floors_table):
    points = Replanner(two_floors_table).route(7, 2, 1).points_m
    assert (points[0, 2], points[-1, 2]) == (4.2, 1.2)
    assert np.abs(np.diff(points, axis=0)).max() < 0.11
    everywhere = two_floors_table.grid.centres_m(np.flatnonzero(two_floors_table.free))
    assert not contains(two_floors_table.building.no_fly[0].outline_m, *everywhere.T[:2]).any()


def test_a_door_that_is_often_closed_is_avoided_and_one_that_always_is_cuts_off(edited):
    door = "area: [6.5, 6, 7.7, 6.2]"
    assert Replanner(train(edited(door, f"{door}, closed: 0.05"))).route(7, 2, 1).exit.name == "front"
    assert Replanner(train(edited(door, f"{door}, closed: 0.7"))).route(7, 2, 1).exit.name == "back"
    with pytest.raises(Refused, match="cut off"):
        Replanner(train(edited("name: door-12,", "name: door-12, closed: 1,"))).route(7, 2, 1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format: 1", "format: 2", "format 2"),
        ("at: [0.1, 5]", "at: [0.1, 2]", "'front' .* inside a wall"),
        ("at: [0.1, 5]", "at: [50, 2]", "off the map"),
        ("name: back", "name: FRONT", "used twice"),
        ("height_m: 3", "height_m: 0", "its own height_m"),
        ("[2, 3.8, 2.9, 4]", "[2, 3.8, 2.9]", "X0, Y0, X1, Y1"),
        ("[2, 3.8, 2.9, 4]", "[200, 3.8, 290, 4]", "'door-01' is off the map"),
        ("floor: first", "floor: attic", "attic"),
        ("at: [7, 9]", "at: [3, 9]", "must run at least"),
        ("at: [2, 9]", "at: [0.3, 9]", "foot of the stair"),
        ("no_fly", "nofly", "no such setting; did you mean no_fly"),
    ],
)
def test_a_mistake_in_the_building_file_is_named(edited, old, new, cause):
    with pytest.raises(BadInput, match=cause):
        edited(old, new)


def test_an_exit_by_height_is_added_to_its_floor():
    assert [(each.name, each.floor) for each in load_building("two-floors", [(2, 2, 3)]).exits][-1] == ("exit-1", 1)


def test_a_narrow_gap_and_an_open_edge_are_found(with_door, two_floors_table):
    table = train(with_door(0.6))
    (gap,) = narrow_gaps(table.grid)
    assert (*gap.at_m, gap.width_m) == pytest.approx((4, 4, 0.6), abs=0.16)
    assert gap.width_m == 0.6
    assert open_floors(table.grid, table.reachable) == ["ground"]
    assert narrow_gaps(two_floors_table.grid) == open_floors(two_floors_table.grid, two_floors_table.reachable) == []
