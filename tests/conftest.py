import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("ardupilot") and not (os.environ.get("Y6EVAC_ARDUCOPTER") or shutil.which("arducopter")):
        pytest.skip("arducopter is not on PATH")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    """For machines that have every tool and the data, where a skip hides a test that should have run."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("Y6EVAC_NO_SKIPS") == "1":
        report.outcome, report.longrepr = "failed", f"Y6EVAC_NO_SKIPS=1 allows no skip. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is not here")
    return folder


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    def is_one_line(self, status, *words):
        """Whether the command ended with `status` and one line on standard error that holds all of `words`."""
        lines = self.stderr.splitlines()
        return self.returncode == status and len(lines) == 1 and all(word in lines[0] for word in words)


@pytest.fixture
def y6evac(tmp_path):
    """Runs the command line as a user would, in an empty folder."""

    def run(*arguments, timeout=300):
        command = [sys.executable, "-m", "y6evac", *map(str, arguments)]
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=timeout)
        return Finished(command, done.returncode, done.stdout, done.stderr)

    return run
