from collections.abc import Callable, Collection, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controller._mixer import Mixer
from params.profile import Profile

class Controller:
    @property
    def mixer(self) -> Mixer: ...
    def __init__(self, profile: Profile, dead: Collection[int] = ()) -> None: ...
    def step(self, state_ned: ArrayLike, reference_ned: ArrayLike) -> NDArray[np.float64]: ...

class CustomController(Controller):
    def __init__(
        self, profile: Profile, law: Callable[[NDArray[np.float64], NDArray[np.float64]], Iterable[float]]
    ) -> None: ...
