import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SAYS = {
    "evacuate.py": ["evacuated after", "landed after", "motor 3 has failed"],
    "step_controller.py": ["lifts 17.65 N", "(1000, 6)"],
    "own_controller.py": ["evacuated"],
    "own_planner.py": ["evacuated at [3. 2. 0.]"],
}


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_it_runs(example, tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, example], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(words in done.stdout for words in SAYS[example.name])
