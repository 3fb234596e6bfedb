"""The town's fire model, run on the rooms of a building. It makes test scenarios, and forecasts no real fire."""

from collections.abc import Mapping
from itertools import count

import numpy as np

from planner.fire._fire import Fire
from planner.fire.thermal import SparseRows, ThermalModel
from planner.fire.town import Area, Floats
from planner.maps.building import Building

BETWEEN_FLOORS_M = 50  # the model is flat, so floors lie side by side, too far apart to warm each other's air
COLD = 1.0  # a fire that has cooled to this is over


def _radiation(building: Building, rays: SparseRows) -> SparseRows:
    """What a house loses to the open air, a room passes on through its doors and stairs."""
    rooms = building.rooms
    number, floors = {room.name: k for k, room in enumerate(rooms)}, np.array([room.floor for room in rooms])
    source = np.repeat(np.arange(len(rooms)), np.diff(rays.start))
    share = rays.weight * (floors[source] == floors[rays.target])
    openings = [(number[name], number[other]) for name, pairs in building.neighbours.items() for _, other in pairs]
    here, there = np.array(openings, int).reshape(-1, 2).T
    lost = 1 - np.bincount(source, share, len(rooms))
    through = lost[here] / np.bincount(here)[here]
    return SparseRows.of(len(rooms), np.append(source, here), np.append(rays.target, there), np.append(share, through))


def ignition_cycles(building: Building, outbreaks: Mapping[int, float], seed: int) -> Floats:
    """The cycle in which each room catches fire, or infinity. `outbreaks` gives that of the rooms that are lit."""
    low, high = np.array(building.bounds_m)[:, :2]
    shift_m = np.array([high[0] - low[0] + BETWEEN_FLOORS_M, 0])
    outlines = [(room.outline_m.clip(low, high) - low + room.floor * shift_m) * 1000 for room in building.rooms]
    thermal = ThermalModel([Area(k, outline, ()) for k, outline in enumerate(outlines)])
    realisation = thermal.realise(seed)
    realisation = realisation._replace(radiation=_radiation(building, realisation.radiation))
    fire = Fire(thermal, realisation, np.ones(thermal.count, bool), thermal.floor_m2)
    cycles = np.full(thermal.count, np.inf)
    cycles[list(outbreaks)] = list(outbreaks.values())
    for cycle in count(cycles.min()):
        for lit in np.flatnonzero(cycles <= cycle).tolist():
            fire.ignite(lit)
        fire.step()
        cycles[(cycles > cycle + 1) & (np.asarray(fire.fieryness) > 0)] = cycle + 1
        if cycles.max() <= cycle or (cycle >= max(outbreaks.values()) and fire.temperature.max() < COLD):
            break
    return cycles
