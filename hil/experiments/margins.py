"""Gain and delay margins, measured in flight: the loop is strained at the rotors until a knock no longer dies away.

All six rotors are strained together, so the margins are those of whichever axis and loop gives way first.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firmware_bridge.onboard.states import COMMANDING
from hil.flight import Flight, Setup
from hil.world import World
from params.errors import Refused
from params.profile import GRAVITY_MPS2, Profile, Rotor
from planner.guidance import patterns

LEAST_GAIN_DB, LEAST_DELAY_S = 6.0, 0.015  # what y6evac's gains keep
MOST_GAIN_DB, MOST_DELAY_S = 16.0, 0.08  # the search ends here
HALVINGS = 5
SETTLED = 0.015  # of the hover thrust
# Seconds after the take-off. The last two are stretched for a vehicle whose loops are slow.
STRAIN_S, KNOCK_S, WATCH_S, END_S = 1.0, 1.2, 4.0, 5.5
KNOCK = 0.05  # of the weight, along each axis
NOISES = ("gyro_noise", "accelerometer_noise", "pose_noise_m", "pose_noise_deg")
# Gyro and accelerometer: a quiet frame's, ArduPilot's advice for 10-inch propellers, and its defaults
FILTERS_HZ = ((80, 40), (40, 10), (20, 20))
# Made-up vehicles by their mass, on which the scaling of the gains is checked: inertia, arm, radius and thrust
VEHICLES = {
    0.8: ((0.0035, 0.004, 0.006), 0.13, 0.21, 6.0),
    2: ((0.03, 0.035, 0.055), 0.27, 0.4, 10.5),
    3: ((0.07, 0.08, 0.13), 0.27, 0.42, 15.0),
}


def filters(gyro_hz: float, accelerometer_hz: float) -> dict[str, float]:
    return {"INS_GYRO_FILTER": gyro_hz, "INS_ACCEL_FILTER": accelerometer_hz}


def vehicle(mass_kg: float, lag_s: float) -> Profile:
    inertia, arm_m, radius_m, thrust_n = VEHICLES[mass_kg]
    rotor = Rotor(max_thrust_n=thrust_n, lag_s=lag_s, coaxial_loss=0.25, yaw_torque_m=0.07 * arm_m)
    return Profile(mass_kg=mass_kg, inertia_kgm2=inertia, arm_m=arm_m, radius_m=radius_m, rotor=rotor)


class Margins(NamedTuple):
    gain_db: float
    delay_s: float


def ringing(setup: Setup, gain_db: float = 0, delay_s: float = 0) -> float:
    """The worst rotor's swing some seconds after a knock, as a share of the hover thrust. It is 1 if the hover ends.

    The vehicle is the profile's, in a world so quiet that any swing is the loop's own.
    """
    profile, lab = setup.profile, World.preset("lab")
    kept = {name: getattr(setup.world, name) for name in ("autopilot_delay_s", "pose_delay_s", "slow_read_back")}
    world = lab.model_copy(update=kept | {name: getattr(lab, name) / 50 for name in NOISES})
    flight = Flight(replace(setup, world=world, faults=()), patterns.hover(setup.site, 60))
    weight_n = profile.mass_kg * GRAVITY_MPS2
    thrusts_n = []

    def observe(_: Flight) -> bool:
        flown_s = flight.time_s - (flight.took_off_s or math.inf)
        if flown_s > STRAIN_S:
            flight.plant.strain(10 ** (gain_db / 20), delay_s)
            flight.plant.blow([KNOCK * weight_n * (flown_s < KNOCK_S)] * 3)
        if flown_s > WATCH_S / profile.agility:
            thrusts_n.append(flight.plant.thrusts_n)
        return flown_s > END_S / profile.agility

    try:
        outcome = flight.run(until=observe).outcome
    except Refused:
        return 1.0
    if outcome != "timeout" or flight.companion.state not in COMMANDING or not thrusts_n:
        return 1.0
    return float(np.std(thrusts_n, axis=0).max()) / (profile.hover_share * profile.rotor.max_thrust_n)


def _most(swing: Callable[[float], float], limit: float) -> float:
    """By bisection, and rounded down."""
    low, high = 0.0, limit
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if swing(middle) < SETTLED else (low, middle)
    return low


def margins(setup: Setup) -> Margins:
    return Margins(
        _most(lambda gain_db: ringing(setup, gain_db=gain_db), MOST_GAIN_DB),
        _most(lambda delay_s: ringing(setup, delay_s=delay_s), MOST_DELAY_S),
    )
