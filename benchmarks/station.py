"""How soon the station's page is usable, how far its vehicle is behind the truth, and how long a report takes.

There is no peer. Y6EVAC_TABLE names the table to fly, and Y6EVAC_START its start as X,Y.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks import Result
from firmware_bridge.ground.operator import Operator
from firmware_bridge.onboard.states import State
from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from params.errors import BadInput
from params.profile import Battery, Profile
from planner.maps.building import load_building
from planner.mdp.table import Table, load_table
from planner.mdp.train import train
from y6evac.station.server import DEFAULT_PORT
from y6evac.station.watch import watching

WATCHED_S = 15
HALF_HOUR_S = 1800
MOVING_M = 0.02  # in each 50 ms; the lag of a vehicle that is slower cannot be told
NOTE_EACH_FRAME = """() => {
    window.seen = [];
    const note = () => {
        const hull = document.querySelector('.hull');
        seen.push([Date.now() / 1000, hull.cx.baseVal.value, hull.cy.baseVal.value]);
        requestAnimationFrame(note);
    };
    note();
}"""


def _on_screen(evacuation: Evacuation) -> list[Result]:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        raise BadInput("chromium is not on PATH")
    setup, done = evacuation.setup, threading.Event()
    with sync_playwright() as playwright, watching(evacuation.table, setup.profile, setup.site) as pacer:
        flight = evacuation.flight(watcher=pacer)
        flying = threading.Thread(target=flight.run, args=(lambda _: done.is_set(),))
        flying.start()
        try:
            page = playwright.chromium.launch(executable_path=chromium).new_page(
                viewport={"width": 1366, "height": 700}
            )
            began_s = time.perf_counter()
            page.goto(f"http://127.0.0.1:{DEFAULT_PORT}/")
            page.wait_for_selector(".hull")
            page.get_by_role("button", name="Start").click()
            page.wait_for_selector("text=Take off")
            usable_s = time.perf_counter() - began_s
            page.get_by_role("button", name="Take off").click()
            page.wait_for_selector(".banner :text('flying')")
            page.evaluate(NOTE_EACH_FRAME)
            page.wait_for_timeout(1000 * WATCHED_S)
            seen = np.array(page.evaluate("seen"))
        finally:
            done.set()
            flying.join()
        zero_s = pacer.zero_s + time.time() - time.monotonic()

    truth = np.array([(row.time_s, *row.position_m[:2]) for row in flight.truth])
    times_s = np.arange(truth[0, 0], truth[-1, 0], 0.002)
    path_m = np.column_stack([np.interp(times_s, truth[:, 0], axis) for axis in truth.T[1:]])
    lags_ms = []
    for shown_s, *shown_m in seen:
        was = int(np.linalg.norm(path_m - shown_m, axis=1).argmin())
        if np.linalg.norm(path_m[was] - path_m[was - 25]) > MOVING_M:
            lags_ms.append(1000 * (shown_s - zero_s - times_s[was]))
    spread = dict(zip(("median", "p99", "most"), np.percentile(lags_ms, (50, 99, 100)).tolist(), strict=True))
    return [{"name": "page usable, s", "ours": usable_s}, {"name": "lag, ms", "frames": len(lags_ms), **spread}]


class _Dawdler:
    """Starts the flight, and holds it for half an hour on its way."""

    def __init__(self, setup: Setup) -> None:
        self._operator = Operator(setup.site)
        self._orders = [(10, Operator.start), (22, Operator.hold), (HALF_HOUR_S, Operator.resume)]

    def exchange(self, now_s: float, heard: bytes) -> bytes:
        if self._orders and now_s > self._orders[0][0]:
            self._orders.pop(0)[1](self._operator)
        return self._operator.step(now_s, heard)


def _reports(table: Table, start_m: tuple[float, float, float]) -> list[Result]:
    setup, cases = Setup(Profile(battery=Battery(endurance_s=4 * HALF_HOUR_S))), []
    with tempfile.TemporaryDirectory() as folder:
        with (log := Path(folder, "long.tlog")).open("wb") as file:
            flight = Evacuation(table, setup, start_m).flight(file, watcher=_Dawdler(setup))
            flight.run(until=lambda _: flight.time_s > 20 and flight.companion.state is State.READY)
        for kind in ("html", "csv"):
            began_s = time.perf_counter()
            subprocess.run([sys.executable, "-m", "y6evac", "report", log, "-o", f"{log}.{kind}"], check=True, stdout=2)
            size = {"flight_s": flight.time_s, "log_mb": log.stat().st_size / 1e6}
            cases.append({"name": f"report as {kind}, s", "ours": time.perf_counter() - began_s, **size})
    return cases


def run() -> Result:
    setup, path, start = Setup(), os.environ.get("Y6EVAC_TABLE"), os.environ.get("Y6EVAC_START", "8,8")
    table = load_table(path) if path else train(load_building(), setup.profile, setup.site)
    start_m = table.start_point([float(each) for each in start.split(",")])
    cases = [*_on_screen(Evacuation(table, setup, start_m)), *_reports(table, start_m)]
    return {"ours": cases[0]["ours"], "peer": None, "unit": "the unit of each case", "ratio": None, "cases": cases}
