"""One set of expectations for both autopilots, spoken in plain pymavlink with no companion in between."""

import math

import numpy as np
import pytest

from firmware_bridge.frames import attitude_to_ned, euler_angles, to_ned
from firmware_bridge.mavlink.messages import GUIDED, LAND, LOITER, mavlink
from hil.autopilots.start import start_autopilot
from hil.sensors.pose import PoseSensor
from hil.vehicle._plant import Plant
from hil.vehicle._space import Space
from hil.world import World
from params.profile import Profile
from params.site import Site

ACCEPTED = mavlink.MAV_RESULT_ACCEPTED
ARM, TAKE_OFF = mavlink.MAV_CMD_COMPONENT_ARM_DISARM, mavlink.MAV_CMD_NAV_TAKEOFF
MARKED_US = [1560, 1670, 1561, 1671, 1562, 1672]  # near a hover, and unlike anything that the mixer gives


class Bench:
    def __init__(self, kind, parameters, world=None, site=None):
        self.plant = Plant(Profile(), world or World.preset("lab"), Space(), (0, 0, 0))
        self.autopilot = start_autopilot(kind, self.plant, Profile(), site or Site(), parameters)
        self.sensor, self.link = PoseSensor(self.plant, World()), mavlink.MAVLink(self, 1, 191)
        self.link.robust_parsing = True  # at boot, ArduPilot writes a few bytes for a radio's bootloader
        self.outgoing, self.heard, self.last, self.feeds_poses = b"", [], {}, True

    def write(self, data):
        self.outgoing += data

    def run(self, seconds, each_tick=lambda: None, until=lambda: False):
        """Returns what was heard meanwhile."""
        first, end_s = len(self.heard), self.plant.time_s + seconds - 1e-6
        while self.plant.time_s < end_s and not until():
            tick = round(self.plant.time_s / 0.005)
            if tick % 40 == 0:
                self.link.heartbeat_send(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0)
            for pose in self.sensor.step(self.plant.time_s, self.plant.time_s):
                if self.feeds_poses:
                    angles = euler_angles(attitude_to_ned(pose.quaternion_wxyz))
                    self.link.vision_position_estimate_send(round(pose.time_s * 1e6), *to_ned(pose.position_m), *angles)
            each_tick()
            for _ in range(round(0.005 / self.autopilot.period_s)):
                sent, self.outgoing = self.outgoing, b""
                for message in self.link.parse_buffer(self.autopilot.exchange(sent)) or ():
                    self.heard.append(message)
                    self.last[message.get_type()] = message
        return self.heard[first:]

    def command(self, command, *parameters):
        self.last.pop("COMMAND_ACK", None)
        self.link.command_long_send(1, 1, command, 0, *parameters, *[0] * (7 - len(parameters)))
        self.run(1, until=lambda: "COMMAND_ACK" in self.last)
        return self.last["COMMAND_ACK"].result

    def stream(self, name, interval_us):
        return self.command(
            mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mavlink, f"MAVLINK_MSG_ID_{name}"), interval_us
        )

    def boot(self):
        self.run(30, until=lambda: getattr(self.last.get("HEARTBEAT"), "system_status", 0) >= mavlink.MAV_STATE_STANDBY)
        assert self.command(mavlink.MAV_CMD_DO_SET_MODE, 1, GUIDED) == ACCEPTED
        assert self.stream("SERVO_OUTPUT_RAW", 5000) == ACCEPTED
        return self

    def arm(self):
        for _ in range(40):
            self.link.set_gps_global_origin_send(1, 100_000_000, -300_000_000, 0)
            self.run(1, self.keep_alive if not self.plant.powered else lambda: None)
            if self.command(ARM, 1) == ACCEPTED:
                return self
        raise AssertionError(self.texts)

    def take_off(self):
        assert self.command(TAKE_OFF, 0, 0, 0, 0, 0, 0, 1.5) == ACCEPTED
        self.run(8, self.keep_alive)
        assert self.height_m == pytest.approx(1.5, abs=0.1)
        return self

    def to_script(self, group, outputs_us=MARKED_US):
        stamp_us = self.last["SERVO_OUTPUT_RAW"].time_usec // 1000 * 1000 if "SERVO_OUTPUT_RAW" in self.last else 0
        self.link.set_actuator_control_target_send(stamp_us, group, 1, 1, [us / 1000 - 1 for us in outputs_us] + [0, 0])

    def keep_alive(self):
        self.to_script(3)

    def driven_ticks(self, seconds, each_tick):
        self.autopilot.script_in_step = True
        heard = [message for message in self.run(seconds, each_tick) if message.get_type() == "SERVO_OUTPUT_RAW"]
        return sum([getattr(each, f"servo{motor}_raw") for motor in range(1, 7)] == MARKED_US for each in heard)

    def attitude(self, thrust, mask=7):
        self.keep_alive()
        self.link.set_attitude_target_send(0, 1, 1, mask, [1, 0, 0, 0], 0, 0, 0, thrust)

    @property
    def height_m(self):
        return self.plant.position_m[2]

    @property
    def mode(self):
        return self.last["HEARTBEAT"].custom_mode

    @property
    def texts(self):
        return [message.text for message in self.heard if message.get_type() == "STATUSTEXT"]


@pytest.fixture(params=["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])
def bench(request):
    def start(world=None, site=None, **parameters):
        made = Bench(request.param, parameters, world, site)
        request.addfinalizer(made.autopilot.close)
        return made.boot()

    return start


def test_rates_echoes_and_parameters(bench):
    autopilot = bench()
    assert autopilot.stream("ATTITUDE_QUATERNION", 2500) == mavlink.MAV_RESULT_DENIED
    assert autopilot.stream("ATTITUDE_QUATERNION", 5000) == ACCEPTED
    autopilot.link.timesync_send(0, 12345)
    for name in (b"GUID_OPTIONS", b"NO_SUCH_NAME"):
        autopilot.link.param_request_read_send(1, 1, name, -1)
    heard = autopilot.run(2)
    assert sum(each.get_type() == "ATTITUDE_QUATERNION" for each in heard) == pytest.approx(400, abs=3)
    assert any(each.get_type() == "TIMESYNC" and each.ts1 == 12345 and each.tc1 > 0 for each in heard)
    values = {each.param_id: each.param_value for each in heard if each.get_type() == "PARAM_VALUE"}
    assert values["GUID_OPTIONS"] == 8 and "NO_SUCH_NAME" not in values


def test_it_arms_only_with_poses_and_an_origin_and_lifts_only_on_take_off(bench):
    autopilot = bench()
    autopilot.run(25)
    assert autopilot.command(ARM, 1) != ACCEPTED  # no origin
    autopilot.link.set_gps_global_origin_send(1, 100_000_000, -300_000_000, 0)
    autopilot.feeds_poses = False
    autopilot.run(1)
    assert autopilot.command(ARM, 1) != ACCEPTED and autopilot.command(TAKE_OFF, 0, 0, 0, 0, 0, 0, 1) != ACCEPTED
    autopilot.run(0.5)
    assert any("VisOdom: not healthy" in text for text in autopilot.texts)
    autopilot.feeds_poses = True
    autopilot.arm()

    def climb():
        autopilot.keep_alive()
        autopilot.link.set_position_target_local_ned_send(0, 1, 1, 1, 1479, 0, 0, 0, 0, 0, -0.5, 0, 0, 0, 0, 0)

    autopilot.run(4, climb)
    assert not autopilot.plant.has_flown
    autopilot.take_off()
    assert autopilot.command(ARM, 0) != ACCEPTED
    assert autopilot.command(mavlink.MAV_CMD_DO_SET_MODE, 1, LAND) == ACCEPTED
    autopilot.run(10, until=lambda: not autopilot.plant.powered)
    assert autopilot.plant.on_floor and not autopilot.plant.powered


@pytest.mark.parametrize(("options", "mask", "climbs"), [(8, 7, True), (0, 7, False), (8, 3, False)])
def test_half_thrust_climbs_only_when_thrust_is_thrust_and_the_mask_is_accepted(bench, options, mask, climbs):
    autopilot = bench(GUID_OPTIONS=options).arm().take_off()
    autopilot.run(1.5, lambda: autopilot.attitude(0.5, mask))
    assert autopilot.height_m > 3 if climbs else autopilot.height_m == pytest.approx(1.5, abs=0.2)


def test_the_script_drives_the_motors_hands_them_back_and_lands_on_silence(bench):
    autopilot = bench().arm()
    assert autopilot.driven_ticks(0.2, lambda: autopilot.to_script(0)) == 0  # not spooled up
    autopilot.take_off()

    def damaged():
        autopilot.to_script(0)
        autopilot.outgoing = autopilot.outgoing[:-1] + bytes([autopilot.outgoing[-1] ^ 1])

    def from_a_stranger():
        autopilot.link.srcComponent = 190
        autopilot.to_script(0)
        autopilot.link.srcComponent = 191

    for bad in (damaged, from_a_stranger, lambda: autopilot.to_script(0, [*MARKED_US[:5], math.nan])):
        assert autopilot.driven_ticks(0.1, bad) == 0
        autopilot.run(0.05, autopilot.keep_alive)
    assert autopilot.driven_ticks(0.2, lambda: autopilot.to_script(0)) >= 34
    assert 1 <= autopilot.driven_ticks(0.15, lambda: None) <= 6 and autopilot.mode == GUIDED
    autopilot.run(0.15)
    assert autopilot.mode == LAND and any("companion silent" in text for text in autopilot.texts)
    assert autopilot.driven_ticks(0.1, lambda: autopilot.to_script(0)) == 0


def test_the_script_leaves_a_pilot_alone(bench):
    autopilot = bench().arm().take_off()
    autopilot.autopilot.pilot(descending=False)
    autopilot.run(0.5, autopilot.keep_alive)
    assert autopilot.driven_ticks(0.1, lambda: autopilot.to_script(0)) == 0
    autopilot.run(2)
    assert autopilot.mode == LOITER and autopilot.height_m == pytest.approx(1.5, abs=0.2)


@pytest.mark.ardupilot
@pytest.mark.parametrize("bench", ["ardupilot"], indirect=True)
def test_the_emergency_stop_beats_the_script(bench):
    autopilot = bench().arm().take_off()
    assert autopilot.driven_ticks(0.1, lambda: autopilot.to_script(0))
    autopilot.link.command_long_send(1, 1, mavlink.MAV_CMD_DO_AUX_FUNCTION, 0, 31, 2, 0, 0, 0, 0, 0)
    assert autopilot.driven_ticks(0.1, lambda: autopilot.to_script(0)) <= 7
    assert not autopilot.plant.powered


def test_a_hover_with_trim_vibration_slow_read_back_and_a_rangefinder(bench):
    rough = {"trim_deg": 4, "vibration_mps2": 5, "slow_read_back": True, "sag": 0.1, "battery_compensation": True}
    autopilot = bench(World.preset("lab", **rough), Site(rangefinder={}), INS_ACCEL_FILTER=20).arm().take_off()
    for name, interval_us in (("ATTITUDE_QUATERNION", 5000), ("HIGHRES_IMU", 5000), ("DISTANCE_SENSOR", 20_000)):
        assert autopilot.stream(name, interval_us) == ACCEPTED
    heard = autopilot.run(4, autopilot.keep_alive)

    def columns(name, *fields):
        return np.array([[getattr(each, field) for field in fields] for each in heard if each.get_type() == name])

    # The attitude is the airframe's, and the IMU is not turned.
    tilts = [euler_angles(tuple(row))[:2] for row in columns("ATTITUDE_QUATERNION", "q1", "q2", "q3", "q4")]
    assert np.degrees(np.abs(np.mean(tilts, axis=0))).max() < 1
    forces, (roll, pitch) = columns("HIGHRES_IMU", "xacc", "yacc"), autopilot.plant.trim_rad
    np.testing.assert_allclose(forces.mean(axis=0), (9.8 * pitch, -9.8 * roll), atol=0.15)
    assert 0.08 < forces.std(axis=0).mean() < 0.4  # two poles at 20 Hz leave a twentieth of a tone at 90
    outputs = columns("SERVO_OUTPUT_RAW", *(f"servo{motor}_raw" for motor in range(1, 7)))
    assert len(outputs) == pytest.approx(800, abs=3) and 70 <= np.diff(outputs, axis=0).any(axis=1).sum() <= 81
    ranges = columns("DISTANCE_SENSOR", "current_distance", "orientation", "max_distance")
    assert len(ranges) == pytest.approx(200, abs=3) and (ranges[:, 1:] == (25, 800)).all()
    assert ranges[:, 0].mean() == pytest.approx(100 * autopilot.height_m + 10, abs=4) and ranges[:, 0].std() > 0.5
