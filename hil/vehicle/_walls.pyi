from hil.vehicle._space import Space
from planner.maps.raster import Floats, Raster

class Storey:
    def __init__(self, raster: Raster, height: float, lintels: Floats, ramps: Floats, radius: float) -> None: ...

class Walls(Space):
    def __init__(
        self, storeys: list[Storey], radius: float, tall: float, ceiling: float, door_height: float
    ) -> None: ...
