from typing import Any

from numpy.typing import NDArray

from planner.fire.town import Floats, Ints

def burn_rates(seed: int, count: int) -> Floats: ...

class Walls:
    def __init__(self, ends: Floats, owner: NDArray[Any]) -> None: ...
    def cast(self, seed: int) -> tuple[Ints, Ints]: ...
