from planner.maps._clearance import Clearance
from planner.maps.raster import Floats

PASSAGE_M: float

class LandingSpots:
    def __init__(
        self, walls: list[Clearance], discs: Floats, stairs: Floats, heights: Floats, radius: float
    ) -> None: ...
