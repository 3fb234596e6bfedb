from typing import Final

from controller._read_back import ReadBack
from controller._se3 import Controller
from controller._shaper import Shaper
from controller.estimation._estimator import Estimator
from params.files import Vector
from params.profile import Profile

class Pipeline:
    read_back: Final[ReadBack]
    delay_s: Final[float]
    reference_speed_mps: Final[float]
    error_m: Final[float]
    def __init__(
        self, profile: Profile, estimator: Estimator, shaper: Shaper, controller: Controller, period_s: float
    ) -> None: ...
    def calibrate(self, profile: Profile, pace: float, extra_lead_s: float) -> None: ...
    def reference_ned(self, after_s: float = 0) -> Vector: ...
