from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

def index_records(data: bytes, start: int, wanted_ids: Collection[int]) -> tuple[NDArray[np.void], int]: ...
