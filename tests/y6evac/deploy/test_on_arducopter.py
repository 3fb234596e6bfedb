"""From a wiped ArduCopter to a flight, with the commands that the manual gives."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest
import yaml

import hil
from firmware_bridge.links import Role, Signer
from firmware_bridge.links.signing import read_key
from firmware_bridge.operator import Operator
from hil.sitl import find_arducopter
from params.ardupilot import read_parameters
from params.site import Site

pytestmark = [pytest.mark.ardupilot, pytest.mark.realtime]


def test_onboard_and_guide_evacuate_over_a_signed_link_that_ignores_strangers(lab):
    lab.start("key", "link.key").result()
    lab.site["links"]["key_file"] = "link.key"
    key, operator = read_key(lab.folder / "link.key"), Operator(Site())
    operator.land()
    land = operator.step(0)
    from_an_earlier_flight = Signer(key, Role.GROUND).sign(land)

    vehicle = lab.serve("--autopilot", "ardupilot")
    onboard = lab.start("onboard", "--output", "motors")
    guide = lab.start("guide", lab.table, "--arm").await_words("flying:")
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        for frame in (land, Signer(bytes(32), Role.GROUND).sign(land), from_an_earlier_flight):
            stranger.sendto(frame, ("127.0.0.1", lab.port))
    assert guide.result()["outcome"] == "evacuated"
    truth = vehicle.result()
    assert (truth["outcome"], truth["collisions"]) == ("evacuated", 0)
    report = onboard.press_ctrl_c().result()
    assert report["ignored"] == {"unsigned": 1, "wrongly_signed": 1, "replayed": 1}
    assert lab.start("replay", report["logs"][0]).result()["differing"] == 0


@pytest.mark.parametrize("stated_baud", [57_600, 921_600])
def test_the_check_refuses_a_slow_cable(lab, stated_baud):
    lab.serve("--autopilot", "ardupilot", baud=57_600)
    cause = lab.start("check", f"./cable:{stated_baud}").result(status=1)["problems"][0]
    assert "57,600 baud" in cause if stated_baud == 57_600 else "921600 baud?" in cause


def test_a_wiped_vehicle_is_set_up_restored_and_flown(lab):
    vehicle = lab.serve("--autopilot", "ardupilot", "--wiped")
    assert "nothing was changed" in lab.start("setup").result(status=1)["error"]
    changed = [each["param"] for each in lab.start("setup", "--yes", "--backup", "wiped.parm").result()["changes"]]
    assert not lab.start("setup").result()["applied"]
    lab.start("setup", "--yes", "--restore", "wiped.parm").result()
    lab.start("setup", "--yes", "--backup", "restored.parm").result()
    wiped, restored = (read_parameters(lab.folder / name) for name in ("wiped.parm", "restored.parm"))
    assert "FRAME_CLASS" in changed and [restored[name] for name in changed] == [wiped[name] for name in changed]
    assert "before y6evac's script" in (lab.folder / "restored.parm").read_text()

    test = lab.start("motor-test").type("off")
    for number in range(6):
        test.type("").type("y").type("n" if number == 2 else "y")
    assert test.result(status=1)["problems"] == ["motor 3 must turn clockwise: swap two of its three wires"]
    assert lab.start("check", "./cable").result()["ok"]
    flight = lab.start("fly", lab.table, "--arm").await_words("flying:")
    assert "is armed" in lab.start("setup", f"udpout:{lab.port}", "--yes").result(status=1)["error"]
    assert flight.result()["outcome"] == vehicle.result()["outcome"] == "evacuated"


def start_with_its_own_physics(lab):
    """Starts `arducopter --model y6` in a network namespace, in which the lab's commands then run."""
    if not shutil.which("nsenter"):
        pytest.skip("nsenter is not on PATH")
    # All that it gets by hand is a calibrated accelerometer, as it does from sim_vehicle.py.
    names = [(f"INS_ACC{imu}OFFS_{axis}", f"INS_ACC{imu}SCAL_{axis}") for imu in ("", "2") for axis in "XYZ"]
    (lab.folder / "calibration.parm").write_text("".join(f"{offset} 0.001\n{scale} 1.001\n" for offset, scale in names))
    ours, theirs = socket.socketpair()
    with ours, theirs:
        launcher = [sys.executable, Path(hil.__file__).with_name("sitl_launcher.py"), theirs.fileno()]
        options = ["--model", "y6", "-w", "--defaults", "calibration.parm"]
        sitl = lab.spawn([*launcher, find_arducopter("ardupilot"), *options], pass_fds=[theirs.fileno()])
        ours.recv(16)
    if Path(f"/proc/{sitl.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
        pytest.skip("network namespaces are not permitted here")
    lab.prefix = ["nsenter", "-t", sitl.pid, "-n", *(["-U", "--preserve-credentials"] if os.geteuid() else [])]
    if not os.geteuid():
        os.setpriority(os.PRIO_PROCESS, sitl.pid, -15)
    time.sleep(0.5)


def test_a_profile_fitted_to_ardupilots_own_y6_flies_a_route_on_it(lab):
    start_with_its_own_physics(lab)
    lab.site["links"] |= {"autopilot": "tcp:127.0.0.1:5760", "serial_port": 0}
    lab.site["pose"] = {"source": "sitl", "delay_s": 0.005, "placement": {"origin_m": [-1.5, -1.8, 0]}}
    guess = {"frame": "Y6A", "mass_kg": 3.0, "rotor": {"max_thrust_n": 10, "coaxial_loss": 0}}
    (lab.folder / "guess.yaml").write_text(yaml.safe_dump(guess))
    lab.start("setup", "--yes", "--profile", "guess.yaml").result()
    first = lab.start("fly", "--square", "--arm", "--output", "velocity", "--profile", "guess.yaml").result()
    fit = lab.start("fit", first["logs"][0], "-o", "fitted.yaml").result()
    assert fit["hover_share"] == pytest.approx(0.39, abs=0.02)  # hoverThrOut in ArduPilot's SIM_Frame.h
    (fetched,) = lab.start("fetch-logs").result()["logs"]
    assert (lab.folder / "logs" / "00000001.BIN").read_bytes().startswith((lab.folder / fetched).read_bytes()[:500_000])

    lab.start("setup", "--yes", "--profile", "fitted.yaml").result()
    assert lab.start("fly", lab.table, "--arm", "--profile", "fitted.yaml").result()["outcome"] == "evacuated"
