import os
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from params.errors import BadInput
from y6evac.pool import worker_map

ROOT = Path(__file__).parents[2]
BUSY = """
import time
from y6evac.pool import worker_map
def work(seconds):
    print("working", flush=True)
    time.sleep(seconds)
with worker_map() as pool_map:
    list(pool_map(work, [40]))
"""


def test_workers_end_with_a_parent_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", BUSY], cwd=ROOT, stdout=subprocess.PIPE, bufsize=0) as parent:
        assert parent.stdout.readline() == b"working\n"
        parent.kill()
        # Each worker, busy or idle, holds the pipe open for as long as it lives.
        assert select.select([parent.stdout], [], [], 10)[0] and parent.stdout.read() == b""


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_that_is_killed_is_one_line():
    with pytest.raises(BadInput, match="worker process was killed"), worker_map() as pool_map:
        list(pool_map(die, [1]))


def test_a_campaign_on_a_full_disk_says_one_line_and_resumes_from_its_own_files(y6evac, tmp_path):
    words = ["campaign", "--fault", "none", "--output", "attitude", "--table", "campaign/table.npz"]
    assert y6evac(*words[:-2], "--flights", "1").returncode == 0
    ledger = tmp_path / "campaign" / "flights.jsonl"
    whole = ledger.read_text()
    # Workers copy the table to a temporary file, and the ledger grows: either may meet the limit.
    for limit in (len(whole) + 10, 10):
        done = subprocess.run(
            [sys.executable, "-m", "y6evac", *words, "--flights", "2"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        assert done.returncode == 2 and done.stderr.count("\n") == 1 and "too large" in done.stderr
    assert y6evac(*words, "--flights", "2", "--json").json["flights"] == 2 and ledger.read_text().startswith(whole)
