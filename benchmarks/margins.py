"""Gain and delay margins in flight, over the least that y6evac keeps. The paper's Y6 flies on real ArduCopter too."""

from benchmarks import Result, case, worst_of
from hil.autopilots.sitl import find_arducopter
from hil.experiments import margins
from hil.flight import Setup
from params.profile import Profile
from params.site import Site
from y6evac.pool import worker_map

LEVELS = ("motors", "attitude", "velocity")
LAGS_S = (0.02, 0.06, 0.12)


def run() -> Result:
    find_arducopter("ardupilot")
    stock = margins.FILTERS_HZ[-1]
    vehicles = [("paper, ArduCopter", Profile(), stock, "ardupilot")]
    vehicles += [
        ("paper, filters {} and {} Hz".format(*each), Profile(), each, "builtin") for each in margins.FILTERS_HZ
    ]
    for mass_kg in margins.VEHICLES:
        vehicles += [
            (f"{mass_kg} kg, {lag_s} s", margins.vehicle(mass_kg, lag_s), stock, "builtin") for lag_s in LAGS_S
        ]
    setups = {
        f"{name}, {level}": Setup(profile, Site(output=level), autopilot=autopilot, parameters=margins.filters(*hertz))
        for name, profile, hertz, autopilot in vehicles
        for level in LEVELS
    }
    cases = []
    with worker_map() as pool_map:
        for name, (gain_db, delay_s) in zip(setups, pool_map(margins.margins, list(setups.values())), strict=True):
            share = min(gain_db / margins.LEAST_GAIN_DB, delay_s / margins.LEAST_DELAY_S)
            cases.append(case(name, share, 1.0, lower_is_better=False, gain_db=gain_db, delay_ms=1000 * delay_s))
    return worst_of(cases, "times the least margin")
