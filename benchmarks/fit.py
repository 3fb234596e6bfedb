"""How far `fit` is from the simulated vehicle. There is no peer: the worst error in the lag is set against 25 %."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import Result, case, worst_of
from firmware_bridge.logs.fit import fit_profile
from firmware_bridge.logs.flight_log import FlightLog, read_log
from hil.autopilots.builtin.autopilot import TUNING_DEFAULTS
from hil.flight import Flight, Setup
from hil.world import World
from params.errors import Refused
from params.profile import Profile
from params.site import Site
from planner.guidance import patterns

LAGS_S, SEEDS, WANTED = (0.015, 0.03, 0.06), range(100, 105), 0.25
FINEST = 0.01  # the lag is saved in whole milliseconds
WORLDS = {
    "board": World.preset("lab", trim_deg=4, battery_compensation=True, sag=0.1, slow_read_back=True),
    "default": World.preset("default"),
    "rough": World.preset("rough", lag_low=1, lag_high=1),
}
GAINS = {
    "stock": {name: value for name, value in TUNING_DEFAULTS.items() if name.startswith(("ATC_", "PSC_", "INS_"))},
    "y6evac's": {},
}
GUESS = Profile(inertia_kgm2=(0.02, 0.02, 0.04), rotor={"lag_s": 0.1, "max_thrust_n": 10})


def _errors(setup: Setup, pattern: str) -> tuple[float, float, float, float]:
    """Relative errors of the lag, the worse of two inertias and the thrust, NaN if kept; and the intervals missed."""
    with tempfile.NamedTemporaryFile() as file:
        Flight(setup, getattr(patterns, pattern)(setup.site), log=FlightLog(file, setup.profile, setup.site)).run()
        file.flush()
        try:
            fit = fit_profile(read_log(Path(file.name)), GUESS)
        except Refused:
            return np.nan, np.nan, np.nan, 0
    found, true = (
        np.array([each.rotor.lag_s, *each.inertia_kgm2[:2], each.rotor.max_thrust_n])
        for each in (fit.profile, setup.profile)
    )
    doubts = np.array([fit.doubts.get(name, np.nan) for name in ("lag_s", "roll_inertia_kgm2", "pitch_inertia_kgm2")])
    errors = abs(found / true - 1)
    errors[:3][np.isnan(doubts)] = np.nan
    return errors[0], errors[1:3].max(), errors[3], (abs(found - true)[:3] > doubts).sum()


def run() -> Result:
    cases = []
    for pattern, gains, world in product(("sway", "square"), GAINS, WORLDS):
        setups = (
            Setup(
                Profile(rotor={"lag_s": lag_s}),
                Site(output="velocity"),
                WORLDS[world],
                seed=seed,
                parameters=GAINS[gains],
            )
            for lag_s, seed in product(LAGS_S, SEEDS)
        )
        errors = np.array([_errors(setup, pattern) for setup in setups])
        lag, inertia, thrust = np.fmax.reduce(errors[:, :3]).tolist()
        details = {"lags_found": int(np.isfinite(errors[:, 0]).sum()), "intervals_missed": int(errors[:, 3].sum())}
        cases.append(
            case(
                f"{pattern}, {gains} gains, {world}",
                max(lag, FINEST),
                WANTED,
                inertia=inertia,
                thrust=thrust,
                **details,
            )
        )
    return worst_of(cases, "worst relative error", [each for each in cases if each["lags_found"]])
