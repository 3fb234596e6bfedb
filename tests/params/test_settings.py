from pathlib import Path

import pytest
import yaml

from params.errors import BadInput
from params.files import to_yaml, write_whole
from params.profile import Profile, load_profile
from params.site import load_site

DATA = Path(__file__).parent / "data"


def profile_from(tmp_path, content):
    path = tmp_path / "mine.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_profile(path)


def test_a_profile_as_people_type_it_equals_a_clean_one(tmp_path):
    typed = (
        "\ufeff# My Y6\r\n---\r\nformat: '1'\r\nMass_KG : 1.5\r\n\r\nFRAME:\xa0y6a  # old\r\nRotor: {lag_s: 2e-2}\r\n"
    )
    assert profile_from(tmp_path, typed) == Profile(mass_kg=1.5, frame="Y6A", rotor={"lag_s": 0.02})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("mass_kg: .nan", "mass_kg"),
        ("mass_kg: 1,8", "mass_kg"),
        ("mass_kg: 1800", "mass_kg"),
        ("mass_kg: yes", "mass_kg"),
        ("mass: 2", "mass: no such setting; did you mean mass_kg"),
        ("rotor: {max_thrust: 9}", "did you mean max_thrust_n"),
        ("mass_kg: 4.4", "a hover would take"),
        ("mass_kg: 2\nMASS_KG: 1", "line 2: 'mass_kg' is given twice"),
        ("rotor:\n\tlag_s: 1", "line 2: indent with spaces"),
        ("format: 2", "does not read format 2"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("a: " + "[" * 5000, "limit of 20 levels"),
        ("#" * 1_000_001, "larger than the limit"),
        ("", "name: value"),
        ("name: é".encode("cp1252") + b"\n", "save it as UTF-8"),
        ("mass_kg:", "mass_kg: has no value"),
        ("mass_kg: 1:05", "not a plain number"),
        ("mass_kg: 0x2", "not a plain number"),
        ("mass_kg: !!bool maybe", "not YAML"),
        ("pose: {source: tum}", "is a site file, and a vehicle profile is needed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_profile_names_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        profile_from(tmp_path, content)


@pytest.mark.parametrize(("load", "name"), [(load_profile, "profile-format-1.yaml"), (load_site, "site-format-1.yaml")])
def test_format_1_still_opens_whole(load, name):
    def flat(tree, prefix=()):
        return (
            {k: v for key, part in tree.items() for k, v in flat(part, (*prefix, key)).items()}
            if isinstance(tree, dict)
            else {prefix: tree}
        )

    stored, loaded = (flat(yaml.safe_load(text)) for text in ((DATA / name).read_text(), to_yaml(load(DATA / name))))
    assert len(stored) > 20 and {key: loaded[key] for key in stored} == stored


def test_a_vehicle_that_cannot_land_on_five_motors_is_told_so(y6evac, tmp_path):
    (tmp_path / "heavy.yaml").write_text("mass_kg: 2.3")
    done = y6evac("sim", "--profile", "heavy.yaml", "--json")
    assert done.is_one_line(0, "five motors", "9.0 N") and not Profile().thrust_warning


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "table").write_text("old")
    with pytest.raises(BadInput, match="No space"), write_whole(tmp_path / "table") as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("table", "old")]
