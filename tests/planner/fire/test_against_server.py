"""The fire world against recordings of the real RoboCup Rescue server."""

from dataclasses import replace

import numpy as np
import pytest

from planner.fire._brigades import Policy
from planner.fire._monte_carlo import burn_rates
from planner.fire.rescue_xml import read_scenario
from planner.fire.tactics._paper import Handcrafted
from planner.fire.thermal import ThermalModel
from planner.fire.town import RULES, Town
from planner.fire.world import World

SEEDS = {"2014": 1, "2021": 1023}
RUNS = ["fire936", "fire953", "fire957", "fire3", "sparks", "mixed936", "water_one", "water_team", "water_drive"]


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def entries(links):
    return zip(np.repeat(np.arange(len(links.start) - 1), np.diff(links.start)), *links[1:], strict=True)


def town_of(year, town, recorded):
    rows = recorded(f"buildings_{year}.csv")
    pairs = zip(town.buildings, rows, strict=True)
    return Town([replace(b, floors=int(row["floors"]), material=int(row["code"])) for b, row in pairs], town.roads)


@pytest.mark.parametrize("year", SEEDS)
def test_buildings_and_rays(year, town, recorded):
    rows = recorded(f"buildings_{year}.csv")
    thermal = ThermalModel(town_of(year, town, recorded).buildings)
    assert [building.id for building in town.buildings] == list(column(rows, "id"))
    assert town.centres[:37].tolist() == [[int(row["x"]), int(row["y"])] for row in rows]
    assert list(thermal.ground_m2) == list(column(rows, "ground_area"))
    for name, ours in {
        "capacity": thermal.capacity,
        "initial_fuel": thermal.fuel,
        "wall_area": thermal.wall_m2,
    }.items():
        assert ours == pytest.approx(column(rows, name), rel=1e-6)
    assert list(np.bincount(thermal._walls.cast(SEEDS[year])[0])) == list(column(rows, "rays"))
    assert {(a, b): share for a, b, share in entries(thermal.realise(SEEDS[year]).radiation)} == {
        (town.index[int(row["source"])], town.index[int(row["target"])]): np.float32(row["weight"])
        for row in recorded(f"rays_{year}.csv")
    }
    assert burn_rates(SEEDS[year], len(rates := recorded("burn_rate.csv"))) == pytest.approx(
        column(rates, f"seed_{SEEDS[year]}"), abs=1e-12
    )


def test_air_cover(town, recorded):
    thermal = ThermalModel(town.buildings)
    assert thermal.air_shape == (34 + 2, 29 + 2)
    ours = [[town.areas[b].id, k // 31 - 1, k % 31 - 1, round(share * 100)] for b, k, share in entries(thermal.cover)]
    assert ours == [list(map(int, row.values())) for row in recorded("cells.csv")]


def test_visibility(town, tasks, recorded):
    streets = tasks["t1"].streets
    for row in recorded("visibility.csv"):
        area = town.index[int(row["area"])]
        assert list(town.centres[area]) == [int(row["x"]), int(row["y"])]
        seen = {town.areas[building].id for building in streets.view_from(len(streets.gates.target) + area)}
        assert seen == set(map(int, row["visible_buildings"].split())), row["area"]


@pytest.mark.parametrize("run", RUNS)
def test_replay(run, rcrs, town, recorded):
    def table(name):
        return recorded(f"runs/{run}/{name}.csv") if (rcrs / f"runs/{run}/{name}.csv").exists() else []

    year = "2021" if run in ("mixed936", "water_team") else "2014"
    town = town_of(year, town, recorded)
    world = World(town, read_scenario(rcrs / f"runs/{run}/scenario.xml", town), RULES[year])
    fire, brigades = world.start(SEEDS[year])
    buildings, totals, places, commands, sparks = map(
        table, ["buildings", "totals", "brigades", "commands", "ignitions"]
    )
    buildings.sort(key=lambda row: (int(row["cycle"]), town.index[int(row["id"])]))
    for cycle in range(1, 71):
        for brigade, row in enumerate(places[(cycle - 1) * brigades.count : cycle * brigades.count]):
            np.asarray(brigades.position)[brigade] = int(row["x"]), int(row["y"])
            brigades.area[brigade] = town.index[int(row["area"])]
        for row in commands:
            if int(row["cycle"]) == cycle and row["action"] == "extinguish":
                brigades.extinguish(int(row["brigade"]), town.index[int(row["target"])], int(row["amount"]))
        brigades.step()
        rows, total = buildings[cycle * 37 : (cycle + 1) * 37], totals[cycle]
        assert list(fire.fieryness) == list(column(rows, "fieryness"))
        assert list(fire.water) == list(column(rows, "water"))
        assert list(brigades.tank) == list(column(places[cycle * brigades.count :][: brigades.count], "tank"))
        assert np.abs(fire.temperature - column(rows, "temperature")).max() < 1e-3
        assert (np.abs(fire.fuel - column(rows, "fuel")) <= 1e-6 * world.thermal.fuel).all()
        assert np.sum(fire.air) == pytest.approx(float(total["air_sum"]), rel=1e-6)
        assert fire.building_fraction() == pytest.approx(float(total["building_score"]), abs=1e-12)
        assert world.score(fire.building_fraction()) == pytest.approx(float(total["overall_score"]), abs=1e-12)
        for row in sparks:
            if int(row["cycle"]) == cycle:
                fire.ignite(town.index[int(row["id"])])


@pytest.mark.parametrize(("run", "task"), [("fire3", "t1"), ("t3_idle", "t3")])
def test_thirty_seeds_without_brigades(run, task, tasks, recorded):
    rows = [row for row in recorded("seed_spread.csv") if row["run"] == run]
    for cycles in (30, 70):
        ours = [tasks[task].building_fraction(Policy(), int(row["seed"]), cycles) for row in rows]
        assert ours == pytest.approx(column(rows, f"score_{cycles}"), abs=1e-12)


def test_trips_take_as_long_as_in_the_traffic_simulator(rcrs, town, recorded):
    _, brigades = World(town, read_scenario(rcrs / "runs/water_drive/scenario.xml", town)).start(1)
    goals = {int(r["cycle"]): int(r["target"]) for r in recorded("runs/water_drive/commands.csv") if r["path"]}
    ours, theirs = {}, {}
    for cycle, row in enumerate(recorded("runs/water_drive/brigades.csv")[1:], 1):
        if goal := goals.get(cycle):
            brigades.drive(0, town.index[goal])
        brigades.step()
        if goal and town.areas[brigades.area[0]].id == goal:
            ours.setdefault(goal, cycle)
        if goal == int(row["area"]):
            theirs.setdefault(goal, cycle)
    assert len(theirs) >= 4
    assert ours == pytest.approx(theirs, abs=1)


@pytest.mark.parametrize(("task", "tolerance"), [("t1", 0.05), ("t3", 0.15)])
@pytest.mark.parametrize("cycles", [30, 70])
def test_handcrafted_policy_scores_like_the_sample_brigade(task, tolerance, cycles, tasks, recorded):
    theirs = column([row for row in recorded("sample_brigade.csv") if row["task"] == task], f"score_{cycles}")
    ours = [tasks[task].building_fraction(Handcrafted(), seed, cycles) for seed in range(1, 11)]
    assert np.mean(ours) == pytest.approx(theirs.mean(), abs=tolerance)
