import io
import random
from itertools import islice, product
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


def test_replay_says_when_other_code_flew_a_log(content, tmp_path, y6evac):
    ours = y6evac("replay", stored(tmp_path, content), "--json").json
    assert ours["ok"] and not ours["other_code"]
    old = Path(__file__).parent / "data" / "format-1.tlog"
    assert "other code" in y6evac("replay", old).stdout and read_log(old).verdict is None


def test_a_verdict_is_read_whole_or_not_at_all(tmp_path):
    sink = io.BytesIO()
    FlightLog(sink, SETUP.profile, SETUP.site).note_verdict("crashed", reason := "Å" * 100)
    assert read_log(stored(tmp_path, sink.getvalue())).verdict == ("crashed", reason)
    assert read_log(stored(tmp_path, sink.getvalue()[:-5])).verdict is None


def test_format_1_still_opens():
    log = read_log(Path(__file__).parent / "data" / "format-1.tlog")
    poses = [
        pose_of(each.note[1]) for each in log.records() if each.channel == Channel.NOTE and each.note[0] == Note.POSE
    ]
    assert (log.profile.mass_kg, log.site.output, log.plan) == (1.8, "motors", b"plan")
    assert len(poses) == 19 and poses[0].position_m == pytest.approx((0, 0, 0), abs=0.05)


def flipped(content, at, bit=0):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def test_a_flipped_bit_costs_its_own_record_and_is_told(content, tmp_path):
    start = read_log(stored(tmp_path, content)).body_start
    content = content[
        : start + sum(8 + len(each.frame) for each in islice(read_log(tmp_path / "flight.tlog").records(), 400))
    ]
    log = read_log(stored(tmp_path, content))
    whole = list(log.records())
    assert not log.losses
    for number in (200, 399):
        at = start + sum(8 + len(each.frame) for each in whole[:number])
        # The stamp's last three bytes can be wrong and still in order, which nothing shows.
        for offset, bit in product([0, 1, 2, 3, 4, *range(8, 8 + len(whole[number].frame))], (2, 7)):
            log = read_log(stored(tmp_path, flipped(content, at + offset, bit)))
            assert list(log.records()) == whole[:number] + whole[number + 1 :] and len(log.losses) == 1


@pytest.mark.parametrize("filling", [bytes(4096), b"\xfd" * 4096, random.Random(1).randbytes(4096), b""], ids=range(4))
def test_a_bad_block_costs_only_the_records_in_it(content, tmp_path, filling):
    whole = list(read_log(stored(tmp_path, content[:200_000])).records())
    log = read_log(stored(tmp_path, content[:100_000] + filling + content[104_096:200_000]))
    part, (damage,) = list(log.records()), log.damage
    lost = set(whole) - set(part)
    assert set(part) < set(whole) and 4096 <= sum(8 + len(each.frame) for each in lost) < 4096 + 2 * 290
    assert all(damage.time_s <= each.time_s <= damage.until_s for each in lost)


@pytest.mark.parametrize(
    ("at", "settings", "plan"), [(2, True, True), (8, False, False), (200, False, False), (-20, True, False)]
)
def test_a_damaged_header_costs_no_record_of_the_flight(content, tmp_path, at, settings, plan):
    whole = read_log(stored(tmp_path, content[:50_000]))
    log = read_log(stored(tmp_path, flipped(content[:50_000], at % whole.body_start)))
    assert list(log.records()) == list(whole.records())
    assert (log.profile == SETUP.profile, log.plan == PLAN, "header" in log.losses[0]) == (settings, plan, not plan)


def test_each_command_says_what_was_lost(y6evac, tmp_path):
    assert y6evac("sim", "--start", "8,8", "--out", ".").returncode == 0
    content = (tmp_path / "sim.tlog").read_bytes()
    whole = y6evac("replay", "sim.tlog", "--json").json
    stored(tmp_path, content[: len(content) // 2] + bytes(500) + content[len(content) // 2 + 500 :])
    done = {command: y6evac(command, "flight.tlog", "--json") for command in ("replay", "fit", "report")}
    assert all("is damaged at" in each.stderr and "is damaged at" in each.json["lost"][0] for each in done.values())
    assert done["replay"].json["seconds"] == whole["seconds"] and not whole["lost"]
    assert done["report"].json["outcome"] == "evacuated" and "is damaged at" in (tmp_path / "flight.html").read_text()
