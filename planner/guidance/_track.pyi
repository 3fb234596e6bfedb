import numpy as np
from numpy.typing import NDArray

from params.files import Vector
from planner.guidance._landing_spots import LandingSpots
from planner.maps._clearance import Clearance
from planner.maps.raster import Floats

class Track:
    points_m: Floats
    floors: NDArray[np.intp]
    spare_m: Floats
    limits_mps: Floats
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
        landing_spots: LandingSpots,
        walls: list[Clearance],
        radius: float,
        blind_s: float,
        braking: float,
    ) -> None: ...
    def first_out_of_the_way(self, first: int, last: int) -> int: ...
    def first_obstructed(self, walls: list[Clearance], margin: float) -> int | None: ...
    def advance(self, seconds: float, x: float, y: float, z: float) -> tuple[Vector, Vector, Vector]: ...
    def landing_spot_from_m(self, x: float, y: float, floor: int) -> Vector | None: ...
    def landing_spot_m(self) -> Vector | None: ...
