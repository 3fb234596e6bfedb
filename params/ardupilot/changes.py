"""The least that must change on a vehicle for y6evac to fly it, why, and what its pilot will notice."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from params.ardupilot.names import in_46, spelling_among
from params.ardupilot.wanted import judge, wanted_parameters
from params.profile import Profile
from params.site import Site

Values = Mapping[str, float]

GAINS = re.compile(r"ATC_RAT_\w+_(P|I|D|IMAX)|ATC_(ANG|THR|INPUT)_\w+|PSC_\w+|MOT_YAW_HEADROOM|EK3_(TAU|GBIAS)_\w+")
# By the start of a parameter's name, in any firmware
_FOR_THE_PILOT = {
    r"FRAME_|MOT_": "the motors are mixed anew: run 'y6evac motor-test' before any flight",
    r"GPS|EK3_SRC|VISO_TYPE|COMPASS_|AHRS_EKF|EK3_ENABLE": (
        "position and heading come from the indoor source alone: it arms only with that, and cannot navigate outdoors"
    ),
    r"ATC_ANGLE_BOOST": "throttle no longer rises with tilt, so it sinks in a lean, most of all in STABILIZE",
    r"(ATC_)?ANGLE_MAX": "full stick leans it by another angle",
    r"ATC_|PSC_|EK3_|INS_\w+_FILTER": "it is tuned anew, and may oscillate: hover it low by hand first",
    r"SYSID_MYGCS|MAV_GCS_SYSID": "a ground station's joystick no longer works",
    r"FS_|BATT_FS|BATT_LOW|FENCE_": "failsafes land where the vehicle is, in every mode, and do not return to launch",
    r"BATT_MONITOR": "an analog battery sensor is assumed: calibrate it, or choose the right type",
    r"RTL_": "RTL no longer climbs over obstacles",
    r"LAND_|WP": "automatic modes fly and land at indoor speeds",
    r"ARMING_": "every arming check is on",
    r"INS_GYR_CAL": "it must stand still while it boots",
    r"(SERIAL|MAV)\d_OPTIONS": 'with "don\'t forward", a ground station on that port gets no texts or parameter echoes',
    r"SERIAL\d_": "whatever else was on that port stops working",
}


class Change(NamedTuple):
    param: str
    old: float | None  # None if it appears only after a reboot
    new: float
    why: str

    @property
    def for_pilot(self) -> str:
        """How it alters the vehicle for its pilot; empty if it does not."""
        return next((effect for start, effect in _FOR_THE_PILOT.items() if re.match(start, self.param)), "")


def changes_to(targets: Mapping[str, tuple[float, str]], current: Values) -> list[Change]:
    """From each name's target and reason. The autopilot keeps 32-bit numbers."""
    return [
        Change(name, current.get(name), value, why)
        for name, (value, why) in targets.items()
        if not math.isclose(value, current.get(name, math.nan), rel_tol=1e-6, abs_tol=1e-9)
    ]


def _aids(values: Values, wanted: Values, site: Site) -> Iterator[tuple[str, str]]:
    """What a flight is better for, though `check` does not insist on it."""
    if values.get("BATT_LOW_TIMER", 0) < wanted["BATT_LOW_TIMER"]:
        yield "BATT_LOW_TIMER", "the companion acts on a low battery first, and may need this long to leave a stair"
    if values.get("INS_GYR_CAL") == 0:
        yield "INS_GYR_CAL", "the companion takes the gyros to be zeroed"
    if site.pose.source == "autopilot":
        return
    for name in ("COMPASS_USE", "COMPASS_USE2", "COMPASS_USE3"):
        if name in values:
            yield name, "a building's steel fails the compass's arming check, and the heading comes from the poses"
    for name in ("VISO_POS_M_NSE", "VISO_YAW_M_NSE"):
        yield name, "tells ArduPilot how far to trust the poses"


def needed_changes(current: Values, profile: Profile, site: Site, *, gains: bool = False) -> list[Change]:
    """In the vehicle's own spelling. Names that it lacks may appear once their group is switched on."""
    wanted = wanted_parameters(profile, site)
    reasons = dict(_aids(in_46(current), wanted, site))
    if gains:
        reasons |= {name: "asked for with --gains" for name in wanted if GAINS.fullmatch(name)}
    targets = {each.param: (each.wanted, each.why) for each in judge(current, profile, site) if not each.by_hand}
    for name, why in reasons.items():
        spelling = spelling_among(name, current)
        targets[spelling.name] = spelling.from_46(wanted[name]), why
    return changes_to(targets, current)
