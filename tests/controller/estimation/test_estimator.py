"""The navigator, the observer and the fault detector, each against a plain NumPy version of its equations."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from controller import Estimator, Mixer
from params.profile import ARM_BEARINGS_DEG, GRAVITY_MPS2, Profile
from params.site import PoseSettings

DT = 0.005
GRAVITY = np.array([0, 0, GRAVITY_MPS2])
NOISE_M = 0.01  # less than is stated, so that the navigator has no cause to raise its own figures
PROFILE, POSE = Profile(imu={"accelerometer_noise": 0.1}), PoseSettings(noise_m=0.03, noise_deg=2)
WEIGHT_N = PROFILE.mass_kg * GRAVITY_MPS2
INERTIA = np.array(PROFILE.inertia_kgm2)
ZERO = np.zeros(3)


def state_of(attitude, rates=ZERO, position=ZERO, velocity=ZERO):
    return [*position, *velocity, *attitude.as_quat(scalar_first=True), *rates]


def skew(vector):
    return np.cross(np.eye(3), vector)


def yaw_of(attitude):
    return attitude.as_euler("ZYX")[0]


class TextbookFilter:
    """The error-state Kalman filter with whole matrices, and one joint update."""

    def __init__(self, position, attitude):
        self.position, self.velocity, self.attitude = position, ZERO, attitude
        self.accelerometer_bias = self.gyro_bias = ZERO
        self.covariance = np.diag(np.repeat([POSE.noise_m, 0.05, 0.015, 0.08, 0.003], 3) ** 2)
        self.since_fix_s = 0

    def predict(self, gyro, specific_force):
        self.rates = gyro - self.gyro_bias
        self.attitude = self.attitude * Rotation.from_rotvec(self.rates * DT)
        self.acceleration = self.attitude.apply(specific_force - self.accelerometer_bias) + GRAVITY
        self.position = self.position + self.velocity * DT + self.acceleration * DT**2 / 2
        self.velocity = self.velocity + self.acceleration * DT
        self.since_fix_s += DT

    def fuse(self, position, yaw, yaw_rate, age_s):
        imu, dt, to_world = PROFILE.imu, self.since_fix_s, self.attitude.as_matrix()
        transition = np.eye(15)
        transition[0:3, 3:6] = np.eye(3) * dt
        transition[3:6, 6:9] = -skew(self.acceleration - GRAVITY) * dt
        transition[3:6, 9:12] = transition[6:9, 12:15] = -to_world * dt
        turning = imu.gyro_noise + 0.001 * np.linalg.norm(self.rates)
        noises = np.repeat([0, imu.accelerometer_noise, turning, imu.accelerometer_walk, imu.gyro_walk], 3)
        prior = transition @ self.covariance @ transition.T + np.diag(noises**2) * dt

        seen = np.zeros((4, 15))
        seen[:3, 0:3], seen[:3, 3:6], seen[3, 8] = np.eye(3), -age_s * np.eye(3), 1
        then = self.position - self.velocity * age_s + self.acceleration * age_s**2 / 2
        turn = np.angle(np.exp(1j * (yaw - yaw_of(self.attitude) + self.rates[2] * age_s)))
        timing = 0.004 * np.array([np.linalg.norm(self.velocity)] * 3 + [yaw_rate])
        noise = np.diag(np.square([POSE.noise_m] * 3 + [np.radians(POSE.noise_deg)]) + timing**2)
        gain = prior @ seen.T @ np.linalg.inv(seen @ prior @ seen.T + noise)
        errors = (gain @ [*(position - then), turn]).reshape(5, 3)
        self.covariance, self.since_fix_s = (np.eye(15) - gain @ seen) @ prior, 0
        self.position, self.velocity = self.position + errors[0], self.velocity + errors[1]
        self.attitude = Rotation.from_rotvec(errors[2]) * self.attitude
        self.accelerometer_bias, self.gyro_bias = self.accelerometer_bias + errors[3], self.gyro_bias + errors[4]


@pytest.mark.parametrize("seed", range(3))
def test_the_navigator_is_the_textbook_filter_and_beats_its_poses(seed):
    random, estimator = np.random.default_rng(seed), Estimator(PROFILE, POSE, DT)
    navigator, attitude = estimator.navigator, Rotation.from_euler("z", random.uniform(-3, 3))
    estimator.step(state_of(attitude), ZERO, -GRAVITY, [0] * 6, DT)
    navigator.trust_pose(ZERO, yaw_of(attitude), 0)
    reference, biases = TextbookFilter(ZERO, attitude), random.uniform(-1, 1, (2, 3)) * [[0.003], [0.08]]
    sway, rate = random.uniform(0.2, 0.6, 3), random.uniform(0.8, 2, 3)
    yaws, errors = [yaw_of(attitude)], []
    for tick in range(1, 2000):
        time_s = tick * DT
        rates = np.array([0.3, 0.3, 0.8]) * np.cos(rate * 2 * time_s)
        attitude = attitude * Rotation.from_rotvec(rates * DT)
        force = attitude.inv().apply(sway * rate**2 * np.cos(rate * (time_s - DT / 2)) - GRAVITY)
        gyro, force = rates + biases[0] + random.normal(0, 0.003, 3), force + biases[1] + random.normal(0, 0.05, 3)
        estimator.step(state_of(attitude, rates), gyro, force, [0] * 6, DT)
        reference.predict(gyro, force)
        assert navigator.position_ned == pytest.approx(reference.position, abs=1e-7)
        assert navigator.velocity_ned == pytest.approx(reference.velocity, abs=1e-7)
        yaws.append(yaw_of(attitude))
        errors.append(navigator.position_ned - sway * (1 - np.cos(rate * time_s)))
        if tick % 5 == 2 and tick > 5:
            pose = sway * (1 - np.cos(rate * (time_s - 6 * DT))) + random.normal(0, NOISE_M, 3)
            navigator.trust_pose(pose, yaws[-7], 6 * DT)
            reference.fuse(pose, yaws[-7], rates[2], 6 * DT)
    assert np.sqrt(np.mean(np.square(errors[600:]))) < NOISE_M


def wrench_of(thrusts):
    """Thrust and torque, from where each rotor sits. `thrusts` are what each would give alone."""
    total, motors = np.zeros(4), PROFILE.motors
    for motor, alone in zip(motors, thrusts, strict=True):
        above = sum(each for other, each in zip(motors, thrusts, strict=True) if other.arm == motor.arm and other.upper)
        thrust = alone if motor.upper else max(alone - PROFILE.rotor.coaxial_loss * above, 0)
        bearing = np.radians(ARM_BEARINGS_DEG[motor.arm])
        torque = np.cross(PROFILE.arm_m * np.array([np.cos(bearing), np.sin(bearing), 0]), [0, 0, -thrust])
        torque[2] = PROFILE.rotor.yaw_torque_m * thrust * (-1 if motor.clockwise else 1)
        total += [thrust, *torque]
    return total


def share(bandwidth):
    return 1 - np.exp(-bandwidth * DT)


class Bench:
    """Feeds an estimator what a level vehicle would feel under any wrench. The outputs are those of a hover."""

    def __init__(self):
        self.estimator, mixer = Estimator(PROFILE, POSE, DT), Mixer(PROFILE)
        self.hover = np.array(mixer.thrusts_for(WEIGHT_N, ZERO))
        self.outputs, self.rates = [mixer.output_of(each) for each in self.hover], ZERO
        self.feel(wrench_of(self.hover), airborne=False)
        self.estimator.navigator.trust_pose(ZERO, 0, 0)
        self.hold(wrench_of(self.hover), 1, airborne=False)
        self.hold(wrench_of(self.hover), 3.2)

    def feel(self, wrench, push_n=ZERO, **phase):
        gyroscopic = np.cross(self.rates, INERTIA * self.rates)
        self.rates = self.rates + (wrench[1:] - gyroscopic) / INERTIA * DT
        force = (np.array([0, 0, -wrench[0]]) + push_n) / PROFILE.mass_kg
        self.estimator.step(state_of(Rotation.identity(), self.rates), ZERO, force, self.outputs, DT, **phase)

    def hold(self, wrench, seconds, push_n=ZERO, **phase):
        for _ in range(round(seconds / DT)):
            self.feel(wrench, push_n, **phase)


@pytest.mark.parametrize("seed", range(3))
def test_the_observer_is_a_low_pass_filter_of_what_the_rotors_do_not_explain(seed):
    random, bench, mixer, gains = np.random.default_rng(seed), Bench(), Mixer(PROFILE), PROFILE.gains
    push_n, twist_nm = random.normal(0, 2, 3), random.normal(0, 0.02, 3)
    thrusts = told = bench.hover
    smoothing = 1 - 1 / (1 + 0.5 + 0.5**2 / 2)  # 100 rad/s, to second order
    once = twice = force = trend = torque = ZERO
    for _ in range(300):
        wrench = wrench_of(thrusts)
        thrusts = thrusts + share(1 / PROFILE.rotor.lag_s) * (told - thrusts)
        told = bench.hover + random.normal(0, 0.3, 6)
        bench.outputs = [mixer.output_of(each) for each in told]
        bench.feel(wrench + np.append(0, twist_nm), push_n, airborne=False)
        once = once + smoothing * (push_n - once)
        twice = twice + smoothing * (once - twice)
        change = share(gains.force_observer) * (twice - force)
        force, trend = force + change, trend + share(gains.force_trend) * (change / DT - trend)
        torque = torque + share(gains.torque_observer) * (twist_nm - torque)
        observed = bench.estimator.observer.estimate
        assert observed[0] == pytest.approx(force, rel=0.01, abs=0.005)
        assert observed[1] == pytest.approx(trend, rel=0.02, abs=0.1)
        assert observed[2] == pytest.approx(torque, rel=0.01, abs=5e-4)
    assert observed[0] == pytest.approx(push_n, abs=0.005)


def best_fitting_motor(hover, change):
    """By least squares, with torques in newtons of thrust: the motor, its lost share and the share explained."""
    scale = np.array([1, 1 / PROFILE.arm_m, 1 / PROFILE.arm_m, 1 / PROFILE.rotor.yaw_torque_m])
    losses = [wrench_of(np.where(np.arange(6) == motor, 0, hover)) - wrench_of(hover) for motor in range(6)]
    fits = [lsq_linear((scale * loss)[:, None], scale * change, (0, 2)) for loss in losses]
    motor = int(np.argmin([fit.cost for fit in fits]))
    return motor + 1, fits[motor].x[0], 1 - 2 * fits[motor].cost / np.sum((scale * change) ** 2)


def test_the_detector_names_the_motor_that_least_squares_names_and_none_for_a_change_that_fits_none():
    random, named = np.random.default_rng(0), []
    for _ in range(70):
        bench = Bench()
        healthy = wrench_of(bench.hover)
        weakened = bench.hover * np.where(np.arange(6) == random.integers(6), random.uniform(0, 1), 1)
        change = wrench_of(weakened) - healthy + random.choice([0.1, 1]) * random.normal(0, [2, 0.4, 0.4, 0.03])
        motor, lost, explained = best_fitting_motor(bench.hover, change)
        bench.hold(healthy + change, 0.9)
        if lost > 0.55 and explained > 0.85 and change[0] < -1:
            assert bench.estimator.detector.lost_motor == motor
            named.append(motor)
        elif lost < 0.28 or explained < 0.75:
            assert bench.estimator.detector.lost_motor == 0
            named.append(0)
    assert set(named) == set(range(7))


@pytest.mark.parametrize(("lean", "is_lopsided"), [(0.1, False), (0.2, True)])
def test_a_lasting_torque_is_lopsided_past_a_share_of_weight_times_arm(lean, is_lopsided):
    bench = Bench()
    for tick in range(1000):  # the rotors hold a load that is off centre, so the vehicle feels no torque
        thrusts = np.array(Mixer(PROFILE).thrusts_for(WEIGHT_N, (min(tick / 200, 1) * lean * WEIGHT_N * 0.2, 0, 0)))
        bench.outputs = [Mixer(PROFILE).output_of(each) for each in thrusts]
        bench.feel(wrench_of(bench.hover))
    assert (bench.estimator.detector.lopsided, bench.estimator.detector.lost_motor) == (is_lopsided, 0)


@pytest.mark.parametrize(("on_floor", "descending"), [(True, True), (True, False), (False, True)])
def test_touchdown_needs_a_descent_and_a_floor_that_carries_the_vehicle(on_floor, descending):
    bench = Bench()
    bench.outputs = [Mixer(PROFILE).output_of(0.3 * each) for each in bench.hover]
    bench.hold(wrench_of(bench.hover) * (1 if on_floor else 0.3), 0.3, descending=descending)
    assert bench.estimator.detector.touched_down == (on_floor and descending)


@pytest.mark.parametrize("stopped_s", [0.06, 0.15, 0.3])
def test_a_motor_that_comes_back_during_its_trial_is_acquitted(stopped_s):
    bench = Bench()
    bench.hold(wrench_of(bench.hover * [1, 1, 0, 1, 1, 1]), stopped_s)
    bench.hold(wrench_of(bench.hover), 2)
    assert (bench.estimator.detector.acquittals, bench.estimator.detector.lost_motor) == (1, 0)


def test_the_margin_is_one_rotors_thrust_over_what_an_arm_lifts():
    assert Bench().estimator.detector.motor_margin == pytest.approx(PROFILE.rotor.max_thrust_n / (WEIGHT_N / 3))
