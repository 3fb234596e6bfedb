"""From a wiped ArduCopter to a flight, with the commands that the manual gives."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import signal
from scipy.spatial.transform import Rotation

from firmware_bridge.frames import attitude_to_building, to_building
from firmware_bridge.ground.operator import Operator
from firmware_bridge.logs.flight_log import Channel, read_log
from firmware_bridge.mavlink.links import Role, Signer
from firmware_bridge.mavlink.messages import COMPANION, decode, mavlink, sender_of
from firmware_bridge.mavlink.signing import read_key
from firmware_bridge.onboard.states import COMMANDING
from hil.autopilots import sitl_launcher
from hil.autopilots.sitl import STEP_S, find_arducopter
from hil.cable import open_served_link
from hil.flight import Setup
from hil.sensors.pose import PoseSensor
from hil.serve import ServedFlight
from hil.vehicle._space import Space
from hil.world import World
from params.ardupilot.wanted import read_parameters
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


class Hand:
    """Stands in for the plant: holds the vehicle still while the gyros are zeroed, then swings and rocks it."""

    on_floor, has_flown, powered, toppled, least_gap_m, touchdown_mps = True, False, False, False, 1.0, 0.0
    position_m, voltage_share, motor_chatter_us, ground_slope_deg = (0.0, 0.0, 0.0), 1.0, 0.0, 0.0

    def __init__(self, plant):
        self.world, self.imu = plant.world, plant.imu
        self._steps, times = 0, np.arange(0, 60, STEP_S)
        waves = np.clip(times[:, None] - 6, 0, 1) ** 2 * np.sin(np.outer(times, [3.1, 4.3, 5.2, 3.7, 4.8, 2.6]))
        self._position, attitude = 0.2 * waves[:, :3], Rotation.from_euler("xyz", 0.35 * waves[:, 3:])
        self._velocity = np.gradient(self._position, STEP_S, axis=0)
        force = attitude.inv().apply(np.clip(np.gradient(self._velocity, STEP_S, axis=0), -9, 9) - (0, 0, 9.81))
        self._imu = np.hstack([(attitude[:-1].inv() * attitude[1:]).as_rotvec() / STEP_S, force[1:]])
        self._attitude = attitude.as_quat(scalar_first=True)

    def step(self, pwm, dt):
        self._steps += 1
        self.state_ned = (*self._position[self._steps], *self._velocity[self._steps], *self._attitude[self._steps])

    def read_imu(self):
        return self._imu[self._steps - 1]

    def noisy_pose(self, *noise):
        return to_building(self.state_ned[:3]), attitude_to_building(self.state_ned[6:])


def test_the_carry_test_measures_the_delay_against_ardupilots_imu(lab):
    setup = Setup(autopilot="ardupilot", world=World.preset("lab", pose_delay_s=0.1))
    with open_served_link(f"pty:{lab.folder}/cable", None) as link:
        flight = ServedFlight(setup, link, (0, 0, 0), Space(), [])
        flight.plant = Hand(flight.plant)
        flight.sensor = PoseSensor(flight.plant, setup.world)
        tests = []

        def observe():
            if flight.time_s > 7 and not tests:
                tests.append(lab.start("carry-test", "--seconds", 10))
            return "timeout" if tests and tests[0].poll() is not None else None

        flight._observe = observe
        flight.serve(lambda: None)
    result = tests[0].result(status=1)
    assert result["delay_s"] == pytest.approx(0.1, abs=0.011) and result["scale"] == pytest.approx(1, abs=0.05)
    assert len(result["problems"]) == 1 and result["mounting_deg"] == pytest.approx([0, 0, 0], abs=2)


# Six tones of this size come to about 5 m/s2 and 0.03 rad/s. The wind blows at any height.
VIBRATION_AND_WIND = {
    "SIM_VIB_MOT_MAX": 150,
    "SIM_ACC1_RND": 3,
    "SIM_ACC2_RND": 3,
    "SIM_GYR1_RND": 1,
    "SIM_GYR2_RND": 1,
}
VIBRATION_AND_WIND |= {"SIM_INS_THR_MIN": 0.3}  # below it, SITL has tones of a few hertz at full size, as no rotor does
VIBRATION_AND_WIND |= {"SIM_WIND_SPD": 2, "SIM_WIND_TURB": 0.5, "SIM_WIND_T": 1}


def chatter_us(log):
    """`motor_chatter_us` by SciPy, from the outputs that were reported while the companion was in command."""
    commanding, outputs = False, []
    for record in read_log(log).records():
        if record.message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT and sender_of(record.frame) == COMPANION:
            commanding = decode(record.frame).custom_mode in COMMANDING
        elif record.message_id == mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW and record.channel == Channel.FROM_AUTOPILOT:
            message = decode(record.frame)
            outputs += [[getattr(message, f"servo{pin}_raw") for pin in range(1, 7)]] * commanding
    assert len(outputs) > 1000
    return (
        signal.lfilter(*signal.butter(2, 10, "high", fs=200), np.subtract(outputs, outputs[0]), axis=0)
        .std(axis=0)
        .max()
    )


def start_with_its_own_physics(lab, weather):
    """Starts `arducopter --model y6` in a network namespace, in which the lab's commands then run."""
    if not shutil.which("nsenter"):
        pytest.skip("nsenter is not on PATH")
    # All that it gets by hand is a calibrated accelerometer, as it does from sim_vehicle.py.
    names = [(f"INS_ACC{imu}OFFS_{axis}", f"INS_ACC{imu}SCAL_{axis}") for imu in ("", "2") for axis in "XYZ"]
    (lab.folder / "calibration.parm").write_text(
        "".join(
            [
                *(f"{offset} 0.001\n{scale} 1.001\n" for offset, scale in names),
                *(f"{name} {value}\n" for name, value in weather.items()),
            ]
        )
    )
    ours, theirs = socket.socketpair()
    with ours, theirs:
        launcher = [sys.executable, sitl_launcher.__file__, theirs.fileno()]
        options = ["--model", "y6", "-w", "--defaults", "calibration.parm"]
        sitl = lab.spawn([*launcher, find_arducopter("ardupilot"), *options], pass_fds=[theirs.fileno()])
        ours.recv(16)
    if Path(f"/proc/{sitl.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
        pytest.skip("network namespaces are not permitted here")
    lab.prefix = ["nsenter", "-t", sitl.pid, "-n", *(["-U", "--preserve-credentials"] if os.geteuid() else [])]
    if not os.geteuid():
        os.setpriority(os.PRIO_PROCESS, sitl.pid, -15)
    time.sleep(0.5)


def test_a_set_up_that_is_interrupted_after_a_reboot_puts_everything_back(lab):
    lab.serve("--autopilot", "ardupilot", "--wiped")
    setup = lab.start("setup", "--yes", "--backup", "wiped.parm").await_words("rebooting the autopilot.\nSaved")
    assert "the vehicle is as it was" in setup.press_ctrl_c().result(status=1)["error"]
    again = lab.start("setup", "--dry-run")
    assert {each["param"]: each["old"] for each in again.result()["changes"]}["FRAME_CLASS"] == 0
    assert "upload the script" in again.said


@pytest.mark.parametrize("weather", [{}, VIBRATION_AND_WIND], ids=["calm", "vibration and wind"])
def test_a_profile_fitted_to_ardupilots_own_y6_flies_a_route_on_it(lab, weather):
    start_with_its_own_physics(lab, weather)
    lab.site["links"] |= {"autopilot": "tcp:127.0.0.1:5760", "serial_port": 0}
    lab.site["pose"] = {"source": "sitl", "delay_s": 0.005, "placement": {"origin_m": [-1.5, -1.8, 0]}}
    guess = {"frame": "Y6A", "mass_kg": 3.0, "rotor": {"max_thrust_n": 10, "coaxial_loss": 0}}
    (lab.folder / "guess.yaml").write_text(yaml.safe_dump(guess))
    changed = lab.start("setup", "--yes", "--profile", "guess.yaml", "--backup", "wiped.parm").result()["changes"]
    assert lab.start("check", "tcp:127.0.0.1:5760", "--profile", "guess.yaml").result()["ok"]
    first = lab.start("fly", "--square", "--arm", "--output", "velocity", "--profile", "guess.yaml").result()
    fit = lab.start("fit", first["logs"][0], "-o", "fitted.yaml").result()
    assert fit["hover_share"] == pytest.approx(0.39, abs=0.02)  # hoverThrOut in ArduPilot's SIM_Frame.h
    (fetched,) = lab.start("fetch-logs").result()["logs"]
    assert (lab.folder / "logs" / "00000001.BIN").read_bytes().startswith((lab.folder / fetched).read_bytes()[:500_000])

    changes = lab.start("setup", "--yes", "--gains", "--profile", "fitted.yaml").result()["changes"]
    assert "ATC_RAT_RLL_P" in [each["param"] for each in changes]
    flight = lab.start("fly", lab.table, "--arm", "--profile", "fitted.yaml").result()
    assert flight["outcome"] == "evacuated" and chatter_us(lab.folder / flight["logs"][0]) < 30

    restored = lab.start("setup", "--yes", "--restore", "wiped.parm").result()["changes"]
    now = {each["param"]: each["new"] for each in restored}
    assert [now[each["param"]] for each in changed] == pytest.approx([each["old"] for each in changed])
