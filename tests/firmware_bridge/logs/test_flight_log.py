import io
import random
from pathlib import Path

import pytest
from pymavlink import mavutil

from firmware_bridge.logs.flight_log import Channel, FlightLog, Note, pose_of, read_log
from hil.flight import Flight, Setup
from params.errors import BadInput
from params.profile import Profile
from planner.guidance import patterns

SETUP, PLAN = Setup(profile=Profile(name="Å <b>")), random.Random(0).randbytes(1000)


@pytest.fixture(scope="module")
def content():
    sink = io.BytesIO()
    Flight(
        SETUP, patterns.hover(SETUP.site, 1), log=FlightLog(sink, SETUP.profile, SETUP.site, PLAN, 1_700_000_000)
    ).run()
    return sink.getvalue()


def stored(tmp_path, data):
    (tmp_path / "flight.tlog").write_bytes(data)
    return tmp_path / "flight.tlog"


def test_a_log_opens_alone_and_pymavlink_reads_the_same_records(content, tmp_path):
    log = read_log(stored(tmp_path, content))
    assert (log.profile, log.site, log.plan) == (SETUP.profile, SETUP.site, PLAN)
    ours = list(log.records())
    reader = mavutil.mavlogfile(str(tmp_path / "flight.tlog"))
    theirs = list(iter(reader.recv_msg, None))[-len(ours) :]
    reader.close()
    assert [bytes(message.get_msgbuf()) for message in theirs] == [record.frame for record in ours]
    assert theirs[-1]._timestamp == pytest.approx(1_700_000_000 + ours[-1].time_s, abs=1e-5)
    assert {record.channel for record in ours} == set(Channel)


def test_a_log_cut_anywhere_opens_up_to_the_cut_or_says_why_not(content, tmp_path):
    log = read_log(stored(tmp_path, content))
    whole = list(log.records())
    for cut in (0, 5, 200, log.body_start - 1):
        with pytest.raises(BadInput, match=r"not a y6evac flight log|ends inside its header"):
            read_log(stored(tmp_path, content[:cut]))
    for cut in random.Random(0).sample(range(log.body_start, 100_000), 10):
        part = list(read_log(stored(tmp_path, content[:cut] + bytes(cut % 2 * 4096))).records())
        assert part == whole[: len(part)] and log.body_start + sum(8 + len(each.frame) for each in part) > cut - 290


def test_format_1_still_opens():
    log = read_log(Path(__file__).parent / "data" / "format-1.tlog")
    poses = [
        pose_of(each.note[1]) for each in log.records() if each.channel == Channel.NOTE and each.note[0] == Note.POSE
    ]
    assert (log.profile.mass_kg, log.site.output, log.plan) == (1.8, "motors", b"plan")
    assert len(poses) == 19 and poses[0].position_m == pytest.approx((0, 0, 0), abs=0.05)
