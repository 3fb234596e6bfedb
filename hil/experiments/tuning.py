"""Finds gains by differential evolution over flights in the default and rough worlds, keeping their margins."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import differential_evolution

from hil.experiments import margins, trials
from hil.flight import Setup
from hil.world import World
from params.profile import Profile
from params.site import Output, Site
from params.workers import Map

Part = Literal["autopilot_gains", "gains"]

# ArduPilot's part comes first, because level `attitude` flies through it. It keeps to its documented ranges.
BOUNDS: dict[Part, dict[str, tuple[float, float]]] = {
    "autopilot_gains": {
        "rate": (8, 18.5),
        "rate_integral": (1, 5),  # less would not hold a vehicle up on five motors
        "rate_derivative_s": (0.01, 0.05),
        "angle": (3, 12),
        "input_s": (0.02, 0.15),
        "position": (1, 2),
        "velocity": (2, 6),
        "velocity_integral": (0.5, 1),
        "velocity_derivative": (0.1, 1),
        "height": (1, 3),
        "climb": (3, 8),
        "lift": (0.5, 2),
    },
    "gains": {
        "position": (3, 20),
        "velocity": (2, 7),
        "height": (6, 40),
        "climb": (3, 12),
        "tilt": (40, 250),
        "tilt_rate": (10, 35),
        "force_observer": (6, 60),
        "force_trend": (2, 40),
        "torque_observer": (2, 25),
        "rotor_lead": (0.2, 2),
        "attitude_lead_s": (0.01, 0.15),
    },
}
LEVELS: dict[Part, tuple[Output, ...]] = {"autopilot_gains": ("velocity",), "gains": ("motors", "attitude")}
RATE = 0.95  # rad/s on the figure of eight; the benchmarks fly others
HARSH_WEIGHT = 0.2
CHATTER_M = 0.0002  # the error that one microsecond of chatter is worth
STRAINS = ({"gain_db": margins.LEAST_GAIN_DB + 1.5}, {"delay_s": margins.LEAST_DELAY_S + 0.005})  # with some to spare
RINGING_M = 0.1  # the error that one rad/s of ringing is worth
SEED = 1000
UNFLYABLE_M = 0.25  # a cost that only a failed flight or a missing margin brings


def _harsh(mass_scale: float, inertia_scale: float, lag_scale: float) -> World:
    inertia = dict.fromkeys(("roll_inertia_scale", "pitch_inertia_scale", "yaw_inertia_scale"), inertia_scale)
    return World.preset("default", autopilot_delay_s=0.02, mass_scale=mass_scale, lag_scale=lag_scale, **inertia)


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


def _in(setup: Setup, world: World, filters_hz: tuple[int, int], seed: int) -> Setup:
    """Keeps the site's pose source and ground link."""
    world = world.model_copy(update=World.of_site(setup.site).model_dump(exclude_unset=True))
    return replace(setup, world=world, parameters=margins.filters(*filters_hz), seed=SEED + seed)


def cost_m(profile: Profile, site: Site, part: Part) -> float:
    """Errors and chatter in the default world, a share of those in harder ones, and a fine for each missing margin."""
    default, rough = World.preset("default"), World.preset("rough")
    fast, advised, stock = margins.FILTERS_HZ
    total = 0.0
    for level in LEVELS[part]:
        # The pattern is in open space, wherever the site's flight box is.
        setup = Setup(profile, Site(output=level, pose=site.pose))
        eight = trials.figure_of_eight(_in(setup, default, fast, 0), RATE, laps=1)
        gust = trials.gust(_in(setup, default, stock, 1))
        harder = [trials.figure_of_eight(_in(setup, rough, advised, 2), RATE, laps=1)]
        harder += [trials.sudden_stop(_in(setup, world, advised, 3)) for world in HARSH_WORLDS]
        total += eight.rms_m + gust.peak_m / 2 + CHATTER_M * (eight.chatter_us + gust.chatter_us) / 2
        total += sum(HARSH_WEIGHT * (each.rms_m + CHATTER_M * each.chatter_us) for each in harder)
        total += sum(RINGING_M * each.ringing for each in (eight, *harder[1:]))
        if level == "attitude" and not profile.thrust_warning:
            total += HARSH_WEIGHT * trials.motor_loss(_in(setup, MOTOR_LOSS_WORLD, fast, 4), motor=3).peak_m / 2
        swings = [
            margins.ringing(_in(setup, default, each, 5), **strain) for each in (advised, stock) for strain in STRAINS
        ]
        total += sum(UNFLYABLE_M * (len(LEVELS[part]) + swing) for swing in swings if swing >= margins.SETTLED)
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
