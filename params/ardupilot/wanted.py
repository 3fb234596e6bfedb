"""The ArduPilot parameters that y6evac wants for a vehicle and a site, and its judgement of any others."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from params.ardupilot.files import read_parameters, write_parameters
from params.ardupilot.names import in_all_spellings, in_spelling_of, spelling_among, spellings
from params.ardupilot.rules import DEFAULTS, rules
from params.ardupilot.vehicle import per_effort
from params.profile import FRAME_TYPES, STATED_LAG_S, Profile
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
YAW_RATE_GAIN, YAW_ANGLE_GAIN = 7.0, 4.5  # 1/s
# The @Range of each gain in the source of Copter 4.6
GAIN_RANGES: dict[str, tuple[float, float]] = {
    **{f"ATC_RAT_{axis}_P": (0.01, 0.5) for axis in ("RLL", "PIT")},
    **{f"ATC_RAT_{axis}_I": (0.01, 2) for axis in ("RLL", "PIT")},
    **{f"ATC_RAT_{axis}_D": (0, 0.05) for axis in ("RLL", "PIT")},
    **{f"ATC_ANG_{axis}_P": (3, 12) for axis in ("RLL", "PIT", "YAW")},
    **{"ATC_RAT_YAW_P": (0.1, 2.5), "ATC_RAT_YAW_I": (0.01, 1), "ATC_INPUT_TC": (0, 1)},
    **{"PSC_POSXY_P": (0.5, 2), "PSC_VELXY_P": (0.1, 6), "PSC_VELXY_I": (0.02, 1), "PSC_VELXY_D": (0, 1)},
    **{"PSC_POSZ_P": (1, 3), "PSC_VELZ_P": (1, 8), "PSC_ACCZ_P": (0.2, 1.5), "PSC_ACCZ_I": (0, 3)},
}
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
    """The profile's `autopilot_gains`, scaled to its airframe and rotors, within ArduPilot's documented ranges."""
    gains, rotor = profile.autopilot_gains, profile.rotor
    tilting, arm_n = per_effort(profile), (2 - rotor.coaxial_loss) * rotor.max_thrust_n
    # Where the rate loop cannot be given its gain, the loops around it must slow down too.
    agility = min(profile.agility, GAIN_RANGES["ATC_RAT_PIT_P"][1] * min(tilting.values()) / gains.rate)
    # A derivative, or a loop on the acceleration, works through the rotors' lag. With none it would ring.
    lag = rotor.lag_s / STATED_LAG_S
    derivative_s, lift = gains.rate_derivative_s * lag, gains.lift * profile.hover_share * min(lag, 1)
    yaw_p = YAW_RATE_GAIN * profile.inertia_kgm2[2] / (1.5 * arm_n * rotor.yaw_torque_m)
    values = {"ATC_RAT_YAW_P": yaw_p, "ATC_RAT_YAW_I": agility * yaw_p / 2}
    values["ATC_ANG_YAW_P"] = YAW_ANGLE_GAIN / max(lag, 1) ** 0.5
    for axis, acceleration in tilting.items():
        for term, share in (("P", 1), ("I", agility * gains.rate_integral), ("D", derivative_s)):
            values[f"ATC_RAT_{axis}_{term}"] = share * agility * gains.rate / acceleration
        values[f"ATC_ANG_{axis}_P"] = agility * gains.angle
    values |= {
        "ATC_INPUT_TC": gains.input_s / agility,
        "PSC_POSXY_P": agility * gains.position,
        "PSC_VELXY_P": agility * gains.velocity,
        "PSC_VELXY_I": agility**2 * gains.velocity_integral,
        "PSC_VELXY_D": gains.velocity_derivative,
        "PSC_POSZ_P": profile.agility * gains.height,
        "PSC_VELZ_P": profile.agility * gains.climb,
        "PSC_ACCZ_P": lift,
        "PSC_ACCZ_I": 2 * gains.lift * profile.hover_share,
    }
    return {name: round(min(max(values[name], low), high), 5) for name, (low, high) in GAIN_RANGES.items()}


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
