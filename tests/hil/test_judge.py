"""The truth that only the simulator knows, and the verdicts that follow from it."""

import csv
import math
from pathlib import Path

import pytest

from firmware_bridge.logs.flight_log import FlightLog
from hil.flight import Flight, Setup
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.faults import Fault
from hil.scenarios.unmapped import Obstacle, Shut
from params.guidance import Guidance, GuideStatus
from params.site import Site
from planner.guidance import patterns
from planner.guidance.scenario import Event
from planner.maps.building import BUNDLED, load_building
from planner.mdp.train import train
from y6evac.reports.past_flight import open_flight

U_STAIR = Path(__file__).parent / "data" / "stairs" / "u.yaml"
BOTH = pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])
ROOM_03 = 12.5, 2, 0


@pytest.fixture(scope="module")
def table():
    return train(load_building("two-floors"))


def fly(table, start_m, setup=None, **more):
    return Evacuation(table, setup or Setup(), start_m, **more).flight().run()


def shifted(tmp_path, by_m):
    """The ground floor of two-floors, moved along y, with its exits."""
    (tmp_path / "truth.yaml").write_text(
        f"floors:\n- {{map: {BUNDLED['two-floors'].with_name('two-floors-0.png')}, resolution: 0.1,"
        f" shift_m: [-3, {by_m - 3}], exits: [{{name: front, at: [0.1, {5 + by_m}]}}]}}\n"
    )
    return tmp_path / "truth.yaml"


@pytest.mark.parametrize("kind", ["pose-loss", "companion-loss"])
def test_a_landing_on_a_stair_is_told_from_one_on_a_floor(table, kind):
    def lands_after(after_s):
        return fly(table, (7.5, 7.2, 3), Setup(site=Site(output="attitude"), seed=2, faults=(Fault(kind, after_s),)))

    result = lands_after(7.5)
    assert result.on_stair and "on a stair" in result.reason and 0.1 < result.truth[-1].position_m[2] < 2.9
    assert not lands_after(0.1).on_stair


@BOTH
@pytest.mark.parametrize("height_m", [1.2, 1.5])
def test_a_u_shaped_stair_is_flown(height_m, autopilot):
    site = Site(leading={"height_m": height_m})
    result = fly(train(load_building(U_STAIR), site=site), (1.6, 8, 3), Setup(site=site, autopilot=autopilot))
    assert result.outcome == "evacuated"


def test_a_new_route_from_the_half_landing_begins_there():
    evacuation = Evacuation(train(load_building(U_STAIR)), Setup(), (1.6, 8, 3))
    flight = evacuation.flight()

    def pause_once(_):  # the guide then plans again from where the vehicle has stopped
        x, y, _ = flight.plant.position_m
        if y < 1.8 and x < 2.1 and not paused:
            paused.append(flight.later(0.5, lambda: setattr(flight, "guide_runs", True)))
            flight.guide_runs = False

    paused = []
    result = flight.run(pause_once)
    assert result.outcome == "evacuated" and "braking" in [each.state.label for each in result.transitions]


def test_a_crowd_gets_out_or_the_flight_is_incomplete():
    evacuation = Evacuation(train(load_building()), Setup(), (8, 8, 0), followers=200)
    outcome = evacuation.flight().run().outcome
    assert outcome == ("evacuated" if evacuation.followers.figures()["followers_out"] == 200 else "incomplete")


def test_people_behind_a_door_that_shuts_make_it_incomplete(y6evac, tmp_path):
    done = y6evac(
        "sim", "two-floors", "--start", "12.5,2,0", "--followers", 8, "--shut", "room-03@9", "--out", ".", "--json"
    )
    assert (done.returncode, done.json["outcome"]) == (1, "incomplete") and 0 < done.json["followers_out"] < 8
    told = y6evac("report", "sim.tlog", "--json").json
    assert (told["outcome"], told["reason"]) == ("incomplete", done.json["reason"])

    with (tmp_path / "truth.csv").open() as truth, (tmp_path / "people.csv").open() as people:
        track = {row["t"]: (float(row["x"]), float(row["y"])) for row in csv.DictReader(truth)}
        rows = list(csv.DictReader(people))
    assert list(rows[0]) == ["t", "person", "x", "y", "z"] and {row["t"] for row in rows} == set(track)
    assert sum(row["t"] == "0.000" for row in rows) == 8
    apart_m = min(math.dist(track[row["t"]], (float(row["x"]), float(row["y"]))) for row in rows)
    assert apart_m - 0.33 - 0.25 == pytest.approx(done.json["min_person_gap_m"], abs=0.02)


def test_turning_back_into_the_followers_is_a_crash(table):
    result = fly(table, ROOM_03, Setup(site=Site(output="attitude"), seed=1), followers=5, events=[Event(8, "back")])
    assert (result.outcome, result.collisions, result.min_person_gap_m) == ("crashed", 1, 0)
    assert "with a person" in result.reason and result.min_clearance_m > 0 and result.flown_m > 6


@pytest.mark.parametrize(
    ("unmapped", "name", "face_m"),
    [
        (Shut("door-03"), "door-03", 3.8),
        (Shut("Room-03", 1), "door-03", 3.8),
        (Obstacle((12, 3.52, 13, 3.57)), "the obstacle", 3.52),
    ],
)
def test_what_the_plan_lacks_is_hit_at_its_face(table, unmapped, name, face_m):
    result = fly(table, ROOM_03, unmapped=[unmapped])
    assert result.outcome == "crashed" and name in result.reason
    assert result.truth[-1].position_m[1] + 0.33 == pytest.approx(face_m, abs=0.06)


def test_an_obstacle_upstairs_or_too_late_is_not_hit(table):
    assert fly(table, ROOM_03, unmapped=[Obstacle((12, 3.5, 13, 3.6, 3)), Shut("door-03", 10)]).outcome == "evacuated"


def test_drift_into_a_door_frame_is_a_crash_that_names_its_cause(table):
    result = fly(table, (7, 5, 0), Setup(faults=(Fault("pose-drift", 0, 0.07),)))
    assert result.outcome == "crashed" and result.reason.endswith("with the building; after pose-drift=0.07@0")
    assert result.position_max_m == pytest.approx(0.07 * (result.flown_m - 1.4), rel=0.2)


def test_a_crash_before_a_correction_names_the_error_that_led_up_to_it(table):
    result = fly(table, ROOM_03, Setup(seed=2, faults=(Fault("pose-correction", 60, 0.5),)))
    assert result.outcome == "crashed" and result.reason.endswith("after the lead-up to pose-correction=0.5@60")


def test_the_position_is_compared_at_its_own_instant(table):
    result = fly(
        table,
        (7, 5, 0),
        Setup(site=Site(output="motors"), world=Setup().world.model_copy(update={"guide_delay_s": 0.06})),
    )
    assert result.position_rms_m < 0.02  # in 60 ms it flies 7 cm


@pytest.mark.parametrize(("by_m", "outcome"), [(0.1, "evacuated"), (0.5, "crashed")])
def test_the_truth_is_what_is_touched(y6evac, tmp_path, by_m, outcome):
    done = y6evac(
        "sim", "two-floors", "--truth", shifted(tmp_path, by_m), "--start", "7,5", "--sensors", "pose", "--json"
    )
    assert done.json["outcome"] == outcome


def test_only_a_true_exit_counts(table, tmp_path):
    result = fly(table, (15, 5, 0), truth=load_building(shifted(tmp_path, 0)))  # which has no back exit
    assert result.outcome == "landed" and "passed no exit" in result.reason


def test_propellers_that_go_on_turning_are_seen():
    flight = Flight(Setup(faults=(Fault("companion-loss", 0, phase="takeoff"),)), patterns.hover(Site()))

    def stick_at_idle(_):
        if flight.struck:
            flight.autopilot.exchange = lambda _: flight.plant.step([1100] * 6, flight.autopilot.period_s) or b""

    result = flight.run(stick_at_idle)
    assert result.outcome == "timeout" and "propellers still turn" in result.reason and result.sim_time_s < 40


def test_a_guide_that_says_no_route_only_once_is_not_taken_to_have_arrived(tmp_path):
    class GivesUp:
        def prepare(self, start_m):
            return 1.0

        def step(self, time_s, position_m, velocity_mps, following):
            return Guidance(GuideStatus.NO_ROUTE if following else GuideStatus.WAITING, (0, 0, 0))

    setup = Setup()
    with (tmp_path / "a.tlog").open("wb") as file:
        assert Flight(setup, GivesUp(), log=FlightLog(file, setup.profile, setup.site)).run().outcome == "no_route"
    assert open_flight(tmp_path / "a.tlog").own_outcome[0] == "no_route"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sensors", "lidar"], "no lidar"),
        (["--shut", "hatch"], "hatch"),
        (["--shut", "west@soon"], "NAME@SECONDS"),
        (["--obstacle", "1,2,3"], "X0,Y0,X1,Y1"),
        (["--obstacle", "100,2,103,3@4"], "off the map"),
        (["--obstacle", "7,7,9,9", "--start", "8,8"], "touches the obstacle"),
        (["--truth", "missing.yaml"], "missing.yaml"),
    ],
)
def test_a_bad_truth_gets_one_line(y6evac, arguments, cause):
    assert y6evac("sim", *arguments).is_one_line(2, cause)
