"""Fits a profile to a flight: what the motors were told, against what the IMU felt.

The mass and the arm are taken as measured. Thrust comes from the mean specific force. Motor lag and inertia come
from the turning of the vehicle, and are kept as they were unless the flight shows them clearly.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from controller import Mixer
from firmware_bridge.logs.flight_log import Channel, StoredLog
from firmware_bridge.logs.turning import LAG_RANGE_S, identify
from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, CONTROL_PERIOD_S, decode, mavlink, sender_of, unpack
from firmware_bridge.onboard.states import UNDER_WAY
from params.ardupilot.rules import DEFAULTS
from params.ardupilot.vehicle import as_calibrated, motor_outputs
from params.errors import BadInput, Refused
from params.files import validate
from params.profile import Profile

Array = NDArray[np.float64]

MIN_SECONDS = 5.0
MIN_SAMPLES = 50
MAX_SECONDS = 120.0  # of a longer flight, the beginning is enough
EDGE_S = 0.5  # left out at each end and around a gap, where the filters have not settled
GAP_S = 0.05
HELD_SHARE = 0.15  # an output that changes in fewer of its reports is read back slowly: 0.1 from MAIN pins
MOST_DOUBT = 0.5  # of a value that is taken, as a share of it
LAG_CLOSE_ENOUGH_S = 0.012  # the same for a lag near zero
THRUST_DOUBT = 0.03  # the accelerometer's bias, and the floor's effect
INERTIA_NAMES = ("roll_inertia_kgm2", "pitch_inertia_kgm2", "yaw_inertia_kgm2")

_IMU = struct.Struct("<Q6f")  # the start of HIGHRES_IMU
_SERVOS = struct.Struct("<I8Hx8H")  # SERVO_OUTPUT_RAW, whose port is 0 for outputs 1 to 16
_PORT = struct.Struct("<20xB")


class Fit(NamedTuple):
    profile: Profile
    kept: list[str]  # what the flight did not show
    seconds: float
    doubts: dict[str, float]  # half the width of a 95 % interval, for each value that was fitted
    at_edge: list[str]  # values at an end of their range, whose truth may lie beyond it
    read_back_hz: float  # how often the outputs were fresh


class _Samples(NamedTuple):
    motion: Array  # specific force and gyro, one control period apart
    times_s: Array  # at which the outputs were fresh, and the motion is known
    pwm_us: Array
    parameters: dict[str, float]  # those that the log holds
    volts: float  # 0 if not measured


def _fresh(pwm_us: Array) -> NDArray[np.bool_]:
    """The reports that are true at their own time. A held output is so only when it has just changed."""
    changed = np.diff(pwm_us, axis=0, prepend=pwm_us[:1]) != 0
    held = changed.mean(axis=0) < HELD_SHARE
    return np.asarray(changed[:, held].any(axis=1) if changed[:, held].any() else np.ones(len(pwm_us), bool))


def _in_the_air(log: StoredLog) -> _Samples:
    imu: list[tuple[float, ...]] = []
    servos: list[tuple[float, ...]] = []
    parameters: dict[str, float] = {}
    under_way, volts = False, []
    for _, channel, message_id, frame in log.records():
        sender = sender_of(frame)
        if channel == Channel.SENT and sender == COMPANION and message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            under_way = decode(frame).custom_mode in UNDER_WAY
            if imu and (not under_way or len(imu) * CONTROL_PERIOD_S > MAX_SECONDS):
                break
        elif channel != Channel.FROM_AUTOPILOT or sender != AUTOPILOT:
            continue
        elif message_id == mavlink.MAVLINK_MSG_ID_PARAM_VALUE:
            value = decode(frame)
            parameters[value.param_id] = value.param_value
        elif under_way and message_id == mavlink.MAVLINK_MSG_ID_SYS_STATUS:
            volts.append(decode(frame).voltage_battery % 0xFFFF / 1000)  # all ones if it is not known
        elif under_way and message_id == mavlink.MAVLINK_MSG_ID_HIGHRES_IMU:
            imu.append(unpack(_IMU, frame))
        elif under_way and message_id == mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW and not unpack(_PORT, frame)[0]:
            servos.append(unpack(_SERVOS, frame))
    if min(len(imu), len(servos)) * CONTROL_PERIOD_S < MIN_SECONDS:
        raise Refused(f"the log holds under {MIN_SECONDS:.0f} s of flight: fly --square at level velocity first")
    imu_rows, servo_rows = np.array(imu), np.array(servos)[:, [0, *motor_outputs(parameters)]]
    imu_s = (imu_rows[:, 0] - imu_rows[0, 0]) / 1e6
    servo_s = ((servo_rows[:, 0] - imu_rows[0, 0] + 2**31) % 2**32 - 2**31) / 1e6  # its microseconds wrap
    if not np.isfinite(imu_rows).all() or not MIN_SECONDS / 2 < imu_s[-1] < 2 * MAX_SECONDS:
        raise Refused("the IMU's samples in this log are damaged")
    grid_s = np.arange(0, imu_s[-1], CONTROL_PERIOD_S)
    motion = np.column_stack([np.interp(grid_s, imu_s, column) for column in imu_rows[:, 1:].T])
    usable = _fresh(servo_rows[:, 1:]) & (servo_s > EDGE_S) & (servo_s < imu_s[-1] - EDGE_S)
    for gap in np.flatnonzero(np.diff(imu_s) > GAP_S):
        usable &= (servo_s < imu_s[gap] - EDGE_S) | (servo_s > imu_s[gap + 1] + EDGE_S)
    if usable.sum() < MIN_SAMPLES:
        raise Refused("too few of the outputs in this log can be used: it has too many gaps")
    return _Samples(motion, servo_s[usable], servo_rows[usable, 1:], parameters, float(np.median(volts or [0])))


def _voltage_share(flight: _Samples) -> float:
    """With battery compensation, ArduPilot's full thrust is that at `MOT_BAT_VOLT_MAX`, and so is the profile's."""
    least, most = (flight.parameters.get(f"MOT_BAT_VOLT_{end}", 0) for end in ("MIN", "MAX"))
    return min(max(flight.volts, least), most) / most if 0 < most > least and flight.volts else 1.0


def _wrench(pwm_us: Array, profile: Profile, voltage_share: float) -> Array:
    """Thrust and torques at the profile's thrust, if the motors followed at once."""
    rotor, mixer = profile.rotor, Mixer(profile)
    output = (pwm_us - rotor.pwm_min_us) / (rotor.pwm_max_us - rotor.pwm_min_us)
    spin = voltage_share * np.clip((output - rotor.spin_min) / (rotor.spin_max - rotor.spin_min), 0, 1)
    thrusts_n = rotor.max_thrust_n * spin * (1 - rotor.thrust_curve + rotor.thrust_curve * spin)
    return np.array([mixer.wrench_of(row) for row in thrusts_n.tolist()])


def fit_profile(log: StoredLog, profile: Profile) -> Fit:
    flight = _in_the_air(log)
    wrench = _wrench(flight.pwm_us, as_calibrated(profile, flight.parameters), _voltage_share(flight))
    force_mps2 = flight.motion[:, :3].mean(axis=0)
    if wrench[:, 0].mean() <= 0 or force_mps2[2] >= 0:
        raise Refused("the outputs in this log do not lift the vehicle")
    strength = float(profile.mass_kg * np.linalg.norm(force_mps2) / wrench[:, 0].mean())
    # The IMU may be mounted askew, which AHRS_TRIM mends only in the attitude. What it feels on average is the thrust.
    gyro_radps = Rotation.align_vectors([(0, 0, -1)], [force_mps2])[0].apply(flight.motion[:, 3:])
    filter_hz = flight.parameters.get("INS_GYRO_FILTER", DEFAULTS["INS_GYRO_FILTER"])
    values, doubts = identify(gyro_radps, filter_hz, flight.times_s, strength * wrench[:, 1:])

    shown = doubts < MOST_DOUBT * values
    shown[3] |= doubts[3] < LAG_CLOSE_ENOUGH_S and values[3] > -LAG_CLOSE_ENOUGH_S
    shown[:3] &= shown[3] | (doubts[:3] < MOST_DOUBT / 2 * values[:3])  # feedback that hides the lag shrinks them too
    shown &= shown[:2].all()  # a stated inertia counts as known, and ArduPilot's gains are then made from it
    names = (*INERTIA_NAMES, "lag_s")
    sure = {name: float(doubt) for name, doubt, is_shown in zip(names, doubts, shown, strict=True) if is_shown}
    fitted = profile.model_dump()
    fitted["rotor"]["max_thrust_n"] = float(f"{profile.rotor.max_thrust_n * strength:.4g}")
    if shown.any():
        inertia = np.where(shown[:3], values[:3], profile.inertia_kgm2)
        fitted["inertia_kgm2"] = [float(f"{each:.3g}") for each in inertia]
    if shown[3]:
        fitted["rotor"]["lag_s"] = round(float(np.clip(values[3], *LAG_RANGE_S)), 3)
    try:
        after = validate(Profile, fitted, "the fitted profile")
    except BadInput as error:
        raise Refused(str(error)) from error
    return Fit(
        after,
        kept=[name for name in names if name not in sure],
        seconds=len(flight.motion) * CONTROL_PERIOD_S,
        doubts=sure
        | {"max_thrust_n": THRUST_DOUBT * after.rotor.max_thrust_n, "hover_share": THRUST_DOUBT * after.hover_share},
        at_edge=["lag_s"] if shown[3] and after.rotor.lag_s in LAG_RANGE_S else [],
        read_back_hz=float(1 / np.median(np.diff(flight.times_s))),
    )
