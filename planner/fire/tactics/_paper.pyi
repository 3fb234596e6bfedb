from numpy.typing import ArrayLike

from planner.fire._brigades import Policy

class Handcrafted(Policy): ...

class Linear(Handcrafted):
    def __init__(self, weights: ArrayLike) -> None: ...

class Fuzzy(Policy):
    def __init__(self, theta: ArrayLike) -> None: ...
