from planner.maps._clearance import Clearance
from planner.maps.raster import Floats

SPACING_M: float

def resample(points: Floats, kept: int) -> Floats: ...
def smooth(
    chain: Floats, kept: int, walls: list[Clearance], radius: float, via: tuple[float, float, int, float] | None = None
) -> Floats: ...
def nearest_index(points: Floats, x: float, y: float, floor: float, first: int) -> int: ...
