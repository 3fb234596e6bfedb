from types import SimpleNamespace

import numpy as np
import pytest

from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from hil.scenarios.followers import Followers
from params.site import Site
from planner.maps.building import load_building
from planner.mdp.train import train


@pytest.mark.parametrize("name", ["paper", "two-floors"])
def test_all_get_out_in_single_file_and_keep_their_distance(name):
    table = train(load_building(name))
    evacuation = Evacuation(table, Setup(), table.start_point((12.5, 2.5, 3)))
    followers, waits = Followers(6, 3, table.building, Site()), []

    def step(seconds, position):
        followers.step(seconds, position)
        evacuation.guide.followers_behind(followers.behind)
        waits.append(followers.behind)

    evacuation.scenarios.append(SimpleNamespace(step=step))
    assert evacuation.flight().run().outcome == "evacuated"
    summary = followers.finish()
    assert summary["followers_out"] == 6
    assert (np.diff(summary["followers_out_s"]) > 0).all()
    assert any(waits)


def test_they_stop_where_they_last_saw_it():
    followers = Followers(2, 0, load_building(), Site())
    corners = np.array([(7.5, 7.5, 1.2), (8.5, 7, 1.2), (8.5, 3.5, 1.2), (6, 2.5, 1.2), (0.5, 2.5, 1.2)])
    for tick, position in enumerate(np.linspace(corners[:-1], corners[1:], 8, axis=1).reshape(-1, 3)):
        followers.step(tick / 200, tuple(position))  # far too fast to follow
    assert followers.finish()["followers_out"] == 0
    assert followers.positions_m[0][1] == pytest.approx(5.5, abs=1.5)
