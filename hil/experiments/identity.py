"""What makes two campaigns the same one: the heading of a ledger, and whether a command may resume it.

A heading holds every setting and, apart, those that were asked for. Only these have to agree. The others come
from the heading, so a campaign keeps the defaults that it began with.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hil.flight import Setup
from hil.scenarios.faults import FAULTS
from hil.world import World
from params.files import read_yaml
from params.profile import Profile
from params.site import Output, Site

FORMAT = 2
EVERY_FAULT = tuple(FAULTS)

Record = dict[str, Any]  # settings under their stored names, which outlive the names in the code


@dataclass(frozen=True)
class Plan:
    setup: Setup
    kinds: tuple[str, ...]  # of fault, taken in turn
    levels: tuple[Output, ...]
    varied: bool = True
    fixed_world: dict[str, float] = field(default_factory=dict)  # settings that no flight varies
    pairs: bool = False
    sized: bool = True  # faults draw a size, and may strike in the take-off or the landing; in 0.1.0 they did not


def _record(plan: Plan, *, asked_only: bool = False) -> Record:
    setup = plan.setup
    models = {"profile": setup.profile, "site": setup.site, "world": setup.world}
    stored: Record = {name: model.model_dump(exclude_unset=asked_only) for name, model in models.items()}
    stored |= {"autopilot": setup.autopilot, "seed": setup.seed, "parameters": dict(setup.parameters)}
    stored |= {} if asked_only else {"sensors": setup.sensors}
    kinds = {} if asked_only and plan.kinds == EVERY_FAULT else {"kinds": plan.kinds}
    record = {"setup": stored, **kinds, "levels": plan.levels, "varied": plan.varied, "fixed_world": plan.fixed_world}
    return record | {"pairs": plan.pairs} | ({} if asked_only else {"sized": plan.sized})


def _plan(record: Record) -> Plan:
    """A setting that is newer than the record takes its default, and in the world that of `lab`."""
    stored = record["setup"]
    models = Profile(**stored["profile"]), Site(**stored["site"]), World.preset("lab", **stored["world"])
    setup = Setup(*models, stored["autopilot"], seed=stored["seed"], parameters=stored["parameters"])
    setup = replace(setup, sensors=stored.get("sensors", "pose"))
    draws = record["varied"], record["fixed_world"], record.get("pairs", False), record.get("sized", False)
    return Plan(setup, tuple(record["kinds"]), tuple(record["levels"]), *draws)


def _flat(record: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def heading_of(plan: Plan, routes: bytes) -> str:
    """`routes` is the table's `plan_bytes`."""
    asked, table = list(_flat(_record(plan, asked_only=True))), hashlib.sha256(routes).hexdigest()
    return json.dumps({"format": FORMAT, "table": table, "asked": asked, "settings": _record(plan)}, default=str)


def plan_to_resume(heading: str, wanted: Plan, routes: bytes) -> Plan | None:
    """The plan of the campaign under `heading`, or None if that is not the one that is wanted."""
    stored, asked = json.loads(heading), _record(wanted, asked_only=True)
    if stored["format"] == 1:
        settings = _overlaid(read_yaml(Path(__file__).parent / "data" / "format-1-defaults.yaml"), asked)
        found = stored["campaign"] == hashlib.sha256(_format_1_text(settings).encode() + routes).hexdigest()
    else:
        settings = stored["settings"]
        found = stored["format"] == FORMAT and stored["table"] == hashlib.sha256(routes).hexdigest()
    if not found:
        return None
    plan = _plan(settings)
    then, now = _flat(_record(plan)), _flat(_record(wanted))
    return plan if all(then.get(name) == now.get(name) for name in (*stored.get("asked", ()), *_flat(asked))) else None


def _overlaid(defaults: Record, asked: Record) -> Record:
    """Leaves out the settings that `defaults` lacks, unless it is an empty mapping."""
    return {
        name: _overlaid(value, asked.get(name, {})) if isinstance(value, dict) else asked.get(name, value)
        for name, value in defaults.items()
    } or asked


def _format_1_text(value: object, name: str = "plan") -> str:
    """Format 1 holds only a hash, of the settings as Python printed them under the class names of its day."""
    if not isinstance(value, dict) or name in ("parameters", "fixed_world"):
        return repr(tuple(value) if isinstance(value, list) else value)
    kind = "PoseSettings" if name == "pose" else name.title().replace("_", "")
    return f"{kind}({', '.join(f'{key}={_format_1_text(each, key)}' for key, each in value.items())})"
