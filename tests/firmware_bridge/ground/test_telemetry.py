import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.ground.health import gauges, headline
from firmware_bridge.ground.telemetry import LIVE_SAMPLES, Telemetry
from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, Outbox, mavlink
from firmware_bridge.onboard.states import State
from params.guidance import GuideStatus
from params.profile import Profile
from params.site import Site

GUIDE, STATION = Site().links.guide_id, Site().links.station_id


@pytest.fixture
def telemetry():
    return Telemetry(Profile(), Site())


def frames(sender, *messages):
    outbox = Outbox(*sender)
    for message in messages:
        outbox.send(message)
    return outbox.take()


def position(stamp_s, north=1.0, east=2.0, down=-1.2):
    return mavlink.MAVLink_local_position_ned_message(round(1000 * stamp_s), north, east, down, 0, 0, 0)


def beat(state):
    return frames(COMPANION, mavlink.MAVLink_heartbeat_message(18, 8, 0, state, 4, 3))


def gauge(telemetry, time_s, label):
    return next(each for each in gauges(telemetry, time_s) if each.label == label)


def test_nothing_heard_is_not_shown_as_zero(telemetry):
    assert {(each.text, each.level) for each in gauges(telemetry, 5)} == {("no data", "unknown")}


def test_position_and_heading_are_in_the_building_frame(telemetry):
    facing_north = mavlink.MAVLink_attitude_quaternion_message(0, 1, 0, 0, 0, 0, 0, 0)
    telemetry.hear(1, frames(AUTOPILOT, position(1), facing_north))
    assert gauge(telemetry, 1, "Position").text == "2.0, 1.0, 1.2 m"
    assert telemetry.heading_rad.at(1) == pytest.approx(math.pi / 2)


def test_silence_makes_figures_stale(telemetry):
    telemetry.hear(1, frames(AUTOPILOT, position(1)) + beat(State.FLYING))
    assert (gauge(telemetry, 1.1, "Position").level, headline(telemetry, 1.1).level) == ("good", "good")
    assert (gauge(telemetry, 4, "Position").note, headline(telemetry, 4).level) == ("3 s old", "stale")


def test_a_steady_stream_that_runs_late_is_stale_until_the_autopilot_reboots(telemetry):
    for step in range(100):
        telemetry.hear(now_s := step / 20 + (step > 20), frames(AUTOPILOT, position(100 + step / 20)))
    assert gauge(telemetry, now_s, "Position").level == "stale"
    telemetry.hear(20, frames(AUTOPILOT, position(3)))
    assert gauge(telemetry, 20, "Position").level == "good"


def test_another_vehicle_is_not_taken_for_ours(telemetry):
    telemetry.hear(1, frames((2, 1), position(1)))
    assert telemetry.fixes.at(1) is None


def announcement(state, reason, severity=mavlink.MAV_SEVERITY_INFO):
    outbox = Outbox(*COMPANION)
    outbox.text(f"{state.label}: {reason}", severity)
    outbox.heartbeat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, state)
    return outbox.take()


def test_the_cause_of_a_landing_stays_on_show(telemetry):
    telemetry.hear(0, announcement(State.FLYING, "at flight height"))
    telemetry.hear(1, announcement(State.CLEARING, "the battery is at 19%", mavlink.MAV_SEVERITY_ERROR))
    telemetry.hear(2, announcement(State.DESCENDING, "at rest") + beat(State.DESCENDING))
    assert headline(telemetry, 2)[:3] == ("descending", "the battery is at 19%", "warning")


@pytest.mark.parametrize(
    ("severity", "askers", "route_end"),
    [
        (mavlink.MAV_SEVERITY_INFO, [GUIDE], GuideStatus.ARRIVED),
        (mavlink.MAV_SEVERITY_INFO, [STATION, GUIDE], None),
        (mavlink.MAV_SEVERITY_INFO, [], None),
        (mavlink.MAV_SEVERITY_ERROR, [GUIDE], None),
    ],
)
def test_a_landing_is_an_arrival_only_if_the_guide_caused_it_whatever_the_words(telemetry, severity, askers, route_end):
    acks = [mavlink.MAVLink_command_ack_message(mavlink.MAV_CMD_NAV_LAND, 0, 0, 0, *asker) for asker in askers]
    telemetry.hear(0, beat(State.FLYING))
    telemetry.hear(1, announcement(State.CLEARING, "arrived", severity) + frames(COMPANION, *acks))
    telemetry.hear(1.5, frames(GUIDE, mavlink.MAVLink_heartbeat_message(6, 8, 0, GuideStatus.ARRIVED, 4, 3)))
    assert telemetry.ending(2).route_end is route_end


def test_a_text_sets_no_state_and_is_no_reason_for_a_later_one(telemetry):
    outbox = Outbox(*COMPANION)
    outbox.text("landed: disarmed")
    telemetry.hear(0, beat(State.FLYING) + outbox.take())
    telemetry.hear(1, beat(State.BRAKING))
    assert [each[1:3] for each in telemetry.phases.values] == [(State.FLYING, ""), (State.BRAKING, "")]


def test_a_long_text_is_joined_and_holds_nothing_that_a_terminal_obeys(telemetry):
    outbox = Outbox(*AUTOPILOT)
    outbox.text("\x1b[2J" + 70 * "a")
    telemetry.hear(1, outbox.take())
    assert [each.text for each in telemetry.entries.values] == ["?[2J" + 70 * "a"]


def test_a_live_flight_does_not_fill_the_memory(telemetry):
    for step in range(5 * LIVE_SAMPLES):
        telemetry.hear(step, beat(State.FLYING))
    assert len(telemetry.companion.values) <= 2 * LIVE_SAMPLES


@settings(max_examples=200)
@given(st.data())
def test_no_payload_from_any_sender_breaks_the_figures(data):
    telemetry = Telemetry(Profile(), Site())
    for message_id, sender in telemetry.readers:
        outbox = Outbox(*sender)
        outbox.send_payload(message_id, data.draw(st.binary(min_size=1, max_size=60)))
        telemetry.hear(1, outbox.take())
    assert not any("nan" in each.text or "inf" in each.text for each in gauges(telemetry, 1))
    assert headline(telemetry, 1).label
