"""What makes an ArduPilot setting wrong or unsafe for an indoor flight. Names and units are those of Copter 4.6."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from params.profile import Profile, frame_of
from params.site import Site

SERIAL_PORTS = range(1, 9)
MIN_BAUD = 460_800
GPS, EXTERNAL = 3, 6  # values of EK3_SRC1_*
# Barometer, IMU, parameters, RC, board voltage, battery, safety switch, system and visual odometry.
NEEDED_ARMING_CHECKS = sum(1 << bit for bit in (1, 4, 5, 6, 7, 8, 11, 13, 18))

# ArduPilot's own value of every parameter that a rule reads.
DEFAULTS: dict[str, float] = {
    "AHRS_TRIM_X": 0,
    "AHRS_TRIM_Y": 0,
    "FRAME_CLASS": 0,
    "FRAME_TYPE": 1,
    "MOT_THST_EXPO": 0.65,
    "MOT_SPIN_MIN": 0.15,
    "MOT_SPIN_MAX": 0.95,
    "MOT_PWM_MIN": 1000,
    "MOT_PWM_MAX": 2000,
    "AHRS_EKF_TYPE": 3,
    "EK3_ENABLE": 1,
    "GPS1_TYPE": 1,
    "EK3_SRC1_POSXY": GPS,
    "EK3_SRC1_POSZ": 1,
    "EK3_SRC1_VELXY": GPS,
    "EK3_SRC1_VELZ": GPS,
    "EK3_SRC1_YAW": 1,
    "VISO_TYPE": 0,
    "VISO_DELAY_MS": 10,
    "VISO_SCALE": 1,
    "VISO_POS_X": 0,
    "VISO_POS_Y": 0,
    "VISO_POS_Z": 0,
    "GUID_OPTIONS": 0,
    "GUID_TIMEOUT": 3,
    "ATC_ANGLE_BOOST": 1,
    "SCR_ENABLE": 0,
    "SCR_VM_I_COUNT": 10_000,
    "SYSID_THISMAV": 1,
    "SYSID_MYGCS": 255,
    "ARMING_CHECK": 1,
    "FS_GCS_ENABLE": 0,
    "FS_GCS_TIMEOUT": 5,
    "FS_THR_ENABLE": 1,
    "FS_OPTIONS": 16,
    "FS_EKF_ACTION": 1,
    "FS_EKF_THRESH": 0.8,
    "FS_DR_ENABLE": 2,
    "FS_CRASH_CHECK": 1,
    "BATT_MONITOR": 0,
    "BATT_LOW_VOLT": 10.5,
    "BATT_FS_LOW_ACT": 0,
    "BATT_FS_CRT_ACT": 0,
    "FENCE_ENABLE": 0,
    "FENCE_ACTION": 1,
    "RTL_ALT": 1500,
    "LAND_SPEED": 50,
    "ANGLE_MAX": 3000,
    "WPNAV_SPEED": 1000,
    "WPNAV_SPEED_UP": 250,
    "WPNAV_ACCEL": 250,
    # No rule reads these two. Being read puts them in the flight log, for the fit of a profile.
    "INS_GYRO_FILTER": 20,
    "INS_ACCEL_FILTER": 20,
    **{f"SERIAL{port}_PROTOCOL": 2 if port <= 2 else -1 for port in SERIAL_PORTS},
    **{f"SERIAL{port}_BAUD": 57 for port in SERIAL_PORTS},
}

Test = Callable[[float], bool]


class Rule(NamedTuple):
    name: str
    allows: Test
    why: str
    wanted: float | None = None  # where it is not the value that y6evac would set anyway


def baud_rate(value: float) -> int:
    """The rate that a SERIALn_BAUD value stands for: 57 is 57,600 and 921 is 921,600."""
    abbreviated = {1: 1200, 2: 2400, 4: 4800, 9: 9600, 19: 19_200, 38: 38_400, 57: 57_600, 111: 111_100}
    abbreviated |= {115: 115_200, 230: 230_400, 460: 460_800, 921: 921_600}
    return abbreviated.get(int(value), int(value) if value > 2000 else int(value) * 1000)


def _one_of(*values: float) -> Test:
    return lambda value: value in values


def _between(low: float, high: float) -> Test:
    return lambda value: low - 1e-4 <= value <= high + 1e-4  # the autopilot keeps 32-bit numbers


def _near(centre: float, tolerance: float) -> Test:
    return _between(centre - tolerance, centre + tolerance)


def _bits(name: str, now: float, why: str, *, on: int, off: int) -> Rule:
    return Rule(name, lambda value: int(value) & (on | off) == on, why, int(now) & ~off | on)


def _airframe(values: dict[str, float], profile: Profile, site: Site) -> Iterator[Rule]:
    yield Rule("FRAME_CLASS", _one_of(5), "the vehicle must be set up as a Y6")
    frame = frame_of(values["FRAME_TYPE"])
    why = f"selects the {frame} motor order, and the profile says {profile.frame}: it would flip"
    yield Rule("FRAME_TYPE", lambda value: frame_of(value) == profile.frame, why)
    if site.output == "velocity":
        return
    rotor = profile.rotor
    for name, field, tolerance in (
        ("MOT_THST_EXPO", "thrust_curve", 0.05),
        ("MOT_SPIN_MIN", "spin_min", 0.02),
        ("MOT_SPIN_MAX", "spin_max", 0.02),
        ("MOT_PWM_MIN", "pwm_min_us", 10),
        ("MOT_PWM_MAX", "pwm_max_us", 10),
    ):
        why = f"differs from rotor.{field} in the profile, so thrust would jump when the motors change hands"
        yield Rule(name, _near(getattr(rotor, field), tolerance), why)


def _position(values: dict[str, float], site: Site) -> Iterator[Rule]:
    yield Rule("AHRS_EKF_TYPE", _one_of(3), "only EKF3 flies on an indoor position")
    yield Rule("EK3_ENABLE", _one_of(1), "only EKF3 flies on an indoor position")
    yield Rule("GPS1_TYPE", _one_of(0), "a GPS with no fix stops the vehicle from arming indoors")
    if site.pose.source == "autopilot":
        for name in ("EK3_SRC1_POSXY", "EK3_SRC1_POSZ", "EK3_SRC1_VELXY", "EK3_SRC1_VELZ"):
            yield Rule(name, lambda value: value != GPS, "there is no GPS indoors: choose the vehicle's own source")
        if not values["EK3_SRC1_VELXY"]:
            yield Rule("EK3_SRC1_POSXY", bool, "ArduPilot has no source of position or velocity")
        return
    yield Rule("VISO_TYPE", _one_of(1), "ArduPilot must take the pose feed, as it is sent")
    for name, what in (("POSXY", "position"), ("POSZ", "height"), ("YAW", "heading")):
        yield Rule(f"EK3_SRC1_{name}", _one_of(EXTERNAL), f"{what} must come from the pose feed, to match the building")
    for name in ("EK3_SRC1_VELXY", "EK3_SRC1_VELZ"):
        yield Rule(name, _one_of(0), "there is no GPS indoors, and the pose feed carries no velocity")
    why = "differs from pose.delay_s in the site file; each 10 ms misplaces the vehicle by 1 cm per m/s"
    yield Rule("VISO_DELAY_MS", _near(site.pose.delay_s * 1000, 15), why)
    yield Rule("VISO_SCALE", _near(1, 0), "the pose feed is already in metres", 1)
    for axis in "XYZ":
        yield Rule(f"VISO_POS_{axis}", _near(0, 0), "y6evac applies the offset itself: put it in pose.mounting", 0)


def _command(values: dict[str, float], site: Site) -> Iterator[Rule]:
    why = "without bit 3 thrust is read as a climb rate, and bits 4 to 6 change how setpoints are followed"
    yield _bits("GUID_OPTIONS", values["GUID_OPTIONS"], why, on=0b1000, off=0b111_0000)
    yield Rule("GUID_TIMEOUT", _between(0, 0.5), "a dead companion's last tilt and thrust stay in force this long")
    yield Rule("ATC_ANGLE_BOOST", _one_of(0), "tilt would be made up for twice, so the vehicle would climb in turns")
    yield Rule("SCR_ENABLE", _one_of(1), "the script that lands the vehicle when the companion dies cannot run")
    yield Rule("SCR_VM_I_COUNT", _between(10_000, math.inf), "ArduPilot would remove the script as too slow", 10_000)
    yield Rule("SYSID_THISMAV", _one_of(1), "y6evac talks to system 1", 1)
    if port := site.links.serial_port:
        where = "the companion's port (links.serial_port in the site file)"
        yield Rule(f"SERIAL{port}_PROTOCOL", _one_of(2), f"{where} must speak MAVLink 2")
        why = f"{where} needs at least {MIN_BAUD:,} baud for state and commands at 200 Hz"
        yield Rule(f"SERIAL{port}_BAUD", lambda value: baud_rate(value) >= MIN_BAUD, why)


def _failsafes(values: dict[str, float], profile: Profile) -> Iterator[Rule]:
    def checks_enough(value: float) -> bool:
        return bool(int(value) & 1) or int(value) & NEEDED_ARMING_CHECKS == NEEDED_ARMING_CHECKS

    lands = "must land in place; a return to launch climbs and flies through walls"
    yield Rule("ARMING_CHECK", checks_enough, "arming checks are off, and none needs to be for this flight", 1)
    yield Rule("SYSID_MYGCS", _one_of(1), "must be the companion's id, or any ground station hides a dead companion")
    yield Rule("FS_GCS_ENABLE", _one_of(5), f"a vehicle whose companion has died {lands}")
    yield Rule("FS_GCS_TIMEOUT", _between(1, 2), "a dead companion must be noticed in 1 to 2 s")
    yield Rule("FS_THR_ENABLE", _one_of(3), f"a vehicle that has lost its pilot's radio {lands}")
    why = "radio loss must count in GUIDED (bit 2 off), a landing must go on (bit 3), and a pilot keeps control (bit 4)"
    yield _bits("FS_OPTIONS", values["FS_OPTIONS"], why, on=0b1_1000, off=0b100)
    yield Rule("FS_EKF_ACTION", _one_of(1, 3), "a vehicle that has lost its position must land")
    yield Rule("FS_EKF_THRESH", _between(0.1, 1), "a lost position would go unnoticed", 0.8)
    yield Rule("FS_DR_ENABLE", _one_of(0, 1), f"a vehicle that is dead reckoning {lands}")
    yield Rule("FS_CRASH_CHECK", _one_of(1), "the motors would keep turning after a crash", 1)
    yield Rule("BATT_MONITOR", bool, "nothing watches the battery; choose the type of its sensor")
    why = "is below battery.low_volts in the profile, so the battery failsafe would come too late"
    yield Rule("BATT_LOW_VOLT", _between(0.95 * profile.battery.low_volts, math.inf), why)
    yield Rule("BATT_FS_LOW_ACT", _one_of(1), f"a vehicle with a low battery {lands}")
    yield Rule("BATT_FS_CRT_ACT", _one_of(1), f"a vehicle with an empty battery {lands}, and 5 stops the motors")
    if values["FENCE_ENABLE"]:
        yield Rule("FENCE_ACTION", _one_of(2, 4), f"a vehicle that crosses the fence {lands}")
    yield Rule("RTL_ALT", _between(0, 200), "a return to launch, should the pilot choose it, climbs into the ceiling")


def _speeds(profile: Profile, site: Site) -> Iterator[Rule]:
    limits = profile.limits
    yield Rule("LAND_SPEED", _between(0, limits.blind_descent_mps * 100 + 10), "the touchdown would be hard")
    yield Rule("ANGLE_MAX", _between(1000, 4500), "ArduPilot needs 10 to 45 degrees of tilt to brake indoors")
    slowest, fastest = min(site.leading.pace_mps, limits.speed_mps) * 100, limits.speed_mps * 200 + 1
    yield Rule("WPNAV_SPEED", _between(slowest, fastest), "must allow the walking pace, and no outdoor speed")
    why = "the take-off would be too fast under a ceiling"
    yield Rule("WPNAV_SPEED_UP", _between(10, max(limits.climb_mps * 200, 10)), why)
    why = "ArduPilot would brake less hard than the guide counts on"
    yield Rule("WPNAV_ACCEL", _between(limits.braking_mps2 * 100, math.inf), why)


def rules(values: dict[str, float], profile: Profile, site: Site) -> Iterator[Rule]:
    """The rules for this flight. `values` holds every name of `DEFAULTS`."""
    yield from _airframe(values, profile, site)
    yield from _position(values, site)
    yield from _command(values, site)
    yield from _failsafes(values, profile)
    yield from _speeds(profile, site)
