"""The plant against MuJoCo with RK4, in steps a second at equal accuracy.

Where the plant's error is the larger at MuJoCo's step, it takes shorter steps until it is not, and only
MuJoCo's number of steps is counted.
"""

from functools import partial

import numpy as np

from benchmarks import Result, best_seconds, case, worst_of
from benchmarks._mujoco_y6 import MujocoY6
from controller import Mixer
from hil.vehicle._plant import Plant
from hil.vehicle._space import Space
from hil.world import World
from params.profile import Profile

START = (0, 0, -100, 1, -0.5, 0.2, 1, 0, 0, 0, 0.5, -0.3, 0.4)
HOLD_S = 0.2
THRUSTS_N = np.random.default_rng(5).uniform(2.7, 3.7, (10, 6))


def _fly_ours(plant: Plant, outputs_us: list[list[float]], steps: int) -> np.ndarray:
    plant.state_ned = START
    for outputs in outputs_us:
        plant.step(outputs, HOLD_S / steps, steps)
    return np.array(plant.state_ned[:3])


def _fly_peer(model: MujocoY6, steps: int) -> np.ndarray:
    model.state_ned = np.array(START)
    for thrusts in THRUSTS_N:
        model.step(thrusts, steps)
    return model.state_ned[:3]


def _case(name: str, profile: Profile, steps: int) -> Result:
    world, mixer = World.preset("lab"), Mixer(profile)
    outputs_us = [[1000 + 1000 * mixer.output_of(thrust) for thrust in row] for row in THRUSTS_N]
    plant = partial(Plant, profile, world, Space(), (0, 0, 100))
    peer, fine = (MujocoY6(profile, world.drag_per_s, HOLD_S / count) for count in (steps, 20 * steps))
    exact = _fly_peer(fine, 20 * steps)
    peer_error = float(np.linalg.norm(_fly_peer(peer, steps) - exact))
    our_steps = steps
    while (error := float(np.linalg.norm(_fly_ours(plant(), outputs_us, our_steps) - exact))) > peer_error:
        our_steps += steps // 10
    flights = partial(_fly_ours, plant(), outputs_us, our_steps), partial(_fly_peer, peer, steps)
    rates = (len(THRUSTS_N) * steps / best_seconds(flight, 30) for flight in flights)
    details = {"ours_error_m": error, "peer_error_m": peer_error, "our_steps_per_step": our_steps / steps}
    return case(name, *rates, lower_is_better=False, **details)


def run() -> Result:
    other = Profile(frame="Y6A", inertia_kgm2=(0.03, 0.03, 0.06))
    return worst_of([_case("Y6B, 5 ms", Profile(), 40), _case("Y6A, 2.5 ms", other, 80)], "steps/s")
