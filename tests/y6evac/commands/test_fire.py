import pytest
from PIL import Image


def test_simulate_gives_the_servers_score(y6evac, shared_data):
    rcrs = shared_data / "rcrs"
    result = y6evac("fire", "simulate", rcrs / "test/map.gml", rcrs / "runs/fire3/scenario.xml", "--json").json
    assert result["building_fraction"] == pytest.approx(0.3226964671953857)
    assert result["score"] == pytest.approx(6 * 0.3226964671953857**0.5)


def test_a_tuned_file_scores_what_tuning_said(y6evac, tmp_path):
    tuned = y6evac("fire", "tune", "--method", "linear", "--runs", 50, "-o", "mine.yaml", "--json").json
    run = y6evac("fire", "simulate", "--policy", "mine.yaml", "--picture", "town.png", "--json").json
    assert run["building_fraction"] == tuned["training"]
    assert Image.open(tmp_path / "town.png").width > 500


def test_compare_draws_four_figures(y6evac, tmp_path):
    result = y6evac("fire", "compare", "--repeats", 1, "--cycles", 14, "--json").json
    assert [Image.open(tmp_path / figure).format for figure in result["figures"]] == ["PNG"] * 4
    assert [row["policy"] for row in result["results"]] == ["idle", "handcrafted", "team", "fuzzy", "linear"] * 2


def test_bad_input_gets_one_line(y6evac, tmp_path):
    (tmp_path / "page.xml").write_text("<html/>")
    assert y6evac("fire", "simulate", "page.xml", "page.xml").is_one_line(2, "page.xml", "not a RoboCup Rescue map")
    assert y6evac("fire", "simulate", "--policy", "best").is_one_line(2, "'best'", "handcrafted")
    assert y6evac("fire", "simulate", "--ignitions", "nan").is_one_line(2, "--ignitions")


def test_sim_leads_around_a_fire(y6evac):
    result = y6evac("sim", "--start", "8,8", "--fire", "3,3@1", "--fire-cycle", 3, "--json").json
    assert result["outcome"] == "evacuated"
    assert result["fire_s"]["a1"] == 1
    assert result["flown_m"] > 15  # the way through a1 is under 12 m
    assert y6evac("sim", "--fire", "50,3").is_one_line(2, "none of the building's rooms")
