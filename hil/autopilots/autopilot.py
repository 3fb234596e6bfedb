"""What a simulated flight needs of an autopilot."""

from typing import Protocol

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
