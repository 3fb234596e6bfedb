import pytest

from hil.world import PLAIN, World, parse_world
from params.errors import BadInput


def test_a_value_wins_over_the_preset_in_any_order():
    base, wanted = World(pose_delay_s=0.1), World.preset("rough", wander=0.08, pose_delay_s=0.1)
    assert parse_world(["Rough", "wander=0.08"], base) == parse_world(["wander = 0.08, rough"], base) == wanted
    assert World() == World.preset(PLAIN)


@pytest.mark.parametrize("text", ["smooth", "lab,rough", "wander=1", "lag_scale=11", ""])
def test_a_bad_world_is_refused(text):
    with pytest.raises(BadInput):
        parse_world([text], World())
