import pytest

from params.profile import Profile, load_profile
from y6evac import __version__


def test_help_and_version(y6evac):
    assert y6evac("--version").stdout == f"y6evac {__version__}\n"
    assert "--fault" in y6evac("sim", "-h").stdout
    assert "simulate" in y6evac("fire").stdout


def test_the_bundled_profile_is_the_default_and_replaces_nothing(y6evac, tmp_path):
    assert y6evac("profile", "mine.yaml", "--json").json == {"profile": "mine.yaml"}
    assert load_profile(tmp_path / "mine.yaml") == Profile()
    assert y6evac("profile", "mine.yaml").is_one_line(2, "exists")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report .", "is a folder"),
        ("report table.npz -o page.pdf", "must end in .html"),
        ("sim table.npz", "--table"),
        ("train -o .", "is a folder"),
        ("train -o table.npz/new.npz", "is a file"),
    ],
)
def test_a_file_in_the_wrong_place_is_named(y6evac, tmp_path, words, cause):
    (tmp_path / "table.npz").touch()
    assert y6evac(*words.split()).is_one_line(2, cause)


def test_sim_says_when_a_fault_never_came(y6evac):
    assert y6evac("sim", "--fault", "gust@1", "--fault", "motor1@500").is_one_line(0, "before the fault motor1@500")


def test_a_drawing_in_the_wrong_unit_is_named_as_the_cause(y6evac, tmp_path):
    import ezdxf

    drawing = ezdxf.new(units=ezdxf.units.MM)
    drawing.modelspace().add_lwpolyline([(0, 0), (800, 0), (800, 500), (0, 500)], close=True)
    drawing.saveas(tmp_path / "inches.dxf")
    assert y6evac("sim", "inches.dxf", "--exit", "5,5").is_one_line(2, "off the map", "give --resolution")
    flown = y6evac("sim", "inches.dxf", "--resolution", "0.0254", "--exit", "5,5", "--start", "8,5", "--json")
    assert flown.json["outcome"] == "evacuated"
