"""Seeded fires, judged by a search over space and time that shares nothing with the planner.

Y6EVAC_FIRES=200 with `pytest -s` flies the full set and prints its tally.
"""

import heapq
import math
import os
import random
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from hil.flight import Setup
from hil.scenarios.building_fire import BuildingFire
from hil.scenarios.evacuation import Evacuation
from params.errors import BadInput
from params.guidance import BlockKind
from planner.fire.rooms import ignition_cycles
from planner.maps.building import load_building
from planner.mdp.repair import Replanner
from planner.mdp.train import train

FIRES = int(os.environ.get("Y6EVAC_FIRES", 20))
SETUP = Setup()
LEAD_M, PACE_MPS = SETUP.site.leading.lead_m, SETUP.site.leading.pace_mps
STEP_M = 0.2
# The search moves at one speed. With doors and turns, the vehicle averages 0.64 to 0.72 m/s in this building.
SLOW_MPS, USUAL_MPS, FAST_MPS = 0.6, 0.68, 0.8
TURN_S = 4  # to brake from 1 m/s at the guide's 0.5 m/s2 and come back, should a fire break out in flight


@pytest.fixture(scope="module")
def paper():
    return train(load_building(), SETUP.profile, SETUP.site)


@pytest.fixture(scope="module")
def office():
    return train(load_building("two-floors"), SETUP.profile, SETUP.site)


def rooms_at(building, points):
    """The number of the room at each of the points, or -1. The bundled rooms are rectangles."""
    points, found = np.asarray(points), np.full(len(points), -1)
    floors = np.array([building.floor_at(point) for point in points])
    for number, room in enumerate(building.rooms):
        within = (points[:, :2] > room.outline_m.min(0)) & (points[:, :2] < room.outline_m.max(0))
        found[within.all(axis=1) & (floors == room.floor)] = number
    return found


class Search:
    """The earliest arrival at every point of the paper's building, through rooms that last until the followers pass."""

    def __init__(self, building):
        fine = np.kron(building.floors[0].raster.free[4:24, 4:24], np.ones((20, 20)))  # 5 cm
        room_m = distance_transform_edt(fine)[2::4, 2::4] * 0.05 - 0.025
        self.cells = [tuple(cell) for cell in np.argwhere(SETUP.profile.radius_m < room_m.T).tolist()]
        centres = (np.array(self.cells) + 0.5) * STEP_M
        self.rooms = rooms_at(building, centres)
        self.exits = {(int(each.position_m[0] / STEP_M), int(each.position_m[1] / STEP_M)) for each in building.exits}

    def finds_a_route(self, start_m, start_s, ignites_s, speed_mps):
        last_s = dict(zip(self.cells, (ignites_s[self.rooms] - LEAD_M / speed_mps).tolist(), strict=True))
        queue = [(start_s, min(self.cells, key=lambda cell: math.dist(cell, np.array(start_m[:2]) / STEP_M - 0.5)))]
        while queue:
            time_s, (i, j) = heapq.heappop(queue)
            if time_s < last_s.pop((i, j), -math.inf):
                if (i, j) in self.exits:
                    return True
                for di, dj in ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)):
                    if (i + di, j + dj) in last_s:
                        heapq.heappush(queue, (time_s + math.hypot(di, dj) * STEP_M / speed_mps, (i + di, j + dj)))
        return False


class Arsonist:
    """Lights a room on the usual route, and at times a second, but none so near that the vehicle could not stop."""

    def __init__(self, table, seed):
        self.chance, self.building = random.Random(seed), table.building
        self.evacuation = Evacuation(table, Setup(seed=seed))
        route = Replanner(table).route(*self.evacuation.start_m[:2], self.building.floor_at(self.evacuation.start_m))
        self.usual = in_turn(rooms_at(self.building, route.points_m))
        self.at_s, self.place_m = self.chance.choice([0, self.chance.uniform(0.1, 4)]), self.evacuation.start_m
        outbreaks = [] if self.at_s else [(point, 0) for point in self._points()]
        self.fire, self.waiting = BuildingFire(self.evacuation, outbreaks, self.chance.uniform(0.5, 2.5)), self.at_s > 0
        self.evacuation.scenarios += [self, self.fire]

    def _points(self):
        far = {
            number: (*room.outline_m.mean(axis=0), self.building.floors[room.floor].height_m)
            for number, room in enumerate(self.building.rooms)
            if room.floor != self.building.floor_at(self.place_m)
            or math.dist(self.place_m[:2], np.clip(self.place_m[:2], room.outline_m.min(0), room.outline_m.max(0))) > 2
        }
        first = self.chance.choice([room for room in self.usual if room in far] or list(far))
        return [far[room] for room in (first, *self.chance.sample(list(far), self.chance.random() < 0.25))]

    def step(self, flown_s, position_m):
        if self.waiting and flown_s >= self.at_s:
            self.waiting, self.at_s, self.place_m = False, flown_s, position_m
            for point in self._points():
                self.fire.light(point, flown_s)

    def fly(self):
        """Flies and checks safety on the truth. Returns the outcome, the rooms passed and when each room ignites."""
        flight = self.evacuation.flight()
        result = flight.run()
        ignites_s = np.array([self.fire.ignites_s.get(room.name, np.inf) for room in self.building.rooms] + [np.inf])
        times_s = np.array([row.time_s for row in result.truth]) - (flight.took_off_s or math.inf)
        points = np.array([row.position_m for row in result.truth])
        rooms = rooms_at(self.building, points)
        entering = np.diff(rooms, prepend=rooms[0]) != 0
        assert result.outcome in ("evacuated", "no_route")
        assert not (entering & (times_s >= ignites_s[rooms])).any()
        if result.outcome == "evacuated":
            exits_m = np.array([each.position_m for each in self.building.exits]) + np.array([0, 0, 1.2])
            out = np.linalg.norm(points[:, None] - exits_m, axis=2).min(axis=1).argmin() + 1
            along_m = np.cumsum(np.linalg.norm(np.diff(points[:out, :2], axis=0, prepend=points[:1, :2]), axis=1))
            follower_s = np.interp(along_m + LEAD_M, along_m, times_s[:out])
            follower_s += np.maximum(along_m + LEAD_M - along_m[-1], 0) / PACE_MPS
            assert (follower_s < ignites_s[rooms[:out]]).all()
            rooms = rooms[:out]
        return result.outcome, in_turn(rooms), ignites_s


def in_turn(rooms):
    return [room for room, _ in groupby(rooms[rooms >= 0])]


def test_seeded_fires(paper):
    search, tally = Search(paper.building), Counter()
    for seed in range(FIRES):
        arsonist = Arsonist(paper, seed)
        outcome, rooms, ignites_s = arsonist.fly()
        slow, usual, fast = (
            search.finds_a_route(arsonist.place_m, arsonist.at_s + turn_s, ignites_s, speed)
            for speed, turn_s in ((SLOW_MPS, TURN_S * (arsonist.at_s > 0)), (USUAL_MPS, 0), (FAST_MPS, 0))
        )
        assert fast if outcome == "evacuated" else not slow, seed
        tally[outcome] += 1
        tally["by a new route"] += outcome == "evacuated" and rooms != arsonist.usual
        tally["no_route in flight"] += outcome == "no_route" and arsonist.at_s > 0
        tally["the search depends on the speed"] += slow != fast
        tally[f"{outcome}, but not by the search at the usual speed"] += usual != (outcome == "evacuated")
    print(dict(tally))
    assert tally["by a new route"] >= FIRES / 4
    assert tally["no_route"] >= FIRES / 10


@pytest.mark.parametrize("seed", range(FIRES // 5))
def test_fires_on_two_floors_are_never_entered(office, seed):
    Arsonist(office, seed).fly()


def test_fire_climbs_the_stairs(office):
    names = [room.name for room in office.building.rooms]
    cycles = ignition_cycles(office.building, {names.index("west-hall-0"): 0}, seed=1)
    upstairs = {name: cycle for name, cycle in zip(names, cycles, strict=True) if "-1" in name}
    assert min(upstairs, key=upstairs.get) == "west-hall-1"
    assert 0 < upstairs["west-hall-1"] < np.inf


def fly(table, start_m, outbreaks, cycle_s, *others):
    evacuation = Evacuation(table, SETUP, start_m)
    fire = BuildingFire(evacuation, outbreaks, cycle_s)
    evacuation.scenarios += [fire, *(make(evacuation.guide) for make in others)]
    return evacuation.flight().run(), evacuation.guide, fire


def test_burning_rooms_are_among_the_guides_blocks(paper):
    result, guide, fire = fly(paper, (13, 13, 0), [((3, 3), 0)], 1)
    burning = [block.key for block in guide.blocks if block.kind is BlockKind.FIRE]
    assert result.outcome == "evacuated"
    assert len(burning) > 1
    assert set(burning) == {f"fire: {room}" for room in list(fire.ignites_s)[: len(burning)]}


def test_it_does_not_take_off_in_a_burning_room(paper):
    result, *_ = fly(paper, (2.5, 1.7, 0), [((3, 3), 0)], 1)
    assert (result.outcome, result.collisions) == ("no_route", 0)
    assert result.flown_m < 0.01


def test_it_lands_without_contact_when_its_own_room_catches_fire(paper):
    result, *_ = fly(paper, (8, 8, 0), [((8, 8), 0.1)], 1)
    assert (result.outcome, result.collisions) == ("no_route", 0)


class Dawdlers:
    def __init__(self, guide):
        self.guide = guide

    def step(self, flown_s, position_m):
        self.guide.followers_behind(flown_s < 12)


def test_a_delay_that_spoils_the_route_turns_it_to_the_other_exit(paper):
    prompt, late = (fly(paper, (13, 3, 0), [((3, 8), 0)], 1.5, *delay)[0] for delay in ([], [Dawdlers]))
    assert prompt.outcome == late.outcome == "evacuated"
    assert min(row.position_m[0] for row in prompt.truth) < 1
    assert max(row.position_m[0] for row in late.truth) > 19


@pytest.mark.parametrize(
    ("outbreak", "cycle_s", "words"),
    [
        (((50, 3), 0), 1, "none of the building's rooms"),
        (((3, 3), -1), 1, "break out"),
        (((3, 3), 0), math.nan, "cycle"),
    ],
)
def test_bad_fires_name_the_cause(paper, outbreak, cycle_s, words):
    with pytest.raises(BadInput, match=words):
        BuildingFire(Evacuation(paper, SETUP), [outbreak], cycle_s)
