from pathlib import Path

import numpy as np
import pytest

from params.errors import BadInput, Refused
from planner.maps.building import load_building
from planner.mdp.repair import Replanner
from planner.mdp.table import load_table, plan_bytes, plan_from_bytes, save_table
from planner.mdp.train import train

SAMPLES = Path(__file__).parent / "data"


@pytest.mark.parametrize("method", ["sweep", "explore", "paper"])
def test_a_table_comes_back_whole(tmp_path, method):
    table = train(load_building(), method=method, steps=20_000)
    save_table(table, tmp_path / "table")
    loaded = load_table(tmp_path / "table")
    assert (loaded.options, loaded.steps, loaded.counts()) == (table.options, table.steps, table.counts())
    assert (loaded.q == table.q).all()
    assert loaded.random_start(4) == table.random_start(4)


def test_version_1_still_opens_with_the_building_that_it_was_made_for():
    table = load_table(SAMPLES / "table-v1.npz")
    table.check_building(load_building(SAMPLES / "building-v1.yaml"))
    assert Replanner(table).route(1.5, 1.5, 0).length_m == pytest.approx(4 + 2 * 2**0.5)


def test_the_plan_for_a_log_is_small_and_complete(two_floors_table):
    plan = plan_from_bytes(packed := plan_bytes(two_floors_table))
    assert len(packed) < 10_000
    assert plan.building.exits == two_floors_table.building.exits
    assert (plan.policy == two_floors_table.policy).all()
    with pytest.raises(BadInput, match="damaged"):
        plan_from_bytes(packed[:-30])


def test_damage_is_named_and_never_misread(tmp_path):
    whole, rng = (SAMPLES / "table-v1.npz").read_bytes(), np.random.default_rng(0)
    good = load_table(SAMPLES / "table-v1.npz")
    for trial in range(600):
        place = rng.integers(len(whole))
        spoiled = whole[:place] + (bytes([whole[place] ^ 1 << trial % 8]) + whole[place + 1 :] if trial % 5 else b"")
        (tmp_path / "bad.npz").write_bytes(spoiled)
        try:
            loaded = load_table(tmp_path / "bad.npz")
        except BadInput:
            continue
        assert (loaded.values == good.values).all()
        assert (loaded.policy == good.policy).all()


@pytest.mark.parametrize("arrays", [{"q": np.zeros(3)}, {"header": np.array([{}], object)}])
def test_another_programs_arrays_are_refused(tmp_path, arrays):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(BadInput, match="not a y6evac table"):
        load_table(tmp_path / "other.npz")


def test_another_building_or_other_exits_are_refused(paper_table):
    paper_table.check_building(load_building())
    with pytest.raises(Refused, match="another building"):
        paper_table.check_building(load_building("two-floors"))
    with pytest.raises(Refused, match="other exits"):
        paper_table.check_building(load_building(None, [(2, 2)]))


def test_starts(two_floors_table):
    assert two_floors_table.start_point((2, 2, 4.2)) == (2, 2, 3)
    assert {two_floors_table.random_start(seed)[2] for seed in range(20)} == {0, 3}
    for point, cause in (((5, 2), "inside a wall"), ((50, 2), "off the map"), ((2, 2, 40), "off the map")):
        with pytest.raises(BadInput, match=cause):
            two_floors_table.start_point(point)
