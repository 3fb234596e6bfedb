"""Finds inertia and rotor lag from how a vehicle turned: torque asked = inertia * (acceleration + lag * jerk).

The torque is explained by the motion, and not the motion by the torque, because only the gyro is known at every
instant: a board may read its outputs back at 20 Hz. The motion within a band is the instrumental variable, so noise
outside the band adds scatter but no bias.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, periodogram, sosfiltfilt

from firmware_bridge.mavlink.messages import CONTROL_PERIOD_S

Array = NDArray[np.float64]

BAND_HZ = (1.0, 6.0)  # below it the controller mostly answers disturbances, and above it noise
HALF_BANDS_HZ = ((1.0, 2.5), (2.5, 6.0))
MOTION_HZ = 25.0  # what is faster is vibration
VIBRATION_TAPS = range(-2, 2)
LAG_RANGE_S = (0.002, 0.3)  # a profile's
BLOCKS = 10
STUDENT_T = 2.26  # for 95 % with ten blocks
# What no repetition shows: the timing of the messages, and the rotor model. Sized on simulated flights.
MODEL_ERRORS, FLOORS = np.array([0.1, 0.1, 0.2, 0.1]), np.array([0, 0, 0, 0.003])


class Turning(NamedTuple):
    values: Array  # roll, pitch and yaw inertia, then the lag; not yet limited to a profile's range
    doubts: Array  # half the width of each one's 95 % interval


def _filtered(signal: Array, hz: float | tuple[float, float], kind: str, order: int = 2) -> Array:
    return np.asarray(sosfiltfilt(butter(order, hz, kind, fs=1 / CONTROL_PERIOD_S, output="sos"), signal, axis=0))


def _rate(signal: Array) -> Array:
    """A five-point derivative; three points would lose 3 % at the band's top once taken twice."""
    three = np.gradient(signal, CONTROL_PERIOD_S, axis=0)
    return np.asarray(three - np.diff(three, 2, axis=0, prepend=three[:1], append=three[-1:]) / 6)


def _solve(moments: Array) -> Array:
    """From, for each axis, the two instruments times acceleration, jerk and torque."""
    inertia, product = (np.linalg.pinv(moments[:2, :, :2]) @ moments[:2, :, 2:])[..., 0].T
    weights = moments[:2, 1, 1]  # an axis that moved more says more; yaw is too weak to have a say
    lag_s = (weights * product / inertia).sum() / weights.sum()
    mix = np.array([1, np.nan_to_num(lag_s).clip(*LAG_RANGE_S)])
    mixed = mix @ moments
    return np.append(mixed[:, 2] / (mixed[:, :2] @ mix), lag_s)


def _disturbed_share(residual: Array, explained: Array, rate_hz: float) -> Array:
    """The residual's power in the band over the explained torque's, less the flat noise that slow sampling adds."""
    hz, (missed, met) = periodogram(np.stack([residual, explained]), rate_hz, "hann", axis=1)
    band = (hz >= BAND_HZ[0]) & (hz <= BAND_HZ[1])
    flat = missed[hz >= min(BAND_HZ[1], hz[-2])].mean(axis=0)
    return np.asarray((missed[band].mean(axis=0) - flat).clip(0) / met[band].mean(axis=0))


def identify(gyro_radps: Array, filter_hz: float, times_s: Array, torque_nm: Array) -> Turning:
    """The gyro's rows are one control period apart, from time 0. The torques were asked for at `times_s`."""
    grid_s = np.arange(len(gyro_radps)) * CONTROL_PERIOD_S

    def then(signal: Array) -> Array:
        return np.column_stack([np.interp(times_s, grid_s, column) for column in signal.T])

    motion = _filtered(gyro_radps, MOTION_HZ, "lowpass", order=4)
    acceleration = _rate(motion)
    if filter_hz > 0:  # undoes ArduPilot's two-pole Butterworth filter
        corner = 2 * np.pi * filter_hz
        acceleration = acceleration + np.sqrt(2) * _rate(acceleration) / corner + _rate(_rate(acceleration)) / corner**2
    # The rate loop passes vibration on to the outputs, where slow sampling folds it into the band. The gyro has it too.
    shaking = [then(np.roll(gyro_radps - motion, -tap, axis=0)) for tap in VIBRATION_TAPS]
    nuisance = np.column_stack([*shaking, np.ones_like(times_s), times_s])
    terms = np.column_stack([then(acceleration), then(_rate(acceleration)), torque_nm])
    terms = (terms - nuisance @ np.linalg.lstsq(nuisance, terms, rcond=None)[0]).reshape(-1, 3, 3)

    def block_moments(band_hz: tuple[float, float]) -> Array:
        banded = _filtered(acceleration, band_hz, "bandpass")
        products = np.einsum("nia,nta->nait", np.stack([then(banded), then(_rate(banded))], axis=1), terms)
        return np.array([block.sum(axis=0) for block in np.array_split(products, BLOCKS)])

    with np.errstate(all="ignore"):  # a vehicle that never turned gives NaN, which is no value
        blocks = block_moments(BAND_HZ)
        values = _solve(blocks.sum(axis=0))
        jackknife = np.std([_solve(blocks.sum(axis=0) - block) for block in blocks], axis=0) * np.sqrt(BLOCKS - 1)
        # The controller answers a disturbance, which biases every block alike. That shows as a difference between
        # frequencies, and grows with the share of the torque that the motion leaves unexplained.
        low, high = (_solve(block_moments(band_hz).sum(axis=0)) for band_hz in HALF_BANDS_HZ)
        explained = values[:3] * (terms[:, 0] + values[3] * terms[:, 1])
        unexplained = _disturbed_share(terms[:, 2] - explained, explained, 1 / np.median(np.diff(times_s)))
        moments = blocks.sum(axis=0)[:2].sum(axis=0)
        typical_radps = np.sqrt(moments[1, 1] / moments[0, 0])
        lag_bias_s = unexplained[:2].mean() * (1 / typical_radps + abs(values[3]))
        feedback = np.append(unexplained * abs(values[:3]), lag_bias_s)
        floor = MODEL_ERRORS * abs(values) + FLOORS
        return Turning(values, np.linalg.norm([STUDENT_T * jackknife, (high - low) / 2, feedback, floor], axis=0))
