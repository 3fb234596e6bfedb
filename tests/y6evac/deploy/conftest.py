import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from firmware_bridge.logs.flight_log import read_log
from firmware_bridge.mavlink.messages import COMPANION, decode, mavlink
from firmware_bridge.onboard.states import State

ROOT = Path(__file__).parents[3]
ROOM = ROOT / "examples" / "mocap_room"


class Process(subprocess.Popen):
    """One y6evac command, in a process group of its own, as a terminal would start it."""

    def __init__(self, command, folder, name, **options):
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        options["env"] = {**os.environ, "PYTHONPATH": str(ROOT), **options.get("env", {})}
        with self._out.open("w") as out, self._err.open("w") as err:
            super().__init__(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True, **options
            )

    @property
    def said(self):
        return self._err.read_text()

    def await_words(self, words, seconds=60):
        deadline = time.monotonic() + seconds
        while words not in self.said:
            assert time.monotonic() < deadline and (self.poll() is None or words in self.said), self.said
            time.sleep(0.01)
        return self

    def type(self, line):
        self.stdin.write(f"{line}\n".encode())
        self.stdin.flush()
        return self

    def press_ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)
        return self

    def result(self, status=0, seconds=120):
        assert self.wait(seconds) == status, self.said + self._out.read_text()
        return yaml.safe_load(self._out.read_text())


class Lab:
    """The example room, with a simulated vehicle behind a cable."""

    def __init__(self, folder, table):
        self.folder, self.table, self.processes, self.prefix = folder, table, [], []
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.site = yaml.safe_load((ROOM / "site.yaml").read_text()) | {"output": "attitude"}
        self.site["pose"] = {"source": "served"}
        self.site["links"] = {
            "autopilot": "./cable",
            "ground": f"udpin:{self.port}",
            "companion": f"udpout:{self.port}",
        }

    def spawn(self, command, **options):
        self.processes.append(Process(list(map(str, command)), self.folder, len(self.processes), **options))
        return self.processes[-1]

    def start(self, *arguments, **options):
        (self.folder / "site.new").write_text(yaml.safe_dump(self.site))
        (self.folder / "site.new").replace(self.folder / "site.yaml")
        site = () if arguments[0] in ("key", "replay", "fit") else ("--site", "site.yaml")
        return self.spawn([*self.prefix, sys.executable, "-m", "y6evac", *arguments, *site, "--json"], **options)

    def serve(self, *options, baud=921_600):
        where = ("--table", self.table, "--start", "-1.5,-1.8", "--serve", f"pty:cable:{baud}")
        return self.start("sim", *where, *options).await_words("Serving")

    def states_in(self, log):
        records = read_log(self.folder / log).records()
        beats = (each.frame for each in records if each.message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT)
        return {State(decode(frame).custom_mode) for frame in beats if tuple(frame[5:7]) == COMPANION}


@pytest.fixture(scope="session")
def room_table(tmp_path_factory):
    table = tmp_path_factory.mktemp("room") / "room.npz"
    command = [sys.executable, "-m", "y6evac", "train", ROOM / "building.yaml", "-o", table]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return table


@pytest.fixture
def lab(tmp_path, room_table):
    lab = Lab(tmp_path, room_table)
    yield lab
    for process in lab.processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
