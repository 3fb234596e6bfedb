"""What needs no vehicle: files, options, logs, and which parameters a set-up changes."""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace as Fields
from unittest.mock import MagicMock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.drivers import log_file
from firmware_bridge.ground_ops.bench import in_test_order
from firmware_bridge.ground_ops.plans import Restore, SetUp
from firmware_bridge.pose_sources import open_poses
from params.ardupilot.rules import DEFAULTS
from params.ardupilot.wanted import in_spelling_of, judge, wanted_parameters, write_parameters
from params.errors import BadInput
from params.profile import Profile, load_profile
from params.site import PoseSettings, Site, load_site

ROOM = Path(__file__).parents[3] / "examples" / "mocap_room"
DATA = Path(__file__).parent / "data"
WANTED = wanted_parameters(Profile(), Site())


def test_check_says_what_to_change_in_a_file(y6evac, tmp_path):
    write_parameters(tmp_path / "good.parm", WANTED, "test")
    assert y6evac("check", "good.parm", "--json").json == {"ok": True, "findings": []}
    write_parameters(tmp_path / "bad.parm", WANTED | {"BATT_FS_CRT_ACT": 5}, "test")
    done = y6evac("check", tmp_path / "bad.parm", "--json")
    (finding,) = done.json["findings"]
    assert (done.returncode, finding["param"], finding["value"], finding["wanted"]) == (1, "BATT_FS_CRT_ACT", 5, 1)
    assert "stops the motors" in finding["why"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "./missing.parm"], "No such file"),
        (["check", "tcp:nonsense"], "not an address"),
        (["onboard", "--autopilot", "./cable"], "flight box"),
        (["fly", "--hover", "--autopilot", "./cable"], "flight box"),
        (["fly", "--hover", "--site", ROOM / "site.yaml", "--autopilot", "./no", "--ground", "./radio"], "y6evac key"),
        (["guide", "--companion", "./radio"], "one of TABLE"),
        (["place", "--at", "0,0", "--at", "1,1", "--at", "2,2"], "off the line"),
        (["pose", "--pose", "vicon"], "must be one of"),
        (["replay", ROOM / "site.yaml"], "is a site file"),
    ],
)
def test_bad_input_gets_one_line(y6evac, arguments, words):
    assert y6evac(*arguments).is_one_line(2, words)


def test_a_site_file_finds_its_files_from_its_own_folder(tmp_path):
    (tmp_path / "site.yaml").write_text(
        "links: {key_file: k}\npose: {source: 'own.py:Own', axes: [Forward, UP, right]}"
    )
    site = load_site(tmp_path / "site.yaml")
    assert (site.links.key_file, site.pose.source) == (tmp_path / "k", f"{tmp_path}/own.py:Own")
    assert site.pose.axes == "forward up right"
    (tmp_path / "site.yaml").write_text("pose: {axes: forward back up}")
    with pytest.raises(BadInput, match=r"pose\.axes"):
        load_site(tmp_path / "site.yaml")


def test_the_pose_command_plays_a_real_trajectory(y6evac, tmp_path, shared_data):
    recording = shared_data / "trajectories" / "vio_mono_V2_01_first20s.tum.txt"
    (tmp_path / "site.yaml").write_text(json.dumps({"pose": {"source": "tum", "address": str(recording)}}))
    assert y6evac("pose", "--site", "site.yaml", "--seconds", 1, "--json").json["rate_hz"] == pytest.approx(20, rel=0.2)


def test_the_ros_2_example_reads_a_stand_in_for_rclpy(monkeypatch):
    ros = MagicMock()
    for name in ("rclpy", "rclpy.qos", "rclpy.signals", "geometry_msgs", "geometry_msgs.msg"):
        monkeypatch.setitem(sys.modules, name, ros)
    at, turn, stamp = Fields(x=1, y=2, z=3), Fields(x=0, y=0, z=0.6, w=0.8), Fields(sec=7, nanosec=500_000_000)
    message = Fields(pose=Fields(position=at, orientation=turn), header=Fields(stamp=stamp))
    ros.spin_once = lambda node, timeout_sec: node.create_subscription.call_args.args[2](message)
    with open_poses(PoseSettings(source=f"{ROOM}/ros2_source.py:Ros2", address="/pose")) as poses:
        assert next(poses.source.readings()) == ((1, 2, 3), (0.8, 0, 0, 0.6), 7.5, 0)


@pytest.mark.parametrize("output", ["velocity", "motors"])
def test_a_fit_finds_the_simulated_vehicle_and_a_replay_finds_a_change(y6evac, tmp_path, room_table, output):
    (tmp_path / "true.yaml").write_text(
        "mass_kg: 2.1\narm_m: 0.22\ninertia_kgm2: [0.04, 0.05, 0.06]\nrotor: {max_thrust_n: 11.5, lag_s: 0.045}"
    )
    flight = ("--table", room_table, "--site", ROOM / "site.yaml", "--start", "-1.5,-1.8", "--output", output)
    assert y6evac("sim", *flight, "--profile", "true.yaml", "--world", "lab", "--out", ".").returncode == 0
    assert y6evac("fit", "sim.tlog", "--profile", ROOM / "profile.yaml", "-o", "fitted.yaml").returncode == 0
    fitted = load_profile(tmp_path / "fitted.yaml")
    assert fitted.rotor.max_thrust_n == pytest.approx(11.5, rel=0.03)
    assert fitted.rotor.lag_s == pytest.approx(0.045, abs=0.008)
    assert fitted.inertia_kgm2[:2] == pytest.approx((0.04, 0.05), rel=0.1)
    assert y6evac("fit", "sim.tlog", "-o", "fitted.yaml").is_one_line(2, "exists")

    same = y6evac("replay", "sim.tlog", "--json").json
    assert same["ok"] and same["outputs"] > 2000
    (tmp_path / "slower.yaml").write_text((tmp_path / "true.yaml").read_text() + "\nlimits: {jerk_mps3: 2}")
    other = y6evac("replay", "sim.tlog", "--profile", "slower.yaml", "--json")
    assert other.returncode == 1 and "SET_" in other.json["first_differences"][0]["logged"]


def test_a_stuck_disk_neither_blocks_nor_fills_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(log_file, "SYNC_PERIOD_S", 0.001)
    monkeypatch.setattr(os, "fsync", lambda _: time.sleep(0.5))
    file = log_file.LogFile(tmp_path / "log")
    for _ in range(40):
        file.write(bytes(1_000_000))
    assert "keep up" in file.failure and file.size_bytes <= log_file.MAX_WAITING_BYTES + 1_000_000
    file.close()
    file.join()
    assert file.path.stat().st_size == file.size_bytes


@pytest.mark.parametrize(
    ("frame", "numbers"), [("Y6A", [5, 1, 6, 4, 2, 3]), ("Y6B", [1, 2, 3, 4, 5, 6]), ("Y6F", [2, 5, 1, 4, 3, 6])]
)
def test_motors_are_tested_in_the_order_of_ardupilots_tables(frame, numbers):
    assert [number for number, _ in in_test_order(Profile(frame=frame))] == numbers


def targets(plan, current):
    return {change.param: change.new for change in plan.changes(current)}


@given(st.integers(0, 2**21 - 1), st.integers(0, 2**21 - 1), st.sampled_from(["ARMING_CHECK", "ARMING_SKIPCHK"]))
def test_no_arming_check_is_ever_turned_off(tmp_path_factory, now, backed_up, name):
    def enabled(values):
        value = int(values[name])
        return (2**21 - 2) & (~value if name == "ARMING_SKIPCHK" else -1 if value & 1 else value)

    current = in_spelling_of(DEFAULTS, {name}) | {name: now}
    backup = tmp_path_factory.getbasetemp() / "backup.parm"
    write_parameters(backup, {name: backed_up}, "test")
    for plan in (SetUp(Profile(), Site()), Restore(backup)):
        assert enabled(current) & ~enabled(current | targets(plan, current)) == 0


def test_a_version_1_backup_restores_only_what_a_set_up_writes():
    restore = Restore(DATA / "backup-1.parm")
    assert targets(restore, WANTED) == {"FRAME_CLASS": 1, "RTL_ALT": 1500} and restore.script(b"ours") is None


def test_a_restore_returns_what_the_first_release_overwrote_and_leaves_the_wiring(tmp_path):
    lost = {
        "MOT_PWM_MIN": 1100,
        "MOT_THST_EXPO": 0.5,
        "MOT_THST_HOVER": 0.2,
        "INS_GYRO_FILTER": 42,
        "ATC_RAT_RLL_FLTD": 21,
    }
    write_parameters(
        tmp_path / "old.parm", lost | {"SERVO1_FUNCTION": 34, "AHRS_TRIM_X": 0.1}, "y6evac backup, format 1"
    )
    assert targets(Restore(tmp_path / "old.parm"), DEFAULTS | WANTED) == lost


def test_a_profile_is_drafted_from_a_vehicle(y6evac, tmp_path):
    own = {
        "FRAME_TYPE": 11,
        "MOT_PWM_MIN": 1120,
        "MOT_SPIN_MIN": 0.0799999982,
        "MOT_THST_HOVER": 0.3,
        "BATT_LOW_VOLT": 14,
    }
    write_parameters(tmp_path / "own.parm", WANTED | own, "test")
    assert y6evac("profile", "own.yaml", "--from", "own.parm", "--mass", 0.9, "--arm", 0.13).returncode == 0
    draft = load_profile(tmp_path / "own.yaml")
    assert (draft.frame, draft.rotor.pwm_min_us, draft.rotor.spin_min, draft.battery.low_volts) == (
        "Y6F",
        1120,
        0.08,
        14,
    )
    assert draft.hover_share == pytest.approx(0.3, rel=0.01) and draft.is_guessed
    assert judge(WANTED | own, draft, Site()) == []
    assert "pwm_min_us: 1120" in y6evac("profile", "--from", "own.parm").stdout


def test_check_reads_a_file_of_copter_45_and_says_that_it_cannot_fly(y6evac, tmp_path):
    write_parameters(tmp_path / "old.parm", in_spelling_of(WANTED, {"GPS_TYPE"}), "test")
    assert y6evac("check", "old.parm").is_one_line(0, "4.6 or later")


@pytest.mark.parametrize("command", [("fly", "--hover"), ("onboard",)])
def test_a_guessed_profile_does_not_drive_a_real_vehicles_motors(y6evac, command):
    files = ("--site", ROOM / "site.yaml", "--profile", ROOM / "profile.yaml")
    assert y6evac(*command, *files, "--autopilot", "./cable", "--output", "motors").is_one_line(1, "inertia is a guess")


def test_sim_rehearses_a_vehicles_parameters_as_setup_would_leave_them(y6evac, tmp_path, room_table):
    own = {
        "FRAME_CLASS": 5,
        "FRAME_TYPE": 11,
        "SERVO9_FUNCTION": 34,
        "MOT_PWM_MIN": 1100,
        "RTL_ALT_M": 15,
        "SERIAL2_BAUD": 57,
    }
    write_parameters(tmp_path / "own.parm", own, "test")
    flight = ("sim", "--table", room_table, "--start", "-1.5,-1.8", "--fault", "motor2@1", "--parameters", "own.parm")
    done = y6evac(*flight, "--json")
    assert (done.json["outcome"], done.json["reason"]) == ("landed", "motor 2 has failed") and "RTL_ALT" in done.stderr
    write_parameters(tmp_path / "own.parm", own | {"SERVO3_FUNCTION": 51}, "test")
    assert y6evac(*flight).is_one_line(1, "no output drives motor 3")
