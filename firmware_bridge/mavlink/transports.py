"""Serial ports and sockets that never block, never raise once open, and reconnect by themselves."""

import contextlib
import errno
import math
import os
import socket
import time
from collections.abc import Iterator
from typing import Protocol

from firmware_bridge.mavlink._wire import Parser
from params.address import Address

RETRY_S = 0.25
READ_BYTES = 8192
MAX_DATAGRAMS = 32  # per read: a flood must not keep the control loop from its work
MAX_DATAGRAM_BYTES = 2048
MAX_BACKLOG_BYTES = 4096
MAX_PEERS = 8
PEER_SILENCE_S = 10.0
DEAD_TCP_MS = 3000


class Peer:
    """The far end of a link."""

    def __init__(self) -> None:
        self.parser = Parser()
        self.heard_s: float | None = None  # when it last sent something acceptable

    def write(self, data: bytes) -> None:
        raise NotImplementedError


class _File(Protocol):
    def fileno(self) -> int: ...
    def close(self) -> None: ...


class StreamPeer(Peer):
    """Drops whole writes when the far end falls behind, so that no frame is cut."""

    def __init__(self, file: _File) -> None:
        super().__init__()
        self.file, self.descriptor = file, file.fileno()
        self.failure: str | None = None
        self._backlog = b""

    def write(self, data: bytes) -> None:
        if len(self._backlog) < MAX_BACKLOG_BYTES:
            self._backlog += data
        try:
            self._backlog = self._backlog[os.write(self.descriptor, self._backlog) :]
        except BlockingIOError:
            pass
        except OSError as error:
            self.failure = error.strerror

    def read(self) -> bytes:
        if self._backlog:
            self.write(b"")
        try:
            data = os.read(self.descriptor, READ_BYTES)
        except BlockingIOError:
            return b""
        except OSError as error:
            self.failure = error.strerror
            return b""
        if not data:
            self.failure = "closed by the other end"
        return data


class Transport:
    def __init__(self) -> None:
        self.peers: list[Peer] = []
        self.filenos: list[int] = []  # to wait on; they change as peers come and go
        self.trouble = ""  # why there is no peer, if that is known

    def read(self) -> Iterator[tuple[Peer, bytes]]:
        raise NotImplementedError

    def accept(self, peer: Peer) -> None:
        """Notes that `peer` has sent something acceptable."""
        peer.heard_s = time.monotonic()

    def close(self) -> None:
        raise NotImplementedError


class _Reconnecting(Transport):
    """One stream, opened again whenever it fails."""

    def __init__(self, address: Address) -> None:
        super().__init__()
        self._address = address
        self._peer: StreamPeer | None = None
        self._retry_s = 0.0

    def _open(self) -> _File:
        raise NotImplementedError

    def _connect(self) -> None:
        self._retry_s = time.monotonic() + RETRY_S
        self._peer = StreamPeer(self._open())
        self.peers, self.filenos = [self._peer], [self._peer.descriptor]

    def read(self) -> Iterator[tuple[Peer, bytes]]:
        if self._peer is None and time.monotonic() >= self._retry_s:
            try:
                self._connect()
            except OSError as error:
                self.trouble = os.strerror(error.errno or errno.EIO)
        if (peer := self._peer) is None:
            return
        if data := peer.read():
            self.trouble = ""
            yield peer, data
        elif peer.failure:
            self.trouble = peer.failure
            self.close()

    def close(self) -> None:
        if self._peer:
            self._peer.file.close()
        self._peer, self.peers, self.filenos = None, [], []


class SerialPort(_Reconnecting):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._connect()

    def _open(self) -> _File:
        import termios

        import serial

        path, baud = self._address.place, self._address.number
        try:
            # An inter-byte timeout makes pyserial set VMIN, without which an idle port reads like a closed one.
            port: serial.Serial = serial.Serial(path, baud, exclusive=True, inter_byte_timeout=0)
        except serial.SerialException as error:
            cause = os.strerror(error.errno) if error.errno else "not a serial port"
            raise OSError(error.errno, "in use by another program" if error.errno == errno.EAGAIN else cause) from error
        except (ValueError, termios.error) as error:
            raise OSError(errno.EINVAL, f"cannot be set to {baud:,} baud") from error
        with contextlib.suppress(ValueError, NotImplementedError):
            port.set_low_latency_mode(True)  # USB adapters otherwise gather bytes for 16 ms
        file: _File = port
        return file


def _prepare(connection: socket.socket) -> socket.socket:
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, DEAD_TCP_MS)
    return connection


class TcpClient(_Reconnecting):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        with contextlib.suppress(OSError):
            self._connect()

    def _open(self) -> _File:
        connection = _prepare(socket.socket())
        if (code := connection.connect_ex(self._address[1:])) not in (0, errno.EINPROGRESS):
            connection.close()
            raise OSError(code, os.strerror(code))
        return connection


class Paired(_Reconnecting):
    """One end of a pair of sockets, between two processes of one computer. Once closed, it stays so."""

    def __init__(self, end: socket.socket) -> None:
        super().__init__(Address("pair", "the other process", 0))
        end.setblocking(False)
        self._end = end
        self._connect()
        self._retry_s = math.inf

    def _open(self) -> _File:
        return self._end


class TcpServer(Transport):
    def __init__(self, address: Address) -> None:
        super().__init__()
        self._listener = socket.create_server(address[1:])
        self._listener.setblocking(False)
        self._streams: list[StreamPeer] = []
        self._keep([])

    def _keep(self, streams: list[StreamPeer]) -> None:
        for gone in set(self._streams) - set(streams):
            gone.file.close()
        self._streams, self.peers = streams, [*streams]
        self.filenos = [self._listener.fileno(), *(stream.descriptor for stream in streams)]

    def read(self) -> Iterator[tuple[Peer, bytes]]:
        with contextlib.suppress(OSError):
            newcomer = StreamPeer(_prepare(self._listener.accept()[0]))
            # When full, one that has never said anything acceptable makes room first.
            self._keep([*sorted(self._streams, key=lambda stream: stream.heard_s or 0)[1 - MAX_PEERS :], newcomer])
        for stream in self._streams:
            if data := stream.read():
                yield stream, data
        if any(stream.failure for stream in self._streams):
            self._keep([stream for stream in self._streams if not stream.failure])

    def close(self) -> None:
        self._keep([])
        self._listener.close()


class _UdpPeer(Peer):
    def __init__(self, endpoint: socket.socket, address: tuple[str, int]) -> None:
        super().__init__()
        self._socket, self.address = endpoint, address

    def write(self, data: bytes) -> None:
        # Receivers put the stream back together, and datagrams under Ethernet's limit are not lost in pieces.
        for start in range(0, len(data), 1400):
            with contextlib.suppress(OSError):
                self._socket.sendto(data[start : start + 1400], self.address)


class Udp(Transport):
    """`udpout` talks to one address. `udpin` answers those who have lately sent something acceptable."""

    def __init__(self, address: Address) -> None:
        super().__init__()
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._listens = address.kind == "udpin"
        self._known: dict[tuple[str, int], _UdpPeer] = {}
        self.filenos = [self._socket.fileno()]
        try:
            if self._listens:
                self._socket.bind(address[1:])
                return
            if address.place.startswith("127."):
                self._socket.bind(("127.0.0.1", 0))
        except OSError:
            self._socket.close()
            raise
        self._keep([_UdpPeer(self._socket, address[1:])])

    def _keep(self, peers: list[_UdpPeer]) -> None:
        self._known, self.peers = {peer.address: peer for peer in peers}, [*peers]

    def accept(self, peer: Peer) -> None:
        super().accept(peer)
        if self._listens and isinstance(peer, _UdpPeer) and peer.address not in self._known:
            self._keep([*sorted(self._known.values(), key=lambda known: known.heard_s or 0)[1 - MAX_PEERS :], peer])

    def read(self) -> Iterator[tuple[Peer, bytes]]:
        for _ in range(MAX_DATAGRAMS):
            try:
                data, sender = self._socket.recvfrom(MAX_DATAGRAM_BYTES)
            except OSError:
                break
            if self._listens:
                yield self._known.get(sender) or _UdpPeer(self._socket, sender), data
            elif sender[1] == next(iter(self._known))[1]:  # a host with several interfaces may answer from another
                yield self.peers[0], data
        if self._listens:
            oldest_s = time.monotonic() - PEER_SILENCE_S
            if any((peer.heard_s or 0) < oldest_s for peer in self.peers):
                self._keep([peer for peer in self._known.values() if (peer.heard_s or 0) >= oldest_s])

    def close(self) -> None:
        self._socket.close()
        self.peers, self.filenos = [], []
