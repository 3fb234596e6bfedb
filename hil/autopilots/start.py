"""Starts either autopilot."""

from collections.abc import Mapping

from hil.autopilots.autopilot import Autopilot
from hil.autopilots.builtin.autopilot import BuiltinAutopilot
from hil.autopilots.sitl import Sitl, find_arducopter
from hil.vehicle._plant import Plant
from params.ardupilot.wanted import wanted_parameters
from params.profile import Profile
from params.site import Site


def start_autopilot(
    kind: str, plant: Plant, profile: Profile, site: Site, parameters: Mapping[str, float] | None = None
) -> Autopilot:
    """`kind` is `builtin`, `ardupilot` or the path of an ArduCopter SITL. `parameters` override y6evac's own."""
    values = wanted_parameters(profile, site) | dict(parameters or {})
    if kind == "builtin":
        return BuiltinAutopilot(plant, profile, values)
    return Sitl(find_arducopter(kind), plant, profile, site, values)
