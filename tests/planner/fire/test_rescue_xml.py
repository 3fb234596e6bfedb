import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from params.errors import BadInput
from planner.fire.rescue_xml import read_scenario, read_town
from planner.fire.tactics._paper import Handcrafted
from planner.fire.world import World

DATA = Path(__file__).parent / "data"
MAP, SCENARIO = (DATA / "lane.gml").read_text(), (DATA / "lane.xml").read_text()
LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))


def load(folder, map_text=MAP, scenario_text=SCENARIO):
    (folder / "map.gml").write_text(map_text)
    (folder / "scenario.xml").write_text(scenario_text)
    town = read_town(folder / "map.gml")
    return World(town, read_scenario(folder / "scenario.xml", town))


def test_any_prefixes_defaults_and_caps(tmp_path):
    world = load(tmp_path)
    assert [(b.id, b.ground_m2, b.floors, b.material) for b in world.town.buildings] == [
        (101, 100, 1, 0),
        (102, 120, 3, 1),
    ]
    assert world.town.centres.tolist() == [[5000, 11000], [17000, 11000], [5000, 3000]]
    assert (world.scenario.fires, world.scenario.brigades) == ((0,), (2,))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "broken XML"),
        (MAP[:900], "broken XML"),
        (MAP.replace("UTF-8", "no-such-code"), "broken XML"),
        ("<svg xmlns='http://www.w3.org/2000/svg'/>", "not a RoboCup Rescue map"),
        (SCENARIO, "not a RoboCup Rescue map"),
        (f'<!DOCTYPE map [<!ENTITY e0 "ha">{LAUGHS}]><map>&e12;</map>', "entity"),
        (MAP.replace("#22", "#99"), "no edge 99"),
        (MAP.replace('"#3"', '"#77"'), "no node 77"),
        (MAP.replace('neighbour="200"', 'neighbour="7"'), "neighbour 7"),
        (MAP.replace('id="102"', 'id="101"'), "101 is used twice"),
        (MAP.replace(">23,0<", ">nan,0<"), "node 8"),
        (MAP.replace(">23,0<", ">1e9,0<"), "limit"),
        (MAP.replace('floors="9"', 'floors="two"'), "'two'"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_maps_name_the_cause(tmp_path, text, words):
    with pytest.raises(BadInput, match=words):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"101"', '"999"', "fire is at 999"),
        ('"101"', '"200"', "is a road"),
        ("s:fire ", "s:fyre ", "'fyre' is not one of"),
        ('s:location="101"', "", "has no location"),
    ],
)
def test_bad_scenarios_name_the_cause(tmp_path, old, new, words):
    with pytest.raises(BadInput, match=words):
        load(tmp_path, scenario_text=SCENARIO.replace(old, new))


@given(
    st.sampled_from([match.span() for match in re.finditer(r"-?\d+|<g:[^>]*/>", MAP)]),
    st.sampled_from(["", "0", "-1", "1", "10", "21", "101", "200", "900", "0.001", "9" * 18]),
)
def test_a_damaged_map_is_refused_or_runs(tmp_path_factory, span, new):
    try:
        world = load(tmp_path_factory.mktemp("map"), MAP[: span[0]] + new + MAP[span[1] :])
    except BadInput:
        return
    assert 0 <= world.building_fraction(Handcrafted(), 1) <= 1
