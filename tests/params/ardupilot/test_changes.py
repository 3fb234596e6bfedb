"""What `setup` would do to a vehicle that already flies."""

import re
from pathlib import Path

import pytest
import yaml

from params.ardupilot.changes import needed_changes
from params.ardupilot.names import in_46, in_spelling_of
from params.ardupilot.rules import DEFAULTS
from params.ardupilot.vehicle import as_calibrated, motor_outputs
from params.ardupilot.wanted import judge, read_parameters, wanted_parameters
from params.files import to_yaml
from params.profile import Profile, load_profile
from params.site import Site

WANTED = wanted_parameters(Profile(), Site())
OWN = {"FRAME_TYPE": 11, "MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1940, "MOT_SPIN_MIN": 0.07, "MOT_THST_EXPO": 0.5}
FLYING = DEFAULTS | {"FRAME_CLASS": 5, "MOT_SPIN_ARM": 0.05, "INS_GYRO_FILTER": 42, "ATC_RAT_RLL_P": 0.135} | OWN
OWNERS = re.compile(r"MOT_|SERVO|ATC_RAT|ATC_ANG_|PSC_|INS_(?!GYR_CAL)|AHRS_TRIM|RC")


def changed(values, profile=None, site=None, **options):
    changes = needed_changes(values, profile or Profile(), site or Site(), **options)
    return {change.param: change.new for change in changes}


def found(values, profile=None, site=None):
    return {finding.param: finding for finding in judge(values, profile or Profile(), site or Site())}


def test_what_a_profile_does_not_state_is_read_and_never_written():
    assert not [name for name in changed(FLYING) if OWNERS.match(name) or name.startswith("FRAME")]
    assert found(FLYING | changed(FLYING)) == {} and changed(FLYING | changed(FLYING)) == {}
    own = as_calibrated(Profile(), FLYING)
    assert (own.frame, own.rotor.pwm_max_us, own.rotor.spin_min, own.rotor.thrust_curve) == ("Y6F", 1940, 0.07, 0.5)


@pytest.mark.parametrize(
    ("stated", "name"), [({"frame": "Y6B"}, "FRAME_TYPE"), ({"rotor": {"thrust_curve": 0.65}}, "MOT_THST_EXPO")]
)
def test_a_disagreement_is_left_to_the_owner_unless_the_board_is_new(stated, name):
    for profile in (Profile(**stated), Profile(**yaml.safe_load(to_yaml(Profile(**stated))))):
        assert list(found(FLYING | changed(FLYING, profile), profile)) == [name]
        assert name in changed(FLYING | {"FRAME_CLASS": 0}, profile)


def test_defaults_that_a_program_wrote_out_state_nothing():
    first_release = load_profile(Path(__file__).parents[1] / "data" / "profile-format-1.yaml")
    assert first_release.stated == {"FRAME_TYPE": 11} and first_release.is_guessed
    stored = Profile(**yaml.safe_load(to_yaml(Profile(mass_kg=2))))
    assert stored.stated == {} and stored.is_guessed


@pytest.mark.parametrize(
    ("mass_kg", "arm_m", "measured"), [(0.9, 0.13, (0.004, 0.0045, 0.007)), (2.0, 0.27, (0.03, 0.035, 0.055))]
)
def test_inertia_is_estimated_from_mass_and_arm(mass_kg, arm_m, measured):
    assert Profile(mass_kg=mass_kg, arm_m=arm_m).inertia_kgm2 == pytest.approx(measured, rel=0.35)
    assert not Profile(mass_kg=mass_kg, arm_m=arm_m, inertia_kgm2=measured).is_guessed


def test_another_airframe_is_not_made_a_y6_unless_the_profile_says_so():
    quad = FLYING | {"FRAME_CLASS": 1}
    assert list(found(quad | changed(quad))) == ["FRAME_CLASS"]
    assert {"FRAME_CLASS": 5, "FRAME_TYPE": 10}.items() <= changed(quad, Profile(frame="Y6B")).items()


def test_gains_are_written_on_request_and_filters_never():
    asked = changed(FLYING, gains=True)
    assert "ATC_RAT_PIT_P" in asked and not [name for name in asked if re.search("FILTER|_FLT|HOVER|SPIN", name)]


def test_each_change_says_why_and_what_the_pilot_will_notice():
    changes = {change.param: change for change in needed_changes(FLYING, Profile(), Site())}
    assert all(change.why for change in changes.values())
    assert all(changes[name].for_pilot for name in ("GPS1_TYPE", "ATC_ANGLE_BOOST", "FS_THR_ENABLE", "RTL_ALT"))
    assert not changes["GUID_TIMEOUT"].for_pilot


def test_spare_sources_that_would_stop_it_arming_are_cleared():
    spare = {"EK3_SRC2_POSXY": 3, "EK3_SRC2_VELXY": 5, "EK3_SRC3_YAW": 1}
    assert changed(WANTED | spare) == {"EK3_SRC2_POSXY": 0, "EK3_SRC3_YAW": 0}


def functions(by_output):
    return {f"SERVO{output}_FUNCTION": function for output, function in by_output.items()}


def test_motors_are_found_as_ardupilot_finds_them():
    assert motor_outputs({}) == (1, 2, 3, 4, 5, 6)
    assert motor_outputs(functions({1: 34, 2: 35, 3: 33, 14: 37})) == (3, 1, 2, 4, 14, 6)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (functions({2: 51}), "SERVO2_FUNCTION"),
        (functions({2: 34, 9: 34}), "SERVO9_FUNCTION"),
        (functions({17: 33}), "SERVO17_FUNCTION"),
        ({"MOT_PWM_TYPE": 8}, "MOT_PWM_TYPE"),
        ({"MOT_THST_EXPO": -0.2}, "MOT_THST_EXPO"),
        ({"PILOT_THR_FILT": 2}, "PILOT_THR_FILT"),
        ({"SYSID_ENFORCE": 1}, "SYSID_ENFORCE"),
        ({"FSTRATE_ENABLE": 1}, "FSTRATE_ENABLE"),
        ({"SCHED_LOOP_RATE": 200}, "SCHED_LOOP_RATE"),
    ],
)
def test_what_cannot_be_flown_is_a_finding_that_setup_leaves(values, name):
    assert list(found(WANTED | values)) == [name] and changed(WANTED | values) == {}


def test_a_slow_radio_gets_no_poses_and_the_companions_port_gets_the_scripts_report():
    ports = WANTED | {"SERIAL1_PROTOCOL": -1, "SERIAL4_PROTOCOL": 1, "SERIAL4_BAUD": 57, "SERIAL5_PROTOCOL": 2}
    ports |= {"SERIAL5_BAUD": 460}
    old = ports | {"SERIAL2_OPTIONS": 1024 + 8, "SERIAL4_OPTIONS": 1}
    assert changed(old) == {"SERIAL2_OPTIONS": 8, "SERIAL4_OPTIONS": 1025}
    assert changed(ports | {"MAV1_OPTIONS": 0, "MAV2_OPTIONS": 2, "MAV3_OPTIONS": 4}) == {
        "MAV2_OPTIONS": 0,
        "MAV3_OPTIONS": 6,
    }
    assert "SERIAL4_OPTIONS" not in found(old, site=Site(pose={"source": "autopilot"}))


@pytest.mark.parametrize("name", ["PSC_JERK_XY", "PSC_JERK_NE", "PSC_NE_JERK"])
def test_the_jerk_is_written_under_each_name_that_it_has_had(name):
    assert changed(FLYING | {name: 5}, gains=True)[name] == WANTED["PSC_JERK_XY"]
    assert in_46(in_spelling_of(WANTED, {name, "RTL_ALT_M"})) == pytest.approx(WANTED)


@pytest.mark.parametrize(
    "name", ["mavproxy_sitl_copter_defaults.parm", "qgc_black_20231221.params", "missionplanner_qav250.param"]
)
def test_a_set_up_of_a_real_vehicle_passes_the_check_and_keeps_what_its_owner_measured(shared_data, name):
    current, profile = read_parameters(shared_data / "params" / name), Profile(frame="Y6B")
    changes = changed(current, profile)
    assert found(current | changes, profile) == {} and not [name for name in changes if OWNERS.match(name)]


@pytest.mark.parametrize(
    "limits", [{"speed_mps": 0.01, "climb_mps": 0.01, "tilt_deg": 5}, {"acceleration_mps2": 6, "braking_mps2": 6}]
)
def test_what_follows_from_a_profile_and_site_stays_in_ardupilots_documented_range(limits):
    ranges = {
        "VISO_POS_M_NSE": (0.1, 10),
        "VISO_YAW_M_NSE": (0.05, 1),
        "WPNAV_SPEED": (10, 2000),
        "WPNAV_ACCEL": (50, 500),
    }
    ranges |= {"WPNAV_SPEED_UP": (10, 1000), "ANGLE_MAX": (1000, 8000)}
    profile, site = Profile(limits=limits), Site(pose={"noise_m": 0.001, "noise_deg": 0.1})
    after = FLYING | {"ANGLE_MAX": 6000}
    after |= changed(after, profile, site)
    assert all(low <= after[name] <= high for name, (low, high) in ranges.items()) and not found(after, profile, site)
