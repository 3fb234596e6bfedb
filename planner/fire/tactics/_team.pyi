from numpy.typing import ArrayLike

from planner.fire._brigades import Policy
from planner.fire.town import Floats, Ints

RULE_NAMES: tuple[str, ...]
TABLE_SHAPE: tuple[int, int]

def assign(utility: Floats, cost: Floats, groups: int, choice: Ints, trial: Ints, size: Ints) -> None: ...

class Team(Policy):
    decisions: ArrayLike
    def __init__(self, weights: dict[str, float], values: ArrayLike, exploration: float = 0, seed: int = 0) -> None: ...
