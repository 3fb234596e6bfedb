import re
import shlex
from pathlib import Path

import pytest
import typer

from docs.generate import PAGES, regenerated
from hil.scenarios.faults import FAULTS
from y6evac.cli import app

ROOT = Path(__file__).parent.parent
EVERY_PAGE = pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)


@EVERY_PAGE
def test_its_tables_are_current_and_its_links_lead_somewhere(page):
    text = page.read_text()
    assert regenerated(text) == text, "run python -m docs.generate"
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@EVERY_PAGE
def test_its_commands_and_options_exist(page):
    for line in re.findall(
        r"(?:^|`)y6evac ([a-z][^`\n#&|]*)",
        "\n".join(re.findall(r"```.*?```|`.*?`", page.read_text(), re.DOTALL)),
        re.MULTILINE,
    ):
        command, words = typer.main.get_command(app), shlex.split(line.rstrip("\\"))
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= known, line


def test_every_fault_is_described():
    text = (ROOT / "docs" / "simulation.md").read_text()
    assert all(f"`{re.sub(r'[2-5]$', '1', kind)}`" in text for kind in FAULTS)
