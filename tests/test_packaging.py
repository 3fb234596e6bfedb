import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ["params", "controller", "planner", "firmware_bridge", "hil", "y6evac"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """An sdist of a clean copy, since a checkout's egg-info would add to it whatever it once listed."""
    folder = tmp_path_factory.mktemp("packaging")
    left_out = shutil.ignore_patterns(".*", "build", "dist", "flights", "*.egg-info", "*.so", "__pycache__")
    shutil.copytree(ROOT, folder / "copy", ignore=left_out)
    command = [sys.executable, "-c", "from setuptools.build_meta import build_sdist; build_sdist('..')"]
    subprocess.run(command, cwd=folder / "copy", check=True, capture_output=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder / "sdist")
    return next((folder / "sdist").iterdir())


def sources(root):
    files = (file for package in PACKAGES for file in (root / package).rglob("*") if file.is_file())
    return {file.relative_to(root).as_posix() for file in files if file.suffix not in (".so", ".pyc")}


def test_the_sdist_and_what_a_wheel_takes_from_it_hold_every_source_and_data_file(unpacked):
    wanted = sources(ROOT)
    assert {"firmware_bridge/data/y6evac.lua", "params/data/indoor.parm", "y6evac/data/profile.yaml"} < wanted
    assert sources(unpacked) == wanted
    subprocess.run([sys.executable, "setup.py", "build_py", "-d", "lib"], cwd=unpacked, check=True, capture_output=True)
    assert sources(unpacked / "lib") == wanted
