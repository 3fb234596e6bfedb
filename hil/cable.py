"""A simulated serial cable: a pseudo-terminal that carries no more than its baud rate, and takes as long to do it."""

import contextlib
import math
import os
import time
import tty
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from firmware_bridge.mavlink.links import Link, Signer, open_cable, resolve
from firmware_bridge.mavlink.transports import READ_BYTES, Peer, Transport
from params.address import BITS_PER_BYTE, Address
from params.errors import BadInput

UART_BUFFER_BYTES = 2048


class _Line:
    """One direction."""

    def __init__(self, baud: int) -> None:
        self._byte_s = BITS_PER_BYTE / baud
        self._free_s = 0.0
        self._under_way: deque[tuple[float, bytes]] = deque()

    @property
    def next_due_s(self) -> float:
        return self._under_way[0][0] if self._under_way else math.inf

    def send(self, data: bytes) -> None:
        now_s = time.monotonic()
        if data and self._free_s - now_s < UART_BUFFER_BYTES * self._byte_s:  # or else it is lost, as on a real UART
            self._free_s = max(self._free_s, now_s) + len(data) * self._byte_s
            self._under_way.append((self._free_s, data))

    def receive(self) -> bytes:
        now_s, arrived = time.monotonic(), b""
        while self.next_due_s <= now_s:
            arrived += self._under_way.popleft()[1]
        return arrived


class PseudoTerminal(Transport, Peer):
    """`read` moves the bytes on both ways: call it at `next_due_s`."""

    def __init__(self, address: Address) -> None:
        Transport.__init__(self)
        Peer.__init__(self)
        self._path = Path(address.place)
        self._down, self._up = _Line(address.number), _Line(address.number)
        if self._path.is_symlink() and not self._path.exists():
            self._path.unlink()  # left by a simulation that was killed
        self._near, self._far = os.openpty()  # holding the far end keeps the near one alive between its users
        try:
            tty.setraw(self._far)
            os.set_blocking(self._near, False)
            self._path.symlink_to(os.ttyname(self._far))
        except OSError as error:
            self._close_ends()
            raise BadInput(f"cannot make {self._path}: {error.strerror}") from error
        self.peers, self.filenos = [self], [self._near]

    @property
    def next_due_s(self) -> float:
        return self._down.next_due_s

    def write(self, data: bytes) -> None:
        self._down.send(data)

    def read(self) -> Iterator[tuple[Peer, bytes]]:
        with contextlib.suppress(BlockingIOError):
            if data := self._down.receive():
                os.write(self._near, data)
        with contextlib.suppress(BlockingIOError):
            self._up.send(os.read(self._near, READ_BYTES))
        if data := self._up.receive():
            yield self, data

    def _close_ends(self) -> None:
        os.close(self._near)
        os.close(self._far)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._close_ends()


def open_served_link(text: str, signer: Signer | None) -> contextlib.AbstractContextManager[Link]:
    """Any address of a cable, or `pty:PATH[:BAUD]` for a pseudo-terminal that appears at PATH."""
    address = resolve(text)
    if address.kind == "pty":
        return contextlib.closing(Link(address, PseudoTerminal(address)))
    return open_cable(text, signer)
