import contextlib
import itertools
import math
import os
import socket
import struct
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from firmware_bridge.mavlink.links import wait
from firmware_bridge.pose_sources import PoseSource, Reading, open_poses
from firmware_bridge.pose_sources.carry import ImuSample, judge_carry
from firmware_bridge.pose_sources.natnet import parse_frame, parse_server_info
from firmware_bridge.pose_sources.placement import fit_placement
from firmware_bridge.pose_sources.scale import Passage
from firmware_bridge.pose_sources.transform import Transform
from firmware_bridge.pose_sources.tum import parse_tum
from params.errors import BadInput, Refused
from params.site import PoseSettings

LEVEL = (1, 0, 0, 0)
UNIT_VECTORS = {"forward": (1, 0, 0), "back": (-1, 0, 0), "left": (0, 1, 0), "right": (0, -1, 0)}
UNIT_VECTORS |= {"up": (0, 0, 1), "down": (0, 0, -1)}
ALL_AXES = [
    " ".join(words)
    for words in itertools.permutations(UNIT_VECTORS, 3)
    if np.linalg.det([UNIT_VECTORS[word] for word in words])
]


def transform(**settings):
    return Transform(PoseSource(PoseSettings(**settings)))


def as_the_source_sees(position, attitude, axes="forward left up", mounting_deg=(0, 0, 0)):
    into = np.array([UNIT_VECTORS[word] for word in axes.split()], dtype=float)
    sensor = attitude * Rotation.from_euler("xyz", mounting_deg, degrees=True)
    return position @ into.T, Rotation.from_matrix(into @ sensor.as_matrix() @ into.T).as_quat(scalar_first=True)


def collect(poses, count, each_time=lambda: None):
    found, deadline = [], time.monotonic() + 3
    while len(found) < count and time.monotonic() < deadline:
        found += poses.read(time.monotonic())
        each_time()
        wait([poses], 0.02)
    return found


@given(st.sampled_from(ALL_AXES), st.integers(0, 2**32 - 1))
def test_any_axes_mounting_and_placement_are_undone(axes, seed):
    random = np.random.default_rng(seed)
    position, offset, origin = random.normal(size=(3, 3))
    attitude, mounting, yaw = Rotation.random(rng=random), random.uniform(-180, 180, 3), random.uniform(-180, 180)
    unplace = Rotation.from_euler("z", -yaw, degrees=True)
    seen, quaternion = as_the_source_sees(
        unplace.apply(position + attitude.apply(offset) - origin), unplace * attitude, axes, mounting
    )
    pose = transform(
        axes=axes,
        unit="mm",
        mounting={"rotation_deg": tuple(mounting), "offset_m": tuple(offset)},
        placement={"yaw_deg": yaw, "origin_m": tuple(origin)},
    ).pose(Reading(seen * 1000, quaternion), 5.0)
    assert pose.position_m == pytest.approx(position)
    assert Rotation.from_quat(pose.quaternion_wxyz, scalar_first=True).approx_equal(attitude)


def test_capture_times_show_a_held_up_repeated_or_restarted_stream():
    clock = transform(delay_s=0.03)
    assert clock.pose(Reading((0, 0, 0), LEVEL, 100.0), 5.0).time_s == pytest.approx(4.97)
    assert clock.pose(Reading((0, 0, 0), LEVEL, 100.1), 6.1).time_s == pytest.approx(5.07, abs=1e-3)
    assert clock.pose(Reading((0, 0, 0), LEVEL, 100.1), 6.2) is None
    restarted = clock.pose(Reading((0, 0, 0), LEVEL, 0.0), 7.0)
    assert (restarted.time_s, restarted.reset_counter) == (pytest.approx(6.97), 1)


@pytest.mark.parametrize(
    "reading", [Reading((0, 0, 0), (0, 0, 0, 0)), Reading((math.nan, 0, 0), LEVEL), Reading((0, 0, 0), LEVEL, math.inf)]
)
def test_what_is_no_pose_is_dropped(reading):
    assert transform().pose(reading, 1.0) is None


def test_real_natnet_packets(shared_data):
    def packet(name):
        return (shared_data / "natnet" / f"{name}_v3.bin").read_bytes()

    assert parse_server_info(packet("serverinfo_packet")) == ((3, 0), 1511, socket.inet_aton("239.255.42.99"))
    body = parse_frame(packet("mocapframe_packet"), (3, 0))[2]
    assert body.position == pytest.approx((0.174447, 1.447131, -0.734304), abs=1e-6)
    assert body.quaternion_wxyz == pytest.approx((-0.857358, -0.054594, 0.509948, 0.043704), abs=1e-6)
    assert body.time_s == pytest.approx(162734 / 120)
    occluded = parse_frame(packet("mocapframe_packet_occluded"), (3, 0))[7]
    assert occluded.position == pytest.approx((-0.154132, 0.282945, 0.470664), abs=1e-6)


def natnet_41_frame(time_s, body, tracked=True):
    def section(count, content):
        return struct.pack("<II", count, len(content)) + content

    content = struct.pack("<I", 1) + section(1, b"all\0" + struct.pack("<I", 1) + bytes(12)) + section(0, b"")
    content += section(1, struct.pack("<i8fH", body, 1, 2, 3, 0, 0, 0, 1, 0, tracked)) + section(0, b"") * 5
    content += bytes(8) + struct.pack("<d", time_s) + bytes(38)
    return struct.pack("<HH", 7, len(content)) + content


@given(st.integers(4, 150), st.binary(min_size=1, max_size=4))
def test_a_damaged_natnet_frame_raises_only_what_the_source_expects(at, damage):
    frame = natnet_41_frame(1.0, 3)
    with contextlib.suppress(ValueError, struct.error):
        assert len(parse_frame(frame[:at] + damage + frame[at + len(damage) :], (4, 1))) <= 4


def test_natnet_greets_motive_and_says_why_there_is_no_pose():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as motive:
        motive.bind(("127.0.0.1", 0))
        motive.settimeout(3)
        with open_poses(PoseSettings(source="natnet", address=f"127.0.0.1:{motive.getsockname()[1]}", body=3)) as poses:

            def after(*packets):
                for packet in packets:
                    motive.sendto(packet, client)
                time.sleep(0.02)
                return poses.read(0.5)

            assert poses.read(0.0) == [] and "does not answer" in poses.silence()
            client = motive.recvfrom(999)[1]
            info = struct.pack("<HH256s8B8xH?4s", 1, 279, b"Motive", 3, 1, 0, 0, 4, 1, 0, 0, 1511, False, b"")
            assert after(info, b"\7", natnet_41_frame(1.0, 9)) == [] and "[9]" in poses.silence()
            assert after(natnet_41_frame(1.1, 3, tracked=False)) == [] and "not tracking" in poses.silence()
            assert after(natnet_41_frame(1.2, 3))[0].position_m == pytest.approx((1, -3, 2))


@pytest.mark.parametrize("kind", ["odometry", "vision", "mocap"])
def test_mavlink_poses_are_turned_from_ned_into_the_building_frame(kind):
    sender, yaw = mavlink.MAVLink(None, 1, 197), math.radians(30)
    attitude, unknown = [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)], [0] * 21
    message = {
        "odometry": sender.odometry_encode(9, 20, 12, 1, 2, -3, attitude, *[0] * 6, unknown, unknown, 4),
        "vision": sender.vision_position_estimate_encode(9, 1, 2, -3, 0, 0, yaw, unknown, 4),
        "mocap": sender.att_pos_mocap_encode(9, attitude, 1, 2, -3),
    }[kind]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as camera:
        camera.bind(("127.0.0.1", 0))
        camera.settimeout(3)
        with open_poses(PoseSettings(address=f"udpout:127.0.0.1:{camera.getsockname()[1]}")) as poses:
            poses.read(0.0)
            camera.sendto(message.pack(sender), camera.recvfrom(999)[1])
            (pose,) = collect(poses, 1)
    assert pose.position_m == pytest.approx((2, 1, 3))
    assert Rotation.from_quat(pose.quaternion_wxyz, scalar_first=True).as_euler("xyz", degrees=True) == pytest.approx(
        (0, 0, 60), abs=1e-4
    )
    assert pose.reset_counter == (0 if kind == "mocap" else 4)


def test_a_real_tum_file_keeps_its_times_and_quaternion_order(shared_data):
    text = (shared_data / "trajectories" / "vio_mono_V2_01_first20s.tum.txt").read_text()
    readings = list(parse_tum(text.splitlines(), "file"))
    assert len(readings) == 401 and readings[0].quaternion_wxyz == LEVEL
    assert readings[1].time_s - readings[0].time_s == pytest.approx(0.05, abs=1e-6)


def test_a_tum_file_is_a_recording_and_a_pipe_is_live(tmp_path):
    lines = "Flight 3\ntime,x,y,z,qx,qy,qz,qw\n10.0,1,2,3,0,0,0,1\n\n10.1;4;5;6;0;0;0;1\n"
    (tmp_path / "file").write_text(lines)
    os.mkfifo(tmp_path / "pipe")
    writer = os.open(tmp_path / "pipe", os.O_RDWR)
    os.write(writer, lines.encode())
    for name in ("file", "pipe"):
        with open_poses(PoseSettings(source="tum", address=str(tmp_path / name))) as poses:
            assert [pose.position_m for pose in collect(poses, 2)] == [(1, 2, 3), (4, 5, 6)]
            assert poses.source.is_live == (name == "pipe")
    os.close(writer)
    with pytest.raises(BadInput, match="line 1"):
        list(parse_tum(["10,5 1,5 2 3 0 0 0 1"], "file"))


@pytest.mark.parametrize(
    "text",
    [
        "# timestamp tx ty tz qw qx qy qz\n9 1 2 3 0.8 0 0 0.6",
        "qx;qy;qz;qw;Time [s];X;Y;Z;note\n0;0;0.6;0.8;9;1;2;3;fine",
        "Run 4\nt,x,y,z,q_x,q_y,q_z,q_w\n[s],[m],[m],[m]\n9,1,2,3,0,0,0.6,0.8",
    ],
)
def test_named_columns_are_read_by_name(text):
    assert list(parse_tum(text.splitlines(), "file")) == [Reading((1, 2, 3), (0.8, 0, 0, 0.6), 9)]


def test_columns_in_an_unknown_order_are_refused():
    with pytest.raises(BadInput, match="name the columns"):
        list(parse_tum(["sec north east down qw qx qy qz", "9 1 2 3 1 0 0 0"], "file"))


def test_a_source_of_the_users_own_may_fail_without_ending_the_process(tmp_path):
    (tmp_path / "own.py").write_text(
        "from firmware_bridge.pose_sources import Reading, WaitingSource\n"
        "class Own(WaitingSource):\n"
        "    unit = 'cm'\n"
        "    def readings(self):\n"
        "        yield Reading((100, 0, 0), (1, 0, 0, 0))\n"
        "        raise OSError('unplugged')\n"
    )
    with open_poses(PoseSettings(source=f"{tmp_path}/own.py:Own")) as poses:
        assert collect(poses, 1)[0].position_m == (1, 0, 0)
        time.sleep(0.05)
        assert "unplugged" in poses.silence()
    with pytest.raises(BadInput, match="Other"), open_poses(PoseSettings(source=f"{tmp_path}/own.py:Other")):
        pass


POINTS = np.array([(1, 1, 0), (5, 1, 0), (1, 4, 0), (4, 5, 0)], dtype=float)
DOOR = Passage(clearance_m=0.12, distance_m=10)


@given(st.floats(-179, 179), st.integers(0, 2**32 - 1))
def test_the_placement_is_found_from_a_few_points(yaw, seed):
    random = np.random.default_rng(seed)
    origin = random.uniform(-20, 20, 3)
    measured = Rotation.from_euler("z", -yaw, degrees=True).apply(POINTS - origin) + random.normal(0, 0.002, (4, 3))
    placed = transform(placement=fit_placement(measured, POINTS, DOOR).placement)
    assert placed.pose(Reading(measured[0], LEVEL), 0).position_m == pytest.approx(POINTS[0], abs=0.01)


@pytest.mark.parametrize(
    ("measured", "cause"),
    [
        (POINTS * 1000, "unit"),
        (POINTS * 1.02, "2.00% too long.*allows 0.60%"),
        (POINTS * 0.9, "too short"),
        (POINTS * (1, -1, 1), "mirror"),
        (POINTS[:, [0, 2, 1]], "up"),
        (POINTS + np.outer([0, 1, 0, 0], [0.2, 0.2, 0]), "point 2"),
    ],
)
def test_a_placement_that_does_not_fit_names_the_cause(measured, cause):
    with pytest.raises(Refused, match=cause):
        fit_placement(measured, POINTS, DOOR)


def test_the_same_scale_will_do_for_a_near_or_wide_passage():
    for passage in (Passage(0.12, 2), Passage(0.6, 10)):
        assert fit_placement(POINTS * 1.02, POINTS, passage).scale == pytest.approx(1.02)


def carry(settings=None, *, seen_s=20, late_s=0.03, scale=1.0, vigour=1.0, change=lambda p, q: (p, q), seed=0, **truth):
    """Twenty seconds of a hand's movement, seen by a noisy source and a biased IMU."""
    random, settings = np.random.default_rng(seed), PoseSettings(**settings or {})
    rates, phases = random.uniform(2.5, 6, (2, 6)), random.uniform(0, 6, (2, 6))

    def motion(times):
        waves = vigour * np.sin(times[:, None, None] * rates + phases).sum(axis=1)
        return 0.1 * waves[:, :3] + 1, Rotation.from_euler("xyz", 0.25 * waves[:, 3:] + (0, 0, 2))

    times, h = np.arange(0, 20, 0.01), 1e-3
    (before, turned_before), (now, attitude), (after, turned_after) = (motion(times + dt) for dt in (-h, 0, h))
    gyro = (turned_before.inv() * turned_after).as_rotvec() / (2 * h) + 0.01
    force = attitude.inv().apply((before - 2 * now + after) / h**2 + (0, 0, 9.81)) + random.normal(0.1, 0.05, now.shape)
    times_seen = np.arange(0, seen_s, 0.025)
    position, attitude = motion(times_seen)
    attitude = attitude * Rotation.from_rotvec(random.normal(0, 0.009, position.shape))
    seen = change(*as_the_source_sees((position + random.normal(0, 0.01, position.shape)) * scale, attitude, **truth))
    placed = Transform(PoseSource(settings))
    poses = [placed.pose(Reading(p, q), t + late_s) for t, p, q in zip(times_seen, *seen, strict=True)]
    return judge_carry(poses, list(map(ImuSample, times, gyro, force)), settings, DOOR)


@pytest.mark.parametrize("seed", range(3))
def test_a_right_feed_passes_the_carry_test(seed):
    assert carry({"axes": "forward up right"}, axes="forward up right", seed=seed).problems == []


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"mounting_deg": (0, 0, 90)}, "turned by 90"),
        ({"mounting_deg": (0, 0, 180)}, "turned by 180"),
        ({"scale": 1000}, "pose.unit"),
        ({"scale": 1.08}, "too long"),
        ({"scale": 0.92}, "too short"),
        ({"late_s": 0.1}, "pose.delay_s to 0.1"),
        ({"late_s": 0.6}, "too late"),
        ({"axes": "forward right up"}, "mirrored"),
        ({"axes": "forward up right"}, "calls left is really up"),
        ({"axes": "forward right down"}, "calls down is really up"),
        ({"change": lambda p, q: (p[:, [1, 0, 2]], q)}, "mirrored"),
        ({"change": lambda p, q: (p[:, [1, 0, 2]] * (1, -1, 1), q)}, "swapped"),
    ],
)
def test_the_carry_test_names_each_mistake(mistake, words):
    (problem,) = carry(**mistake).problems
    assert words in problem


def test_the_mounting_that_the_carry_test_gives_is_the_true_one():
    result = carry({"mounting": {"rotation_deg": (0, 40, 10)}}, mounting_deg=(20, -30, 100))
    assert result.mounting_deg == pytest.approx((20, -30, 100), abs=1)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"seen_s": 12}, "pose was lost"),
        ({"vigour": 0.02}, "too little"),
        ({"change": lambda p, q: (p * 0, q)}, "accelerometer"),
        ({"change": lambda p, q: (p, q * 0 + LEVEL)}, "gyro"),
    ],
)
def test_the_carry_test_gives_no_verdict_on_what_it_cannot_explain(mistake, words):
    with pytest.raises(Refused, match=words):
        carry(**mistake)
