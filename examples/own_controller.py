"""Fly your own control law in y6evac's loop: here a small-angle PD controller."""

import numpy as np
from scipy.spatial.transform import Rotation

from y6evac.api import CustomController, Evacuation, Profile, Setup, load_building, train

profile = Profile()


def law(state, reference):
    """Returns the thrust, then the roll, pitch and yaw torque."""
    push = 6 * (reference[0:3] - state[0:3]) + 4 * (reference[3:6] - state[3:6]) + reference[6:9] - (0, 0, 9.81)
    attitude = Rotation.from_quat(state[6:10], scalar_first=True)
    forward, right, down = attitude.apply(push, inverse=True)
    yaw_error = (reference[12] - attitude.as_euler("xyz")[2] + np.pi) % (2 * np.pi) - np.pi
    turn = np.array([150 * right / 9.81, -150 * forward / 9.81, 15 * yaw_error]) - (20, 20, 6) * state[10:]
    return -profile.mass_kg * down, *(profile.inertia_kgm2 * turn)


evacuation = Evacuation(train(load_building(None)), Setup(profile))
result = evacuation.flight(controller=CustomController(profile, law)).run()
print(f"{result.outcome}, with {100 * result.tracking_rms_m:.1f} cm of RMS error")
