"""The benchmarks take too long to run here, but a rename must not break them unseen."""

import importlib
from pathlib import Path

import pytest

NAMES = sorted(path.stem for path in (Path(__file__).parent.parent / "benchmarks").glob("[a-z]*.py"))


@pytest.mark.parametrize("name", NAMES)
def test_it_imports(name):
    assert callable(importlib.import_module(f"benchmarks.{name}").run)
