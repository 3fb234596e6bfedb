"""What a simulated flight needs of an autopilot, and how to get either one."""

from collections.abc import Mapping
from typing import Protocol

from hil.vehicle._plant import Plant
from params.ardupilot.wanted import wanted_parameters
from params.profile import Profile
from params.site import Site

PILOT_DESCENT_MPS = 0.4


class Autopilot(Protocol):
    period_s: float
    script_in_step: bool  # set while the script drives the motors, so that it must keep up with the clock

    def exchange(self, received: bytes) -> bytes:
        """Moves the plant on by `period_s`, takes the bytes that arrived meanwhile, and returns those it sent."""

    def pilot(self, *, descending: bool) -> None:
        """The pilot switches to LOITER, and either holds the height or comes down."""

    def set_battery(self, volts: float) -> None: ...

    def close(self) -> None: ...


def start_autopilot(
    kind: str, plant: Plant, profile: Profile, site: Site, parameters: Mapping[str, float] | None = None
) -> Autopilot:
    """`kind` is `builtin`, `ardupilot` or the path of an ArduCopter SITL. `parameters` override y6evac's own."""
    values = wanted_parameters(profile, site) | dict(parameters or {})
    if kind == "builtin":
        from hil.autopilots.builtin.autopilot import BuiltinAutopilot

        return BuiltinAutopilot(plant, profile, values)
    from hil.autopilots.sitl import Sitl, find_arducopter

    return Sitl(find_arducopter(kind), plant, profile, site, values)
