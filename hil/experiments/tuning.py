"""Finds gains by differential evolution over simulated flights with noise, delay and model error."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import differential_evolution

from hil.experiments import trials
from hil.flight import Setup
from hil.world import World
from params.profile import Profile
from params.site import Output, Site
from params.workers import Map

Part = Literal["autopilot_gains", "gains"]

# ArduPilot's part comes first, because level `attitude` flies through it.
BOUNDS: dict[Part, dict[str, tuple[float, float]]] = {
    "autopilot_gains": {
        "rate": (8, 35),
        "rate_integral": (1, 5),  # less would not hold a vehicle up on five motors
        "rate_derivative_s": (0.01, 0.05),
        "angle": (4.5, 12),
        "input_s": (0.02, 0.15),
        "position": (1, 4),
        "velocity": (2, 8),
        "velocity_integral": (0.5, 8),
        "velocity_derivative": (0.1, 1),
        "height": (1, 4),
        "climb": (3, 10),
        "lift": (0.5, 2),
    },
    "gains": {
        "position": (5, 40),
        "velocity": (3, 9),
        "height": (6, 40),
        "climb": (4, 12),
        "tilt": (60, 400),
        "tilt_rate": (10, 35),
        "force_observer": (6, 40),
        "torque_observer": (4, 25),
        "rotor_lead": (0.2, 2),
        "attitude_lead_s": (0.02, 0.15),
    },
}
LEVELS: dict[Part, tuple[Output, ...]] = {"autopilot_gains": ("velocity",), "gains": ("motors", "attitude")}
RATE = 0.95  # rad/s on the figure of eight; the benchmarks fly others
HARSH_WEIGHT = 0.2
RINGING_M = 0.1  # the error that one rad/s of ringing is worth
SEED = 1000
UNFLYABLE_M = 0.25  # a cost that only a failed flight brings


def _harsh(mass_scale: float, inertia_scale: float, lag_scale: float) -> World:
    inertia = dict.fromkeys(("roll_inertia_scale", "pitch_inertia_scale", "yaw_inertia_scale"), inertia_scale)
    return World.preset("lab", autopilot_delay_s=0.02, mass_scale=mass_scale, lag_scale=lag_scale, **inertia)


# Beyond the campaigns' corners, so that the gains keep a margin there
HARSH_WORLDS = (_harsh(0.75, 0.7, 1.3), _harsh(0.75, 1.35, 1.3))
MOTOR_LOSS_WORLD = _harsh(1.1, 1.1, 1.0)


class Tuned(NamedTuple):
    profile: Profile
    cost_before_m: float
    cost_m: float
    candidates: int


def _with(profile: Profile, part: Part, values: Sequence[float]) -> Profile:
    changes = {name: float(f"{value:.3g}") for name, value in zip(BOUNDS[part], values, strict=True)}
    return profile.model_copy(update={part: getattr(profile, part).model_copy(update=changes)})


def cost_m(profile: Profile, site: Site, part: Part) -> float:
    """Tracking and gust errors in the default world, plus a share of the errors in harsh ones."""
    total = 0.0
    for level in LEVELS[part]:
        # The pattern is in open space, wherever the site's flight box is.
        setup = Setup(profile, Site(output=level, pose=site.pose), World.of_site(site), seed=SEED)
        flights = [trials.figure_of_eight(setup, RATE, laps=1)]
        flights += [trials.sudden_stop(replace(setup, world=world)) for world in HARSH_WORLDS]
        total += flights[0].rms_m + trials.gust(setup).peak_m / 2
        total += sum(HARSH_WEIGHT * each.rms_m for each in flights[1:])
        total += sum(RINGING_M * each.ringing for each in flights)
        if level == "attitude" and not profile.thrust_warning:
            total += HARSH_WEIGHT * trials.motor_loss(replace(setup, world=MOTOR_LOSS_WORLD), motor=3).peak_m / 2
    return total / len(LEVELS[part])


def _cost_of(profile: Profile, site: Site, part: Part, values: Sequence[float]) -> float:
    return cost_m(_with(profile, part, values), site, part)


def tune(
    profile: Profile,
    site: Site,
    part: Part,
    *,
    population: int,
    generations: int,
    seed: int = 0,
    pool_map: Map = map,
    progress: Callable[[float], None] = lambda _: None,
) -> Tuned:
    """The profile's own gains are among the first candidates, so the result is never worse than they are."""
    low, high = np.array(list(BOUNDS[part].values())).T
    own = np.clip([getattr(getattr(profile, part), name) for name in BOUNDS[part]], low, high)
    generator = np.random.default_rng(seed)
    first = np.vstack([own, (own + generator.uniform(low, high, (population - 1, len(low)))) / 2])
    found = differential_evolution(
        partial(_cost_of, profile, site, part),
        list(zip(low, high, strict=True)),
        init=first,
        maxiter=generations,
        strategy="currenttobest1bin",
        recombination=0.9,
        tol=0,
        polish=False,
        updating="deferred",
        workers=lambda function, candidates: list(pool_map(function, candidates)),
        callback=lambda intermediate_result: progress(intermediate_result.nit / generations),
        rng=generator,
    )
    before_m = cost_m(profile, site, part)
    best = _with(profile, part, found.x) if found.fun < before_m else profile
    return Tuned(best, before_m, min(float(found.fun), before_m), found.nfev)
