import io

import numpy as np
import pytest
from scipy import signal

from firmware_bridge.logs.fit import fit_profile
from firmware_bridge.logs.flight_log import FlightLog, read_log
from firmware_bridge.logs.turning import identify
from hil.autopilots.builtin.autopilot import TUNING_DEFAULTS
from hil.flight import Flight, Setup
from hil.world import World
from params.profile import Profile
from params.site import Site
from planner.guidance import patterns

BOARD = World.preset("lab", trim_deg=4, battery_compensation=True, sag=0.1, slow_read_back=True)
ROUGH = World.preset("rough", lag_low=1, lag_high=1)
GUESS = Profile(inertia_kgm2=(0.02, 0.02, 0.04), rotor={"lag_s": 0.1, "max_thrust_n": 10})
# ArduPilot's own, which are so soft that little but the pattern rocks the vehicle
STOCK = {name: value for name, value in TUNING_DEFAULTS.items() if name.startswith(("ATC_", "PSC_", "INS_"))}


@pytest.fixture
def flown(tmp_path):
    def fly(world, lag_s, pattern=patterns.square, seed=0, **options):
        setup, sink = (
            Setup(Profile(rotor={"lag_s": lag_s}), Site(output="velocity"), world, seed=seed, **options),
            io.BytesIO(),
        )
        Flight(setup, pattern(setup.site), log=FlightLog(sink, setup.profile, setup.site)).run()
        (tmp_path / "a.tlog").write_bytes(sink.getvalue())
        return tmp_path / "a.tlog"

    return fly


def check(fit, lag_s):
    assert fit.profile.rotor.lag_s == pytest.approx(lag_s, rel=0.25) and not fit.at_edge
    assert fit.profile.inertia_kgm2[:2] == pytest.approx((0.03, 0.06), rel=0.2)
    assert abs(fit.profile.rotor.lag_s - lag_s) < fit.doubts["lag_s"] < 0.6 * lag_s


@pytest.mark.parametrize("every", [1, 10])
def test_a_linear_system_that_scipy_simulates_is_found(every):
    times_s, inertia = np.arange(0, 20, 0.001), np.array([0.01, 0.05, 0.2])
    torque = signal.sosfiltfilt(
        signal.butter(4, 8, fs=1000, output="sos"), np.random.default_rng(0).normal(size=(20_000, 3)), axis=0
    )
    top, bottom = signal.butter(2, 2 * np.pi * 15, analog=True)
    gyro = np.column_stack(
        [signal.lsim((top, np.polymul(bottom, [0.04, 1, 0])), each, times_s)[1] for each in torque.T]
    )
    seen = slice(500, -500, 5 * every)
    assert identify(gyro[::5] / inertia, 15, times_s[seen], torque[seen]).values == pytest.approx(
        [*inertia, 0.04], rel=0.03
    )


@pytest.mark.parametrize("lag_s", [0.015, 0.03, 0.06])
def test_the_lag_is_found_with_trim_battery_compensation_and_slow_read_back(flown, lag_s):
    fit = fit_profile(read_log(flown(BOARD, lag_s, patterns.sway, parameters=STOCK)), GUESS)
    check(fit, lag_s)
    assert fit.profile.rotor.max_thrust_n == pytest.approx(8, rel=0.02)
    assert fit.read_back_hz == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize("world", [World.preset("default"), ROUGH], ids=["default", "rough"])
def test_a_sway_shows_the_vehicle_in_a_rougher_world(flown, world):
    check(fit_profile(read_log(flown(world, 0.045, patterns.sway, seed=1, parameters=STOCK)), GUESS), 0.045)


@pytest.mark.parametrize("seed", range(3))
def test_a_flight_that_mostly_answers_disturbances_changes_no_lag(flown, seed):
    fit = fit_profile(read_log(flown(ROUGH, 0.03, patterns.hover, seed, parameters=STOCK)), GUESS)
    assert "lag_s" in fit.kept and fit.profile.rotor.lag_s == GUESS.rotor.lag_s


def test_rotors_with_no_lag_fit_and_the_edge_is_noted(flown, y6evac):
    done = y6evac("fit", flown(World.preset("lab", lag_scale=0.1), 0.002, patterns.sway, parameters=STOCK))
    assert done.returncode == 0 and "-> 0.002 ± " in done.stdout and "at the edge of the search" in done.stdout


def test_a_hole_in_the_log_does_not_bend_the_fit(flown):
    path = flown(BOARD, 0.03, patterns.sway, parameters=STOCK)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + data[len(data) // 2 + 100_000 :])
    check(fit_profile(read_log(path), GUESS), 0.03)


@pytest.mark.ardupilot
def test_the_lag_is_found_on_arducopter(flown):
    check(
        fit_profile(read_log(flown(BOARD, 0.03, patterns.sway, parameters=STOCK, autopilot="ardupilot")), GUESS), 0.03
    )
