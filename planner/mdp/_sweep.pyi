from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

ACTIONS: int
STRAIGHT: int
EXIT: int
CUT_OFF: int
WALL: int

class Sweeper:
    backups: int
    reached: int
    drafting: bool
    def __init__(
        self,
        moves: NDArray[np.uint16],
        cost: NDArray[np.float32],
        offsets: Sequence[int],
        lengths: Sequence[float],
        slip: float,
        step_s: float,
        values: NDArray[np.float64],
        policy: NDArray[np.uint8],
    ) -> None: ...
    def restart(self, changed: ArrayLike) -> int: ...
    def run(self, backups: int, until_settled: int = -1) -> bool: ...

def follow(
    policy: NDArray[np.uint8], moves: NDArray[np.uint16], offsets: Sequence[int], cell: int
) -> NDArray[np.int64]: ...
def count_routes(policy: NDArray[np.uint8], moves: NDArray[np.uint16], offsets: Sequence[int]) -> NDArray[np.int32]: ...
def steps_to(goals: Iterable[int], moves: NDArray[np.uint16], offsets: Sequence[int]) -> NDArray[np.int32]: ...
