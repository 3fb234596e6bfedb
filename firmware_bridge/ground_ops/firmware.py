"""Whether an autopilot's firmware, and the scripts that it has, let y6evac fly."""

import re
from collections.abc import Mapping

from firmware_bridge.ground_ops.files import Files
from firmware_bridge.ground_ops.session import Session
from firmware_bridge.mavlink.messages import SCRIPT_FILE, mavlink
from params.ardupilot.rules import MIN_LOOP_HZ
from params.errors import Refused

OLDEST_VERSION = (4, 6)  # the first with HIGHRES_IMU
NEEDS = "y6evac needs ArduCopter {}.{} or later, on a board with over 1 MB of flash".format(*OLDEST_VERSION)
# A build has each of these only if it has the part that the parameter belongs to.
PARTS = {"ATC_ANGLE_BOOST": "multicopter control", "SCR_ENABLE": "scripting", "EK3_ENABLE": "EKF3"}
BUILT_IN_SCRIPTS = "@ROMFS/scripts"

_READS_MAVLINK = re.compile(rb"^(?:(?!--).)*\bmavlink\s*[:.]\s*(init|register_rx_msgid|receive_chan)\b", re.MULTILINE)


def require_version(session: Session) -> None:
    if report := session.request(mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION):
        version = tuple(report.flight_sw_version.to_bytes(4)[:3])
        if version < OLDEST_VERSION:
            raise Refused("the autopilot runs version {}.{}.{}; ".format(*version) + NEEDS)


def require_firmware(session: Session, values: Mapping[str, float], *, feeds_poses: bool) -> None:
    """`values` are all of the vehicle's parameters."""
    require_version(session)
    parts = PARTS | ({"VISO_TYPE": "visual odometry"} if feeds_poses else {})
    missing = [part for name, part in parts.items() if name not in values]
    missing += [] if session.request(mavlink.MAVLINK_MSG_ID_HIGHRES_IMU) else ["HIGHRES_IMU"]
    if missing:
        raise Refused(f"this firmware has no {' and no '.join(missing)}; {NEEDS}")
    if (rate_hz := values.get("SCHED_LOOP_RATE", MIN_LOOP_HZ)) < MIN_LOOP_HZ:
        raise Refused(
            f"SCHED_LOOP_RATE is {rate_hz:.0f}, and ArduPilot sends its state at 200 Hz only from {MIN_LOOP_HZ}"
        )


def script_folder(files: Files) -> str:
    return "/APM/scripts" if "APM" in files.names_in("/") else "scripts"  # a board's, or the simulator's


def other_scripts(files: Files) -> list[str]:
    return [
        f"{folder}/{name}"
        for folder in (script_folder(files), BUILT_IN_SCRIPTS)
        for name in files.names_in(folder)
        if name.endswith(".lua") and not name.startswith(".") and name != SCRIPT_FILE.name
    ]


def rival_problem(files: Files) -> str:
    """All scripts share one queue of MAVLink messages, so two that read it take each other's."""
    rivals = [path for path in other_scripts(files) if _READS_MAVLINK.search(files.read(path))]
    why = f"reads MAVLink too, and ArduPilot has one queue for all scripts: it cannot run beside {SCRIPT_FILE.name}"
    return f"{' and '.join(rivals)} {why}" if rivals else ""
