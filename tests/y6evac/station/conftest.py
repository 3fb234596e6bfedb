import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


class Running:
    """A y6evac command in the background, in a process group of its own."""

    def __init__(self, folder, name, arguments):
        self._out, self._errors = folder / f"{name}.out", folder / f"{name}.err"
        command = [sys.executable, "-m", "y6evac", *map(str, arguments)]
        with self._out.open("w") as out, self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, "PYTHONPATH": str(ROOT)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                start_new_session=True,
            )

    @property
    def errors(self):
        return self._errors.read_text()

    def said(self, pattern):
        deadline_s = time.monotonic() + 90
        while not (found := re.search(pattern, self.errors)):
            assert self.process.poll() is None and time.monotonic() < deadline_s, self.errors
            time.sleep(0.05)
        return found[1]

    @property
    def url(self):
        return self.said(r"The station is at (\S+)\n")

    def output(self):
        self.process.wait(120)
        return self._out.read_text()

    def stop(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@pytest.fixture
def launch(tmp_path):
    started = []

    def start(*arguments):
        started.append(Running(tmp_path, len(started), arguments))
        return started[-1]

    yield start
    for each in started:
        each.stop()
    for each in started:
        assert "Traceback" not in each.errors, each.errors


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1366, "height": 700}) as context:
        context.set_default_timeout(30_000)
        yield context.new_page()
