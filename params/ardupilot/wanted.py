"""The ArduPilot parameters that y6evac wants for a vehicle and a site, and its judgement of any others."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from params.ardupilot.files import read_parameters, write_parameters
from params.ardupilot.names import in_all_spellings, in_spelling_of, spelling_among, spellings
from params.ardupilot.rules import DEFAULTS, rules
from params.profile import FRAME_TYPES, Profile
from params.site import Site

__all__ = [
    "CHECKED_NAMES",
    "CHECKED_SPELLINGS",
    "Finding",
    "in_all_spellings",
    "in_spelling_of",
    "judge",
    "read_parameters",
    "wanted_parameters",
    "write_parameters",
]

INDOOR_FILE = Path(__file__).parents[1] / "data" / "indoor.parm"
YAW_RATE_GAIN = 7.0  # 1/s
LEAST_POSE_NOISE_M, LEAST_POSE_NOISE_RAD = 0.1, 0.05  # where ArduPilot's documented ranges begin
# The names of each parameter that `judge` reads. A firmware has at most one name of each group.
CHECKED_SPELLINGS = tuple(tuple(spelling.name for spelling in spellings(name)) for name in DEFAULTS)
CHECKED_NAMES = tuple(name for group in CHECKED_SPELLINGS for name in group)


class Finding(NamedTuple):
    """One wrong setting, in the name and unit of the firmware that was judged."""

    param: str
    value: float
    wanted: float
    why: str
    by_hand: bool = False  # only the owner can put it right

    def __str__(self) -> str:
        return f"{self.param} is {self.value:.7g}, wanted {self.wanted:.7g}: {self.why}"


def _gains(profile: Profile) -> dict[str, float]:
    gains, rotor, (roll_inertia, pitch_inertia, yaw_inertia) = (
        profile.autopilot_gains,
        profile.rotor,
        profile.inertia_kgm2,
    )
    # The torque of a full effort, by the factors of ArduPilot's Y6 mixer
    arm_n = (2 - rotor.coaxial_loss) * rotor.max_thrust_n
    roll_nm, pitch_nm = arm_n * profile.arm_m * math.sqrt(3) / 2, arm_n * profile.arm_m * 0.75
    yaw_p = YAW_RATE_GAIN * yaw_inertia / (1.5 * arm_n * rotor.yaw_torque_m)
    values = {"ATC_RAT_YAW_P": yaw_p, "ATC_RAT_YAW_I": yaw_p / 2}
    for axis, per_effort in (("RLL", roll_nm / roll_inertia), ("PIT", pitch_nm / pitch_inertia)):
        for term, share in (("P", 1), ("I", gains.rate_integral), ("D", gains.rate_derivative_s)):
            values[f"ATC_RAT_{axis}_{term}"] = share * gains.rate / per_effort
        values[f"ATC_ANG_{axis}_P"] = gains.angle
    values |= {
        "ATC_INPUT_TC": gains.input_s,
        "PSC_POSXY_P": gains.position,
        "PSC_VELXY_P": gains.velocity,
        "PSC_VELXY_I": gains.velocity_integral,
        "PSC_VELXY_D": gains.velocity_derivative,
        "PSC_POSZ_P": gains.height,
        "PSC_VELZ_P": gains.climb,
        "PSC_ACCZ_P": gains.lift * profile.hover_share,
        "PSC_ACCZ_I": 2 * gains.lift * profile.hover_share,
    }
    return {name: round(value, 4) for name, value in values.items()}


def wanted_parameters(profile: Profile, site: Site) -> dict[str, float]:
    """A whole vehicle as y6evac would have it, in the names and units of Copter 4.6. `setup` writes far less."""
    rotor, limits = profile.rotor, profile.limits
    derived = {
        **_gains(profile),
        "FRAME_TYPE": FRAME_TYPES[profile.frame],
        "MOT_THST_EXPO": rotor.thrust_curve,
        "MOT_THST_HOVER": round(profile.hover_share, 3),
        "MOT_SPIN_ARM": min(0.1, round(rotor.spin_min * 2 / 3, 3)),  # ArduPilot will not arm unless it is the lower
        "MOT_SPIN_MIN": rotor.spin_min,
        "MOT_SPIN_MAX": rotor.spin_max,
        "MOT_PWM_MIN": rotor.pwm_min_us,
        "MOT_PWM_MAX": rotor.pwm_max_us,
        "VISO_DELAY_MS": round(site.pose.delay_s * 1000),
        "VISO_POS_M_NSE": round(max(site.pose.noise_m, LEAST_POSE_NOISE_M), 3),
        "VISO_YAW_M_NSE": round(max(math.radians(site.pose.noise_deg), LEAST_POSE_NOISE_RAD), 4),
        "BATT_LOW_VOLT": profile.battery.low_volts,
        "LAND_SPEED": round(limits.blind_descent_mps * 100),
        "ANGLE_MAX": round(max(limits.tilt_deg, 10) * 100),
        "WPNAV_SPEED": max(math.ceil(limits.speed_mps * 100), 10),
        "WPNAV_SPEED_UP": max(round(limits.climb_mps * 100), 10),
        "WPNAV_SPEED_DN": max(round(limits.climb_mps * 100), 10),
        "WPNAV_ACCEL": min(math.ceil(limits.acceleration_mps2 * 100), 500),
    }
    if port := site.links.serial_port:
        derived |= {f"SERIAL{port}_PROTOCOL": 2, f"SERIAL{port}_BAUD": 921}
    return read_parameters(INDOOR_FILE) | {name: float(value) for name, value in derived.items()}


def judge(values: Mapping[str, float], profile: Profile, site: Site) -> list[Finding]:
    """Every setting that is wrong or unsafe for this flight. `values` may be in any firmware's names and units."""
    spelled = {name: spelling_among(name, values) for name in DEFAULTS}
    given = {
        name: spelling.to_46(values[spelling.name]) for name, spelling in spelled.items() if spelling.name in values
    }
    in_force = DEFAULTS | given
    wanted = wanted_parameters(profile, site)
    findings = []
    for rule in rules(given, profile, site):
        if rule.allows(in_force[rule.name]):
            continue
        spelling = spelled[rule.name]
        value = values.get(spelling.name, spelling.from_46(DEFAULTS[rule.name]))
        target = spelling.from_46(wanted[rule.name] if rule.wanted is None else rule.wanted)
        why = rule.why if rule.name in given else f"{rule.why} (absent, so judged by ArduPilot's default)"
        findings.append(Finding(spelling.name, float(value), float(target), why, rule.by_hand))
    return findings
