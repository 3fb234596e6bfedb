"""Ordinary ground tools, connected through the real companion process during an ArduCopter flight."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from y6evac.reports.past_flight import open_flight

pytestmark = [pytest.mark.ardupilot, pytest.mark.realtime]


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def flight(launch, y6evac, tmp_path):
    """`fly` on served ArduCopter, and the port that ground tools connect to."""
    cable, ground = free_port(socket.SOCK_STREAM), free_port(socket.SOCK_DGRAM)
    links = f"autopilot: 'tcp:127.0.0.1:{cable}', ground: 'udpin:127.0.0.1:{ground}'"
    (tmp_path / "site.yaml").write_text(f"links: {{{links}}}\nbox: {{low_m: [-4, -4, -1], high_m: [24, 24, 3]}}")
    assert y6evac("train", "-o", "table.npz").returncode == 0
    served = ("--autopilot", "ardupilot", "--serve", f"tcpin:{cable}", "--start", "17.5,17.5", "--site", "site.yaml")
    launch("sim", "--table", "table.npz", *served).said("(Serving)")
    return launch("fly", "table.npz", "--site", "site.yaml", "--pose", "served", "--arm", "--json"), ground


def assert_evacuated_at_200_hz(fly, folder):
    result = json.loads(fly.output())
    assert result["outcome"] == "evacuated", fly.errors
    past = open_flight(folder / result["logs"][0])
    first_s, last_s = past.flown_s
    rates_hz = past.recording.telemetry.numbers["LINK_HZ"].between(first_s, last_s)
    print(f"state rate {np.mean(rates_hz):.1f} Hz, least {min(rates_hz):.1f}")
    assert np.mean(rates_hz) == pytest.approx(200, abs=2) and min(rates_hz) > 180
    assert past.outcome[0] == "evacuated" and any(past.recording.telemetry.route.values)


def test_mavsdk_and_mavproxy_see_the_vehicle_and_y6evac(flight, tmp_path):
    from mavsdk import Configuration, Mavsdk
    from mavsdk.plugins.mavlink_direct import MavlinkDirect
    from mavsdk.plugins.telemetry import Telemetry

    (fly, port), heights_m, heard = flight, [], []
    with ExitStack() as stack:
        if has_mavproxy := shutil.which("mavproxy.py"):
            options = ["--non-interactive", "--mav20", "--default-modules=link", "--target-system=1"]
            mavproxy = subprocess.Popen(
                ["mavproxy.py", f"--master=udpout:127.0.0.1:{port}", *options],
                cwd=tmp_path,
                env={**os.environ, "HOME": str(tmp_path), "PYTHONUNBUFFERED": "1"},
                stdout=stack.enter_context((tmp_path / "mavproxy.txt").open("w")),
            )
            stack.callback(mavproxy.wait)
            stack.callback(mavproxy.kill)
        mavsdk = stack.enter_context(Mavsdk(Configuration.create_manual(245, 190, True)))
        mavsdk.add_any_connection(f"udpout://127.0.0.1:{port}")
        system = mavsdk.first_autopilot(30)
        telemetry, direct = Telemetry(system), MavlinkDirect(system)
        telemetry.subscribe_position_velocity_ned(lambda state, _: heights_m.append(-state.position.down_m))
        for name in ("STATUSTEXT", "NAMED_VALUE_FLOAT"):
            direct.subscribe_message(name, lambda message, _: heard.append(message.fields_json))
        assert_evacuated_at_200_hz(fly, tmp_path)
    assert max(heights_m) == pytest.approx(1.2, abs=0.3)
    assert all(any(words in each for each in heard) for words in ("flying: at flight height", "TRACK_ERR"))

    if not has_mavproxy:
        pytest.skip("MAVSDK passed; mavproxy.py is not on PATH")
    shown = (tmp_path / "mavproxy.txt").read_text()
    assert all(words in shown for words in ("Mode GUIDED", "flying: at flight height")), shown
    assert b"TRACK_ERR" in (tmp_path / "mav.tlog").read_bytes()
