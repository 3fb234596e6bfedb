from dataclasses import replace

import pytest

from firmware_bridge.onboard.companion import Companion
from hil.experiments.campaign import fly
from hil.experiments.flown import Flown
from hil.experiments.identity import Plan
from hil.flight import Setup
from planner.maps.building import load_building
from planner.mdp.train import train
from y6evac.reports.campaign import HEADER, apart_lines, table_rows

SOFT = Flown(0, 0, "motors", "motor2", "motor2@1", {}, "landed", "", "", (0, 0, 0), 0.2, 0.1, 0.1, 0.4)


@pytest.fixture(scope="module")
def table():
    return train(load_building("two-floors"))


def flights(table, kind, count):
    return [fly(Plan(Setup(), (kind,), ("motors",), varied=False), table, number) for number in range(count)]


def test_the_worst_flights_count_in_the_figures_and_name_their_limit():
    hard = replace(SOFT, touchdown_speed_mps=0.7)
    crash = replace(SOFT, outcome="crashed", place="open", touchdown_speed_mps=2.0)
    row = dict(zip(HEADER, table_rows([SOFT, hard, crash])[0], strict=True))
    assert (row["touchdown m/s"], row["failed"], row["open"]) == ("2.00", 2, 1)
    assert not SOFT.broke and "touchdown at 0.70" in hard.broke and "crashed" in crash.broke
    assert "chatter" in replace(SOFT, kind="none", fault="", outcome="evacuated", motor_chatter_us=175).broke


def test_unseen_drift_is_counted_apart_and_still_as_a_contact(table):
    crashes = [each for each in flights(table, "pose-drift=0.08", 10) if each.outcome == "crashed"]
    assert crashes and all(each.apart == "unseen" and each.contact and each.failed for each in crashes)
    assert f"{len(crashes)} made contact" in apart_lines(crashes)[0]
    assert not any(each.apart for each in flights(table, "gust=40", 4) if each.contact)


def test_a_landing_on_a_stair_is_counted_apart(table):
    flown = flights(table, "companion-loss", 12)
    on_stairs = [0.1 < each.end_m[2] < 2.9 and not each.contact for each in flown]
    assert any(on_stairs) and [each.apart == "stair" for each in flown] == on_stairs


@pytest.mark.parametrize(("margin", "apart"), [(1.05, "thrust"), (1.15, ""), (float("nan"), "")])
def test_a_motor_loss_is_counted_apart_only_by_a_measured_margin(table, monkeypatch, margin, apart):
    monkeypatch.setattr(Companion, "motor_margin", margin)
    assert flights(table, "motor2", 1)[0].apart == apart
    assert not flights(table, "gust", 1)[0].apart
