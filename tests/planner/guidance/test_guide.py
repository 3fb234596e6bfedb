import math

import numpy as np
import pytest

from hil.vehicle.walls import walls_of
from params.errors import Refused
from params.guidance import GuideStatus
from params.profile import Profile
from params.site import Site
from planner.guidance import guide as guiding
from planner.guidance.guide import TableGuide
from planner.guidance.scenario import Event, Events
from planner.guidance.states import GuideState
from planner.maps.building import load_building
from planner.maps.raster import distance_to, rectangle
from planner.mdp._sweep import CUT_OFF
from planner.mdp.train import train

FAR_ROOM = (12.5, 7.5, 0.0)


def guide_for(table, **options):
    return TableGuide(table, Profile(), Site(output="velocity"), **options)


def series(flight, field):
    return np.array([getattr(each, field) for each in flight.guidances if each.position_m])


def speeds(flight):
    return np.linalg.norm(np.diff(flight.positions, axis=0), axis=1) / 0.05


def assert_evacuated(flight, gap_m=0.05):
    assert flight.status is GuideStatus.ARRIVED
    assert flight.exits
    assert flight.gap_m > gap_m


def assert_smooth(flight, acceleration_mps2=1.2):
    position, velocity, acceleration = (series(flight, f) for f in ("position_m", "velocity_mps", "acceleration_mps2"))
    assert np.diff(position, axis=0) / 0.05 == pytest.approx((velocity[1:] + velocity[:-1]) / 2, abs=0.02)
    assert np.diff(velocity, axis=0) / 0.05 == pytest.approx((acceleration[1:] + acceleration[:-1]) / 2, abs=0.3)
    assert np.linalg.norm(acceleration, axis=1).max() < acceleration_mps2


@pytest.mark.parametrize("seed", range(12))
def test_it_leads_out_smoothly_at_walking_pace_and_lands_aside(paper_table, two_floors_table, fly, seed):
    table = (paper_table, two_floors_table)[seed % 2]
    flight = fly(guide_for(table, velocity_only=seed % 3 == 0), table.random_start(seed))
    assert_evacuated(flight)
    assert speeds(flight).max() < 1.3
    assert flight.seconds == pytest.approx(flight.expected_s, rel=0.25)
    on_stairs = (flight.positions[1:, 2] > 1.4) & (flight.positions[1:, 2] < 4)
    assert (speeds(flight)[on_stairs] < 0.52).all()
    landing = flight.positions[-1]
    assert min(math.dist(landing[:2], each.position_m[:2]) for each in table.building.exits) > 1.5
    assert not 0 < landing[0] < 20  # outside
    if seed % 3:
        assert_smooth(flight)
    else:
        assert not len(series(flight, "position_m"))


@pytest.mark.parametrize(("width", "angle"), [(0.76, 0), (0.81, 0), (0.81, 45), (0.9, 45), (0.9, 20)])
@pytest.mark.parametrize("offset", [0.0, 0.04])
def test_doors_are_crossed_slowly_in_the_middle(with_door, fly, width, angle, offset):
    table = train(with_door(width, offset, angle, 0.02))
    flight = fly(guide_for(table, velocity_only=offset > 0), (2.8, 2.2, 0))
    assert_evacuated(flight, (width - 0.66) / 2 - 0.035)
    assert speeds(flight)[np.linalg.norm(flight.positions[1:, :2] - 4, axis=1).argmin()] < 0.5


@pytest.mark.parametrize("way_out", [(5.99, 2), (5.7, 0.3), (1.2, 2)])
def test_an_exit_against_a_wall_or_at_the_start_is_passed(drawn, fly, way_out):
    assert_evacuated(fly(guide_for(train(drawn(lambda x, y: x < 6, (7, 4), [way_out]))), (1.2, 2, 0)))


@pytest.mark.parametrize("seed", range(6))
def test_a_last_setpoint_ends_clear_of_walls_and_in_sight_of_a_landing_spot(paper_table, two_floors_table, fly, seed):
    table = (paper_table, two_floors_table)[seed % 2]
    building, flight = table.building, fly(guide_for(table), table.random_start(seed))
    walls, landing_spots = walls_of(building, Profile()), 0
    for guidance in flight.guidances[::3]:
        position, velocity = np.array(guidance.position_m), np.array(guidance.velocity_mps)
        stop = position + velocity * (0.42 + np.linalg.norm(velocity) / 2.4)
        landing = np.array(guidance.landing_spot_m or stop)
        assert (
            min(walls.gap_m(*point) for point in np.linspace((position, stop), (stop, landing)).reshape(-1, 3)) > 0.03
        )
        floor = building.floor_at(landing)
        for part in (*building.doors, *building.stairs_on(floor)):
            if part in building.stairs or part.floor == floor:
                assert distance_to(part.outline_m, landing[None, :2]) > 0.33
        landing_spots += guidance.landing_spot_m is not None
    assert landing_spots


def test_prepare_refuses(paper_table, two_floors_table, with_door):
    def refused(table, start, cause, profile=None, site=None):
        with pytest.raises(Refused, match=cause):
            TableGuide(table, profile or Profile(), site or Site()).prepare(start)

    refused(paper_table, (1.38, 3.5, 0), "take-off needs")
    refused(paper_table, FAR_ROOM, "radius of 0.33", Profile(radius_m=0.4))
    refused(paper_table, FAR_ROOM, "under doors", site=Site(leading={"height_m": 1.9}))
    refused(two_floors_table, (4, 9, 1.2), "on a stair")
    refused(train(with_door(0.6)), (2, 2, 0), "cut off")
    refused(train(with_door(0.7, 0.05), radius_m=0.33), (2, 2, 0), "too narrow")
    for actions, cause in (((0, 1), "a loop"), ((0, CUT_OFF), "a dead end")):
        table = train(load_building())
        table.policy.reshape(5, 20, 20)[1, 7, 12:14] = actions
        refused(table, FAR_ROOM, cause)


def test_the_reference_waits_through_a_hold_and_finds_its_way_back_from_a_push(paper_table, fly):
    def push(vehicle):
        vehicle.position = np.array([13.9, 6.36, 1.5])

    hold = [(3, lambda v: setattr(v, "following", False)), (9, lambda v: setattr(v, "following", True)), (14, push)]
    flight = fly(guide_for(paper_table), FAR_ROOM, events=hold)
    assert_evacuated(flight, 0.015)
    assert {each.status for each in flight.guidances[61:180]} == {GuideStatus.WAITING}
    assert math.dist(flight.guidances[181].position_m, flight.positions[181]) < 0.05
    assert flight.positions[-1, 2] == pytest.approx(1.2, abs=0.05)


def test_an_edit_during_a_hold_is_planned_for_before_it_moves_on(paper_table):
    guide, here = guide_for(paper_table), (12.5, 7.5, 1.2)
    guide.prepare(FAR_ROOM)
    first = guide.exit
    guide.step(0, here, (0, 0, 0), True)
    assert guide.state is GuideState.TRACKING
    guide.close(first.name)
    assert guide.state is GuideState.REPLANNING
    guide.step(0.05, here, (0, 0, 0), False)
    assert guide.state is GuideState.SETTLING_TO_REPLAN
    guide.step(0.1, here, (0, 0, 0), True)
    assert guide.state is GuideState.TRACKING
    assert guide.exit not in (first, None)


def test_the_reference_never_leaves_a_stuck_vehicle(paper_table):
    guide, stuck = guide_for(paper_table), (12.5, 7.5, 1.2)
    guide.prepare(FAR_ROOM)
    assert max(math.dist(guide.step(n / 20, stuck, (0, 0, 0), True).position_m, stuck) for n in range(400)) < 0.65


def test_a_lost_exit_is_replaced_without_stopping_and_the_table_is_spared(paper_table, fly):
    guide = guide_for(paper_table)
    first = fly(guide, FAR_ROOM).exits[0]
    flight = fly(guide, FAR_ROOM, events=[(2, lambda _: guide.close(first.upper()))])
    assert_evacuated(flight)
    assert_smooth(flight)
    assert first not in flight.exits
    assert GuideStatus.WAITING not in {each.status for each in flight.guidances}
    assert [block.key for block in guide.blocks] == [first]
    assert fly(guide_for(paper_table), FAR_ROOM).exits == [first]
    assert guide.clear(first.upper())
    assert not guide.clear(first)
    assert fly(guide, FAR_ROOM).exits == [first]


@pytest.mark.parametrize("ahead", [16, 25, 60])
def test_it_keeps_off_a_block_and_turns_back_slowly(two_floors_table, fly, ahead):
    guide, blocks = guide_for(two_floors_table), []

    def block(_):
        x = guide.route_ahead()[ahead, 0]
        blocks.append(rectangle(x - 0.3, 4, x, 6))
        guide.block("smoke", x - 0.3, 4, x, 6)

    flight = fly(guide, (9.5, 5, 0), events=[(2.5, block)])
    assert flight.exits == ["back"]
    assert_smooth(flight, 1.9)
    assert distance_to(blocks[0], flight.positions[:, :2]).min() > 0.38
    turn = flight.positions[:, 0].argmin()
    x = flight.positions[turn + 1 :, 0]
    among_followers = (x > flight.positions[50, 0] + 0.5) & (x < 9.5)
    assert speeds(flight)[turn:][among_followers].max() < 0.45


def test_it_brakes_while_a_long_repair_runs(two_floors_table, fly, monkeypatch):
    monkeypatch.setattr(guiding, "URGENT_BACKUPS", 1)
    guide = guide_for(two_floors_table)
    flight = fly(
        guide,
        (9.5, 5, 0),
        events=[
            (2.5, lambda _: guide.block("smoke", 1, 4, 2, 6)),
            (2.5, lambda _: guide.risk("heat", 0, rectangle(0, 0, 20, 10), 0.1)),
        ],
    )
    waiting = [tick for tick, each in enumerate(flight.guidances) if each.status is GuideStatus.WAITING]
    assert speeds(flight)[waiting[0]] > 1
    assert speeds(flight)[waiting[-1]] < 0.2
    assert flight.exits == ["back"]


def test_a_long_route_is_laid_piece_by_piece(paper_table, fly, monkeypatch):
    monkeypatch.setattr(guiding, "HORIZON_M", 8)
    guide = guide_for(paper_table)
    flight = fly(guide, (17.5, 2.5, 0), events=[(1, lambda _: guide.close("west"))])
    assert flight.exits == ["east"]
    assert_smooth(flight)


@pytest.mark.parametrize("at_s", [0, 4, 7, 16, 20])
def test_with_no_exit_left_it_stops_clear_of_doors_and_stairs(two_floors_table, fly, at_s):
    guide, scenario = guide_for(two_floors_table), Events([Event(0, "front"), Event(0, (19, 4, 20, 6, 0))])
    flight = fly(guide, (7, 2, 3), events=[(at_s, lambda _: scenario.play(guide, 0))])
    assert flight.status is GuideStatus.NO_ROUTE
    assert "no safe route" in guide.reason
    assert GuideStatus.LEADING not in {each.status for each in flight.guidances[20 * at_s + 1 :]}
    assert flight.gap_m > 0.05
    building, end = two_floors_table.building, flight.positions[-1:]
    parts = [*building.stairs, *(door for door in building.doors if door.floor == building.floor_at(end[0]))]
    assert min(distance_to(part.outline_m, end[:, :2]) for part in parts) > 0.5


def test_a_risk_is_avoided_only_while_there_is_another_way(paper_table, fly):
    guide, room = guide_for(paper_table), paper_table.building.named("b1")
    guide.risk("heat", 0, room.outline_m, 50)
    assert distance_to(room.outline_m, fly(guide, FAR_ROOM).positions[:, :2]).min() > 0
    guide.risk("heat", 0, rectangle(0, 0, 20, 20), 50)
    assert_evacuated(fly(guide, FAR_ROOM))


def test_it_waits_for_followers_clear_of_doors_but_not_for_ever(paper_table, fly):
    guide = guide_for(paper_table)
    flight = fly(guide, FAR_ROOM, events=[(2, lambda _: guide.followers_behind(True))])
    assert_evacuated(flight)
    assert speeds(flight)[20 * 15 : 20 * 31].max() < 0.02
    assert flight.guidances[400].status is GuideStatus.WAITING
    assert min(distance_to(d.outline_m, flight.positions[400:401, :2]) for d in paper_table.building.doors) > 0.6


def test_a_learned_table_is_flown_and_repaired(fly):
    guide = guide_for(train(load_building(), method="explore"))
    assert fly(guide, FAR_ROOM, events=[(2, lambda _: guide.close("west"))]).exits == ["east"]


@pytest.mark.parametrize("seed", range(30))
def test_a_block_that_falls_on_the_vehicle_never_drives_it_into_a_wall(two_floors_table, fly, seed):
    guide, rng = guide_for(two_floors_table), np.random.default_rng(seed)

    def block(vehicle):
        centre, half = vehicle.position[:2] + rng.normal(0, 0.6, 2), rng.uniform(0, 1.2, 2)
        guide.block("rubble", *centre - half, *centre + half)

    flight = fly(guide, two_floors_table.random_start(seed), events=[(rng.uniform(0, 10), block)])
    assert flight.gap_m > 0.03
    assert flight.exits or flight.status is GuideStatus.NO_ROUTE


def test_a_staircase_that_turns_is_flown_over_its_landing(tmp_path, fly):
    for name, columns in (("hall", 12), ("landing", 2)):
        (tmp_path / f"{name}.map").write_text(
            f"height 16\nwidth {4 * columns}\nmap\n" + ("." * 4 * columns + "\n") * 16
        )
    (tmp_path / "tower.yaml").write_text("""
floors:
  - {name: low, map: hall.map, resolution: 0.25, exits: [{name: out, at: [10, 2]}]}
  - {name: half, map: landing.map, resolution: 0.25, height_m: 1.5}
  - {name: high, map: hall.map, resolution: 0.25, height_m: 3}
stairs:
  - {name: first, bottom: {floor: low, at: [5, 1]}, top: {floor: half, at: [2, 1]}}
  - {name: second, bottom: {floor: half, at: [2, 3]}, top: {floor: high, at: [5, 3]}}
""")
    assert_evacuated(fly(guide_for(train(load_building(tmp_path / "tower.yaml"))), (9, 2, 3)))


def test_a_route_through_a_window_is_refused(tmp_path):
    (tmp_path / "two.map").write_text("height 3\nwidth 7\nmap\n...@...\n.......\n...@...\n")
    floor = "{map: two.map, exits: [{name: out, at: [5.5, 1.5]}], windows: [{name: pane, area: [3, 1, 4, 2]}]}"
    (tmp_path / "two.yaml").write_text(f"floors: [{floor}]")
    table = train(load_building(tmp_path / "two.yaml"), method="paper", steps=50_000)
    assert table.counts()["reach_exit"] == 19
    with pytest.raises(Refused, match="not walkable"):
        guide_for(table).prepare((1.5, 1.5, 0))
