"""Rewrites the manual's tables that come from the code. Run `python -m docs.generate`; a test checks that it was."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from firmware_bridge.onboard.states import TABLE
from hil.world import PRESETS, ROUGHNESS, World
from params import thresholds
from params.profile import Profile
from params.site import Site

PAGES = sorted(Path(__file__).parent.glob("*.md"))
THRESHOLDS = {name: f"{value:g}" for name, value in vars(thresholds).items() if name.isupper()}
CHECKS = {
    "Parameters": "No finding from the [rules](ardupilot.md)",
    "Link rates": "Each of the four state streams at {LEAST_RATE_HZ} Hz or more, over the last second",
    "Link delay": "A round trip of at most {LONGEST_ROUND_TRIP_S} s",
    "Link jitter": "At most {MOST_LATE_TICKS} gaps of over {LATE_TICK_S} s in the last second",
    "Ground link": "A round trip to the guide of at most {GUIDE_ROUND_TRIP_S} s over twice `links.guide_delay_s`",
    "Script": "Has reported in the last {SCRIPT_SILENT_S} s that it receives the companion's keep-alives",
    "Position": "A pose in the last {POSE_GAP_S} s that agrees with the estimator, an origin, and ArduPilot's own "
    "pre-arm checks",
    "Battery": "Above `battery.reserve` and `battery.low_volts`, with charge for the route plus 20 s, by ArduPilot's "
    "count and by the resting voltage. No more cells than `battery.low_volts` implies",
    "Route": "A walk through the table reaches an exit; the start is on a floor, 0.1 m clear of walls; the route "
    "stays inside the flight box",
}


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def _settings(model: BaseModel, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    stored = to_jsonable_python(dict(model))
    for name, field in type(model).model_fields.items():
        if isinstance(getattr(model, name), BaseModel):
            yield from _settings(getattr(model, name), f"{prefix}{name}.")
        else:
            default = "" if stored[name] is None else json.dumps(stored[name]).replace('"', "")
            yield f"`{prefix}{name}`", default, field.description or ""
            for kind in get_args(field.annotation):  # a section that may be left out
                if isinstance(kind, type) and issubclass(kind, BaseModel):
                    yield from _settings(kind(), f"{prefix}{name}.")


def _supervisor() -> Iterator[tuple[str, str, str, str]]:
    for event, states, then, when in TABLE:
        labels = ", ".join(each.label for each in sorted(states))
        yield event.name.lower().replace("_", " "), when.format_map(THRESHOLDS), labels, then.label


TABLES = {
    "checks": _table(("Check", "Needs"), ((name, needs.format_map(THRESHOLDS)) for name, needs in CHECKS.items())),
    "presets": _table(
        ("Setting", *(f"`{name}`" for name in PRESETS)),
        ((f"`{name}`", *map(json.dumps, values)) for name, values in ROUGHNESS.items()),
    ),
    "supervisor": _table(("Event", "When", "In", "Leads to"), _supervisor()),
    **{
        type(model).__name__.lower(): _table(("Setting", "Default", "Meaning"), _settings(model))
        for model in (Profile(), Site(), World())
    },
}


def regenerated(text: str) -> str:
    return re.sub(r"(<!-- table: (\w+) -->\n)(?:\|.*\n)*", lambda found: found[1] + TABLES[found[2]], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text()))
