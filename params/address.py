"""Where a MAVLink link goes, in the spellings of pymavlink and of MAVSDK."""

import re
from typing import NamedTuple

DEFAULT_BAUD = 921_600
BITS_PER_BYTE = 10  # on a UART
LOOPBACK = "127.0.0.1"
FORMS = "/dev/DEVICE[:BAUD], udpin:[HOST:]PORT, udpout:HOST:PORT, tcp:HOST:PORT or tcpin:[HOST:]PORT"

_KINDS = {"udp": "udpin", "udpin": "udpin", "udpout": "udpout", "tcp": "tcp", "tcpout": "tcp", "tcpin": "tcpin"}
_NETWORK = re.compile(r"([a-z]+):(?://)?(?:([a-z0-9.-]{0,253}):)?([0-9]{1,5})", re.IGNORECASE)
_DEVICE = re.compile(r"(?:(serial|pty):(?://)?|(?=[./]))([^\0]+?)(?:[:,]([0-9]{3,8}))?", re.IGNORECASE)


class Address(NamedTuple):
    kind: str  # serial, pty, udpin, udpout, tcp or tcpin
    place: str  # the host, or the device's path
    number: int  # the port, or the baud rate

    @property
    def is_network(self) -> bool:
        return self.kind not in ("serial", "pty")

    def __str__(self) -> str:
        return f"{self.kind}:{self.place}:{self.number}".removeprefix("serial:" if self.place[0] in "./" else "")


def parse_address(text: str) -> Address:
    """Raises ValueError for anything else. An address without a host is on the loopback interface."""
    if (match := _NETWORK.fullmatch(text.strip())) and match[1].lower() in _KINDS and 0 < int(match[3]) < 65536:
        return Address(_KINDS[match[1].lower()], match[2] or LOOPBACK, int(match[3]))
    if (match := _DEVICE.fullmatch(text.strip())) and int(match[3] or DEFAULT_BAUD) >= 1200:
        return Address((match[1] or "serial").lower(), match[2], int(match[3] or DEFAULT_BAUD))
    raise ValueError(f"'{text}' is not an address: use {FORMS}")
