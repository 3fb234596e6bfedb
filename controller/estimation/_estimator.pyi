from collections.abc import Iterable
from typing import Final

from controller.estimation._fault_detector import FaultDetector
from controller.estimation._navigator import Navigator
from params.profile import Profile
from params.site import PoseSettings

class Estimator:
    navigator: Final[Navigator]
    detector: Final[FaultDetector]
    def __init__(self, profile: Profile, pose: PoseSettings, period_s: float) -> None: ...
    def set_filters(self, gyro_hz: float, accelerometer_hz: float) -> None: ...
    def step(
        self,
        state_ned: Iterable[float],
        gyro: Iterable[float],
        specific_force: Iterable[float],
        outputs: Iterable[float],
        dt: float,
        *,
        airborne: bool = True,
        descending: bool = False,
    ) -> None: ...
