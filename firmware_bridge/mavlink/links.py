"""MAVLink links over serial ports, UDP and TCP. They reconnect, and are signed wherever strangers could reach them."""

import contextlib
import ipaddress
import select
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from firmware_bridge.mavlink._wire import Parser
from firmware_bridge.mavlink.signing import Role, Signer, read_key
from firmware_bridge.mavlink.transports import Paired, Peer, SerialPort, TcpClient, TcpServer, Transport, Udp
from params.address import Address, parse_address
from params.errors import BadInput
from params.site import Site

__all__ = ["Link", "Role", "Router", "Signer", "open_cable", "open_ground", "open_paired", "site_signer", "wait"]

_TRANSPORTS: dict[str, Callable[[Address], Transport]] = {
    "serial": SerialPort,
    "udpin": Udp,
    "udpout": Udp,
    "tcp": TcpClient,
    "tcpin": TcpServer,
}


class Link:
    """One address. With a signer, it signs all that it sends and passes on only what it has verified."""

    def __init__(self, address: Address, transport: Transport, signer: Signer | None = None) -> None:
        self.address, self.transport, self.signer = address, transport, signer

    @property
    def filenos(self) -> list[int]:
        return self.transport.filenos

    def frames(self) -> Iterator[tuple[Peer, bytes]]:
        """The whole frames that have arrived, joined, for each sender."""
        for peer, chunk in self.transport.read():
            frames = peer.parser.split(chunk)
            if accepted := b"".join(filter(None, map(self.signer.verify, frames)) if self.signer else frames):
                self.transport.accept(peer)
                yield peer, accepted

    def read(self) -> bytes:
        """What has arrived. Never waits. A lone, unsigned stream is passed on as it comes, in the least time."""
        if self.signer or self.address.kind in ("udpin", "tcpin"):
            return b"".join([frames for _, frames in self.frames()])
        return b"".join([chunk for _, chunk in self.transport.read()])

    def write(self, frames: bytes, *, but_to: Peer | None = None) -> None:
        """Sends whole frames to every peer. Never waits: what cannot go is dropped."""
        peers = [peer for peer in self.transport.peers if peer is not but_to]
        if not frames or not peers:
            return
        if self.signer:
            frames = b"".join(map(self.signer.sign, Parser().split(frames)))
        for peer in peers:
            peer.write(frames)

    def silence(self) -> str:
        """What to tell a user when nothing arrives."""
        if self.signer and any(self.signer.ignored.values()):
            return f"nothing on {self.address} is properly signed: check links.key_file and both clocks"
        hint = "check the address" if self.address.is_network else "check the wiring and the baud rate"
        return f"no answer on {self.address}: {self.transport.trouble or hint}"

    def close(self) -> None:
        self.transport.close()


class Router:
    """Several links as one. What a peer sends also goes to all the other peers."""

    def __init__(self, links: Sequence[Link]) -> None:
        self.links = links

    @property
    def filenos(self) -> list[int]:
        return [fileno for link in self.links for fileno in link.filenos]

    def read(self) -> bytes:
        arrived = [each for link in self.links for each in link.frames()]
        for peer, frames in arrived:
            for link in self.links:
                link.write(frames, but_to=peer)
        return b"".join([frames for _, frames in arrived])

    def write(self, frames: bytes) -> None:
        for link in self.links:
            link.write(frames)


class Waitable(Protocol):
    @property
    def filenos(self) -> list[int]: ...


def wait(sources: Iterable[Waitable], timeout_s: float) -> list[int]:
    """Returns when one of `sources` has something to read, or after `timeout_s`, with the descriptors that have."""
    return select.select([fileno for source in sources for fileno in source.filenos], [], [], max(timeout_s, 0))[0]


def site_signer(site: Site, role: Role) -> Signer | None:
    return Signer(read_key(site.links.key_file), role) if site.links.key_file else None


def resolve(text: str) -> Address:
    """The address with its host as a number, so that reconnecting never waits for a name server."""
    try:
        address = parse_address(text)
        return address._replace(place=socket.gethostbyname(address.place)) if address.is_network else address
    except (OSError, UnicodeError) as error:
        raise BadInput(f"{text}: no such host") from error
    except ValueError as error:
        raise BadInput(str(error)) from error


def is_loopback(address: Address) -> bool:
    return address.is_network and ipaddress.ip_address(address.place).is_loopback


@contextlib.contextmanager
def _open(address: Address, signer: Signer | None, *, must_sign: bool) -> Iterator[Link]:
    if must_sign and signer is None:
        fix = "make a key with 'y6evac key FILE', and name it in links.key_file of the site file"
        raise BadInput(f"{address} can be reached from outside this computer, so it must be signed: {fix}")
    if address.kind not in _TRANSPORTS:
        raise BadInput(f"{address}: only 'sim --serve' makes a pseudo-terminal; give its path alone to open one")
    try:
        link = Link(address, _TRANSPORTS[address.kind](address), signer)
    except OSError as error:
        raise BadInput(f"{address}: {error.strerror}") from error
    with contextlib.closing(link):
        yield link


def open_ground(text: str, signer: Signer | None) -> contextlib.AbstractContextManager[Link]:
    """A link between the companion and the ground. It is signed if there is a key, and without one stays local."""
    address = resolve(text)
    return _open(address, signer, must_sign=not is_loopback(address))


def open_cable(text: str, signer: Signer | None) -> contextlib.AbstractContextManager[Link]:
    """A link to an autopilot or a sensor. It is signed only if it is a network that leaves this computer."""
    address = resolve(text)
    exposed = address.is_network and not is_loopback(address)
    return _open(address, signer if exposed else None, must_sign=exposed)


def open_paired(end: socket.socket) -> contextlib.AbstractContextManager[Link]:
    """A link over one end of `socket.socketpair()`, which nothing else can reach."""
    return contextlib.closing(Link(Address("pair", "onboard", 0), Paired(end)))
