"""Step the SE(3) controller and mixer, for one state and for a batch. Vectors are NED."""

import numpy as np

from y6evac.api import Controller, Profile

controller = Controller(Profile())
state = np.array([0, 0, -1.0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0])  # position, velocity, attitude (w, x, y, z), rates
reference = np.array([0, 0, -1.0, *[0] * 9, 0, 0])  # position; velocity, acceleration, jerk; yaw, yaw rate
thrusts = controller.step(state, reference)
print(f"hover: {thrusts.round(2)} N, which lifts {controller.mixer.wrench_of(thrusts)[0]:.2f} N")

states = np.tile(state, (1000, 1))
states[:, 0] = np.linspace(-0.1, 0.1, 1000)
print("batch:", controller.step(states, reference).shape)
