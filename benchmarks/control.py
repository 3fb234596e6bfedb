"""One SE(3) and mixer step, called from Python, against RotorPy's SE(3) controller with its allocation."""

import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.vehicles.hummingbird_params import quad_params
from scipy.spatial.transform import Rotation

from benchmarks import Result, best_seconds, case, worst_of
from controller import Controller
from params.profile import Profile

COUNT = 400
_REFERENCE_KEYS = ("x", "x_dot", "x_ddot", "x_dddot")


def _case(name: str, spread: float, dead: tuple[int, ...] = ()) -> Result:
    generator = np.random.default_rng(11)
    states, references = generator.normal(0, spread, (COUNT, 13)), generator.normal(0, spread, (COUNT, 14))
    states[:, 6:10] = Rotation.from_rotvec(states[:, 6:9]).as_quat(scalar_first=True)
    ours, peer = Controller(Profile(), dead).step, SE3Control(quad_params).update
    our_inputs = list(zip(states, references, strict=True))
    peer_inputs = [
        (
            {"x": state[:3], "v": state[3:6], "q": np.roll(state[6:10], -1), "w": state[10:]},
            dict(
                zip(_REFERENCE_KEYS, reference[:12].reshape(4, 3), strict=True),
                yaw=reference[12],
                yaw_dot=reference[13],
            ),
        )
        for state, reference in our_inputs
    ]

    def step_ours() -> None:
        for state, reference in our_inputs:
            ours(state, reference)

    def step_peer() -> None:
        for state, reference in peer_inputs:
            peer(0, state, reference)

    each_ns = 1e9 / COUNT
    compiled_ns = best_seconds(lambda: ours(states, references), 200) * each_ns
    return case(
        name, best_seconds(step_ours, 200) * each_ns, best_seconds(step_peer) * each_ns, compiled_ns=compiled_ns
    )


def run() -> Result:
    return worst_of([_case("near hover", 0.01), _case("saturated", 1.0), _case("five motors", 0.2, (3,))], "ns/step")
