"""Refuses on the ground a route that the companion would stop short of in the air."""

from collections.abc import Callable, Iterable

from params.errors import Refused
from params.files import Vector
from params.guidance import Guidance, Guide
from params.site import Site


class BoxedGuide:
    """`route` gives the points that `guide` has just planned."""

    def __init__(self, guide: Guide, route: Callable[[], Iterable[Iterable[float]]], site: Site) -> None:
        self.inner, self._route, self._box = guide, route, site.box

    def prepare(self, start_m: Vector) -> float:
        seconds = self.inner.prepare(start_m)
        for x, y, z in self._route():
            if not self._box.holds((x, y, z)):
                raise Refused(f"the route leaves the flight box at {x:.1f},{y:.1f},{z:.1f}")
        return seconds

    def step(self, time_s: float, position_m: Vector, velocity_mps: Vector, following: bool) -> Guidance:
        return self.inner.step(time_s, position_m, velocity_mps, following)
