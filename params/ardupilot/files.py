"""ArduPilot parameter files, as MAVProxy, Mission Planner, QGroundControl and people write them."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

from params.errors import BadInput
from params.files import read_text, write_text
from params.kinds import Kind, expecting

MAX_FILE_BYTES = 2_000_000
AUTOPILOT_COMPONENT = "1"
PX4_PREFIXES = ("SYS_AUTOSTART", "EKF2_", "MPC_", "MC_ROLL")

_NAME = re.compile(r"[A-Z][A-Z0-9_]{0,15}")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(E[-+]?\d+)?|0X[0-9A-F]{1,8}")
_COMMENT = re.compile(r"#|//|@[A-Z]")  # the last is a flag such as @READONLY
_SEPARATORS = re.compile(r"[\s,;=:\"']+")


def _looks_like_a_setting(fields: list[str]) -> bool:
    return "_" in fields[0] or (len(fields) == 2 and _NUMBER.fullmatch(fields[1]) is not None)


def _setting(fields: list[str]) -> tuple[str, float]:
    name, *rest = fields
    if not _NAME.fullmatch(name) or not rest:
        raise ValueError("expected a parameter's name and its value")
    if len(rest) > 1:
        raise ValueError(f"{name} has more than one value; write decimals with a point and comments after #")
    if not _NUMBER.fullmatch(rest[0]):
        raise ValueError(f"the value of {name} is not a number")
    value = float(int(rest[0], 16)) if rest[0].startswith("0X") else float(rest[0])
    if not math.isfinite(value) or abs(value) > 3.4e38:
        raise ValueError(f"the value of {name} is too large")
    return name, value


def parse_parameters(text: str, source: object) -> dict[str, float]:
    """The values by name. As in ArduPilot, the last of several lines for one name holds."""
    values: dict[str, float] = {}
    for number, line in enumerate(text.upper().replace("\u2212", "-").splitlines(), start=1):
        fields = [field for field in _SEPARATORS.split(_COMMENT.split(line, maxsplit=1)[0]) if field]
        if len(fields) >= 5 and fields[0].isdigit() and fields[1].isdigit():  # vehicle, component, name, value, type
            if fields[1] != AUTOPILOT_COMPONENT:
                continue
            fields = fields[2:-1]
        elif not fields or not (values or _looks_like_a_setting(fields)):  # blank, or a title above the values
            continue
        if fields[0].startswith(PX4_PREFIXES):
            raise BadInput(f"{source} holds PX4's parameters, such as {fields[0]}, and y6evac needs ArduCopter")
        try:
            name, value = _setting(fields)
        except ValueError as error:
            raise BadInput(f"{source}: line {number}: {error}") from error
        values[name] = value
    if not any("_" in name for name in values):
        raise BadInput(f"{source}: holds no ArduPilot parameters")
    return values


def read_parameters(path: Path) -> dict[str, float]:
    with expecting(path, Kind.PARAMETERS, advice="ArduPilot's parameter file is needed, as a ground station saves it"):
        return parse_parameters(read_text(path, MAX_FILE_BYTES), path)


def write_parameters(path: Path, values: Mapping[str, float], heading: str) -> None:
    """Writes a file that ground stations and SITL load. Ten digits keep every 32-bit value exact."""
    lines = [f"# {heading}", *(f"{name:<16} {value:.10g}" for name, value in sorted(values.items()))]
    write_text(path, "\n".join(lines) + "\n")
