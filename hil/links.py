"""Simulated links: late, and sometimes lossy."""

import random
from collections import deque

from firmware_bridge.mavlink.messages import Parser


class Wire:
    """Bytes, after a fixed delay."""

    def __init__(self, delay_s: float) -> None:
        self.delay_s = delay_s
        self._under_way: deque[tuple[float, bytes]] = deque()

    def send(self, now_s: float, data: bytes) -> None:
        self._under_way.append((now_s + self.delay_s - 1e-7, data))

    def receive(self, now_s: float) -> bytes:
        under_way, arrived = self._under_way, b""
        while under_way and under_way[0][0] <= now_s:
            arrived += under_way.popleft()[1]
        return arrived


class Radio(Wire):
    """A wire that loses a share of the messages."""

    def __init__(self, delay_s: float, loss: float, chance: random.Random) -> None:
        super().__init__(delay_s)
        self._loss, self._draw, self._parser = loss, chance.random, Parser()

    def send(self, now_s: float, data: bytes) -> None:
        kept = [found[3] for found in self._parser.frames(data) if self._draw() >= self._loss]
        super().send(now_s, b"".join(kept))


class NoisyWire(Wire):
    """A wire that flips a bit in a share of what it carries."""

    def __init__(self, wire: Wire, share: float, chance: random.Random) -> None:
        super().__init__(wire.delay_s)
        self._under_way, self._share, self._chance = wire._under_way, share, chance

    def send(self, now_s: float, data: bytes) -> None:
        if data and self._chance.random() < self._share:
            damaged = bytearray(data)
            damaged[self._chance.randrange(len(data))] ^= 1 << self._chance.randrange(8)
            data = bytes(damaged)
        super().send(now_s, data)
