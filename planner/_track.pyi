import numpy as np
from numpy.typing import NDArray

from params.files import Vector
from planner._clearance import Clearance
from planner.raster import Floats, Mask

class Track:
    points_m: Floats
    floors: NDArray[np.intp]
    spare_m: Floats
    limits_mps: Floats
    keep_clear: Mask
    progress: float
    speed: float
    acceleration: float
    goal: float
    error_m: float
    seconds: float
    at_rest: bool
    easy_stop: int
    def __init__(
        self,
        points: Floats,
        floors: NDArray[np.intp],
        paces: Floats,
        keep_clear: Mask,
        walls: list[Clearance],
        radius: float,
        blind_s: float,
        braking: float,
    ) -> None: ...
    def first_obstructed(self, walls: list[Clearance], margin: float) -> int | None: ...
    def advance(self, seconds: float, x: float, y: float, z: float) -> tuple[Vector, Vector, Vector]: ...
    def refuge_m(self) -> Vector | None: ...
