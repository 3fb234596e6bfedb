import numpy as np
import pytest

from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.followers import Followers
from params.profile import Profile
from params.site import Site
from planner.maps.building import load_building
from planner.mdp.train import train

ROUTE_M = np.array([(7.5, 7.5, 1.2), (8.5, 7, 1.2), (8.5, 3.5, 1.2), (6, 2.5, 1.2), (0.5, 2.5, 1.2)])


def two_on(route_m):
    followers = Followers(2, 0, load_building(), Site(), Profile(), [(0.5, 2.5, 0)], 0.5)
    followers.gather((*route_m[0, :2], 0), route_m)
    return followers


@pytest.mark.parametrize("name", ["paper", "two-floors"])
def test_all_get_out_in_single_file_and_keep_their_distance(name):
    table, waits = train(load_building(name)), []
    evacuation = Evacuation(table, Setup(seed=3), table.start_point((12.5, 2.5, 3)), followers=6)
    result = evacuation.flight().run(until=lambda _: waits.append(evacuation.followers.behind))
    assert result.outcome == "evacuated" and result.min_person_gap_m > 0.4 and any(waits)
    summary = evacuation.followers.figures()
    assert summary["followers_out"] == 6
    assert (np.diff(summary["followers_out_s"]) > 0).all()
    first_m = np.array([inside[1] for inside in result.people if 1 in inside])
    assert np.linalg.norm(np.diff(first_m[:, :2], axis=0), axis=1).max() < 1.601 * 0.05  # nobody leaps
    assert all(table.building.floors[table.building.floor_at(at)].raster.is_free(*at[:2]) for at in first_m)


def test_they_stop_where_they_last_saw_it():
    track_m = np.linspace(ROUTE_M[:-1], ROUTE_M[1:], 8, axis=1).reshape(-1, 3)
    followers = two_on(track_m)
    for tick, position in enumerate(track_m):
        followers.step(tick / 200, tuple(position))  # far too fast to follow
    followers.finish()
    assert followers.figures()["followers_out"] == 0
    assert followers.inside[1][:2] == pytest.approx((8.5, 3.5), abs=0.7)  # the corner


def test_a_body_is_a_disc_and_a_wall_hides_it():
    followers = two_on(ROUTE_M)
    x, y, _ = followers.inside[1]
    followers.people.pop()
    assert followers.gap_m((x, y - 1, 1.2), np.inf) == pytest.approx(1 - 0.33 - 0.25)
    assert followers.gap_m((x, y, 2.0), np.inf) == pytest.approx(0.3)
    assert followers.gap_m((3, 12, 1.2), np.inf) == np.inf
