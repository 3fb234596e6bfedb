"""The companion in a simulated flight, with its links tapped and tampered with."""

import math

import pytest

from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, GUIDED, decode, mavlink, milliseconds
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.states import State
from hil.scenarios.faults import Fault
from hil.world import World
from params.errors import Refused
from params.guidance import Guidance, GuideStatus
from params.profile import Battery, Profile
from params.site import Box, PoseSettings, Site
from planner.guidance import patterns
from tests.firmware_bridge.onboard.tapped import GUIDE, STATION, STRANGER, Tapped

STEERING = {"SET_ATTITUDE_TARGET", "SET_POSITION_TARGET_LOCAL_NED", "SET_ACTUATOR_CONTROL_TARGET", "COMMAND_LONG"}


def setpoint(time_s, velocity=(2, 0, 0), position=None, frame=mavlink.MAV_FRAME_LOCAL_NED):
    mask = 0b110111000000 | (0b111 if position is None else 0)
    return mavlink.MAVLink_set_position_target_local_ned_message(
        milliseconds(time_s), *COMPANION, frame, mask, *(position or (0, 0, 0)), *velocity, *[0] * 5
    )


@pytest.mark.parametrize(
    ("sender", "make"),
    [
        (STRANGER, lambda now: setpoint(now)),
        (STATION, lambda now: setpoint(now)),
        (GUIDE, lambda now: setpoint(now - 1)),
        (GUIDE, lambda _: setpoint(1)),
        (GUIDE, lambda now: setpoint(now + 100)),
        (GUIDE, lambda now: setpoint(now + 0.02, (math.nan, 0, 0))),
        (GUIDE, lambda now: setpoint(now + 0.02, (50, 0, 0))),
        (GUIDE, lambda now: setpoint(now + 0.02, position=(math.inf, 0, 0))),
        (GUIDE, lambda now: setpoint(now + 0.02, position=(30, 0, 0))),
        (GUIDE, lambda now: setpoint(now + 0.02, frame=mavlink.MAV_FRAME_BODY_NED)),
    ],
)
def test_bad_setpoints_are_counted_and_move_nothing(sender, make):
    flight = Tapped()
    result = flight.run(lambda _: flight.say(sender, make(flight.time_s)) if flight.took_off_s else None)
    assert result.reason == "asked by the guide" and State.BRAKING not in flight.states
    assert max(math.hypot(*row.position_m[:2]) for row in result.truth if row.time_s > flight.took_off_s) < 0.05
    assert flight.companion.loop.refused_setpoints > 100


@pytest.mark.parametrize("link", ["from_ground", "downlink", "to_ground"])
def test_a_steady_stream_that_runs_a_second_late_is_stale(link):
    flight = Tapped(patterns.line(Site(), 20))
    result = flight.run(lambda _: flight.is_up_for(3) and setattr(getattr(flight, link), "delay_s", 1.0))
    assert result.outcome == "landed" and result.truth[-1].position_m[0] < 4


class Pushing:
    def __init__(self, velocity):
        self.velocity = velocity

    def prepare(self, start_m):
        return 10

    def step(self, time_s, position_m, velocity_mps, following):
        return Guidance(GuideStatus.LEADING, self.velocity)


@pytest.mark.parametrize("level", ["motors", "attitude", "velocity"])
def test_the_box_and_the_speed_cap_hold_whatever_the_guide_asks(level):
    flight = Tapped(Pushing((8, -5, 3)), site=Site(output=level, box=Box(low_m=(-3, -2, 0), high_m=(6, 2, 2))))
    fastest = []
    result = flight.run(lambda _: fastest.append(math.hypot(*flight.plant.velocity_mps[:2])) or flight.is_up_for(12))
    assert all(x < 6.05 and y > -2.05 and z < 2.05 for x, y, z in (row.position_m for row in result.truth))
    assert result.truth[-1].position_m == pytest.approx((6, -2, 2), abs=0.05) and max(fastest) < 2.15


def test_a_guide_that_returns_nan_gets_nothing_onto_the_link():
    guide = Pushing((0.5, 0, 0))
    flight = Tapped(guide)
    result = flight.run(lambda _: flight.is_up_for(1) and setattr(guide, "velocity", (math.nan, 0, 0)))
    assert (result.outcome, result.reason) == ("landed", "the guide is lost")


def test_after_a_takeover_only_poses_and_heartbeats_go_out_even_if_the_mode_comes_back():
    flight = Tapped(faults=(Fault("pilot", 1),))
    flight.run(lambda _: (flight.is_up_for(2) and flight.autopilot.firmware.set_mode(GUIDED)) or flight.is_up_for(8))
    takeover = flight.companion.transitions[-1]
    assert takeover.state is State.PILOT and takeover.time_s < flight.took_off_s + 1.02
    kinds = [message.get_type() for message in flight.messages(flight.sent_up, takeover.time_s - 1e-6)]
    assert not STEERING & set(kinds)
    assert kinds.count("VISION_POSITION_ESTIMATE") > 6 * 40 and kinds.count("HEARTBEAT") > 6 * 5


def test_what_reaches_the_autopilot_is_in_range_and_never_a_return_home():
    flight = Tapped(faults=(Fault("gust", 1), Fault("motor2", 3), Fault("pose-nan", 4)))
    flight.run()
    for message in flight.messages(flight.sent_up):
        assert (message.get_srcSystem(), message.get_srcComponent()) == COMPANION
        if message.get_type() == "SET_ATTITUDE_TARGET":
            assert message.type_mask == 7 and abs(sum(part**2 for part in message.q) - 1) < 1e-5
            assert 0 <= message.thrust <= 1 and math.hypot(*message.q[1:3]) <= math.sin(math.radians(25 / 2)) + 1e-6
        elif message.get_type() == "SET_ACTUATOR_CONTROL_TARGET":
            assert all(0 <= output <= 1 for output in message.controls)
        elif message.get_type() == "COMMAND_LONG" and message.command == mavlink.MAV_CMD_DO_SET_MODE:
            assert message.param2 in (4, 9)
        elif message.get_type() == "COMMAND_LONG" and message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            assert (message.param1, message.param2) == (1, 0)


@pytest.mark.parametrize("kind", ["pose-nan", "pose-delay", "pose-freeze"])
def test_bad_poses_never_reach_the_estimator(kind):
    flight = Tapped(faults=(Fault(kind, 2),))
    assert flight.run().outcome == "landed"
    fault_s, landed_s = flight.took_off_s + 2, flight.companion.transitions[-1].time_s
    poses = [each for each in flight.messages(flight.sent_up) if each.get_type() == "VISION_POSITION_ESTIMATE"]
    assert sum(fault_s < pose.usec / 1e6 < landed_s - 0.1 for pose in poses) <= (kind == "pose-freeze")


def turned(degrees):
    c, s = math.cos(math.radians(degrees / 2)), math.sin(math.radians(degrees / 2))

    def fault(pose):
        w, x, y, z = pose.quaternion_wxyz
        return pose._replace(quaternion_wxyz=(c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w))

    return fault


def moved(how):
    return lambda pose: pose._replace(position_m=how(*pose.position_m))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fault",
    [
        turned(90),
        turned(180),
        moved(lambda x, y, z: (y, x, z)),
        moved(lambda x, y, z: (x, -y, z)),
        moved(lambda x, y, z: (x, y, -z)),
    ],
    ids=["yaw 90", "yaw 180", "x and y swapped", "y mirrored", "z mirrored"],
)
def test_a_feed_whose_axes_disagree_with_the_imu_lands_from_knee_height(fault, seed):
    flight = Tapped(patterns.square(Site()), seed=seed)
    flight.sensor.fault = fault
    result = flight.run()
    assert result.outcome == "landed" and "pose" in result.reason
    assert max(math.hypot(*row.position_m[:2]) for row in result.truth) < 1
    assert max(row.position_m[2] for row in result.truth) < 0.6


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"parameters": {"GUID_OPTIONS": 0}}, "GUID_OPTIONS is 0, wanted 8"),
        ({"parameters": {"FRAME_TYPE": 0}, "profile": Profile(frame="Y6B")}, "FRAME_TYPE"),
        ({"parameters": {"FS_THR_ENABLE": 1}}, "FS_THR_ENABLE"),
        ({"world": World(autopilot_delay_s=0.03)}, "round trip takes 60 ms"),
        ({"world": World(pose_delay_s=0.5)}, "pose is 0.50 s old"),
        ({"site": Site(box=Box(low_m=(-1, -1, 0), high_m=(1, 1, 1)))}, "outside the flight box"),
    ],
)
def test_it_names_what_makes_it_unfit_and_never_arms(setup, cause):
    flight = Tapped(**setup)
    with pytest.raises(Refused, match=cause):
        flight.run()
    assert flight.states == [] and not flight.plant.powered


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda flight: setattr(flight.autopilot.firmware, "script_running", False), "y6evac.lua is not running"),
        (
            lambda flight: flight.autopilot.firmware.stream(mavlink.MAVLINK_MSG_ID_HIGHRES_IMU, 0.01),
            "HIGHRES_IMU arrives at 1",
        ),
        (
            lambda flight: setattr(flight, "companion_wakes_s", 0 if round(flight.time_s * 20) % 4 else math.inf),
            "jitters",
        ),
        (lambda flight: flight.autopilot.set_battery(10), "battery is at 10.0 V"),
        (
            lambda flight: setattr(flight.sensor, "fault", lambda pose: pose._replace(quaternion_wxyz=(0, 1, 0, 0))),
            "axes and mounting",
        ),
    ],
)
def test_the_checks_before_arming_measure_the_real_thing(spoil, cause):
    flight = Tapped()
    with pytest.raises(Refused, match=cause):
        flight.run(lambda _: spoil(flight) and False)
    assert not flight.plant.powered


def test_a_rate_that_falls_in_flight_is_asked_for_again():
    flight = Tapped()

    def slow_down(_):
        if flight.is_up_for(1) and not flight.is_up_for(1.05):
            flight.autopilot.firmware.stream(mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED, 0.03)

    assert flight.run(slow_down).reason == "asked by the guide"
    assert min(flight.companion.link.rates_hz) > 195


def test_a_route_that_the_battery_cannot_finish_is_refused():
    result = Tapped(patterns.line(Site(), 100), profile=Profile(battery=Battery(endurance_s=100))).run()
    assert result.outcome == "no_route" and "battery" in result.reason and result.flown_m < 0.01


def test_a_restarted_companion_lands_and_never_arms_or_resumes():
    flight, restarts = Tapped(patterns.line(Site(), 20)), []

    def restart(_):
        if flight.is_up_for(3) and not restarts:
            restarts.append(flight.time_s)
            flight.companion = Companion(flight.profile, flight.setup.site)

    result = flight.run(restart)
    assert result.outcome == "landed" and flight.states == [State.LANDING, State.LANDED]
    assert not any(
        each.get_type() == "SET_ATTITUDE_TARGET" for each in flight.messages(flight.sent_up, restarts[0] + 0.005)
    )


def test_after_a_reboot_everything_is_set_up_and_checked_again():
    flight, reboots = Tapped(), []
    flight.guide_runs = False  # so that nobody starts it

    def reboot(_):
        if flight.companion.state is State.READY and not reboots:
            reboots.append(flight.command(STRANGER, mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, 1, target=AUTOPILOT))
        return flight.time_s > 12

    flight.run(reboot)
    assert flight.states == [State.READY, State.CHECKING, State.READY] and not flight.plant.powered


def test_only_the_station_holds_and_resumes_and_each_command_is_answered():
    flight, pause = Tapped(Pushing((1, 0, 0)), world=World(guide_loss=0)), mavlink.MAV_CMD_DO_PAUSE_CONTINUE
    script = [
        (STRANGER, mavlink.MAV_CMD_NAV_LAND),
        (GUIDE, pause, 0),
        (STATION, mavlink.MAV_CMD_MISSION_START),
        (STATION, pause, 0),
        (STATION, pause, 0),
        (STATION, pause, 1),
        (STATION, mavlink.MAV_CMD_NAV_LAND),
    ]
    flight.run(lambda _: script and flight.is_up_for(8 - len(script)) and flight.command(*script.pop(0)))
    answers = [
        each for each in flight.messages(flight.sent_down, flight.took_off_s) if each.get_type() == "COMMAND_ACK"
    ]
    assert [each.result for each in answers if each.get_srcComponent() == COMPANION[1]] == [2, 2, 4, 0, 0, 0, 0]
    assert flight.states[3:8] == [State.FLYING, State.HOLDING, State.BRAKING, State.FLYING, State.CLEARING]


def test_a_ground_station_may_land_it_but_not_disturb_the_link():
    flight = Tapped(patterns.hover(Site(), 20), world=World(guide_loss=0))

    def pester(_):
        if flight.is_up_for(0):
            flight.say(STRANGER, mavlink.MAVLink_request_data_stream_message(1, 1, 0, 4, 1))
            flight.say(STRANGER, mavlink.MAVLink_param_request_list_message(1, 1))
            flight.say(STRANGER, mavlink.MAVLink_mission_request_list_message(1, 1))
            flight.say(STRANGER, mavlink.MAVLink_file_transfer_protocol_message(0, 1, 1, bytes(251)))
            flight.command(STRANGER, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 31, 250_000, target=AUTOPILOT)
        if flight.is_up_for(2):
            flight.command(STRANGER, mavlink.MAV_CMD_NAV_LAND, target=AUTOPILOT)

    result = flight.run(lambda _: flight.autopilot.firmware.armed and pester(_))
    assert (result.outcome, result.reason) == ("landed", "the autopilot is in LAND")
    armed = [frame for time_s, frame in flight.sent_up if time_s < flight.took_off_s + 4]
    passed = {getattr(each, "command", each.get_type()) for each in map(decode, armed) if each.get_srcSystem() == 255}
    assert passed == {mavlink.MAV_CMD_NAV_LAND}


def test_each_transition_reaches_the_ground_with_its_reason():
    flight = Tapped(faults=(Fault("battery", 1),))
    flight.run()
    texts = [each.text for each in flight.messages(flight.sent_down) if each.get_type() == "STATUSTEXT"]
    assert all(f"{each.state.label}: {each.reason}" in texts for each in flight.companion.transitions)


@pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])
def test_it_flies_from_a_far_start_with_100_ms_of_pose_delay_and_barely_overshoots(autopilot):
    site = Site(pose=PoseSettings(delay_s=0.1))
    result = Tapped(
        patterns.square(site), start_m=(-150, 220, 0), site=site, world=World.of_site(site), autopilot=autopilot
    ).run()
    assert result.reason == "asked by the guide" and result.tracking_max_m < 0.05
    assert max(row.position_m[2] for row in result.truth) < 1.3


@pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])
def test_it_flies_on_a_position_that_ardupilot_already_has(autopilot):
    site = Site(pose=PoseSettings(source="autopilot"))
    flight = Tapped(patterns.square(site), site=site, autopilot=autopilot, faults=(Fault("motor5", 9),))
    result = flight.run()
    assert result.reason == "motor 5 has failed" and result.outcome == "landed" and result.tracking_max_m < 0.1
    ours = {each.get_type() for each in flight.messages(flight.sent_up) if each.get_srcComponent() == COMPANION[1]}
    assert not ours & {"VISION_POSITION_ESTIMATE", "SET_GPS_GLOBAL_ORIGIN"}


@pytest.mark.ardupilot
def test_a_home_that_a_ground_station_set_too_high_does_not_lift_the_take_off():
    flight = Tapped(autopilot="ardupilot")

    def set_home(_):
        if 15 < flight.time_s < 16:
            flight.command(STRANGER, mavlink.MAV_CMD_DO_SET_HOME, 0, 0, 0, 0, 10, -30, 4, target=AUTOPILOT)

    result = flight.run(set_home)
    assert result.reason == "asked by the guide" and max(row.position_m[2] for row in result.truth) < 1.3


def test_an_autopilot_that_climbs_past_knee_height_is_landed():
    flight = Tapped()
    result = flight.run(
        lambda _: (
            flight.autopilot.firmware.taking_off and flight.plant.on_floor and flight.autopilot.firmware.take_off(3)
        )
    )
    assert result.reason == "the autopilot climbs too high" and max(row.position_m[2] for row in result.truth) < 1


@pytest.mark.parametrize("autopilot", ["builtin", pytest.param("ardupilot", marks=pytest.mark.ardupilot)])
def test_a_companion_that_has_gone_deaf_leaves_the_landing_to_the_script_and_the_vehicle_to_the_pilot(autopilot):
    flight = Tapped(autopilot=autopilot, faults=(Fault("pilot", 3),))
    result = flight.run(lambda _: flight.is_up_for(2) and setattr(flight.downlink, "delay_s", 1000))
    assert not STEERING & {each.get_type() for each in flight.messages(flight.sent_up, flight.took_off_s + 2.2)}
    heights = {round(row.time_s - flight.took_off_s, 2): row.position_m[2] for row in result.truth}
    assert heights[3] < 1.1 and heights[4] == pytest.approx(heights[5], abs=0.1)  # coming down, and then held


@pytest.mark.parametrize("seed", range(4))
def test_a_pilot_gets_poses_again_after_a_long_gap(seed):
    flight = Tapped(seed=seed)

    def gap(_):
        if flight.is_up_for(1):
            flight.autopilot.pilot(descending=False)
        flight.sensor.fault = (lambda _: None) if flight.is_up_for(2) and not flight.is_up_for(8) else None
        return flight.is_up_for(12)

    flight.run(gap)
    kinds = [each.get_type() for each in flight.messages(flight.sent_up, flight.took_off_s + 10)]
    assert kinds.count("VISION_POSITION_ESTIMATE") >= 78


def test_a_source_that_relocalises_on_the_ground_grounds_the_vehicle():
    flight = Tapped()
    with pytest.raises(Refused, match="restart y6evac: the pose source has relocalised"):
        flight.run(
            lambda _: flight.time_s > 2 and setattr(flight.sensor, "fault", lambda pose: pose._replace(reset_counter=1))
        )


@pytest.mark.parametrize(("kind", "ready_again"), [("motor2", False), ("pose-jump", False), ("gust", True)])
def test_it_is_ready_for_a_second_flight_only_if_the_first_was_sound(kind, ready_again):
    flight = Tapped(faults=(Fault(kind, 1),))
    flight.run()
    for _ in range(200):
        flight._advance()
    assert (flight.companion.state is State.READY) == ready_again


def test_a_part_used_battery_is_known_by_its_voltage():
    flight = Tapped(patterns.line(Site(), 100))
    result = flight.run(lambda _: flight.autopilot.set_battery(11.3))
    assert result.outcome == "no_route" and "battery has 47 s" in result.reason
