"""Fly your own planner in y6evac's loop: here one that steers to a point by velocity alone. Metres, z up."""

import numpy as np

from y6evac.api import Flight, Guidance, GuideStatus, Setup

GOAL = np.array([3, 2, 1.2])


class Homing:
    def prepare(self, start_m):
        return 10  # the seconds that it expects to fly

    def step(self, time_s, position_m, velocity_mps, following):
        away = GOAL - position_m
        distance = np.linalg.norm(away)
        status = GuideStatus.ARRIVED if distance < 0.05 else GuideStatus.LEADING
        return Guidance(status, tuple(away / max(distance, 1)))


result = Flight(Setup(), Homing(), exits_m=[(3, 2, 0)]).run()
print(result.outcome, "at", np.round(result.truth[-1].position_m, 1))
