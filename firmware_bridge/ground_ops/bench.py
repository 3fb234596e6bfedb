"""What is tested with the propellers off: the motors' order, and the pose feed against the IMU."""

import time
from collections.abc import Callable

from firmware_bridge.ground_ops.session import Session
from firmware_bridge.mavlink.messages import mavlink
from firmware_bridge.pose_sources import PlacedSource
from firmware_bridge.pose_sources.carry import ImuSample
from firmware_bridge.pose_sources.transform import CaptureClock
from params.ardupilot.vehicle import OWN_NAMES, Y6, as_calibrated, filter_delay_s, motor_outputs
from params.errors import Refused
from params.pose import Pose
from params.profile import ARM_BEARINGS_DEG, Motor, Profile

SPIN_S = 2.0
IMU_INTERVAL_US = 10_000


def in_test_order(profile: Profile) -> list[tuple[int, Motor]]:
    """The motors with their numbers, in ArduPilot's test order: clockwise from the nose, the upper one first."""
    return sorted(enumerate(profile.motors, 1), key=lambda each: (ARM_BEARINGS_DEG[each[1].arm], not each[1].upper))


def read_motors(session: Session, profile: Profile) -> tuple[Profile, tuple[int, ...]]:
    """The profile with the vehicle's own motor order, and each motor's output."""
    values = session.parameters(OWN_NAMES)
    if values["FRAME_CLASS"] != Y6:
        raise Refused("the autopilot is not set up as a Y6: run 'y6evac setup' first")
    own = as_calibrated(profile, values)
    if "FRAME_TYPE" in profile.stated and own.frame != profile.frame:
        raise Refused(f"the autopilot is set up as a {own.frame}, and the profile says {profile.frame}: correct one")
    return own, motor_outputs(values)


def spin(session: Session, place_in_test_order: int, percent: float) -> None:
    """Turns one motor. ArduPilot stops it by itself, whatever becomes of this process."""
    session.last_text = ""
    percentage = mavlink.MOTOR_TEST_THROTTLE_PERCENT
    if not session.command(mavlink.MAV_CMD_DO_MOTOR_TEST, place_in_test_order, percentage, percent, SPIN_S, 1):
        session.until(lambda: session.last_text, 1)
        raise Refused(f"the autopilot refused the motor test: {session.last_text or 'it gave no reason'}")
    session.until(lambda: False, SPIN_S + 0.5)


def record_carry(
    session: Session, source: PlacedSource, seconds: float, on_progress: Callable[[float], None]
) -> tuple[list[Pose], list[ImuSample]]:
    filter_s = filter_delay_s(session.parameter("INS_GYRO_FILTER") or 0)
    if not session.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, mavlink.MAVLINK_MSG_ID_HIGHRES_IMU, IMU_INTERVAL_US):
        raise Refused("the autopilot does not send HIGHRES_IMU; stop 'y6evac onboard' if it is running")
    poses: list[Pose] = []
    samples: list[ImuSample] = []
    clock, began_s = CaptureClock(), time.monotonic()
    while (now_s := time.monotonic()) < began_s + seconds:
        on_progress((now_s - began_s) / seconds)
        session.wait(source)
        messages, now_s = session.exchange(patient=False), time.monotonic()
        poses += source.read(now_s) + source.overhear(now_s, b"".join([each.get_msgbuf() for each in messages]))
        for imu in messages:
            if imu.get_msgId() == mavlink.MAVLINK_MSG_ID_HIGHRES_IMU and (
                time_s := clock.local_time(imu.time_usec / 1e6, now_s)
            ):
                gyro, force = (imu.xgyro, -imu.ygyro, -imu.zgyro), (imu.xacc, -imu.yacc, -imu.zacc)
                samples.append(ImuSample(time_s - filter_s, gyro, force))
        if not poses and now_s - began_s > 3:
            raise Refused(source.silence())
    session.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, mavlink.MAVLINK_MSG_ID_HIGHRES_IMU, 0)
    return poses, samples
