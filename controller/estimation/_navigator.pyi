from collections.abc import Sequence
from typing import Final

from params.files import Vector
from params.profile import Imu
from params.site import PoseSettings

class Navigator:
    mean_innovation_m: Final[float]
    position_ned: Final[Vector]
    velocity_ned: Final[Vector]
    attitude_ned: Final[tuple[float, float, float, float]]
    yaw_rate: Final[float]
    reported_position_ned: Final[Vector]
    reported_velocity_ned: Final[Vector]
    def __init__(self, imu: Imu, pose: PoseSettings, period_s: float) -> None: ...
    def add_pose(self, position_ned: Sequence[float], yaw: float, age_s: float) -> None: ...
    def forget_position(self) -> None: ...
