"""MAVLink 2 signing, and the private file that holds the key."""

import contextlib
import hashlib
import hmac
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Literal

from pydantic import Field

from firmware_bridge.mavlink._wire import SIGNATURE_BYTES, is_signed, reframe, sender_of
from params.errors import BadInput
from params.files import Settings, load_settings, to_yaml, write_text
from params.kinds import Kind

EPOCH_S = 1_420_070_400  # MAVLink's timestamps count tens of microseconds from 2015
TICKS_PER_S = 100_000
MAX_AGE_S = 60
REMEMBER_PERIOD_S = 2.0


class Role(IntEnum):
    """The link id in a signature. Each role refuses its own, so that no frame can be played back at its signer."""

    SIMULATOR = 189
    GROUND = 190
    COMPANION = 191


class KeyFile(Settings):
    format: Literal[1] = 1
    passphrase: str = Field(min_length=16)


def make_key(path: Path) -> None:
    """Writes a new key that only its owner can read. An existing file is never replaced."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            try:
                file.write(to_yaml(KeyFile(passphrase=f"y6-{secrets.token_hex(14)}")))
                file.flush()
                os.fsync(file.fileno())
            except OSError:
                path.unlink()
                raise
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error


def read_key(path: Path) -> bytes:
    """The SHA-256 of the passphrase, which is also how ground stations make a key from one."""
    passphrase = load_settings(KeyFile, path, Kind.KEY).passphrase
    if path.stat().st_mode & 0o077:
        raise BadInput(f"{path}: other users can read or change the key; run chmod 600 {path}")
    return hashlib.sha256(passphrase.encode()).digest()


class Signer:
    """Signs and verifies for all the links of a process, so that what one link heard cannot be replayed on another."""

    def __init__(self, key: bytes, role: Role, not_before_s: float = 0, clock: Callable[[], float] = time.time) -> None:
        self._key, self._role, self._clock = key, role, clock
        self._timestamp = max(0, round((not_before_s - EPOCH_S) * TICKS_PER_S))
        self._started = self._advance()  # what is older may have been obeyed by an earlier run
        self._newest: dict[bytes, int] = {}  # by link id, system and component
        self.ignored = {"unsigned": 0, "wrongly_signed": 0, "replayed": 0}

    @property
    def time_s(self) -> float:
        """The latest time that was signed or accepted."""
        return EPOCH_S + self._timestamp / TICKS_PER_S

    def _advance(self) -> int:
        self._timestamp = max(self._timestamp + 1, int((self._clock() - EPOCH_S) * TICKS_PER_S))
        return self._timestamp

    def _hash(self, data: bytes) -> bytes:
        return hashlib.sha256(self._key + data).digest()[:6]

    def sign(self, frame: bytes) -> bytes:
        stamped = reframe(frame, for_signing=True) + bytes([self._role]) + self._advance().to_bytes(6, "little")
        return stamped + self._hash(stamped)

    def verify(self, frame: bytes) -> bytes | None:
        """The frame without its signature, or None, counted in `ignored`."""
        if not is_signed(frame):
            self.ignored["unsigned"] += 1
            return None
        if not hmac.compare_digest(self._hash(frame[:-6]), frame[-6:]):
            self.ignored["wrongly_signed"] += 1
            return None
        link_id, timestamp = frame[-SIGNATURE_BYTES], int.from_bytes(frame[-12:-6], "little")
        stream = bytes([link_id, *sender_of(frame)])
        oldest = max(self._newest.get(stream, self._started), self._advance() - MAX_AGE_S * TICKS_PER_S)
        if link_id == self._role or timestamp <= oldest:
            self.ignored["replayed"] += 1
            return None
        self._newest[stream] = timestamp
        self._timestamp = max(self._timestamp, timestamp)
        return reframe(frame, for_signing=False)


class _Remembered(Settings):
    format: Literal[1] = 1
    time_s: float = Field(ge=0, le=EPOCH_S + 2**47 / TICKS_PER_S)


@contextlib.contextmanager
def remembering_signer(key: bytes, role: Role, memory: Path) -> Iterator[Signer]:
    """Keeps the signer's time in `memory`. A computer that loses its clock would otherwise obey last week's frames."""
    try:
        not_before_s = load_settings(_Remembered, memory).time_s + REMEMBER_PERIOD_S
    except BadInput:
        not_before_s = 0
    signer, done = Signer(key, role, not_before_s), threading.Event()

    def remember() -> None:
        last = False
        while not last:
            last = done.wait(REMEMBER_PERIOD_S)
            with contextlib.suppress(BadInput):  # a full disk must not stop a flight
                write_text(memory, f"format: 1\ntime_s: {signer.time_s:.5f}\n", update=True)

    thread = threading.Thread(target=remember, daemon=True)
    thread.start()
    try:
        yield signer
    finally:
        done.set()
        thread.join(1)
