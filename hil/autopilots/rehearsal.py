"""A real vehicle's parameters, made fit for a simulated one."""

from collections.abc import Mapping
from typing import NamedTuple

from params.ardupilot.changes import needed_changes
from params.ardupilot.names import in_46
from params.ardupilot.vehicle import MOTOR_FUNCTIONS, OUTPUT_NAMES
from params.ardupilot.wanted import judge, wanted_parameters
from params.errors import Refused
from params.profile import Profile
from params.site import Site

# How it flies. The rest describe its board, sensors, ports and radio, which the simulation has of its own.
FLOWN = (
    *("FRAME_", "MOT_", "ATC_", "PSC_", "WPNAV_", "LAND_", "RTL_", "GUID_", "ANGLE_MAX", "AHRS_TRIM_X", "AHRS_TRIM_Y"),
    *("INS_GYRO_FILTER", "INS_ACCEL_FILTER", "EK3_TAU_OUTPUT", "EK3_GBIAS_P_NSE", "VISO_DELAY_MS"),
    *("FS_GCS_", "FS_EKF_", "FS_OPTIONS", "BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT", "BATT_LOW_VOLT", "BATT_LOW_TIMER"),
)
NOT_FLOWN = ("MOT_PWM_TYPE",)
SIMULATED_OUTPUTS = OUTPUT_NAMES[:16]


class Rehearsal(NamedTuple):
    parameters: dict[str, float]  # in the names and units of Copter 4.6
    set_up: list[str]  # those that `setup` would change, and that are flown as it would leave them


def rehearse(values: Mapping[str, float], profile: Profile, site: Site) -> Rehearsal:
    """What the file leaves out stays as on y6evac's simulated vehicle. Refuses what `setup` could not mend."""
    own = in_46(values)
    whole = wanted_parameters(profile, site) | own
    # Not with a source of its own, which the simulation stands in for
    if left := [each for each in judge(whole, profile, site) if each.by_hand and not each.param.startswith("EK3_SRC")]:
        raise Refused(str(left[0]))
    changes = in_46({change.param: change.new for change in needed_changes(whole, profile, site)})
    flown = {name: value for name, value in (own | changes).items() if name.startswith(FLOWN) and name not in NOT_FLOWN}
    wiring = {name: own[name] for name in SIMULATED_OUTPUTS if own.get(name) in MOTOR_FUNCTIONS}
    return Rehearsal(flown | wiring, [name for name in changes if name in flown])
