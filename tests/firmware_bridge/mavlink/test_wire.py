import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v10 import ardupilotmega as version_1

from firmware_bridge.mavlink._wire import frame_length, payload_of, reframe, sender_of
from firmware_bridge.mavlink.messages import Outbox, Parser, TextJoiner, decode, mavlink


def packed(message, dialect=mavlink, key=None):
    sender = dialect.MAVLink(None, 7, 9)
    if key:
        sender.signing.secret_key, sender.signing.sign_outgoing = key, True
    return bytes(message.pack(sender))


def random_frame(chance):
    """Any message of the dialect with any payload, framed by pymavlink."""
    kind = chance.choice(list(mavlink.mavlink_map.values()))
    payload = chance.randbytes(chance.randint(1, kind.unpacker.size)).ljust(kind.unpacker.size, b"\0")
    return bytes(mavlink.MAVLink_message(kind.id, "")._pack(mavlink.MAVLink(None, 7, 9), kind.crc_extra, payload))


FRAMES = st.one_of(
    st.randoms(use_true_random=False).map(lambda chance: random_frame(random.Random(chance.random()))),
    st.just(packed(version_1.MAVLink_heartbeat_message(1, 2, 3, 4, 5, 3), version_1)),
    st.just(packed(mavlink.MAVLink_timesync_message(0, 5), key=b"k" * 32)),
)
NOISE = st.one_of(st.binary(max_size=40), st.lists(st.sampled_from(b"\xfd\xfe\x00\x01\xff")).map(bytes))
CUT = st.tuples(FRAMES, st.integers(1, 30)).map(lambda pair: pair[0][: -pair[1]])


def found_by_pymavlink(data):
    """Tries pymavlink's decoder at every byte, since its own stream parser skips frames that follow a false start."""
    frames, at = [], 0
    while at + 8 <= len(data):
        length = {0xFE: 8, 0xFD: 12 + 13 * data[at + 2]}.get(data[at], 0) + data[at + 1]
        with contextlib.suppress(mavlink.MAVError):
            if data[at] in (0xFD, 0xFE) and length <= 280 and decode(data[at : at + length]).get_msgId() >= 0:
                frames.append(data[at : at + length])
                at += length - 1
        at += 1
    return frames


@settings(max_examples=300)
@given(st.lists(st.one_of(FRAMES, NOISE, CUT), max_size=25), st.integers(1, 3000))
def test_it_finds_what_pymavlink_finds_in_any_bytes_however_they_are_split(parts, chunk):
    data, parser = b"".join(parts) + bytes(300), Parser()
    found = [each for at in range(0, len(data), chunk) for each in parser.frames(data[at : at + chunk])]
    assert [frame for *_, frame in found] == found_by_pymavlink(data)
    for message_id, system, component, frame in found:
        message = decode(frame)
        assert (message_id, system, component) == (
            message.get_msgId(),
            message.get_srcSystem(),
            message.get_srcComponent(),
        )


def test_a_long_stream_crosses_the_window_intact():
    chance = random.Random(0)
    frames = [random_frame(chance) for _ in range(3000)]
    assert [frame for *_, frame in Parser().frames(b"".join(frames))] == frames


def test_it_frames_every_message_as_pymavlink_does():
    chance = random.Random(1)
    for _ in range(1000):
        frame, outbox = random_frame(chance), Outbox(7, 9)
        outbox.send_payload(int.from_bytes(frame[7:10], "little"), frame[10:-2] + bytes(3))
        assert outbox.take() == frame


def test_a_full_buffer_drops_whole_frames_and_counts_them():
    outbox = Outbox(1, 1)
    for _ in range(3000):
        outbox.send_payload(mavlink.MAVLINK_MSG_ID_ENCAPSULATED_DATA, b"x" * 255)
    parser = Parser()
    assert len(parser.frames(outbox.take())) + outbox.overflows == 3000 and outbox.overflows
    assert parser.skipped_bytes == 0


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1, max_size=250))
def test_text_of_any_length_is_joined_again(text):
    outbox, joiner = Outbox(1, 1), TextJoiner()
    outbox.text(text)
    assert [joiner.whole(decode(frame)) for *_, frame in Parser().frames(outbox.take())][-1] == text


@given(FRAMES)
def test_a_frame_of_any_version_is_taken_apart_and_reframed(frame):
    message, plain = decode(frame), reframe(frame, for_signing=False)
    assert frame_length(b"x" + frame, 1) == len(frame) and sender_of(frame) == (7, 9)
    assert payload_of(frame, 300) == plain[10:-2].ljust(300, b"\0") and len(plain) == 12 + frame[1]
    assert (str(decode(plain)), decode(plain).get_seq()) == (str(message), message.get_seq())


@given(CUT)
def test_a_frame_that_was_cut_is_not_read_past_its_end(frame):
    with pytest.raises(ValueError, match="whole"):
        payload_of(frame)
