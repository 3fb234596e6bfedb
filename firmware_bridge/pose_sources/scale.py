"""How true a pose source's scale must be. Its error grows with distance, and has to fit a passage's spare room."""

from collections.abc import Iterable
from typing import NamedTuple

SHARE_OF_CLEARANCE = 0.5  # the rest is for noise and tracking
UNIT_ERROR = 0.2  # no calibration is so far off


class Passage(NamedTuple):
    clearance_m: float  # on each side of the vehicle
    distance_m: float  # from where the source is right

    @property
    def scale_limit(self) -> float:
        return min(SHARE_OF_CLEARANCE * self.clearance_m / max(self.distance_m, 1e-3), UNIT_ERROR)

    def __str__(self) -> str:
        room = f"{100 * self.clearance_m:.0f} cm of clearance at {self.distance_m:.1f} m"
        return f"{room} allows {self.scale_limit:.2%}"


def tightest(passages: Iterable[Passage]) -> Passage:
    return min(passages, key=lambda each: each.scale_limit)


def scale_problem(scale: float, doubt: float, passage: Passage) -> str:
    """Empty unless the scale is shown to be too far off. `doubt` is the least error that the measurement shows."""
    if abs(scale - 1) > UNIT_ERROR:
        return f"distances come out {scale:.3g} times as long as they are: correct pose.unit"
    if abs(scale - 1) > max(passage.scale_limit, doubt):
        way = "long" if scale > 1 else "short"
        return f"distances come out {abs(scale - 1):.2%} too {way}, and {passage}: calibrate the source's scale"
    return ""
