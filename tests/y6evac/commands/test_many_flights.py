import shlex
from pathlib import Path

import pytest

from hil.experiments.tuning import BOUNDS
from params.profile import Profile, load_profile

CAMPAIGN = "campaign", "--fault", "none,motor3,pose-loss", "--fault", "gust", "--json"


def test_a_campaign_resumes_after_an_interruption_and_refuses_other_settings(y6evac, tmp_path):
    whole = y6evac(*CAMPAIGN, "--flights", 12, "--out", "whole")
    assert whole.json["flights"] == 12 and whole.json["crashes_in_the_open"] == whole.json["false_alarms"] == 0
    assert whole.stderr == "" and (tmp_path / "whole" / "report.html").read_text().count("<img") == 3
    ledger = (tmp_path / "whole" / "flights.jsonl").read_text()
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut" / "flights.jsonl").write_text(ledger[: len(ledger) // 2])
    assert y6evac(*CAMPAIGN, "--flights", 12, "--out", "cut").json["outcomes"] == whole.json["outcomes"]
    assert (tmp_path / "cut" / "flights.jsonl").read_text() == ledger
    assert y6evac(*CAMPAIGN, "--seed", 1, "--out", "cut").is_one_line(2, "other settings")
    assert y6evac(*CAMPAIGN, "--out", ".").is_one_line(2, "holds other files")


def test_the_command_that_is_printed_replays_a_failure_exactly(y6evac, tmp_path):
    options = "--fault", "gust=40,weak2", "--pairs", "--world", "rough,drag_per_s=0.2"
    done = y6evac("campaign", "--flights", 3, *options, "--json")
    assert done.returncode == 1
    failure = done.json["failures"][0]
    words = shlex.split(failure["replay"])
    assert words.count("--fault") == 2 and Path(words[words.index("--table") + 1]).is_absolute()
    again = y6evac(*words[1:], "--json").json
    assert all(again[name] == failure[name] for name in ("outcome", "tracking_max_m", "motor_chatter_us"))
    assert (tmp_path / "campaign" / f"flight-{failure['number']}" / "sim.tlog").exists()


def test_a_dask_cluster_gives_the_same_results(y6evac, tmp_path):
    distributed = pytest.importorskip("distributed")
    y6evac(*CAMPAIGN, "--flights", 12, "--out", "local")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        y6evac(*CAMPAIGN, "--flights", 12, "--out", "dask", "--scheduler", cluster.scheduler_address)
    assert (tmp_path / "dask" / "flights.jsonl").read_text() == (tmp_path / "local" / "flights.jsonl").read_text()


def test_tune_improves_poor_gains_and_keeps_the_rest_of_the_profile(y6evac, tmp_path):
    (tmp_path / "mine.yaml").write_text("mass_kg: 1.6\ngains: {position: 2, velocity: 2, force_observer: 1}\n")
    done = y6evac("tune", "mine.yaml", "--population", 5, "--generations", 1, "--json")
    assert done.json["gains"]["cost_m"] < done.json["gains"]["cost_before_m"]
    tuned = load_profile(tmp_path / "tuned.yaml")
    assert tuned.model_dump(exclude=set(BOUNDS)) == Profile(mass_kg=1.6).model_dump(exclude=set(BOUNDS))
    assert y6evac("tune", "mine.yaml", "-o", "mine.yaml").is_one_line(2, "inputs")
