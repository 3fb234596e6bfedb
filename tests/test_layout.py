"""The shape of the packages: no import circles, and no crowded folders."""

import re
import tomllib
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
MOST_MODULES = 15
# At any depth, and in Cython too, which `ast` cannot read.
IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?c?import[ \t]+(\([^)]*\)|.+)", re.MULTILINE)


def sources(root):
    files = (file for package in PACKAGES for file in (root / package).rglob("*"))
    return [file.relative_to(root) for file in files if file.suffix in (".py", ".pyi", ".pyx", ".pxd")]


def import_graph(root):
    """A module, its stub and its .pxd are one node."""
    names = {file: ".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in sources(root)}
    graph = {name: set() for name in names.values()}
    for file, name in names.items():
        for origin, listed in IMPORT.findall(re.sub(r"#.*", "", (root / file).read_text())):
            if dots := len(origin) - len(origin.lstrip(".")):
                origin = ".".join([*file.parts[:-dots], origin[dots:]]).strip(".")
            for item in re.findall(r"([\w.*]+)(?:\s+as\s+\w+)?", listed):
                full = f"{origin}.{item}".lstrip(".")
                graph[name] |= {full if full in graph else origin} & graph.keys() - {name}
    return graph


def circle(root):
    try:
        TopologicalSorter(import_graph(root)).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_modules_import_each_other_in_a_circle():
    assert "hil.vehicle._plant" in import_graph(ROOT)["hil.autopilots.builtin._firmware"]
    assert circle(ROOT) == []


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("b.py", "def late():\n    import os, hil.a as a"),
        ("b.py", "if TYPE_CHECKING:\n    from hil.a import A"),
        ("b.py", "from hil import (\n    c,  # (first)\n    a,\n)"),
        ("b.pyi", "from . import a"),
        ("b.pyx", "cimport hil.a"),
        ("b.pxd", "from .a cimport A"),
    ],
)
def test_a_circle_is_found_however_it_is_written(tmp_path, file, source):
    (tmp_path / "hil").mkdir()
    (tmp_path / "hil" / "a.py").write_text("from hil.b import B")
    (tmp_path / "hil" / file).write_text(source)
    assert set(circle(tmp_path)) == {"hil.a", "hil.b"}


def test_no_folder_is_crowded():
    counts = Counter(module.parent for module in {file.with_suffix("") for file in sources(ROOT)})
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}
