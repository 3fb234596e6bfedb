"""The names and units that ArduPilot's parameters have had. y6evac thinks in those of Copter 4.6."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

ALL_ARMING_CHECKS = (1 << 21) - 2  # bit 0 of ARMING_CHECK stands for all of them


class Spelling(NamedTuple):
    name: str
    divisor: float = 1  # the 4.6 value over this spelling's

    def from_46(self, value: float) -> float:
        if self.name == "ARMING_SKIPCHK":
            return 0.0 if int(value) & 1 else float(ALL_ARMING_CHECKS & ~int(value))
        return value / self.divisor

    def to_46(self, value: float) -> float:
        if self.name == "ARMING_SKIPCHK":
            return float(ALL_ARMING_CHECKS & ~int(value)) if value else 1.0
        return value * self.divisor


def _controller(old: str, new: str, gain_divisor: float, imax_divisor: float) -> dict[str, Spelling]:
    divisors = dict.fromkeys(("P", "I", "D", "FF"), gain_divisor) | {"IMAX": imax_divisor, "FLTE": 1, "FLTD": 1}
    return {f"{old}_{term}": Spelling(f"{new}_{term}", divisor) for term, divisor in divisors.items()}


_IN_45 = {"GPS1_TYPE": Spelling("GPS_TYPE"), "GPS2_TYPE": Spelling("GPS_TYPE2")}
_IN_47 = {
    "SYSID_THISMAV": Spelling("MAV_SYSID"),
    "SYSID_MYGCS": Spelling("MAV_GCS_SYSID"),
    "TELEM_DELAY": Spelling("MAV_TELEM_DELAY"),
    "ARMING_CHECK": Spelling("ARMING_SKIPCHK"),
    "ANGLE_MAX": Spelling("ATC_ANGLE_MAX", 100),
    "ATC_ACCEL_R_MAX": Spelling("ATC_ACC_R_MAX", 100),
    "ATC_ACCEL_P_MAX": Spelling("ATC_ACC_P_MAX", 100),
    "ATC_ACCEL_Y_MAX": Spelling("ATC_ACC_Y_MAX", 100),
    "ATC_SLEW_YAW": Spelling("ATC_RATE_WPY_MAX", 100),
    "WPNAV_SPEED": Spelling("WP_SPD", 100),
    "WPNAV_SPEED_UP": Spelling("WP_SPD_UP", 100),
    "WPNAV_SPEED_DN": Spelling("WP_SPD_DN", 100),
    "WPNAV_ACCEL": Spelling("WP_ACC", 100),
    "WPNAV_ACCEL_Z": Spelling("WP_ACC_Z", 100),
    "WPNAV_RADIUS": Spelling("WP_RADIUS_M", 100),
    "WPNAV_JERK": Spelling("WP_JERK"),
    "PSC_JERK_XY": Spelling("PSC_JERK_NE"),
    "PSC_JERK_Z": Spelling("PSC_JERK_D"),
    "PSC_POSXY_P": Spelling("PSC_NE_POS_P"),
    "PSC_POSZ_P": Spelling("PSC_D_POS_P"),
    **_controller("PSC_VELXY", "PSC_NE_VEL", 1, 100),
    **_controller("PSC_VELZ", "PSC_D_VEL", 1, 100),
    **_controller("PSC_ACCZ", "PSC_D_ACC", 10, 1000),
    "RNGFND1_MIN_CM": Spelling("RNGFND1_MIN", 100),
    "RNGFND1_MAX_CM": Spelling("RNGFND1_MAX", 100),
    "RNGFND1_GNDCLEAR": Spelling("RNGFND1_GNDCLR", 100),
    "RTL_ALT": Spelling("RTL_ALT_M", 100),
    "RTL_ALT_FINAL": Spelling("RTL_ALT_FINAL_M", 100),
    "RTL_CLIMB_MIN": Spelling("RTL_CLIMB_MIN_M", 100),
    "RTL_SPEED": Spelling("RTL_SPEED_MS", 100),
    "LAND_SPEED": Spelling("LAND_SPD_MS", 100),
    "LAND_SPEED_HIGH": Spelling("LAND_SPD_HIGH_MS", 100),
    "LAND_ALT_LOW": Spelling("LAND_ALT_LOW_M", 100),
    "PILOT_SPEED_UP": Spelling("PILOT_SPD_UP", 100),
    "PILOT_SPEED_DN": Spelling("PILOT_SPD_DN", 100),
    "PILOT_ACCEL_Z": Spelling("PILOT_ACC_Z", 100),
    "LOIT_SPEED": Spelling("LOIT_SPEED_MS", 100),
}
_IN_LATER_47 = {"PSC_JERK_XY": Spelling("PSC_NE_JERK"), "PSC_JERK_Z": Spelling("PSC_D_JERK")}


def spellings(name: str) -> list[Spelling]:
    """Every spelling of the parameter that Copter 4.6 calls `name`, oldest first."""
    return list(filter(None, (_IN_45.get(name), Spelling(name), _IN_47.get(name), _IN_LATER_47.get(name))))


def spelling_among(name: str, known: Collection[str]) -> Spelling:
    """How a firmware or file that has the names `known` spells `name`, or most likely would."""
    for spelling in reversed(spellings(name)):
        if spelling.name in known:
            return spelling
    # Development builds of 4.7 took the MAV_ and RNGFND names early, so those say nothing about the rest.
    is_47 = any(new.name in known for new in _IN_47.values() if not new.name.startswith(("MAV_", "RNGFND")))
    return _IN_47[name] if is_47 and name in _IN_47 else Spelling(name)


def in_all_spellings(values: Mapping[str, float]) -> dict[str, float]:
    """`values` under every name that they have had, for a reader that ignores names it does not know."""
    return {spelling.name: spelling.from_46(value) for name, value in values.items() for spelling in spellings(name)}


def in_46(values: Mapping[str, float]) -> dict[str, float]:
    """Any firmware's `values` in the names and units of Copter 4.6."""
    converted = dict(values)
    for renamed in (_IN_45, _IN_47, _IN_LATER_47):
        for name, spelling in renamed.items():
            if spelling.name in values:
                converted[name] = spelling.to_46(converted.pop(spelling.name))
    return converted


def in_spelling_of(values: Mapping[str, float], known: Collection[str]) -> dict[str, float]:
    """`values` in the names and units of the firmware that has the names `known`."""
    chosen = ((spelling_among(name, known), value) for name, value in values.items())
    return {spelling.name: spelling.from_46(value) for spelling, value in chosen}
