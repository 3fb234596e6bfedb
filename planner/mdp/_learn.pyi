from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class GridWorld:
    steps: int
    cell: int
    def __init__(
        self,
        moves: NDArray[np.uint16],
        places: NDArray[np.uint16],
        closed: NDArray[np.float64],
        starts: NDArray[np.intp],
        offsets: Sequence[int],
        slip: float,
        seed: int,
    ) -> None: ...

class QLearner:
    table: NDArray[Any]
    def __init__(self, world: GridWorld) -> None: ...
    def run(self, steps: int, log_k: float, log_k_per_step: float, trail: NDArray[np.int32] | None = None) -> None: ...
    def chosen(self, q: NDArray[np.float32], log_k: float) -> int: ...

class Explorer:
    moves: NDArray[np.uint16]
    cost: NDArray[np.float32]
    visits: NDArray[np.uint32]
    round: int
    slip: float
    def __init__(self, world: GridWorld, cost: NDArray[np.float32], actions: int, rounds: int) -> None: ...
    def run(
        self, steps: int, trail: NDArray[np.int32] | None = None, policy: NDArray[np.uint8] | None = None
    ) -> None: ...
