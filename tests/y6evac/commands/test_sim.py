import csv
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from planner.maps.building import load_building
from planner.mdp.train import train

WILLOW = "maps/willow/willow-2010-02-18-0.10"
LEVELS = ["motors", "attitude", "velocity"]


def truth(folder):
    with (folder / "truth.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header[:4] == ["t", "x", "y", "z"]
    return np.array([row[:4] for row in rows], float)


def test_a_hundred_seeded_starts_evacuate_without_contact():
    table = train(load_building(None))
    results = [Evacuation(table, Setup(seed=seed)).flight().run() for seed in range(100)]
    assert [(result.outcome, result.collisions) for result in results] == [("evacuated", 0)] * 100


def test_one_seed_gives_one_flight_bit_for_bit(y6evac, tmp_path):
    for folder, seed in (("a", 5), ("b", 5), ("c", 6)):
        done = y6evac("sim", "--seed", seed, "--out", f"new/{folder}", "--json")
        assert (done.returncode, done.json["outcome"], done.stderr) == (0, "evacuated", "")
    a, b, c = ({file.name: file.read_bytes() for file in (tmp_path / "new" / name).iterdir()} for name in "abc")
    assert set(a) == {"sim.tlog", "truth.csv", "people.csv", "flight.png"}
    assert a == b and a["truth.csv"] != c["truth.csv"]
    rows = truth(tmp_path / "new" / "c")
    assert 0 < np.diff(rows[:, 0]).min() <= np.diff(rows[:, 0]).max() <= 0.05 + 1e-9
    assert rows[0, 3] == 0 and abs(rows[-1, 3]) < 1e-3 and rows[-1, 0] == pytest.approx(done.json["sim_time_s"])


@pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])
@pytest.mark.parametrize("level", LEVELS)
def test_willow_is_flown_clear_of_its_own_pixels(y6evac, shared_data, tmp_path, level, autopilot):
    where = "--exit", "26.1,3.5", "--start", "17.3,16.5", "--out", "."
    done = y6evac("sim", shared_data / f"{WILLOW}.yaml", *where, "--output", level, "--autopilot", autopilot, "--json")
    assert (done.json["outcome"], done.json["collisions"]) == ("evacuated", 0) and done.json["flown_m"] > 45

    grey, track = np.flipud(np.array(Image.open(shared_data / f"{WILLOW}.pgm"))), truth(tmp_path)[:, 1:3]
    blocked = 0.1 * (np.argwhere(grey <= 205)[:, ::-1] + 0.5)
    nearest = blocked[KDTree(blocked).query(track, 8)[1]]
    clearance_m = np.linalg.norm(np.maximum(np.abs(nearest - track[:, None]) - 0.05, 0), axis=2).min() - 0.33
    assert clearance_m > 0 and clearance_m == pytest.approx(done.json["min_clearance_m"], abs=0.005)
    assert np.linalg.norm(track - (26.1, 3.5), axis=1).min() < 0.5


@pytest.mark.ardupilot
@pytest.mark.parametrize("level", LEVELS)
def test_arducopter_evacuates_the_bundled_building(y6evac, level):
    done = y6evac("sim", "--autopilot", "ardupilot", "--output", level, "--seed", 4, "--json")
    assert (done.returncode, done.json["outcome"]) == (0, "evacuated") and done.json["tracking_rms_m"] < 0.04


@pytest.mark.parametrize(
    ("level", "autopilot"),
    [*itertools.product(LEVELS, ["builtin"]), pytest.param("attitude", "ardupilot", marks=pytest.mark.ardupilot)],
)
def test_velocity_alone_reaches_the_exit(y6evac, level, autopilot):
    done = y6evac("sim", "--velocity-only", "--output", level, "--autopilot", autopilot, "--seed", 4, "--json")
    assert (done.json["outcome"], done.json["collisions"]) == ("evacuated", 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--start", "5.5,5.5"], "wall"),
        (["--start", "500,3"], "off the map"),
        (["--start", "here"], "X,Y"),
        (["missing.yaml"], "missing.yaml"),
        (["--table", "missing.npz"], "missing.npz"),
        (["--table", "file"], "damaged"),
        (["--fault", "motor7@1"], "motor7"),
        (["--fault", "gust"], "KIND@SECONDS"),
        (["--fault", "gust@nan"], "KIND@SECONDS"),
        (["--autopilot", "px4"], "builtin, ardupilot"),
        (["--output", "rates"], "rates"),
        (["--world", "wind=3"], "wind"),
        (["--profile", "file"], "name: value"),
        (["--out", "file/below"], "cannot write"),
    ],
)
def test_bad_input_gets_one_line(y6evac, tmp_path, arguments, cause):
    (tmp_path / "file").write_text("not what it should be")
    assert y6evac("sim", *arguments).is_one_line(2, cause)


def test_followers_get_out_round_a_closed_stair_and_a_block(y6evac):
    events = "--close", "west-stair@4", "--block", "1,1,2,2,0@1"
    done = y6evac("sim", "two-floors", "--start", "7,2,3", *events, "--followers", 4, "--json").json
    assert (done["outcome"], done["followers_out"]) == ("evacuated", 4)
    assert done["followers_out_s"] == sorted(done["followers_out_s"])
    lost = y6evac("sim", "two-floors", "--start", "7,2,3", "--close", "front@3", "--close", "back@3", "--followers", 2)
    assert lost.returncode == 1 and "no_route" in lost.stdout and "0 of 2 out" in lost.stdout


def test_a_start_that_is_cut_off_is_no_route(y6evac, tmp_path):
    rooms = np.full((40, 80), 255, np.uint8)
    rooms[:, 40] = 0
    Image.fromarray(rooms).save(tmp_path / "two.png")
    done = y6evac("sim", "two.png", "--resolution", 0.1, "--exit", "6,2", "--start", "2,2", "--json")
    assert (done.returncode, done.json["outcome"], done.json["flown_m"]) == (1, "no_route", pytest.approx(0, abs=1e-3))


def test_a_program_that_is_no_autopilot_gets_one_line(y6evac):
    assert y6evac("sim", "--autopilot", "/bin/false").is_one_line(1, "SITL has stopped")


@pytest.mark.ardupilot
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_sitl_never_outlives_its_runner(tmp_path, ending):
    command = [sys.executable, "-m", "y6evac", "sim", "--autopilot", "ardupilot"]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[3], env={**os.environ, "TMPDIR": str(tmp_path)}
    ) as runner:
        while not list(tmp_path.glob("*/eeprom.bin")):
            assert runner.poll() is None
            time.sleep(0.05)
        (child,) = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
        runner.send_signal(ending)
    status = Path(f"/proc/{child}/cmdline")
    time.sleep(0.5)
    assert not status.exists() or not status.read_bytes()
    assert ending == signal.SIGKILL or not list(tmp_path.iterdir())
