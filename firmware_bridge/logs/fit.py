"""Fits a profile to a flight: what the motors were told, against what the IMU felt.

The mass and the arm are taken as measured. Thrust comes from the mean specific force. Motor lag and inertia come
from the turning of the vehicle, and are kept as they were unless the flight shows them clearly.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, lfilter, sosfiltfilt

from controller import Mixer
from firmware_bridge.logs.flight_log import Channel, StoredLog
from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, CONTROL_PERIOD_S, decode, mavlink, sender_of, unpack
from firmware_bridge.onboard.states import UNDER_WAY
from params.ardupilot.rules import DEFAULTS
from params.errors import BadInput, Refused
from params.files import validate
from params.profile import Profile

Array = NDArray[np.float64]

MIN_SECONDS = 5.0
MAX_SECONDS = 120.0  # of a longer flight, the beginning is enough
EDGE_SAMPLES = 100  # left out at each end, where the filters have not settled
BAND_HZ = (0.3, 6.0)
LAGS_S = np.geomspace(0.002, 0.3, 60)
MIN_EXPLAINED = 0.8
INERTIA_NAMES = ("roll_inertia_kgm2", "pitch_inertia_kgm2", "yaw_inertia_kgm2")

_IMU = struct.Struct("<Q6f")  # the start of HIGHRES_IMU
_SERVOS = struct.Struct("<I6H")  # the start of SERVO_OUTPUT_RAW


class Fit(NamedTuple):
    profile: Profile
    kept: list[str]  # what the flight did not show
    seconds: float


class _Samples(NamedTuple):
    """Rows one control period apart."""

    pwm_us: Array
    lift_mps2: Array
    gyro_radps: Array
    gyro_filter_hz: float


def _in_the_air(log: StoredLog) -> _Samples:
    imu: list[tuple[float, ...]] = []
    servos: list[tuple[float, ...]] = []
    under_way, filter_hz = False, DEFAULTS["INS_GYRO_FILTER"]
    for _, channel, message_id, frame in log.records():
        sender = sender_of(frame)
        if channel == Channel.SENT and sender == COMPANION and message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            under_way = decode(frame).custom_mode in UNDER_WAY
            if imu and (not under_way or len(imu) * CONTROL_PERIOD_S > MAX_SECONDS):
                break
        elif channel != Channel.FROM_AUTOPILOT or sender != AUTOPILOT:
            continue
        elif (
            message_id == mavlink.MAVLINK_MSG_ID_PARAM_VALUE and (value := decode(frame)).param_id == "INS_GYRO_FILTER"
        ):
            filter_hz = value.param_value
        elif under_way and message_id == mavlink.MAVLINK_MSG_ID_HIGHRES_IMU:
            imu.append(unpack(_IMU, frame))
        elif under_way and message_id == mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW:
            servos.append(unpack(_SERVOS, frame))
    if min(len(imu), len(servos)) * CONTROL_PERIOD_S < MIN_SECONDS:
        raise Refused(f"the log holds under {MIN_SECONDS:.0f} s of flight: fly --square at level velocity first")
    imu_rows, servo_rows = np.array(imu), np.array(servos)
    imu_s = (imu_rows[:, 0] - imu_rows[0, 0]) / 1e6
    servo_s = ((servo_rows[:, 0] - imu_rows[0, 0] + 2**31) % 2**32 - 2**31) / 1e6  # its microseconds wrap
    if not np.isfinite(imu_rows).all() or not MIN_SECONDS / 2 < imu_s[-1] < 2 * MAX_SECONDS:
        raise Refused("the IMU's samples in this log are damaged")
    times_s = np.arange(0, imu_s[-1], CONTROL_PERIOD_S)

    def evenly(known_s: Array, columns: Array) -> Array:
        return np.column_stack([np.interp(times_s, known_s, column) for column in columns.T])

    motion = evenly(imu_s, imu_rows[:, 1:])
    return _Samples(evenly(servo_s, servo_rows[:, 1:]), -motion[:, 2], motion[:, 3:], filter_hz)


def _wrench(pwm_us: Array, profile: Profile) -> Array:
    """Thrust and torques at the profile's thrust, if the motors followed at once."""
    rotor, mixer = profile.rotor, Mixer(profile)
    output = (pwm_us - rotor.pwm_min_us) / (rotor.pwm_max_us - rotor.pwm_min_us)
    spin = np.clip((output - rotor.spin_min) / (rotor.spin_max - rotor.spin_min), 0, 1)
    thrusts_n = rotor.max_thrust_n * spin * (1 - rotor.thrust_curve + rotor.thrust_curve * spin)
    return np.array([mixer.wrench_of(row) for row in thrusts_n.tolist()])


def _band(signal: Array) -> Array:
    sections = butter(2, BAND_HZ, "bandpass", fs=1 / CONTROL_PERIOD_S, output="sos")
    return np.asarray(sosfiltfilt(sections, signal, axis=0)[EDGE_SAMPLES:-EDGE_SAMPLES])


def _through_gyro_filter(torque: Array, lag_s: float, filter_hz: float) -> Array:
    decay = np.exp(-CONTROL_PERIOD_S / lag_s)
    lagged = lfilter([(1 - decay) / 2] * 2, [1, -decay], torque - torque[0], axis=0)
    if 0 < filter_hz < 0.45 / CONTROL_PERIOD_S:
        lagged = lfilter(*butter(2, filter_hz, fs=1 / CONTROL_PERIOD_S), lagged, axis=0)
    return _band(lagged)


def fit_profile(log: StoredLog, profile: Profile) -> Fit:
    flight = _in_the_air(log)
    wrench = _wrench(flight.pwm_us, profile)
    if wrench[:, 0].mean() <= 0:
        raise Refused("outputs 1 to 6 do not drive the motors in this log")
    strength = profile.mass_kg * flight.lift_mps2.mean() / wrench[:, 0].mean()
    turning = _band(np.gradient(flight.gyro_radps, CONTROL_PERIOD_S, axis=0))

    def regress(lag_s: float) -> tuple[Array, Array]:
        """Each axis's inertia, and the share of its turning that this explains."""
        torque = _through_gyro_filter(strength * wrench[:, 1:], lag_s, flight.gyro_filter_hz)
        cross, torques, turns = (torque * turning).sum(0), (torque**2).sum(0), (turning**2).sum(0)
        with np.errstate(all="ignore"):
            return torques / cross, np.nan_to_num(cross * abs(cross) / (torques * turns))

    lag_s = float(max(LAGS_S, key=lambda lag_s: regress(lag_s)[1][:2].sum()))
    inertia, explained = regress(lag_s)
    shown = explained > MIN_EXPLAINED
    shown &= shown[:2].all()  # a stated inertia counts as known, and ArduPilot's gains are then made from it
    kept = [name for name, is_shown in zip(INERTIA_NAMES, shown, strict=True) if not is_shown]
    fitted = profile.model_dump()
    fitted["inertia_kgm2"] = [float(f"{each:.3g}") for each in np.where(shown, inertia, profile.inertia_kgm2)]
    fitted["rotor"]["max_thrust_n"] = float(f"{profile.rotor.max_thrust_n * strength:.4g}")
    if shown.any():
        fitted["rotor"]["lag_s"] = round(lag_s, 3)
    else:
        kept.append("lag_s")
    try:
        return Fit(validate(Profile, fitted, "the fitted profile"), kept, len(wrench) * CONTROL_PERIOD_S)
    except BadInput as error:
        raise Refused(str(error)) from error
