from collections.abc import Sequence
from typing import Final

from params.files import Vector
from params.profile import Imu
from params.site import PoseSettings

class Navigator:
    step_m: Final[float]
    step_rad: Final[float]
    distrusted: Final[bool]
    contradicted: Final[bool]
    pending_m: Final[float]
    pending_rad: Final[float]
    tilt_deg: Final[float]
    height_m: Final[float]
    position_ned: Final[Vector]
    velocity_ned: Final[Vector]
    attitude_ned: Final[tuple[float, float, float, float]]
    reported_position_ned: Final[Vector]
    def __init__(self, imu: Imu, pose: PoseSettings, period_s: float) -> None: ...
    def set_trim(self, roll: float, pitch: float) -> None: ...
    def join_frames(self) -> None: ...
    def trust_pose(self, position_ned: Sequence[float], yaw: float, age_s: float) -> None: ...
    def test_pose(
        self, position_ned: Sequence[float], yaw: float, age_s: float, declared: bool = False
    ) -> tuple[Vector, float] | None: ...
    def to_building(self, point_ned: Sequence[float]) -> Vector: ...
    def forget_position(self) -> None: ...
