"""Rewrites the manual's tables that come from the code. Run `python -m docs.generate`; a test checks that it was."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel

from firmware_bridge.onboard.supervisor import TABLE
from hil.world import World
from params.profile import Profile
from params.site import Site

PAGES = sorted(Path(__file__).parent.glob("*.md"))


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def _settings(model: BaseModel, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    stored = model.model_dump(mode="json")
    for name, field in type(model).model_fields.items():
        if isinstance(getattr(model, name), BaseModel):
            yield from _settings(getattr(model, name), f"{prefix}{name}.")
        else:
            default = "" if stored[name] is None else json.dumps(stored[name]).replace('"', "")
            yield f"`{prefix}{name}`", default, field.description or ""


def _supervisor() -> Iterator[tuple[str, str, str, str]]:
    for event, states, then, when in TABLE:
        yield event.name.lower().replace("_", " "), when, ", ".join(each.label for each in sorted(states)), then.label


TABLES = {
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
