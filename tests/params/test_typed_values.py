import pytest
from hypothesis import given
from hypothesis import strategies as st

from params.files import to_yaml
from params.profile import Profile, load_profile
from params.site import Site, load_site
from planner.maps.building import load_building


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "typed.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "typed.yaml"

    return save


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("045", 45),
        ("-010", -10),
        ("089", 89),
        ("+5", 5),
        (".5", 0.5),
        ("5.", 5),
        ("1.10", 1.1),
        ("1E2", 100),
        ("\u221230", -30),
    ],
)
def test_a_number_is_decimal(saved, typed, meant):
    assert load_site(saved(f"pose: {{placement: {{yaw_deg: {typed}}}}}")).pose.placement.yaw_deg == meant


@pytest.mark.parametrize(
    ("typed", "meant"), [("010", 10), ("08", 8), ("3", 3), ("'010'", "010"), ("1.10", "1.10"), ("y6", "y6")]
)
def test_a_body_is_a_number_or_a_name(saved, typed, meant):
    assert load_site(saved(f"pose: {{body: {typed}}}")).pose.body == meant


def test_names_are_as_typed(saved, tmp_path):
    names = [
        "010",
        "8",
        "1.10",
        "1.1",
        "1:05",
        "1e3",
        "1e-07",
        "0x1F",
        "1_000",
        "no",
        "2027-01-02",
        ".inf",
        "=",
        "1.2.3",
    ]
    (tmp_path / "hall.map").write_text("type octile\nheight 2\nwidth 2\nmap\n..\n..\n")
    rooms = "".join(f"  - area: [0, 0, 1, 1]\n    name: {name}\n" for name in names)
    building = load_building(
        saved(f"floors:\n- map: hall.map\n  name: 00\n  doors:\n  # - none yet\n  rooms:\n{rooms}")
    )
    (floor,) = building.description.floors
    assert floor.name == "00" and [room.name for room in floor.rooms] == names
    assert load_profile(saved("name: 2027")).name == "2027"


@given(st.text("0123456789.e-+:_x", min_size=1, max_size=8), st.floats(1e-9, 0.1))
def test_what_is_saved_reads_back(tmp_path_factory, name, walk):
    profile, path = Profile(name=name, imu={"gyro_walk": walk}), tmp_path_factory.getbasetemp() / "saved.yaml"
    path.write_text(to_yaml(profile))
    assert load_profile(path) == profile


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_yaml_may_be_utf_16(saved, encoding):
    assert load_profile(saved("\ufeffname: Åse\r\nmass_kg:\xa01.5\r\n", encoding)) == Profile(name="Åse", mass_kg=1.5)


def test_a_section_may_be_commented_out(saved):
    assert load_profile(saved("rotor:\n  # lag_s: 0.1\ngains:\n")) == Profile()
    assert load_site(saved("pose:\n  placement:\n    # yaw_deg: 4\nbox:\n")) == Site()
