"""Measures y6evac beside a peer, in one run. Each benchmark is a module with `run() -> Result`."""

import time
from collections.abc import Callable
from typing import Any

Result = dict[str, Any]


def case(name: str, ours: float, peer: float, *, lower_is_better: bool = True, **details: Any) -> Result:
    ratio = peer / ours if lower_is_better else ours / peer
    return {"name": name, "ours": ours, "peer": peer, "ratio": ratio, **details}


def worst_of(cases: list[Result], unit: str, among: list[Result] | None = None) -> Result:
    """The benchmark's result: the worst case (of `among`, if given) on top, and every case below it."""
    worst = min(among or cases, key=lambda each: each["ratio"])
    return {"ours": worst["ours"], "peer": worst["peer"], "unit": unit, "ratio": worst["ratio"], "cases": cases}


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The shortest wall time of several runs, which is the one least disturbed by other programs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)
