"""Starts either autopilot."""

from collections.abc import Mapping

from hil.autopilots.autopilot import Autopilot
from hil.autopilots.builtin.autopilot import BuiltinAutopilot
from hil.autopilots.sitl import Sitl, find_arducopter
from hil.vehicle._plant import Plant
from params.ardupilot.wanted import wanted_parameters
from params.profile import Profile
from params.site import Site

SIMULATED_RANGEFINDER, DOWNWARD = 100, 25  # values of RNGFND1_TYPE and RNGFND1_ORIENT


def _vehicle_parameters(plant: Plant, profile: Profile, site: Site) -> dict[str, float]:
    """What the simulated vehicle's owner has set, before y6evac came."""
    values: dict[str, float] = {"SERIAL1_BAUD": 921, "SERIAL2_BAUD": 921}  # it has no slow radio
    if plant.world.trim_deg:
        values["AHRS_TRIM_X"], values["AHRS_TRIM_Y"] = plant.trim_rad
    if plant.world.battery_compensation:  # 4.2 and 3.3 V a cell, as ArduPilot advises
        full = profile.battery.full_volts
        values |= {"MOT_BAT_VOLT_MAX": full, "MOT_BAT_VOLT_MIN": full * 3.3 / 4.2}
    if finder := site.rangefinder:
        values |= {"RNGFND1_TYPE": SIMULATED_RANGEFINDER, "RNGFND1_ORIENT": DOWNWARD}
        lengths_m = {"GNDCLEAR": finder.height_m, "MIN_CM": finder.min_m, "MAX_CM": finder.max_m}
        values |= {f"RNGFND1_{name}": round(100 * length_m) for name, length_m in lengths_m.items()}
    return values


def start_autopilot(
    kind: str, plant: Plant, profile: Profile, site: Site, parameters: Mapping[str, float] | None = None
) -> Autopilot:
    """`kind` is `builtin`, `ardupilot` or the path of an ArduCopter SITL. `parameters` override y6evac's own."""
    values = wanted_parameters(profile, site) | _vehicle_parameters(plant, profile, site) | dict(parameters or {})
    plant.imu.mount(values.get("AHRS_TRIM_X", 0), values.get("AHRS_TRIM_Y", 0))
    if kind == "builtin":
        return BuiltinAutopilot(plant, profile, values)
    return Sitl(find_arducopter(kind), plant, profile, site, values)
