import csv
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from pymavlink import mavutil

from firmware_bridge.ground.map_sync import EDIT_MAP, Edit
from firmware_bridge.ground.operator import Operator
from firmware_bridge.ground.telemetry import Telemetry
from firmware_bridge.logs.flight_log import FlightLog, read_log
from firmware_bridge.mavlink.messages import AUTOPILOT, Outbox, mavlink
from firmware_bridge.onboard.states import State
from hil.flight import Flight, Setup
from hil.scenarios.building_fire import BuildingFire
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.faults import parse_fault
from params.errors import BadInput
from params.guidance import BlockKind
from planner.guidance.patterns import hover
from planner.maps.building import Building, load_building
from planner.mdp.train import train
from y6evac.reports.flight import flight_page
from y6evac.reports.past_flight import open_flight

MARKUP = "<img src=x onerror=alert(1)>$x^$"


@pytest.fixture(scope="module")
def table():
    paper = load_building()
    described = paper.description.model_dump_json().replace('"name":"east"', f'"name":"{MARKUP}"')
    building = Building(paper.description.model_validate_json(described), paper.maps)
    return train(building, Setup().profile, Setup().site)


def fly(table, path, *faults, watcher=None):
    with path.open("wb") as file:
        evacuation = Evacuation(table, Setup(faults=tuple(map(parse_fault, faults))), (13, 8, 0))
        return evacuation.flight(file, watcher=watcher).run(until=lambda flight: flight.time_s > 200)


@pytest.fixture(scope="module")
def flown(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("flown") / "flight.tlog"
    return path, fly(table, path)


class Read(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.sources = "", []
        self.feed(path.read_text())

    def handle_data(self, data):
        self.text += data + "\n"

    def handle_starttag(self, tag, attrs):
        self.sources += [value for name, value in attrs if name in ("src", "href")]


class Station:
    """Gives each order once the flight has been so many seconds in a state."""

    def __init__(self, *orders):
        self.operator, self.telemetry = Operator(Setup().site), Telemetry(Setup().profile, Setup().site, None)
        self.orders, self.requests = list(orders), []

    def exchange(self, now_s, heard):
        self.telemetry.hear(now_s, heard)
        phase = self.telemetry.phases.at(now_s)
        if self.orders and phase and phase.state is self.orders[0][0] and now_s > phase.since_s + self.orders[0][1]:
            self.requests.append(self.orders.pop(0)[2](self))
        return self.operator.step(now_s, heard)

    def start(self):
        return self.operator.start()


def edit(*parameters):
    return lambda station: station.operator.command(Setup().site.links.guide_id, EDIT_MAP, *parameters)


def test_the_page_stands_alone_tells_the_flight_and_keeps_markup_as_text(flown, y6evac, tmp_path):
    assert y6evac("report", flown[0], "-o", "page.html", "--json").json["outcome"] == "evacuated"
    page = Read(tmp_path / "page.html")
    assert len(page.sources) == 4 and all(each.startswith("data:image/png") for each in page.sources)
    for words in ("Evacuated", f"leads to the exit {MARKUP}", "start: acknowledged", "200.0 Hz", "landed: disarmed"):
        assert words in page.text


def test_the_csv_agrees_with_the_truth_and_with_pymavlink(flown, y6evac, tmp_path):
    path, result = flown
    assert y6evac("report", path, "-o", "flight.CSV").returncode == 0
    rows = [row for row in csv.DictReader((tmp_path / "flight.CSV").open()) if row["state"] == "flying"]
    t, x, y, z, clearance = np.array([[row[name] for name in ("t", *"xyz", "clearance_m")] for row in rows], float).T
    truth = np.array([(row.time_s, *row.position_m) for row in result.truth])
    for ours, true in zip((x, y, z), truth.T[1:], strict=True):
        assert np.abs(ours - np.interp(t, truth[:, 0], true)).max() < 0.1
    assert clearance.min() == pytest.approx(result.min_clearance_m, abs=0.03)
    theirs = mavutil.mavlink_connection(str(path))
    easts = {f"{each.y:.4f}" for each in iter(lambda: theirs.recv_match(type="LOCAL_POSITION_NED"), None)}
    theirs.close()
    assert len(rows) > 200 and {row["x"] for row in rows} <= easts


@pytest.mark.parametrize(
    ("fault", "outcome", "reason"),
    [
        ("battery@2", "landed", "battery"),
        ("motor3@2", "landed", "motor 3"),
        ("guide-loss@2", "landed", "guide is lost"),
        ("pilot@2", "pilot", "mode"),
        ("companion-loss@2", "unfinished", ""),
    ],
)
def test_the_outcome_names_its_cause(table, tmp_path, fault, outcome, reason):
    result, flight = fly(table, tmp_path / "a.tlog", fault), open_flight(tmp_path / "a.tlog")
    assert flight.own_outcome[0] == outcome and reason in flight.own_outcome[1]
    assert flight.outcome == (result.outcome, result.reason)


def test_a_crash_leads_the_report_with_its_cause(table, tmp_path):
    result = fly(table, tmp_path / "a.tlog", "gust=60@2")
    flight_page(open_flight(tmp_path / "a.tlog")).save(tmp_path / "a.html")
    assert f"Crashed: {result.reason}" in Read(tmp_path / "a.html").text and "gust=60@2" in result.reason


def test_the_stations_edits_steer_the_flight_and_reach_the_log(table, tmp_path):
    station = Station((State.READY, 1, Station.start), (State.FLYING, 2, edit(Edit.CLOSE_EXIT, 1)))
    result = fly(table, tmp_path / "a.tlog", watcher=station)
    assert result.outcome == "evacuated" and result.truth[-1].position_m[0] < 1
    flight = open_flight(tmp_path / "a.tlog")
    for telemetry in (station.telemetry, flight.recording.telemetry):
        assert [mark.kind for mark in telemetry.marks.values[-1]] == [BlockKind.CLOSED_EXIT]
        first, *_, last = filter(None, telemetry.route.values)
        assert first[-1][0] > 19 and last[-1][0] < 1
    flight_page(flight).save(tmp_path / "a.html")
    assert "marked: closed exit at 19.5, 17.5" in Read(tmp_path / "a.html").text


def test_a_start_that_the_operator_has_cut_off_is_refused_until_it_is_cleared(table, tmp_path):
    station = Station(
        *((State.READY, 1, edit(Edit.CLOSE_EXIT, number)) for number in (0, 1)),
        (State.READY, 3, Station.start),
        (State.READY, 5, lambda station: edit(Edit.CLEAR, station.telemetry.marks.values[-1][0].number)(station)),
        (State.READY, 7, Station.start),
    )
    assert fly(table, tmp_path / "a.tlog", watcher=station).outcome == "evacuated"
    assert [request.accepted for request in station.requests] == [True, True, False, True, True]


def test_followers_and_fire_reach_the_log(table, tmp_path):
    evacuation = Evacuation(table, Setup(), (13, 8, 0), followers=3)
    evacuation.scenarios.append(BuildingFire(evacuation, [((3, 17), 2)], 60))
    with (tmp_path / "a.tlog").open("wb") as file:
        evacuation.flight(file).run()
    flight = open_flight(tmp_path / "a.tlog")
    telemetry = flight.recording.telemetry
    assert max(map(len, telemetry.followers.values)) == 3
    assert max(people[0][0] for people in telemetry.followers.values if people) > 18
    flight_page(flight).save(tmp_path / "a.html")
    assert "marked: fire at 3.0, 17.5" in Read(tmp_path / "a.html").text


def test_closing_every_exit_in_flight_reads_as_no_route(table, tmp_path):
    station = Station((State.READY, 1, Station.start), *((State.FLYING, 1, edit(Edit.CLOSE_EXIT, n)) for n in (0, 1)))
    assert fly(table, tmp_path / "a.tlog", watcher=station).outcome == "no_route"
    assert open_flight(tmp_path / "a.tlog").own_outcome[0] == "no_route"


@pytest.mark.parametrize("share", [0, 0.0001, 0.02, 0.6])
def test_a_log_that_was_cut_short_opens_up_to_the_cut(flown, tmp_path, share):
    log, cut = read_log(flown[0]), tmp_path / "cut.tlog"
    cut.write_bytes(log.data[: log.body_start + round(share * (len(log.data) - log.body_start))])
    flight, last_s = open_flight(cut), max((each.time_s for each in read_log(cut).records()), default=0)
    assert flight.recording.end_s == pytest.approx(last_s, abs=0.06)
    assert flight.outcome[0] == ("unfinished" if share > 0.5 else "not_flown")
    flight_page(flight).save(tmp_path / "cut.html")
    assert flight.csv().startswith("t,x,y,z,")
    assert ("cut short" in Read(tmp_path / "cut.html").text) == flight.is_cut_short


def test_a_damaged_stamp_hides_nothing(flown, tmp_path):
    log = read_log(flown[0])
    data, at = bytearray(log.data), log.body_start
    for number, record in enumerate(log.records()):
        if number % 1000 == 500:
            data[at + 2] ^= 0x80 >> number // 1000 % 8
        at += 8 + len(record.frame)
    (tmp_path / "a.tlog").write_bytes(data)
    assert open_flight(tmp_path / "a.tlog").flown_s == pytest.approx(open_flight(flown[0]).flown_s, abs=0.06)


def test_a_log_without_a_plan_has_a_report_and_its_texts_are_no_formulas(tmp_path):
    setup, sink, autopilot = Setup(), io.BytesIO(), Outbox(*AUTOPILOT)
    log = FlightLog(sink, setup.profile, setup.site)
    Flight(setup, hover(setup.site), log=log).run()
    autopilot.text(f'=1+1,"{MARKUP}', mavlink.MAV_SEVERITY_ERROR)
    log.recorder.add(0, autopilot.take())
    log.flush()
    (tmp_path / "a.tlog").write_bytes(sink.getvalue())
    flight = open_flight(tmp_path / "a.tlog")
    flight_page(flight).save(tmp_path / "a.html")
    page = Read(tmp_path / "a.html")
    assert MARKUP in page.text and "--table" in page.text and "x" not in page.sources
    events = [row["events"] for row in csv.DictReader(io.StringIO(flight.csv())) if row["events"]]
    assert f'autopilot: =1+1,"{MARKUP}' in events[-1] and all(each[0].isalpha() for each in events)


@pytest.mark.parametrize("content", [b"", b"t,x,y,z\n0,0,0,0\n"])
def test_another_file_is_refused(tmp_path, content):
    (tmp_path / "a.tlog").write_bytes(content)
    with pytest.raises(BadInput, match="not a y6evac flight log"):
        open_flight(tmp_path / "a.tlog")


def test_a_report_never_replaces_its_log(flown, y6evac):
    assert y6evac("report", flown[0], "-o", flown[0]).is_one_line(2, "another name")
