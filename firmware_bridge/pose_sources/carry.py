"""Compares a pose feed with the autopilot's IMU while the vehicle is carried by hand.

The IMU is used raw: ArduPilot's estimate would take on the feed's mistakes. The gyro gives the delay and the
mounting; the accelerometer gives the unit, a mirrored or swapped axis, and the way up.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfiltfilt
from scipy.spatial.transform import Rotation, Slerp

from firmware_bridge.pose_sources.scale import Passage, scale_problem
from params.errors import Refused
from params.pose import Pose
from params.site import PoseSettings

Array = NDArray[np.float64]

STEP_S = 0.005
BAND_HZ = (0.3, 2.0)  # of a hand's movement: bias lies below it, and noise above
DELAYS_S = np.arange(-0.25, 1.0, STEP_S)
MARGIN_S = 1.5  # at each end, for the filters and the delay
MIN_SECONDS = 8.0
MIN_TURN_RADPS, MIN_SHAKE_MPS = 0.15, 0.08  # about and along the least used axis
MAX_GAP_S = 0.3
MAX_DELAY_ERROR_S = 0.015
MAX_MOUNTING_ERROR_DEG = 4.0
MAX_AXIS_ERROR_DEG = 20.0
ACCELEROMETER_SCALE_ERROR = 0.02
MAX_UNEXPLAINED = 0.5


class ImuSample(NamedTuple):
    time_s: float  # of the motion, on the poses' clock
    gyro_radps: Sequence[float]  # forward, left, up
    specific_force_mps2: Sequence[float]


class CarryResult(NamedTuple):
    problems: list[str]
    delay_s: float
    mounting_deg: list[float]
    scale: float  # metres reported per metre moved
    scale_doubt: float  # the least error in it that this test shows


def _band(signal: Array) -> Array:
    return np.asarray(sosfiltfilt(butter(2, BAND_HZ, "bandpass", fs=1 / STEP_S, output="sos"), signal, axis=0))


def _sample(times: Array, known_times: Array, values: Array) -> Array:
    return np.column_stack([np.interp(times, known_times, column) for column in values.T])


def _weakest(signal: Array) -> float:
    return float(np.linalg.svd(signal, compute_uv=False)[-1] / np.sqrt(len(signal)))


def _linear_map(cause: Array, effect: Array) -> tuple[Array, float]:
    """The matrix that best turns `cause` into `effect`, and the share of the effect that it leaves unexplained."""
    transposed = np.asarray(np.linalg.lstsq(cause, effect, rcond=None)[0], dtype=np.float64)
    return transposed.T, float(np.linalg.norm(effect - cause @ transposed) / (np.linalg.norm(effect) + 1e-12))


def _axis_problem(shake_map: Array, scale: float, up: Array) -> str | None:
    if np.linalg.det(shake_map) < 0:
        return "an axis is mirrored: reverse one direction in pose.axes"
    if up[2] < np.cos(np.radians(MAX_AXIS_ERROR_DEG)):
        axis = int(np.argmax(abs(up)))
        where = (("back", "forward"), ("right", "left"), ("down", "up"))[axis][int(up[axis] > 0)]
        return f"what pose.axes calls {where} is really up"
    if np.trace(shake_map) / scale < 1 + 2 * np.cos(np.radians(MAX_AXIS_ERROR_DEG)):
        return "the position's axes are swapped or turned against the attitude's: correct that at the source"
    return None


def judge_carry(
    poses: Sequence[Pose], imu: Sequence[ImuSample], settings: PoseSettings, passage: Passage
) -> CarryResult:
    """`poses` were made with `settings`. The result says what those should be."""
    pose_times, first = np.unique([pose.time_s for pose in poses], return_index=True)
    imu_times = np.array([sample.time_s for sample in imu])
    if len(first) < 2 or len(imu) < 2 or min(np.ptp(pose_times), np.ptp(imu_times)) < MIN_SECONDS:
        raise Refused(f"the test needs at least {MIN_SECONDS:.0f} s of both poses and IMU samples")
    # The poses may be late, and may end long before the IMU does.
    if (gap_s := np.diff(pose_times, append=imu_times[-1] - DELAYS_S[-1]).max()) > MAX_GAP_S:
        raise Refused(f"the pose was lost for {gap_s:.1f} s: keep the markers or camera in view, and try again")
    times = np.arange(pose_times[0], pose_times[-1], STEP_S)
    attitude = Slerp(pose_times, Rotation.from_quat([poses[i].quaternion_wxyz for i in first], scalar_first=True))(
        times
    )
    position = _sample(times, pose_times, np.array([poses[i].position_m for i in first]))
    turns = np.cumsum((attitude[:-1].inv() * attitude[1:]).as_rotvec(), axis=0)
    seen_turn = _band(np.gradient(np.vstack([np.zeros(3), turns]), STEP_S, axis=0))
    gyro = _band(_sample(times, imu_times, np.array([sample.gyro_radps for sample in imu])))
    inner = slice(round(MARGIN_S / STEP_S), -round(MARGIN_S / STEP_S))
    if _weakest(gyro[inner]) < MIN_TURN_RADPS:
        raise Refused("too little turning: rock the vehicle in roll, in pitch and in yaw, and try again")

    def align(late_s: float) -> tuple[Rotation, float]:
        felt = _sample(times[inner] - late_s, times, gyro)
        rotation, miss = Rotation.align_vectors(felt, seen_turn[inner])[:2]
        return rotation, float(miss / np.linalg.norm(felt))

    with warnings.catch_warnings(action="ignore"):  # SciPy warns of a frozen attitude and of gimbal lock
        late_s = min(DELAYS_S, key=lambda late_s: align(late_s)[1])
        still_turned, miss = align(late_s)
        mounting = still_turned * Rotation.from_euler("xyz", settings.mounting.rotation_deg, degrees=True)
        mounting_deg = [round(angle, 1) + 0.0 for angle in mounting.as_euler("xyz", degrees=True).tolist()]
    if miss > MAX_UNEXPLAINED:
        causes = "is it another body, inverted, over 1 s late, or in x y z w order?"
        raise Refused(f"the pose's attitude does not follow the gyro: {causes}")

    force = _sample(times - late_s, imu_times, np.array([sample.specific_force_mps2 for sample in imu]))
    force = (attitude * still_turned.inv()).apply(force)
    felt_shake = _band(np.cumsum(force - force.mean(axis=0), axis=0) * STEP_S)[inner]  # velocities are less noisy
    if _weakest(felt_shake) < MIN_SHAKE_MPS:
        raise Refused("too little movement: swing the vehicle to and fro, sideways, and up and down, and try again")
    seen_shake = _band(np.gradient(position, STEP_S, axis=0))[inner]
    shake_map, unexplained = _linear_map(felt_shake, seen_shake)
    if unexplained > MAX_UNEXPLAINED or _weakest(seen_shake) < 1e-6:
        raise Refused("the pose's position does not follow the accelerometer: is it frozen, noisy, or in body axes?")
    scale = float(np.cbrt(abs(np.linalg.det(shake_map))))
    delay_s = round(settings.delay_s + float(late_s), 3)

    independent = 3 * 2 * (BAND_HZ[1] - BAND_HZ[0]) * STEP_S * len(seen_shake)  # samples, on three axes
    doubt = ACCELEROMETER_SCALE_ERROR + 3 * unexplained / independent**0.5
    problems = [problem] if (problem := scale_problem(scale, doubt, passage)) else []
    # A wrong axis looks like a wrong mounting too, so the mounting is judged only once the axes are right.
    if axis_problem := _axis_problem(shake_map, scale, force.mean(axis=0) / np.linalg.norm(force.mean(axis=0))):
        problems.append(axis_problem)
    elif (turned_deg := np.degrees(still_turned.magnitude())) > MAX_MOUNTING_ERROR_DEG:
        problems.append(
            f"the pose is turned by {turned_deg:.0f} degrees: set pose.mounting.rotation_deg to {mounting_deg}"
        )
    if abs(late_s) > MAX_DELAY_ERROR_S:
        fix = f"set pose.delay_s to {max(delay_s, 0)}" if delay_s <= 0.2 else "over 200 ms is too late to fly on"
        problems.append(f"poses arrive {delay_s * 1000:.0f} ms late: {fix}")
    return CarryResult(problems, delay_s, mounting_deg, scale, doubt)
