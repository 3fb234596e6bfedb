"""What a file is, told from its content: a name says little, and is easily mistyped."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from params.errors import BadInput

SAMPLE_BYTES = 65_536  # from each end


class Kind(StrEnum):
    TABLE = "a table"
    FLIGHT_LOG = "a y6evac flight log"
    OTHER_LOG = "another program's telemetry log"
    AUTOPILOT_LOG = "one of ArduPilot's own logs"
    PICTURE = "a plotted picture"
    IMAGE = "an image"
    REPORT = "a report"
    FIGURES = "a flight's exported figures"
    TRUTH = "a simulation's true track"
    PEOPLE = "the tracks of a simulation's people"
    LEDGER = "a campaign's list of flights"
    MAP = "a map"
    BUILDING = "a building file"
    PROFILE = "a vehicle profile"
    SITE = "a site file"
    POLICY = "a brigade policy"
    KEY = "a key file"
    PARAMETERS = "a parameter file"


def _key(names: bytes) -> bytes:
    return rb"(?im)^(?:\xef\xbb\xbf)?(?:" + names + rb") *:"


# The first that is found holds.
_SIGNATURES = {
    Kind.TABLE: rb"(?s)\APK\x03\x04.{26}header\.npy",
    Kind.FLIGHT_LOG: rb"(?s)\A.{8}\xfd.{4}\x01\xbf\x81\x01\x00\xb0\xb3",  # the companion's TUNNEL, of type 46000
    Kind.OTHER_LOG: rb"(?s)\A\x00.{7}[\xfd\xfe]",
    Kind.AUTOPILOT_LOG: rb"\A\xa3\x95\x80",
    Kind.PICTURE: rb"(?s)\A(?:\x89PNG|%PDF|<\?xml).*Matplotlib v",
    Kind.IMAGE: rb"\A(?:\x89PNG|\xff\xd8\xff|P[1-6]\s|GIF8|II\*\x00|MM\x00\*)",
    Kind.REPORT: rb'\A<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="viewport"',
    Kind.FIGURES: rb"\At,x,y,z,speed_mps,",
    Kind.TRUTH: rb"\At,x,y,z,.*reference_x,",
    Kind.PEOPLE: rb"\At,person,x,y,z",
    Kind.LEDGER: rb'\A\{"format": \d+, "(?:campaign|table)"',
    Kind.BUILDING: _key(b"floors"),
    Kind.MAP: _key(b"image") + rb"|\Atype octile|\A\s*0\s+SECTION|\AAutoCAD Binary DXF",
    Kind.PROFILE: _key(b"mass_kg|inertia_kgm2|arm_m|rotor|autopilot_gains"),
    Kind.SITE: _key(b"links|pose|box|leading"),
    Kind.POLICY: _key(b"method") + rb" *(?:fuzzy|linear|team)\b",
    Kind.KEY: _key(b"passphrase"),
    Kind.PARAMETERS: rb"(?m)^(?:\d+\t\d+\t)?[A-Z][A-Z0-9]*_[A-Z0-9_]+[ \t,]+-?\d",
}


def kind_of(path: Path) -> Kind | None:
    """None for any other file, and for what cannot be read or read twice, such as a pipe."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            sample = file.read(SAMPLE_BYTES)
            file.seek(max(len(sample), path.stat().st_size - SAMPLE_BYTES))  # a PDF names its maker at the end
            sample += file.read(SAMPLE_BYTES)
    except OSError:
        return None
    return next((kind for kind, signature in _SIGNATURES.items() if re.search(signature, sample)), None)


@contextmanager
def expecting(path: Path, *kinds: Kind, advice: str = "") -> Iterator[None]:
    """Wraps a reader. If that fails on a file of another kind, the message says so, and not where it stumbled."""
    try:
        yield
    except BadInput as error:
        if (found := kind_of(path)) is None or found in kinds:
            raise
        raise BadInput(f"{path} is {found}, and {advice or ' or '.join(kinds) + ' is needed'}") from error
