"""What a pose source delivers."""

from typing import NamedTuple

from params.files import Vector


class Pose(NamedTuple):
    time_s: float  # when it was true, on the companion's clock
    position_m: Vector  # of the vehicle, in the building frame
    quaternion_wxyz: tuple[float, float, float, float]  # from the body (forward, left, up) to the building frame
    reset_counter: int = 0  # changes when the source has relocalised
