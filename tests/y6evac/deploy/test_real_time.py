"""The real processes against the built-in autopilot, by the wall clock."""

import resource
import socket
import time
from pathlib import Path

import pytest
from pymavlink import mavutil

from firmware_bridge.logs.flight_log import read_log
from firmware_bridge.onboard.states import State

pytestmark = pytest.mark.realtime


def test_fly_arms_only_when_told_and_lands_on_ctrl_c_even_with_a_full_disk(lab):
    vehicle = lab.serve()

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    flight = lab.start("fly", "--hover", preexec_fn=fill_the_disk).await_words("Type 'fly'")
    time.sleep(1.5)
    assert "arming" not in flight.said
    result = flight.type("fly").await_words("flying:").press_ctrl_c().result(status=1)
    assert result["outcome"] == "landed" and "no flight log" in flight.said
    truth = vehicle.result(status=1)
    assert truth["outcome"] == "landed" and truth["touchdown_speed_mps"] < 0.6
    assert lab.start("replay", *result["logs"]).result()["differing"] == 0


def test_a_killed_onboard_process_leaves_its_log_and_a_landing(lab):
    vehicle = lab.serve()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(lab.folder / "notify"))
        systemd.settimeout(10)
        onboard = lab.start("onboard", env={"NOTIFY_SOCKET": str(lab.folder / "notify")})
        assert systemd.recv(99) == b"READY=1" and systemd.recv(99).startswith(b"WATCHDOG=1")
    lab.start("guide", "--hover", "--arm").await_words("flying:")
    time.sleep(1.5)
    status = Path(f"/proc/{onboard.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 80_000
    assert not any(
        heavy in Path(f"/proc/{onboard.pid}/maps").read_text() for heavy in ("/scipy/", "mavsdk", "matplotlib")
    )
    onboard.kill()
    killed_s = time.time()
    assert vehicle.result(status=1)["outcome"] == "landed"

    (log,) = (lab.folder / "flights").glob("*.tlog")
    assert State.FLYING in lab.states_in(log)
    stored = read_log(log)
    assert stored.epoch_s + list(stored.records())[-1].time_s > killed_s - 1
    reader = mavutil.mavlink_connection(str(log))  # as MAVExplorer opens it
    assert {"LOCAL_POSITION_NED", "SET_ATTITUDE_TARGET"} <= {each.get_type() for each in iter(reader.recv_msg, None)}
    reader.close()
    assert lab.start("replay", log).result()["outputs"] > 500


def test_when_the_guide_of_fly_is_killed_its_onboard_process_lands(lab):
    lab.site["pose"] = {"source": "autopilot"}
    vehicle = lab.serve()
    lab.start("fly", "--hover", "--arm").await_words("flying:").kill()
    assert vehicle.result(status=1, seconds=20)["outcome"] == "landed"


def test_a_route_that_leaves_the_box_is_refused_on_the_ground(lab):
    lab.serve()
    lab.site["box"]["high_m"] = [0, 0, 2]
    assert "leaves the flight box" in lab.start("fly", lab.table, "--arm").result(status=1)["error"]


def test_nothing_arms_on_recorded_poses(lab):
    (lab.folder / "poses").write_text("0 0 0 0 0 0 0 1\n")
    lab.serve()
    lab.site["pose"] = {"source": "tum", "address": "poses"}
    assert "recording" in lab.start("fly", "--hover", "--arm").result(status=2)["error"]


def test_place_fits_a_source_of_the_users_own(lab):
    (lab.folder / "own.py").write_text(
        "import json, pathlib\n"
        "from firmware_bridge.pose_sources import Reading, WaitingSource\n"
        "class Own(WaitingSource):\n"
        "    unit = 'mm'\n"
        "    def readings(self):\n"
        "        while not self.closed.wait(0.02):\n"
        "            yield Reading(json.loads(pathlib.Path('at').read_text()), (1, 0, 0, 0))\n"
    )
    lab.site["pose"] = {"source": "own.py:Own", "placement": {"yaw_deg": 33}}
    place = lab.start("place", "--at", "1,2", "--at", "1,4", "--at", "0,2")
    for point, seen in (("1,2", [0, 0, 100]), ("1,4", [2000, 0, 100]), ("0,2", [0, 1000, 100])):
        place.await_words(f"on {point}")
        (lab.folder / "next").write_text(str(seen))
        (lab.folder / "next").replace(lab.folder / "at")
        place.type("")
    assert place.result()["placement"] == {"yaw_deg": 90, "origin_m": [1, 2, -0.1]}


def test_the_service_keeps_one_log_for_a_flight_and_is_ready_for_the_next(lab):
    vehicle = lab.serve()
    onboard = lab.start("onboard")
    guide = lab.start("guide", "--hover", "--arm").await_words("flying:")
    assert guide.press_ctrl_c().result(status=1)["outcome"] == "landed"
    vehicle.result(status=1)
    lab.serve()  # a new vehicle, on the same cable
    lab.start("guide", "--hover").await_words("Type 'fly'")
    onboard.terminate()
    flown, idle = onboard.result()["logs"]
    assert State.LANDED in lab.states_in(flown) and lab.states_in(idle) == {State.CHECKING, State.READY}
