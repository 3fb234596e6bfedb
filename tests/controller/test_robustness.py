"""The gains, in flight: their margins, other vehicles, and what a real board does to outputs and throttle."""

from dataclasses import replace

import pytest

from hil.experiments import margins, trials
from hil.flight import Setup
from hil.scenarios.evacuation import Evacuation
from hil.world import World
from params.ardupilot.wanted import wanted_parameters
from params.profile import Profile
from params.site import Site
from planner.maps.building import load_building
from planner.mdp.train import train

LEVELS = pytest.mark.parametrize("level", ["motors", "attitude", "velocity"])
OURS = pytest.mark.parametrize("level", ["motors", "attitude"])


def setup_of(level, profile=None, filters=(20, 20), world="default", **changes):
    parameters = margins.filters(*filters)
    return Setup(
        profile or Profile(), Site(output=level), World.preset(world, **changes), seed=2, parameters=parameters
    )


def keeps_its_margins(setup):
    strains = {"gain_db": margins.LEAST_GAIN_DB}, {"delay_s": margins.LEAST_DELAY_S}
    return all(margins.ringing(setup, **strain) < margins.SETTLED for strain in strains)


@pytest.fixture(scope="module")
def table():
    return train(load_building(), margins.vehicle(3, 0.03))  # the widest of them


@LEVELS
@pytest.mark.parametrize("filters", margins.FILTERS_HZ)
@pytest.mark.parametrize("slow_read_back", [False, True])
def test_the_gains_keep_6_db_and_15_ms(level, filters, slow_read_back):
    assert keeps_its_margins(setup_of(level, filters=filters, slow_read_back=slow_read_back))


def test_doubling_the_gains_that_give_way_first_costs_6_db():
    setup, usual = setup_of("velocity"), wanted_parameters(Profile(), Site())
    raised = ({f"ATC_RAT_RLL_{term}": times * usual[f"ATC_RAT_RLL_{term}"] for term in "PID"} for times in (2, 4))
    before, after = (margins.margins(replace(setup, parameters=setup.parameters | each)) for each in raised)
    assert before.gain_db - after.gain_db == pytest.approx(6, abs=1) and after.delay_s < before.delay_s


@LEVELS
@pytest.mark.parametrize("lag_s", [0.02, 0.06, 0.12])
@pytest.mark.parametrize("mass_kg", margins.VEHICLES)
def test_other_vehicles_evacuate_with_no_tuning(table, mass_kg, lag_s, level):
    setup = setup_of(level, margins.vehicle(mass_kg, lag_s))
    result = Evacuation(table, setup).flight().run()
    assert result.outcome == "evacuated" and result.tracking_max_m < 0.12 and keeps_its_margins(setup)


def test_ardupilots_own_controller_allows_for_slow_rotors(table):
    setup = setup_of("velocity", Profile(rotor={"lag_s": 0.09}), (80, 40), "lab")
    assert Evacuation(table, setup, (3, 8, 0)).flight().run().outcome == "evacuated"


@LEVELS
@pytest.mark.parametrize("lag_s", [0.002, 0.005, 0.01])
def test_rotors_with_almost_no_lag_do_not_chatter(level, lag_s):
    stated = {"gains": {"rotor_lead": 1.06}, "autopilot_gains": {"rate_derivative_s": 0.0314}}  # as `fit` once wrote
    score = trials.figure_of_eight(setup_of(level, Profile(rotor={"lag_s": lag_s}, **stated), (80, 40), "lab"), 0.95, 1)
    assert score.rms_m < 0.03 and score.chatter_us < 20


@OURS
def test_outputs_that_are_read_back_at_20_hz_change_little(level):
    fresh, slow = (trials.gust(setup_of(level, world="lab", slow_read_back=each)) for each in (False, True))
    assert slow.peak_m < 1.15 * fresh.peak_m < 0.06 and slow.chatter_us < 1.3 * fresh.chatter_us


@OURS
@pytest.mark.parametrize("compensation", [False, True])
@pytest.mark.parametrize("sag", [0.05, 0.1, 0.2])
def test_sag_is_made_up_for_once(level, compensation, sag):
    plain = replace(setup_of(level, world="lab"), seed=1)
    sagging = replace(setup_of(level, world="lab", sag=sag, battery_compensation=compensation), seed=1)
    assert trials.figure_of_eight(sagging, 0.95, 1).rms_m < 1.25 * trials.figure_of_eight(plain, 0.95, 1).rms_m < 0.025


@pytest.mark.parametrize("lag_s", [0.002, 0.03, 0.3])
@pytest.mark.parametrize("inertia", [1e-4, 0.03, 10])
def test_ardupilots_gains_stay_in_its_documented_ranges(inertia, lag_s):
    stated = {"rate": 60, "velocity": 10, "velocity_integral": 7.96, "position": 4, "height": 4, "climb": 10, "lift": 3}
    profile = Profile(inertia_kgm2=(inertia,) * 3, rotor={"lag_s": lag_s}, autopilot_gains=stated)
    values = wanted_parameters(profile, Site())
    most = {"ATC_RAT_PIT_P": 0.5, "ATC_RAT_RLL_D": 0.05, "ATC_RAT_YAW_I": 1, "PSC_VELXY_P": 6, "PSC_VELXY_I": 1}
    most |= {"PSC_POSXY_P": 2, "PSC_POSZ_P": 3, "PSC_VELZ_P": 8, "PSC_ACCZ_P": 1.5}
    assert all(0 <= values[name] <= most[name] for name in most) and values["ATC_ANG_RLL_P"] >= 3


@LEVELS
@pytest.mark.parametrize("filters", [(80, 40), (20, 20)])
def test_trim_compensation_and_slow_read_back_together_cost_under_half_as_much_again(level, filters):
    def mean_m(**world):
        setups = (replace(setup_of(level, None, filters, "lab", **world), seed=seed) for seed in range(3))
        return sum(trials.figure_of_eight(setup, 0.95, 1).rms_m for setup in setups) / 3

    assert mean_m(trim_deg=4, sag=0.1, battery_compensation=True, slow_read_back=True) < 1.5 * mean_m() < 0.03
