import pytest

from params.site import Site
from y6evac.commands.pose import _tightest


@pytest.mark.parametrize("times", [range(60), [*range(25), *range(75, 200)]], ids=["at the end", "in the middle"])
def test_pose_counts_a_silence_wherever_it_is(y6evac, tmp_path, times):
    (tmp_path / "poses.tum").write_text("".join(f"{n / 50} 1 2 0 0 0 0 1\n" for n in times))
    (tmp_path / "site.yaml").write_text("pose: {source: tum, address: poses.tum}")
    done = y6evac("pose", "--site", "site.yaml", "--seconds", 2, "--json")
    assert done.returncode == 1 and done.json["longest_gap_s"] == pytest.approx(1.1, abs=0.25)
    assert done.json["rate_hz"] < 30


@pytest.mark.parametrize(("door_at_m", "door_m"), [(5, 1.0), (20, 1.0), (20, 1.4)])
def test_the_scales_limit_follows_from_the_routes(y6evac, tmp_path, door_at_m, door_m):
    pixels, gap = 10 * door_at_m, round(10 * door_m)
    rows = ["." * pixels + ("." if 10 <= row < 10 + gap else "@") + "." * 60 for row in range(40)]
    (tmp_path / "hall.map").write_text(f"type octile\nheight 40\nwidth {pixels + 61}\nmap\n" + "\n".join(rows))
    assert y6evac("train", "hall.map", "--resolution", 0.1, "--exit", f"{door_at_m + 3},2").returncode == 0
    passage = _tightest(tmp_path / "table.npz", Site(), [(0, 2, 0), (2, 1, 0), (1, 3, 0)])
    assert passage == pytest.approx((door_m / 2 - 0.33, door_at_m - 1), rel=0.1)


def test_without_a_table_the_box_gives_the_distance():
    site = Site(box={"low_m": (-1, -1, 0), "high_m": (7, 9, 2)})
    assert _tightest(None, site, [(0, 0, 0), (3, 0, 0), (0, 3, 0)]) == pytest.approx((0.05, 10))
