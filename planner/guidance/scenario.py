"""Changes to the building that a simulated flight meets, at set times."""

from collections.abc import Iterable
from typing import NamedTuple

from planner.guidance.guide import TableGuide


class Event(NamedTuple):
    at_s: float  # from the end of the take-off
    closes: str | tuple[float, ...]  # the name of an exit, door, room or stair, or X0, Y0, X1, Y1[, Z]


class Events:
    def __init__(self, events: Iterable[Event]) -> None:
        self._to_come = sorted(events, key=lambda event: event.at_s)

    def play(self, guide: TableGuide, seconds: float) -> None:
        """Gives the guide each event that has come due."""
        while self._to_come and self._to_come[0].at_s <= seconds:
            closes = self._to_come.pop(0).closes
            if isinstance(closes, str):
                guide.close(closes)
            else:
                guide.block(closes, *closes)
