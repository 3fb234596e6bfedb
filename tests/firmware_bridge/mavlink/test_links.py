import contextlib
import hashlib
import os
import socket
import time
import tty

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from firmware_bridge.mavlink._wire import Parser
from firmware_bridge.mavlink.links import Role, Router, Signer, open_cable, open_ground, wait
from firmware_bridge.mavlink.signing import make_key, read_key, remembering_signer
from firmware_bridge.mavlink.transports import StreamPeer
from params.address import parse_address
from params.errors import BadInput

KEY = bytes(range(32))


def ping(number, *, key=None, old=False):
    """A frame made, and perhaps signed, by pymavlink."""
    sender = mavlink.MAVLink(None, 254, 190)
    if key:
        sender.signing.secret_key, sender.signing.sign_outgoing = key, True
        sender.signing.timestamp = int((time.time() - 1420070400) * 1e5) + 1000 + number
    return sender.ping_encode(0xFDFE, number, 1, 1).pack(sender, force_mavlink1=old)


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def carries(sender, receiver, frame):
    """Whether `frame`, sent again and again, gets through."""
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        sender.read()
        sender.write(frame)
        wait([receiver], 0.02)
        if frame in receiver.read():
            return True
    return False


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/dev/ttyAMA0", ("serial", "/dev/ttyAMA0", 921600)),
        ("/dev/ttyUSB0,57600", ("serial", "/dev/ttyUSB0", 57600)),
        ("serial:///dev/ttyUSB0:57600", ("serial", "/dev/ttyUSB0", 57600)),
        ("/dev/serial/by-path/usb-0:1.2:1.0", ("serial", "/dev/serial/by-path/usb-0:1.2:1.0", 921600)),
        ("serial:cable", ("serial", "cable", 921600)),
        ("udp:14550", ("udpin", "127.0.0.1", 14550)),
        (" UDPIN://:14550", ("udpin", "127.0.0.1", 14550)),
        ("tcpout://pi.local:5760", ("tcp", "pi.local", 5760)),
    ],
)
def test_addresses(text, expected):
    assert parse_address(text) == expected == parse_address(str(parse_address(text)))


@pytest.mark.parametrize("text", ["", "udp:host", "tcp:1.2.3.4:99999", "http://x:80", "run.elf"])
def test_other_text_is_no_address(text):
    with pytest.raises(BadInput, match="not an address"):
        open_cable(text, None)


def test_an_ordinary_file_is_not_opened_as_a_port(tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(BadInput, match="not a serial port"), open_cable(str(tmp_path / "file"), None):
        pass


@given(st.lists(st.tuples(st.binary(max_size=30), st.booleans()), max_size=10), st.integers(1, 80))
def test_frames_are_found_among_rubbish_however_the_stream_is_cut(pieces, size):
    frames = [ping(number, old=old) for number, (_, old) in enumerate(pieces)]
    stream = b"".join(rubbish + frame for (rubbish, _), frame in zip(pieces, frames, strict=True)) + bytes(300)
    parser = Parser()
    assert [f for at in range(0, len(stream), size) for f in parser.split(stream[at : at + size])] == frames


@pytest.mark.parametrize("old", [False, True])
def test_signatures_agree_with_pymavlink(old):
    signer, theirs = Signer(KEY, Role.COMPANION), mavlink.MAVLink(None)
    theirs.signing.secret_key = KEY
    message = theirs.decode(bytearray(signer.sign(ping(7, old=old))))
    assert (message.get_signed(), message.seq, message.get_srcSystem()) == (True, 7, 254)
    assert signer.verify(ping(8, key=KEY)) == ping(8)


def test_unsigned_forged_and_replayed_frames_are_ignored_and_counted():
    signer, port = Signer(KEY, Role.COMPANION), free_port()
    good = ping(1, key=KEY)
    bad = [ping(2), ping(3, old=True), ping(4, key=bytes(32)), good, signer.sign(ping(5))]
    with open_ground(f"udpin:{port}", signer) as link, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger:
        with open_cable(f"udpout:127.0.0.1:{port}", None) as friend:
            friend.write(good)
            for frame in bad:
                stranger.sendto(frame, ("127.0.0.1", port))
            time.sleep(0.05)
            assert link.read() == ping(1)
        assert len(link.transport.peers) == 1
    assert signer.ignored == {"unsigned": 2, "wrongly_signed": 1, "replayed": 2}


def test_a_restart_does_not_let_old_frames_in_even_when_the_clock_is_lost():
    first = Signer(KEY, Role.COMPANION)
    frame = Signer(KEY, Role.GROUND).sign(ping(1))
    assert first.verify(frame)
    time.sleep(0.001)
    assert Signer(KEY, Role.COMPANION).verify(frame) is None
    assert Signer(KEY, Role.COMPANION, not_before_s=first.time_s, clock=lambda: 0).verify(frame) is None


def test_a_key_is_private_and_never_replaced(tmp_path):
    path = tmp_path / "key"
    make_key(path)
    key = read_key(path)
    with pytest.raises(BadInput, match="exists"):
        make_key(path)
    assert read_key(path) == key and path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    with pytest.raises(BadInput, match="chmod"):
        read_key(path)


def test_version_1_files_of_the_key_and_of_the_time(tmp_path):
    (tmp_path / "key").write_text("format: 1\npassphrase: only for this test\n")
    (tmp_path / "key").chmod(0o600)
    assert read_key(tmp_path / "key") == hashlib.sha256(b"only for this test").digest()
    (tmp_path / "time").write_text("format: 1\ntime_s: 2500000000.00000\n")
    for least_s in (2.5e9 + 1, 2.5e9 + 3):
        with remembering_signer(KEY, Role.COMPANION, tmp_path / "time") as signer:
            assert signer.time_s > least_s and signer.verify(ping(1, key=KEY)) is None


def test_a_link_beyond_loopback_needs_a_key():
    for opener, text in ((open_ground, "udpin:0.0.0.0:1"), (open_cable, "tcpin:0.0.0.0:1"), (open_ground, "./radio")):
        with pytest.raises(BadInput, match="y6evac key"), opener(text, None):
            pass


@pytest.mark.parametrize(("serves", "dials"), [("tcpin", "tcp"), ("udpin", "udpout")])
def test_a_network_link_comes_back(serves, dials):
    port = free_port(socket.SOCK_STREAM if dials == "tcp" else socket.SOCK_DGRAM)
    with contextlib.ExitStack() as stack:
        client = None
        for number in range(2):
            with open_cable(f"{serves}:{port}", None) as server:
                client = client or stack.enter_context(open_cable(f"{dials}:127.0.0.1:{port}", None))
                assert carries(client, server, ping(number)) and carries(server, client, ping(number))


def test_a_serial_link_comes_back_after_being_unplugged(tmp_path):
    device = tmp_path / "tty"
    with contextlib.ExitStack() as stack:
        link = None
        for number in range(2):
            far, near = os.openpty()
            tty.setraw(near)
            device.symlink_to(os.ttyname(near))
            link = link or stack.enter_context(open_cable(str(device), None))
            heard, deadline = b"", time.monotonic() + 5
            while ping(number) not in heard and time.monotonic() < deadline:
                os.write(far, ping(number))
                wait([link], 0.02)
                heard = link.read()
            assert ping(number) in heard
            assert link.read() == b"" and link.filenos  # idle is not closed
            device.unlink()
            os.close(far)
            os.close(near)


def test_a_reader_that_stalls_never_blocks_the_writer_or_gets_a_cut_frame():
    near, far = socket.socketpair()
    with near, far:
        near.setblocking(False)
        far.setblocking(False)
        peer, received = StreamPeer(near), b""
        for _ in range(200):
            peer.write(ping(1) * 1001)
        with contextlib.suppress(BlockingIOError):
            while True:
                received += far.recv(9999)
                peer.read()
    count = len(received) // len(ping(1))
    assert 0 < count < 200 * 1001 and received == ping(1) * count


def test_the_router_passes_frames_to_everyone_but_their_sender():
    udp, tcp = free_port(), free_port(socket.SOCK_STREAM)
    with contextlib.ExitStack() as stack:
        router = Router([stack.enter_context(open_ground(text, None)) for text in (f"udpin:{udp}", f"tcpin:{tcp}")])
        addresses = [f"udpout:127.0.0.1:{udp}", f"udpout:127.0.0.1:{udp}", f"tcp:127.0.0.1:{tcp}"]
        clients = [stack.enter_context(open_ground(text, None)) for text in addresses]
        assert all(carries(client, router, ping(0)) for client in clients)
        clients[0].write(b"rubbish" + ping(1))
        time.sleep(0.05)
        assert router.read().replace(ping(0), b"") == ping(1)
        time.sleep(0.05)
        assert [ping(1) in client.read() for client in clients] == [False, True, True]
