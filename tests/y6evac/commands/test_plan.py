import pytest
from PIL import Image

from params.errors import BadInput
from planner.guidance.scenario import Event
from planner.maps.building import load_building
from y6evac.commands.options.sim import parse_events

HUT = "type octile\nheight 3\nwidth 7\nmap\n...@...\n...@...\n...@.@.\n"


def test_train_then_route(y6evac):
    trained = y6evac("train", "--json").json
    assert trained["cells"] == trained["reachable"] == trained["reach_exit"]
    assert trained["steps"] > 0 < trained["seconds"]
    found = y6evac("route", "table.npz", "--start", "3.5,2.5", "--json").json
    assert (found["length_m"], found["path"][0], found["path"][-1]) == (3, [3.5, 2.5, 1.5], [0.5, 2.5, 1.5])
    assert "'east'" in y6evac("route", "table.npz", "--start", "3.5,2.5", "--block", "0,2,1,3").stdout
    lost = y6evac("route", "table.npz", "--start", "3.5,2.5", "--block", "0,2,1,3", "--close", "east", "--json")
    assert lost.is_one_line(1, "no safe route")
    assert lost.json["length_m"] is None


def test_each_mistake_gets_one_line_and_its_status(y6evac, tmp_path):
    (tmp_path / "hut.map").write_text(HUT)
    assert y6evac("train", "hut.map").is_one_line(2, "no exit")
    assert y6evac("train", "hut.map", "--exit", "3.5,1").is_one_line(2, "inside a wall")
    assert y6evac("train", "hut.map", "--exit", "1,1", "--radius", "3").is_one_line(1, "nothing reaches")
    assert y6evac("train", "hut.map", "--exit", "1,1", "--cell", "0").is_one_line(2, "cell")
    assert y6evac("train", "hut.map", "--exit", "1,1", "-o", "hut.map").is_one_line(2, "inputs")
    assert y6evac("train", "gone.yaml").is_one_line(2, "gone.yaml")
    assert y6evac("train", "hut.map", "--exit", "1,1").returncode == 0
    assert y6evac("route", "table.npz", "--start", "3.5,1").is_one_line(2, "inside a wall")
    assert y6evac("route", "table.npz", "--start", "-3,1").is_one_line(2, "off the map")
    assert y6evac("route", "table.npz", "--start", "5,2").is_one_line(1, "cut off")
    assert y6evac("route", "hut.map", "--start", "1,1").is_one_line(2, "is a map")


def test_show_and_report_keep_names_as_text(y6evac, tmp_path):
    (tmp_path / "hut.map").write_text(HUT)
    name = r"<script>$\\frac$"
    (tmp_path / "hut.yaml").write_text(
        f"name: {name}\nfloors: [{{map: hut.map, exits: [{{name: {name}, at: [1, 1]}}]}}]"
    )
    shown = y6evac("show", "hut.yaml", "-o", "hut.png", "--json").json
    assert (shown["cells"], shown["reachable"]) == (17, 9)
    assert Image.open(tmp_path / "hut.png").width > 1000
    y6evac("train", "hut.yaml", "--method", "explore")
    assert y6evac("report", "table.npz", "-o", "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 4
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_scenario_events():
    building = load_building()
    assert parse_events(["1,2,3,4@5"], ["WEST@0.5"], building) == [Event(5, (1, 2, 3, 4)), Event(0.5, "west")]
    for blocks, closures in ((["1,2,3,4"], []), (["1,2@3"], []), ([], ["nowhere@1"])):
        with pytest.raises(BadInput):
            parse_events(blocks, closures, building)
