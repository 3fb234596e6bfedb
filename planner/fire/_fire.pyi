import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner.fire.thermal import Realisation, ThermalModel
from planner.fire.town import Floats

class Fire:
    count: int
    fuel: ArrayLike
    water: ArrayLike
    fieryness: ArrayLike
    air: ArrayLike
    def __init__(
        self, thermal: ThermalModel, realisation: Realisation, flammable: NDArray[np.bool_], worth: Floats
    ) -> None: ...
    @property
    def temperature(self) -> Floats: ...
    def ignite(self, building: int) -> None: ...
    def pour(self, building: int, amount: int) -> None: ...
    def step(self) -> None: ...
    def building_fraction(self) -> float: ...
