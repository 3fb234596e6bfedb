import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from hil.experiments.identity import EVERY_FAULT, Plan, heading_of, plan_to_resume
from hil.flight import Setup
from hil.world import World, parse_world
from params.profile import Profile
from params.site import Site
from planner.mdp.table import load_table, plan_bytes

# Six flights by 0.1.0, with OPTIONS and a profile that says only `mass_kg: 1.7`.
SAMPLE = Path(__file__).parent / "data" / "campaign-format-1"
OPTIONS = {"--fault": "none,gust,pose-jump", "--seed": 3, "--world": "guide_loss=0.02", "--profile": "mine.yaml"}
ROWS = (SAMPLE / "flights.jsonl").read_text().splitlines(keepends=True)


@pytest.fixture
def resume(y6evac, tmp_path):
    """Runs a campaign in the sample's folder, cut short after two flights."""
    shutil.copytree(SAMPLE, tmp_path / "old")
    (tmp_path / "old" / "flights.jsonl").write_text("".join(ROWS[:3]))
    (tmp_path / "mine.yaml").write_text("mass_kg: 1.7\n")

    def run(changes):
        options = {"--table": SAMPLE / "table.npz", "--flights": 6, "--out": "old"} | OPTIONS | changes
        return y6evac("campaign", *(word for pair in options.items() if pair[1] for word in pair))

    return run


def test_a_folder_of_format_1_resumes_with_the_same_draws(resume, tmp_path):
    assert resume({}).returncode == 0
    rows = (tmp_path / "old" / "flights.jsonl").read_text().splitlines(keepends=True)
    assert rows[:3] == ROWS[:3]
    for row, stored in zip(map(json.loads, rows[3:]), map(json.loads, ROWS[3:]), strict=True):
        assert all(row[name] == stored[name] for name in ("number", "seed", "output", "kind", "fault", "world"))


@pytest.mark.parametrize(
    "changes",
    [{"--seed": 4}, {"--profile": None}, {"--fault": None}, {"--world": "guide_loss=0.03"}, {"--table": None}],
)
def test_a_folder_of_format_1_refuses_other_settings(resume, changes, tmp_path):
    assert resume(changes).is_one_line(2, "other settings")
    assert (tmp_path / "old" / "flights.jsonl").read_text() == "".join(ROWS[:3])


def test_a_folder_of_format_1_resumes_in_the_world_of_its_day():
    asked = Setup(Profile(mass_kg=1.7), world=parse_world(["guide_loss=0.02"], World.of_site(Site())), seed=3)
    wanted = Plan(asked, ("none", "gust", "pose-jump"), ("motors", "attitude"), fixed_world={"guide_loss": 0.02})
    resumed = plan_to_resume(ROWS[0], wanted, plan_bytes(load_table(SAMPLE / "table.npz")))
    assert resumed.setup.world == World.preset("lab", guide_loss=0.02)
    assert (resumed.setup.sensors, resumed.sized) == ("pose", False)


def plan(kinds=EVERY_FAULT, **setup):
    return Plan(Setup(**setup), kinds, ("motors",))


def test_a_campaign_keeps_the_defaults_that_it_began_with():
    wanted = plan(profile=Profile(mass_kg=1.7), world=parse_world(["guide_loss=0.02"], World()))
    heading = json.loads(heading_of(wanted, b"routes"))
    settings = heading["settings"]
    settings["kinds"] = ["gust"]
    settings["setup"]["profile"]["gains"]["position"] = 5.0
    settings["setup"]["world"]["gyro_bias"] = 0.02
    del settings["setup"]["world"]["drag_per_s"]  # as if it were added since

    resumed = plan_to_resume(json.dumps(heading), wanted, b"routes")
    assert resumed.kinds == ("gust",) and resumed.setup.profile == Profile(mass_kg=1.7, gains={"position": 5.0})
    assert resumed.setup.world == World(guide_loss=0.02, gyro_bias=0.02)
    for other in ({"gyro_bias": World().gyro_bias}, {"drag_per_s": 0.3}):
        asked = replace(wanted, setup=replace(wanted.setup, world=World(guide_loss=0.02, **other)))
        assert plan_to_resume(json.dumps(heading), asked, b"routes") is None


@pytest.mark.parametrize(
    "other",
    [
        plan(seed=1),
        plan(("gust",)),
        plan(autopilot="ardupilot"),
        plan(parameters={"ANGLE_MAX": 2000}),
        plan(profile=Profile(gains={"tilt": 80})),
        plan(world=World(lag_scale=1.5)),
        replace(plan(), varied=False),
        replace(plan(), pairs=True),
        replace(plan(), levels=("attitude",)),
        replace(plan(), fixed_world={"mass_scale": 1.0}),
    ],
)
def test_a_setting_that_only_one_of_two_commands_gives_makes_another_campaign(other):
    assert plan_to_resume(heading_of(other, b""), other, b"") == other
    assert plan_to_resume(heading_of(other, b""), other, b"other routes") is None
    assert plan_to_resume(heading_of(other, b""), plan(), b"") is None
    assert plan_to_resume(heading_of(plan(), b""), other, b"") is None
