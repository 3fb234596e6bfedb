import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common

from firmware_bridge.ground.map_sync import EDIT_MAP, MAX_CORNERS, ROUTE_ERROR_M, Edit, MapSync, corners_of
from firmware_bridge.ground.telemetry import Telemetry
from firmware_bridge.mavlink.messages import Outbox, Parser, mavlink
from params.guidance import BlockKind
from params.profile import Profile
from params.site import Site
from planner.guidance.guide import TableGuide
from planner.maps.building import load_building
from planner.maps.raster import rectangle
from planner.mdp.train import train

ACCEPTED, DENIED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_DENIED


@pytest.fixture(scope="module")
def table():
    return train(load_building(), Profile(), Site())


class Ground:
    """A guide that tells a station its map."""

    def __init__(self, table):
        self.guide, self.outbox = TableGuide(table, Profile(), Site()), Outbox(*Site().links.guide_id)
        self.guide.prepare((13, 8, 0))
        self.map_sync, self.station, self.now_s = MapSync(self.guide, self.outbox), Telemetry(Profile(), Site()), 0

    def run(self, seconds, loss=0.0):
        chance, sent = random.Random(1), b""
        for _ in range(round(20 * seconds)):
            self.now_s += 0.05
            self.map_sync.step(self.now_s)
            frames = [found[3] for found in Parser().frames(self.outbox.take())]
            self.station.hear(self.now_s, b"".join(each for each in frames if chance.random() >= loss))
            sent += b"".join(frames)
        return sent

    def edit(self, *parameters, command=EDIT_MAP):
        padded = (*parameters, *[0] * (7 - len(parameters)))
        return self.map_sync.obey(mavlink.MAVLink_command_long_message(254, 190, command, 0, *map(float, padded)))

    @property
    def marks(self):
        self.run(0.5)
        return self.station.marks.at(self.now_s)


@pytest.fixture
def ground(table):
    return Ground(table)


def farthest_from(line, points):
    starts, sides = line[:-1], np.diff(line, axis=0)
    offsets = points[:, None] - starts
    shares = ((offsets * sides).sum(2) / np.maximum((sides**2).sum(1), 1e-12)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * sides, axis=2).min(1).max()


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1), st.integers(2, 600))
def test_the_corners_draw_any_line_within_the_stated_error(seed, count):
    headings = np.random.default_rng(seed).normal(0, 0.2, count).cumsum()
    points = 0.1 * np.column_stack((np.cos(headings), np.sin(headings), np.sin(headings / 3))).cumsum(axis=0)
    assert farthest_from(points[corners_of(points)], points) <= ROUTE_ERROR_M


def test_an_endless_zigzag_is_cut_to_the_limit():
    assert len(corners_of(np.array([(n, n % 2, 0) for n in range(2000)], float))) == MAX_CORNERS


def test_the_station_gets_the_route_in_messages_of_the_common_dialect(ground):
    sent = ground.run(1)
    assert {each.get_type() for each in common.MAVLink(None).parse_buffer(sent)} == {"DEBUG_FLOAT_ARRAY"}
    route, progress = ground.guide.route_ahead(), ground.station.progress.at(1)
    assert farthest_from(np.array(ground.station.route.at(1)), route) < ROUTE_ERROR_M + 1e-4
    assert progress.left_m == pytest.approx(np.linalg.norm(np.diff(route, axis=0), axis=1).sum(), abs=0.4)
    assert ground.guide.table.building.exits[progress.exit] == ground.guide.exit


def test_it_is_nearly_silent_while_nothing_changes(ground):
    assert len(ground.run(30)) / 30 < 200  # bytes a second; setpoints take 1,300


def test_a_long_topic_gets_through_a_link_that_loses_a_third(ground):
    people = [(n / 4, 1.0, 0.0) for n in range(200)]
    ground.map_sync.followers = lambda: people
    ground.run(30, loss=0.33)
    assert ground.station.followers.values
    assert all(each == tuple(people) for each in ground.station.followers.values)


def test_edits_are_safe_to_repeat(ground):
    for _ in range(2):
        assert ground.edit(Edit.BLOCK, 0, 2, 2, 4, 3) == ACCEPTED
        assert ground.edit(Edit.CLOSE_EXIT, 1) == ACCEPTED
    area, way_out = ground.marks
    assert (area.kind, area.outline_m) == (BlockKind.BLOCKED, ((2, 2), (4, 2), (4, 3), (2, 3)))
    assert (way_out.kind, way_out.outline_m) == (BlockKind.CLOSED_EXIT, ((19.5, 17.5),))
    for mark in (area, area, way_out, way_out):
        assert ground.edit(Edit.CLEAR, mark.number) == ACCEPTED
    assert (ground.marks, ground.guide.blocks, ground.map_sync.edits) == ((), [], 4)


@pytest.mark.parametrize(
    "parameters",
    [
        (Edit.BLOCK, 1, 2, 2, 4, 4),
        (Edit.BLOCK, -1, 2, 2, 4, 4),
        (Edit.BLOCK, 0, 4, 2, 2, 4),
        (Edit.BLOCK, 0, 2, math.nan, 4, 4),
        (Edit.BLOCK, 0, 0, 0, 500, 500),
        (Edit.BLOCK, 0, 2e6, 2e6, 2e6 + 2, 2e6 + 2),
        (Edit.CLOSE_EXIT, 2),
        (Edit.CLOSE_EXIT, 0.5),
        (Edit.CLEAR, math.inf),
        (math.nan,),
    ],
)
def test_a_senseless_edit_is_refused_and_changes_nothing(ground, parameters):
    assert ground.edit(*parameters) == DENIED
    assert ground.guide.blocks == []


@pytest.mark.parametrize(
    ("seconds_per_m", "kind"), [(2.0, BlockKind.RISK), (math.inf, BlockKind.FIRE), (math.inf, BlockKind.FIRE_SOON)]
)
def test_fires_and_risks_show_but_cannot_be_cleared(ground, seconds_per_m, kind):
    ground.guide.edits.mark("a1", kind, 0, rectangle(1, 1, 5, 5), seconds_per_m)
    (mark,) = ground.marks
    assert (mark.kind, ground.edit(Edit.CLEAR, mark.number)) == (kind, DENIED)
    assert ground.marks == (mark,)


@pytest.mark.parametrize(("seconds_per_m", "kind"), [(2.0, BlockKind.RISK), (math.inf, BlockKind.BLOCKED)])
def test_the_words_of_a_key_do_not_decide_its_kind(ground, seconds_per_m, kind):
    ground.guide.risk("fire: a1", 0, rectangle(1, 1, 5, 5), seconds_per_m)
    assert [mark.kind for mark in ground.marks] == [kind]
