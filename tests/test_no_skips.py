import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPPING = {
    "in_the_test": "def test_it(): pytest.skip('no tool')",
    "by_a_mark": "@pytest.mark.skipif(True, reason='no tool')\ndef test_it(): pass",
    "in_a_fixture": "def test_it(shared_data): pass",
    "at_import": "pytest.importorskip('no_such_module')",
}


@pytest.mark.parametrize(
    ("switch", "status", "summary"), [("", 0, "1 passed, 4 skipped"), ("1", 1, "1 failed, 1 passed, 3 errors")]
)
def test_the_switch_makes_every_kind_of_skip_fail(tmp_path, switch, status, summary):
    folder = tmp_path / "project" / "tests"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("conftest.py"), folder)
    for name, source in (SKIPPING | {"passing": "def test_it(): pass"}).items():
        (folder / f"test_{name}.py").write_text(f"import pytest\n{source}\n")
    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"Y6EVAC_NO_SKIPS": switch}, capture_output=True)
    assert done.returncode == status and summary in done.stdout.decode()
    assert (b"allows no skip. Skipped: no tool" in done.stdout) == bool(switch)
