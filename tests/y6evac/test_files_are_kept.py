"""No command replaces an input or a file of another kind, and a file in the wrong place is called what it is."""

import os
import shutil
import struct
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from pymavlink.dialects.v20 import ardupilotmega

from params.errors import BadInput
from params.files import read_bytes, write_text
from params.kinds import Kind, kind_of
from params.outputs import guarding_inputs
from y6evac import cli
from y6evac.reports.page import Page, save_figure

ROOT = Path(__file__).parents[2]
SAMPLES = {
    "flight.tlog": ("tests/firmware_bridge/logs/data/format-1.tlog", Kind.FLIGHT_LOG),
    "hut.npz": ("tests/planner/mdp/data/table-v1.npz", Kind.TABLE),
    "building.yaml": ("tests/planner/mdp/data/building-v1.yaml", Kind.BUILDING),
    "hut.map": ("tests/planner/mdp/data/hut.map", Kind.MAP),
    "floor.png": ("planner/data/two-floors-0.png", Kind.IMAGE),
    "my.yaml": ("tests/params/data/profile-format-1.yaml", Kind.PROFILE),
    "site.yaml": ("tests/params/data/site-format-1.yaml", Kind.SITE),
    "policy.yaml": ("tests/planner/fire/data/team-v1.yaml", Kind.POLICY),
    "backup.parm": ("tests/y6evac/deploy/data/backup-1.parm", Kind.PARAMETERS),
    "flights.jsonl": ("tests/hil/experiments/data/campaign-format-1/flights.jsonl", Kind.LEDGER),
}
STRANGERS = ["notes.html", "notes.csv", "a/truth.csv", "b/sim.tlog", "c/flight.png", "d/figure5-policies.png"]


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """Runs a command among a user's files. It must end with one line, which is returned, and change none of them."""
    monkeypatch.chdir(tmp_path)
    for name, (source, _) in SAMPLES.items():
        shutil.copy(ROOT / source, name)
    for name in STRANGERS:
        write_text(Path(name), "mine")
    Path("link.yaml").symlink_to("my.yaml")
    Path("px4.parm").write_text("SYS_AUTOSTART 4001\nEKF2_EV_CTRL 15\n_HASH_CHECK 1234\n")
    heartbeat = ardupilotmega.MAVLink_heartbeat_message(2, 3, 0, 0, 0, 3).pack(ardupilotmega.MAVLink(None, 1, 1))
    Path("other.tlog").write_bytes((struct.pack(">Q", 1_700_000_000_000_000) + heartbeat) * 9)

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(words):
        before = files()
        monkeypatch.setattr(sys, "argv", ["y6evac", *words.split()])
        with pytest.raises(SystemExit, match="2"):
            cli.main()
        (line,) = capsys.readouterr().err.splitlines()
        assert files() == before
        return line

    return run


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train --profile my.yaml -o my.yaml", "inputs"),
        ("train building.yaml -o hut.map", "inputs"),
        ("train -o flight.tlog", "flight log, not a table"),
        ("train -o notes.csv/deep/table.npz", "is a file"),
        ("show -o floor.png", "is an image"),
        ("tune my.yaml -o link.yaml", "inputs"),
        ("tune -o site.yaml", "is a site file"),
        ("fire tune -o my.yaml", "is a vehicle profile"),
        ("fire simulate --picture floor.png", "is an image"),
        ("fire compare --out d", "another kind"),
        ("report hut.npz -o notes.html", "another kind"),
        ("report flight.tlog -o notes.csv", "another kind"),
        ("sim --out a", "truth.csv"),
        ("sim --out b", "sim.tlog"),
        ("sim --out c", "flight.png"),
        ("sim --out my.yaml", "is a file"),
        ("campaign --out a", "other files"),
        ("fit flight.tlog -o my.yaml", "exists"),
        ("profile site.yaml", "exists"),
        ("key site.yaml", "exists"),
    ],
)
def test_no_command_destroys_a_file(refusal, words, cause):
    assert cause in refusal(words)


@pytest.mark.parametrize(
    ("words", "found", "needed"),
    [
        ("check px4.parm", "PX4", "ArduCopter"),
        ("check other.tlog", "another program's telemetry log", "parameter file"),
        ("check my.yaml", "vehicle profile", "parameter file"),
        ("report other.tlog", "another program's telemetry log", "onboard, fly or sim"),
        ("report building.yaml", "building file", "a table from train"),
        ("replay hut.npz", "is a table", ".tlog"),
        ("fit backup.parm", "parameter file", ".tlog"),
        ("route building.yaml --start 1,1", "building file", "a table is needed"),
        ("train my.yaml", "vehicle profile", "building file or a map"),
        ("train --site my.yaml", "vehicle profile", "site file is needed"),
        ("fire simulate --policy site.yaml", "site file", "brigade policy"),
    ],
)
def test_a_file_in_the_wrong_place_is_called_what_it_is(refusal, words, found, needed):
    line = refusal(words)
    assert found in line and needed in line


def test_the_stored_samples_are_known():
    assert all(kind_of(ROOT / source) is kind for source, kind in SAMPLES.values())


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf", "a.html"])
def test_an_output_replaces_its_own_kind_unless_that_was_read(tmp_path, name):
    def save():
        return Page("title").save(tmp_path / name) if name == "a.html" else save_figure(Figure(), tmp_path / name)

    with guarding_inputs():
        save()
        save()
        read_bytes(tmp_path / name, 10**6)
        with pytest.raises(BadInput, match="inputs"):
            save()


def test_a_link_stays_a_link_and_a_pipe_a_pipe(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "mass_kg: 1")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "mass_kg: 1"
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BadInput, match="pipe"):
        write_text(tmp_path / "pipe", "mass_kg: 1")
