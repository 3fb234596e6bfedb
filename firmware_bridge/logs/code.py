"""Which code flies, so that a replay can tell whether it is the same."""

import functools
import hashlib
from pathlib import Path

ON_BOARD = ("controller", "firmware_bridge", "params")


@functools.cache
def code_digest() -> str:
    """Of the sources, which a wheel holds too, so that it is the same on every kind of computer."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for package in ON_BOARD for file in (root / package).rglob("*.p[yx]*")):
        if file.suffix in (".py", ".pyx", ".pxd"):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
