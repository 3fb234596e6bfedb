from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

class Stretch(NamedTuple):
    start: int
    end: int
    first_us: int
    last_us: int

def next_record(data: bytes, start: int) -> int: ...
def find_stretches(data: bytes, after: int) -> list[Stretch]: ...
def index_records(data: bytes, stretches: Iterable[Stretch], wanted_ids: Collection[int]) -> NDArray[np.void]: ...
