from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from params.errors import BadInput
from params.files import to_yaml
from planner.fire._brigades import Policy
from planner.fire.sample import sample_scenario, sample_town
from planner.fire.tactics._paper import Fuzzy, Handcrafted, Linear
from planner.fire.tactics._team import RULE_NAMES, assign
from planner.fire.tactics.evaluation import UNSEEN_SEEDS
from planner.fire.tactics.policies import METHODS, FuzzySettings, TeamSettings, load_policy
from planner.fire.town import Scenario
from planner.fire.world import World

TOWN = sample_town()
WORLD = World(TOWN, sample_scenario(TOWN))


def vectors(kind):
    return st.tuples(*(st.floats(low, high) for low, high in kind.BOUNDS))


def paper_inputs(brigades, brigade):
    """Section 2.3 for every building, in NumPy."""
    centres, area = TOWN.centres[: brigades.buildings], WORLD.thermal.ground_m2 / WORLD.thermal.ground_m2.max()
    heat = np.minimum(np.asarray(brigades.seen_temperature)[brigade] / 1000, 1)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    distance = np.linalg.norm(centres - np.asarray(brigades.position)[brigade], axis=1)
    tank = np.full(len(area), brigades.tank[brigade] / 7500)
    around = np.minimum(((apart > 0) & (apart <= 30_000)) @ (heat * area), 1)
    fieryness = np.asarray(brigades.seen_fieryness)[brigade] / 8
    return np.column_stack([tank, heat, distance / WORLD.streets.diagonal_mm, area, fieryness, around]), distance


def equation_1(theta, inputs):
    widths, means = theta[:-2].reshape(2, 2, -1)
    return np.exp(-0.5 * ((inputs[..., None, :] - means) / widths) ** 2).prod(axis=-1) @ theta[-2:]


class FuzzyInNumpy(Policy):
    def __init__(self, theta):
        self.theta = theta

    def command(self, brigades):
        for brigade in range(brigades.count):
            inputs, distance = paper_inputs(brigades, brigade)
            near = np.union1d(np.flatnonzero(distance <= 50_000), WORLD.scenario.refuges)
            target = near[equation_1(self.theta[:26], inputs[near]).argmax()]
            waters = brigades.tank[brigade] and equation_1(self.theta[26:], inputs[target, [0, 4]]) > 0
            (brigades.attack if waters else brigades.drive)(brigade, target)


def history(policy, cycles=25):
    return [(list(fire.water), np.array(crew.position).tolist()) for fire, crew in WORLD.run(policy, 3, cycles)]


@pytest.mark.parametrize("seed", range(4))
def test_fuzzy_policy_follows_equation_1(seed):
    theta = np.random.default_rng(seed).uniform(*np.transpose(FuzzySettings.BOUNDS))
    assert history(Fuzzy(theta)) == history(FuzzyInNumpy(theta))


def test_linear_policy_that_weighs_only_distance_is_the_handcrafted_one():
    assert history(Linear([0, 0, -1, 0, 0, 0]), 70) == history(Handcrafted(), 70)
    assert history(Linear([0, 0, 1, 0, 0, 0]), 70) != history(Handcrafted(), 70)


@settings(max_examples=30)
@given(vectors(TeamSettings), st.lists(st.sampled_from(RULE_NAMES), min_size=24, max_size=24), st.integers(0, 5))
def test_no_team_breaks_the_rules(vector, rules, seed):
    team = TeamSettings(weights=TeamSettings.of(vector).weights, rules=rules)
    place, tank = TOWN.centres[list(WORLD.scenario.brigades)], np.full(9, 7500)
    for fire, brigades in WORLD.run(team.build(), seed):
        assert np.linalg.norm(brigades.position - place, axis=1).max() <= 38_000.001
        assert np.abs(brigades.tank - tank).max() <= 500
        assert 0 <= min(brigades.tank) <= max(brigades.tank) <= 7500
        assert np.isfinite(fire.temperature).all()
        place, tank = np.array(brigades.position), np.array(brigades.tank)


def test_brigades_know_only_what_is_near():
    *_, (_, brigades) = World(TOWN, sample_scenario(TOWN, 1)).run(Policy(), 1, 20)
    seen = np.flatnonzero(np.asarray(brigades.seen_cycle)[0])
    assert 0 < len(seen) < 15
    assert np.linalg.norm(TOWN.centres[seen] - brigades.position[0], axis=1).max() < 45_000


def test_orders_for_nobody_or_nowhere_are_errors():
    _, brigades = WORLD.start(1)
    for brigade, place in [(9, 0), (-1, 0), (0, -1), (0, len(TOWN.areas))]:
        with pytest.raises(IndexError):
            brigades.attack(brigade, place)


def test_assignment_is_near_the_brute_force_optimum():
    random, shares = np.random.default_rng(0), []
    for _ in range(200):
        crowd = np.arange(6.0) ** random.uniform(0.5, 3)
        utility = random.uniform(0.5, 2, (4, 1)) * crowd / (crowd + random.uniform(0.5, 8, (4, 1)))
        cost = random.uniform(0, 0.3, (5, 4))
        utility[0] = cost[:, 0] = 0
        choice, trial, size = np.zeros((3, 5), np.int32)
        assign(utility, cost, 4, choice, trial, size)
        ways = np.array([choice, *product(range(4), repeat=5)])
        sizes = (ways[..., None] == np.arange(4)).sum(axis=1)
        totals = utility[np.arange(4), sizes].sum(axis=1) - cost[np.arange(5), ways].sum(axis=1)
        shares.append(totals[0] / totals.max())
    assert np.mean(shares) > 0.98
    assert np.median(shares) == 1


def test_gas_stations_explode_only_with_late_ignitions():
    world = World(TOWN, Scenario(fires=(5,), gas_stations=(5,)))
    *_, (calm, _) = world.run(Policy(), 1, 3)
    *_, (blast, _) = world.run(Policy(), 1, 3, ignitions=1e-9)
    burning = np.flatnonzero(blast.fieryness)
    assert np.count_nonzero(calm.fieryness) == 1 < len(burning) < len(TOWN.buildings)
    assert np.abs(TOWN.centres[burning] - TOWN.centres[5]).max() <= 61_000


def test_bundled_team_loses_under_half_of_what_the_handcrafted_policy_loses(tasks):
    team, handcrafted = (
        1 - np.mean([tasks["t3"].building_fraction(load_policy(name).build(), seed) for seed in UNSEEN_SEEDS])
        for name in ("team", "handcrafted")
    )
    assert team < handcrafted / 2


@pytest.mark.parametrize("method", METHODS)
def test_version_1_files_open_and_are_written_back_the_same(method):
    path = Path(__file__).parent / "data" / f"{method}-v1.yaml"
    assert to_yaml(load_policy(str(path))) == path.read_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("colour: red", "not a brigade policy"),
        ("format: 2\nmethod: linear\nweights: [0, 0, 0, 0, 0, 0]", "format 2"),
        ("method: linear\nweights: [0, 0]", "weights"),
        ("method: team\nweights: {area: 1}", "'age' is missing"),
    ],
)
def test_bad_policy_files_name_the_cause(tmp_path, text, words):
    (tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(BadInput, match=words):
        load_policy(str(tmp_path / "policy.yaml"))
