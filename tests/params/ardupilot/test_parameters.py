import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from params.ardupilot.files import parse_parameters
from params.ardupilot.wanted import (
    CHECKED_NAMES,
    in_all_spellings,
    in_spelling_of,
    judge,
    read_parameters,
    wanted_parameters,
    write_parameters,
)
from params.errors import BadInput
from params.profile import Profile
from params.site import Site

WANTED = wanted_parameters(Profile(), Site())
WANTED_47 = in_spelling_of(WANTED, {"RTL_ALT_M"})


def findings(values, site=None):
    return {finding.param: finding for finding in judge(values, Profile(frame="Y6B"), site or Site())}


def as_float32(value):
    return struct.unpack("f", struct.pack("f", value))[0]


@pytest.mark.parametrize(
    "text",
    [
        "RTL_ALT          1500\nGUID_TIMEOUT 0.500000\n",
        "#NOTE: saved today\r\nRTL_ALT,1500\r\nGUID_TIMEOUT,0.5\r\n",
        "# Onboard parameters\n3\t1\tRTL_ALT\t1500\t6\n3\t1\tGUID_TIMEOUT\t0.5\t9\n3\t154\tX_Y\t1\t9",
        'My lab\'s Y6, 2 May\n\nName;Value\nrtl_alt = 1.5e3 # cm\n"GUID_TIMEOUT";.5;;\n',
        "RTL_ALT 1\nGUID_TIMEOUT\t0.5 @READONLY\nRTL_ALT 0x5dc",
    ],
)
def test_every_dialect_gives_the_same_values(text):
    assert parse_parameters(text, "file") == {"RTL_ALT": 1500, "GUID_TIMEOUT": 0.5}


@pytest.mark.parametrize("line", ["GUID_TIMEOUT,0,5", "GUID_TIMEOUT", "RTL_ALT nan", "RTL_ALT 1e999", "1 1 A_B 0,5 9"])
def test_an_unreadable_line_is_named(line):
    with pytest.raises(BadInput, match="line 2"):
        parse_parameters(f"# first\n{line}\n", "file")


@given(st.text())
def test_any_text_is_read_or_refused(text):
    try:
        judge(parse_parameters(text, "file"), Profile(), Site())
    except BadInput as error:
        assert str(error).startswith("file: ")


@given(st.floats(width=32, min_value=-(2.0**100), max_value=2.0**100))
def test_a_written_file_keeps_every_bit(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "one.parm"
    write_parameters(path, {"A_B": value}, "test")
    assert as_float32(read_parameters(path)["A_B"]) == value


@given(
    frame=st.sampled_from(["Y6A", "Y6B", "Y6F"]),
    output=st.sampled_from(["motors", "attitude", "velocity"]),
    source=st.sampled_from(["mavlink", "autopilot"]),
    port=st.integers(0, 8),
    speeds=st.tuples(st.floats(0.001, 5), st.floats(0.001, 3), st.floats(5, 45), st.floats(0, 0.2)),
)
def test_the_wanted_parameters_pass_in_every_spelling(frame, output, source, port, speeds):
    speed, climb, tilt, delay = speeds
    profile = Profile(frame=frame, limits={"speed_mps": speed, "climb_mps": climb, "tilt_deg": tilt})
    site = Site(output=output, pose={"source": source, "delay_s": delay}, links={"serial_port": port})
    wanted = wanted_parameters(profile, site)
    for values in (wanted, in_all_spellings(wanted), in_spelling_of(wanted, {"RTL_ALT_M"})):
        on_board = {name: as_float32(value) for name, value in values.items() if name in CHECKED_NAMES}
        assert judge(on_board, profile, site) == []


def test_findings_are_in_the_units_of_the_firmware():
    assert findings(WANTED | {"RTL_ALT": 1500})["RTL_ALT"][1:3] == (1500, 30)
    assert findings(WANTED_47 | {"RTL_ALT_M": 15})["RTL_ALT_M"][1:3] == (15, 0.3)
    absent = findings({name: value for name, value in WANTED_47.items() if name != "RTL_ALT_M"})["RTL_ALT_M"]
    assert absent.value == 15 and "absent" in absent.why


def test_arming_checks_are_judged_in_both_senses():
    assert findings(WANTED | {"ARMING_CHECK": 0})["ARMING_CHECK"].wanted == 1
    assert findings(WANTED_47 | {"ARMING_SKIPCHK": -1})["ARMING_SKIPCHK"].wanted == 0
    assert findings(WANTED_47 | {"ARMING_SKIPCHK": 0}) == {}
    assert findings(WANTED_47 | {"ARMING_SKIPCHK": 8}) == {}  # only the GPS lock


def test_tuning_is_not_judged_and_unrelated_bits_are_kept():
    assert findings(WANTED | {"ATC_RAT_RLL_P": 0.3, "MOT_THST_HOVER": 0.5, "BATT_MONITOR": 8}) == {}
    assert findings(WANTED | {"GUID_OPTIONS": 1})["GUID_OPTIONS"].wanted == 9


@pytest.mark.parametrize(
    ("name", "count", "also"),
    [
        ("mavproxy_sitl_copter_defaults.parm", 1319, "FS_GCS_ENABLE"),
        ("qgc_black_20231221.params", 1265, "FS_THR_ENABLE"),
        ("missionplanner_qav250.param", 1038, "SERIAL2_BAUD"),
        ("handwritten_indoor.parm", 7, "EK3_SRC1_VELXY"),
    ],
)
def test_real_files_are_rejected_until_each_finding_is_followed(shared_data, name, count, also):
    values = read_parameters(shared_data / "params" / name)
    found = findings(values)
    assert len(values) == count
    assert {"FRAME_CLASS", "RTL_ALT", "GUID_OPTIONS", "GUID_TIMEOUT", also} <= found.keys()
    assert findings(values | {finding.param: finding.wanted for finding in found.values()}) == {}
