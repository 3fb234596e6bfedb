"""What makes an ArduPilot setting wrong or unsafe for an indoor flight. Names and units are those of Copter 4.6."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from params.ardupilot.vehicle import MOTOR_FUNCTIONS, OUTPUT_NAMES, READABLE_OUTPUTS, Y6, outputs_of, rotor_value
from params.profile import CALIBRATION, Profile, frame_of
from params.site import Site

SERIAL_PORTS = range(1, 10)
MAVLINK_PROTOCOLS = (1, 2, 43)
MIN_BAUD = 460_800
FORWARDING_BAUD = 115_200  # the poses take up to 5.2 kB a second
MIN_LOOP_HZ = 250  # ArduPilot sends no message faster than 0.8 times its loop rate
GPS, EXTERNAL = 3, 6  # values of EK3_SRC1_*
SOURCE_KINDS = ("POSXY", "POSZ", "VELXY", "VELZ", "YAW")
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
    "MOT_PWM_TYPE": 0,
    "MOT_SPIN_ARM": 0.1,
    **dict.fromkeys(OUTPUT_NAMES, 0),
    "SCHED_LOOP_RATE": 400,
    "FSTRATE_ENABLE": 0,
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
    "PILOT_THR_FILT": 0,
    "SYSID_ENFORCE": 0,
    "MAV_OPTIONS": 0,
    **{f"EK3_SRC{spare}_{what}": 0 for spare in (2, 3) for what in SOURCE_KINDS},
    # No rule reads these. The companion and the fit of a profile allow for them.
    "ATC_RAT_RLL_P": 0.1,
    "ATC_RAT_PIT_P": 0.1,
    "ATC_INPUT_TC": 0.15,
    "INS_GYRO_FILTER": 20,
    "INS_ACCEL_FILTER": 20,
    "MOT_BAT_VOLT_MIN": 0,
    "MOT_BAT_VOLT_MAX": 0,
    **{f"SERIAL{port}_PROTOCOL": 2 if port <= 2 else -1 for port in SERIAL_PORTS},
    **{f"SERIAL{port}_BAUD": 57 for port in SERIAL_PORTS},
    **{f"SERIAL{port}_OPTIONS": 0 for port in (0, *SERIAL_PORTS)},
    **{f"MAV{link}_OPTIONS": 0 for link in range(1, 9)},
}

Test = Callable[[float], bool]


class Rule(NamedTuple):
    name: str
    allows: Test
    why: str
    wanted: float | None = None  # where it is not the value that y6evac would set anyway
    by_hand: bool = False  # only the owner can put it right, so `setup` does not


def baud_rate(value: float) -> int:
    """The rate that a SERIALn_BAUD value stands for: 57 is 57,600 and 921 is 921,600."""
    abbreviated = {1: 1200, 2: 2400, 4: 4800, 9: 9600, 19: 19_200, 38: 38_400, 57: 57_600, 111: 111_100}
    abbreviated |= {115: 115_200, 230: 230_400, 460: 460_800, 921: 921_600}
    return abbreviated.get(int(value), int(value) if value > 2000 else int(value) * 1000)


def _never(_: float) -> bool:
    return False


def _one_of(*values: float) -> Test:
    return lambda value: value in values


def _between(low: float, high: float) -> Test:
    return lambda value: low - 1e-4 <= value <= high + 1e-4  # the autopilot keeps 32-bit numbers


def _near(centre: float, tolerance: float) -> Test:
    return _between(centre - tolerance, centre + tolerance)


def _bits(name: str, now: float, why: str, *, on: int, off: int) -> Rule:
    return Rule(name, lambda value: int(value) & (on | off) == on, why, int(now) & ~off | on)


def _airframe(values: dict[str, float], profile: Profile) -> Iterator[Rule]:
    is_new, is_y6, stated = not values["FRAME_CLASS"], values["FRAME_CLASS"] == Y6, profile.stated
    if not (is_new or is_y6 or "FRAME_TYPE" in stated):
        why = "this is not set up as a Y6; if it is one, state its frame in the profile"
        yield Rule("FRAME_CLASS", _one_of(Y6), why, by_hand=True)
        return
    yield Rule("FRAME_CLASS", _one_of(Y6), "the vehicle must be set up as a Y6")
    if is_new or "FRAME_TYPE" in stated:
        frame = frame_of(values["FRAME_TYPE"])
        why = f"selects the {frame} motor order, and the profile says {profile.frame}: the wrong one flips it"
        yield Rule("FRAME_TYPE", lambda value: frame_of(value) == profile.frame, why, by_hand=is_y6)


def _calibration(values: dict[str, float], profile: Profile) -> Iterator[Rule]:
    """A profile's value is written only to a new board, which has none of its own."""
    stated, is_new = profile.stated, not values["FRAME_CLASS"]
    for name, field in CALIBRATION.items():
        if name in stated:
            why = f"differs from rotor.{field} in the profile: correct the one that is wrong, or drop the profile's"
            yield Rule(name, _near(stated[name], 10 if "PWM" in name else 0.02), why, by_hand=not is_new)
        if rotor_value(name, values[name]) is None:
            yield Rule(name, _never, f"is outside the range of rotor.{field}, so y6evac cannot fly it", by_hand=True)
    spin_min = stated.get("MOT_SPIN_MIN", values["MOT_SPIN_MIN"])
    if is_new:
        why = "ArduPilot does not arm unless it is below MOT_SPIN_MIN"
        yield Rule("MOT_SPIN_ARM", _between(0, spin_min), why, round(spin_min * 2 / 3, 3))


def _outputs(values: dict[str, float]) -> Iterator[Rule]:
    for motor, function in enumerate(MOTOR_FUNCTIONS, 1):
        outputs = outputs_of(motor, values)
        if not outputs:
            yield Rule(OUTPUT_NAMES[motor - 1], _never, f"no output drives motor {motor}", function, by_hand=True)
        elif outputs[0] > READABLE_OUTPUTS:
            why = f"motor {motor} must be on one of outputs 1 to {READABLE_OUTPUTS}, which the companion reads back"
            yield Rule(OUTPUT_NAMES[outputs[0] - 1], _never, why, 0, by_hand=True)
        for output in outputs[1:]:
            why = f"motor {motor} is on output {outputs[0]} too, and the script drives only that one"
            yield Rule(OUTPUT_NAMES[output - 1], _never, why, 0, by_hand=True)
    why = "types 8 and 9 scale each output by its SERVOn_MIN and SERVOn_MAX, and the script does not"
    yield Rule("MOT_PWM_TYPE", _between(0, 7), why, 0, by_hand=True)


def _timing() -> Iterator[Rule]:
    why = f"under {MIN_LOOP_HZ} Hz, ArduPilot refuses to send its state at 200 Hz"
    yield Rule("SCHED_LOOP_RATE", _between(MIN_LOOP_HZ, math.inf), why, 400, by_hand=True)
    why = "the script's motor commands would expire at the gyro's rate, before the next; check the tune without it"
    yield Rule("FSTRATE_ENABLE", _one_of(0), why, 0, by_hand=True)


def _forwarding(given: Mapping[str, float], values: dict[str, float], site: Site) -> Iterator[Rule]:
    """Since 4.7, "don't forward" belongs to the nth MAVLink port. Ports that a file leaves out are not judged."""
    own = site.links.serial_port
    ports = [
        0,
        *(port for port in SERIAL_PORTS if port == own or values[f"SERIAL{port}_PROTOCOL"] in MAVLINK_PROTOCOLS),
    ]
    for link, port in enumerate(ports[:8], 1):
        name, bit = (f"MAV{link}_OPTIONS", 1 << 1) if "MAV1_OPTIONS" in given else (f"SERIAL{port}_OPTIONS", 1 << 10)
        is_slow = (
            f"SERIAL{port}_PROTOCOL" in given and port and baud_rate(values[f"SERIAL{port}_BAUD"]) < FORWARDING_BAUD
        )
        if port == own:
            why = f"\"don't forward\" on SERIAL{port}, the companion's port, silences the script's report"
            yield _bits(name, values[name], why, on=0, off=bit)
        elif is_slow and site.pose.source != "autopilot":
            why = f'without "don\'t forward", the poses are copied to SERIAL{port} and fill so slow a radio'
            yield _bits(name, values[name], why, on=bit, off=0)


def _position(values: dict[str, float], site: Site) -> Iterator[Rule]:
    yield Rule("AHRS_EKF_TYPE", _one_of(3), "only EKF3 flies on an indoor position")
    yield Rule("EK3_ENABLE", _one_of(1), "only EKF3 flies on an indoor position")
    yield Rule("GPS1_TYPE", _one_of(0), "a GPS with no fix stops the vehicle from arming indoors")
    for name in (f"EK3_SRC{spare}_{what}" for spare in (2, 3) for what in SOURCE_KINDS):
        gone = (GPS,) if "YAW" not in name else (2, GPS) if site.pose.source == "autopilot" else (1, 2, GPS)
        if values[name] in gone:
            yield Rule(name, _never, "ArduPilot does not arm while a spare set of sources lacks its GPS or compass", 0)
    if site.pose.source == "autopilot":
        for name in ("EK3_SRC1_POSXY", "EK3_SRC1_POSZ", "EK3_SRC1_VELXY", "EK3_SRC1_VELZ"):
            why = "there is no GPS indoors: choose the vehicle's own source"
            yield Rule(name, lambda value: value != GPS, why, by_hand=True)
        if not values["EK3_SRC1_VELXY"]:
            yield Rule("EK3_SRC1_POSXY", bool, "ArduPilot has no source of position or velocity", by_hand=True)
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
    why = "once the companion has the ground station's id, ArduPilot would ignore every ground station and `setup`"
    for name in ("SYSID_ENFORCE", "MAV_OPTIONS"):
        yield _bits(name, values[name], why, on=0, off=1)._replace(by_hand=True)
    if site.output != "velocity":
        why = "filters the companion's thrust too, and its lag would make the height swing"
        yield Rule("PILOT_THR_FILT", lambda hertz: not 0 < hertz < 10, why, 0, by_hand=True)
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
    is_known = "low_volts" in profile.battery.model_fields_set  # the default is for one size of pack
    yield Rule("BATT_LOW_VOLT", _between(0.95 * profile.battery.low_volts, math.inf), why, by_hand=not is_known)
    yield Rule("BATT_FS_LOW_ACT", _one_of(1), f"a vehicle with a low battery {lands}")
    yield Rule("BATT_FS_CRT_ACT", _one_of(1), f"a vehicle with an empty battery {lands}, and 5 stops the motors")
    if values["FENCE_ENABLE"]:
        yield Rule("FENCE_ACTION", _one_of(2, 4), f"a vehicle that crosses the fence {lands}")
    yield Rule("RTL_ALT", _between(0, 200), "a return to launch, should the pilot choose it, climbs into the ceiling")


def _speeds(profile: Profile, site: Site) -> Iterator[Rule]:
    limits = profile.limits
    yield Rule("LAND_SPEED", _between(0, limits.blind_descent_mps * 100 + 10), "the touchdown would be hard")
    yield Rule("ANGLE_MAX", _between(1000, 4500), "ArduPilot needs 10 to 45 degrees of tilt to brake indoors")
    slowest, fastest = min(site.leading.pace_mps, limits.speed_mps) * 100, max(limits.speed_mps * 200 + 1, 10)
    yield Rule("WPNAV_SPEED", _between(slowest, fastest), "must allow the walking pace, and no outdoor speed")
    why = "the take-off would be too fast under a ceiling"
    yield Rule("WPNAV_SPEED_UP", _between(10, max(limits.climb_mps * 200, 10)), why)
    why = "ArduPilot would brake less hard than the guide counts on"
    yield Rule("WPNAV_ACCEL", _between(min(limits.braking_mps2 * 100, 500), math.inf), why)


def rules(given: Mapping[str, float], profile: Profile, site: Site) -> Iterator[Rule]:
    """The rules for this flight, of a vehicle that has the values `given` and otherwise ArduPilot's own."""
    values = DEFAULTS | dict(given)
    yield from _airframe(values, profile)
    yield from _calibration(values, profile)
    yield from _outputs(values)
    yield from _timing()
    yield from _position(values, site)
    yield from _command(values, site)
    yield from _forwarding(given, values, site)
    yield from _failsafes(values, profile)
    yield from _speeds(profile, site)
