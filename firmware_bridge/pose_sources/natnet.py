"""OptiTrack's NatNet stream, versions 3 and 4, by unicast or multicast."""

import contextlib
import socket
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from firmware_bridge.mavlink.links import resolve
from firmware_bridge.pose_sources.source import PoseSource, Reading
from params.errors import BadInput
from params.site import PoseSettings

COMMAND_PORT = 1510
CONNECT, SERVER_INFO, FRAME, KEEP_ALIVE = 0, 1, 7, 10
GREETING_PERIOD_S = 1.0
MAX_PACKETS = 32  # per read

_COUNT = struct.Struct("<I")
_BODY = struct.Struct("<i3f4ffH")  # id, position, quaternion x y z w, marker error, flags
_SERVER = struct.Struct("<264x2B2x8xH?4s")
_MARKER_BYTES = 12

Version = tuple[int, int]


class Server(NamedTuple):
    version: Version
    data_port: int
    group: bytes | None  # the multicast address


def parse_server_info(packet: bytes) -> Server:
    major, minor = struct.unpack_from("<264x2B", packet)
    if major < 3:
        return Server((major, minor), 0, None)
    _, _, port, multicast, group = _SERVER.unpack_from(packet)
    return Server((major, minor), port, group if multicast else None)


def parse_frame(packet: bytes, version: Version) -> dict[int, Reading | None]:
    """The rigid bodies by id, with None for one that is not tracked. Raises ValueError or struct.error if damaged."""
    if len(packet) != 4 + int.from_bytes(packet[2:4], "little"):
        raise ValueError("cut short")
    # From 4.1 on, each section's count is followed by its size, and the frame ends with a precision time.
    heading_bytes, time_from_end = (8, 46) if version >= (4, 1) else (4, 38)
    (time_s,) = struct.unpack_from("<d", packet, -time_from_end)
    at = 8 + heading_bytes
    for _ in range(_COUNT.unpack_from(packet, 8)[0]):  # named marker sets
        at = packet.index(b"\0", at) + 1
        at += 4 + _MARKER_BYTES * _COUNT.unpack_from(packet, at)[0]
    at += heading_bytes + _MARKER_BYTES * _COUNT.unpack_from(packet, at)[0]  # unlabelled markers
    bodies: dict[int, Reading | None] = {}
    for index in range(_COUNT.unpack_from(packet, at)[0]):
        body, x, y, z, qx, qy, qz, qw, _, flags = _BODY.unpack_from(packet, at + heading_bytes + index * _BODY.size)
        bodies[body] = Reading((x, y, z), (qw, qx, qy, qz), time_s) if flags & 1 else None
    return bodies


def _packet(kind: int, payload: bytes = b"") -> bytes:
    return struct.pack("<HH", kind, len(payload)) + payload


class NatNet(PoseSource):
    axes = "forward up right"  # Motive's default, with Y up

    def __init__(self, settings: PoseSettings) -> None:
        super().__init__(settings)
        host = self.need_address("the computer that runs Motive")
        if not str(settings.body).isdecimal():
            raise BadInput("pose.body in the site file must give the streaming id of the vehicle's rigid body")
        self._body = int(str(settings.body))
        self._motive = resolve(f"udpout:{host}" if ":" in host else f"udpout:{host}:{COMMAND_PORT}")[1:]
        self._commands = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._commands.setblocking(False)
        self._sockets = [self._commands]
        self._server: Server | None = None
        self._greeted_s = self._heard_s = -GREETING_PERIOD_S

    @property
    def filenos(self) -> list[int]:
        return [each.fileno() for each in self._sockets]

    def _greet(self, now_s: float) -> None:
        self._greeted_s = now_s
        streaming = now_s - self._heard_s < GREETING_PERIOD_S
        if self._server is None:
            self.trouble = f"Motive does not answer at {self._motive[0]}: turn on its streaming"
        elif not streaming and self._server.version >= (3, 0):
            self.trouble = "Motive sends no frames; if it is set to multicast, try unicast"
        hello = _packet(CONNECT, b"y6evac".ljust(256, b"\0") + bytes([4, 1, 0, 0, 4, 1, 0, 0]))
        with contextlib.suppress(OSError):
            if not self._commands.getsockname()[1]:  # listen only on the interface that leads to Motive
                with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                    probe.connect(self._motive)
                    self._commands.bind((probe.getsockname()[0], 0))
            self._commands.sendto(_packet(KEEP_ALIVE) if streaming else hello, self._motive)

    def _meet(self, server: Server) -> None:
        if server == self._server:
            return
        while len(self._sockets) > 1:
            self._sockets.pop().close()
        if server.version < (3, 0):
            self.trouble = f"NatNet {server.version[0]} is too old: y6evac needs Motive 2.0 or later"
        elif server.group:
            listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            self._sockets.append(listener)
            listener.setblocking(False)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((socket.inet_ntoa(server.group), server.data_port))
            interface = socket.inet_aton(self._commands.getsockname()[0])
            listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, server.group + interface)
        self._server = server

    def _packets(self) -> Iterator[bytes]:
        for each in self._sockets:
            with contextlib.suppress(OSError):
                for _ in range(MAX_PACKETS):
                    packet, (host, _) = each.recvfrom(65535)
                    if host == self._motive[0]:
                        yield packet

    def read(self, now_s: float) -> Iterable[Reading]:
        if now_s - self._greeted_s >= GREETING_PERIOD_S:
            self._greet(now_s)
        readings = []
        for packet in list(self._packets()):
            kind = int.from_bytes(packet[:2], "little")
            with contextlib.suppress(ValueError, struct.error, OSError):
                if kind == SERVER_INFO:
                    self._meet(parse_server_info(packet))
                elif kind == FRAME and self._server and self._server.version >= (3, 0):
                    bodies = parse_frame(packet, self._server.version)
                    self._heard_s = now_s
                    if reading := bodies.get(self._body):
                        readings.append(reading)
                        self.trouble = ""
                    elif self._body in bodies:
                        self.trouble = f"Motive is not tracking rigid body {self._body}"
                    else:
                        self.trouble = f"Motive streams rigid bodies {sorted(bodies)}, and pose.body is {self._body}"
        return readings

    def close(self) -> None:
        for each in self._sockets:
            each.close()
