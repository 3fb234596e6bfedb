"""The site file: links, the pose source, the flight box and how people are led."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from params.files import Settings, Vector, load_settings

MAX_COORDINATE_M = 5000.0  # beyond it, MAVLink's 32-bit positions are coarser than half a millimetre

Output = Literal["motors", "attitude", "velocity"]
Byte = Annotated[int, Field(ge=1, le=255)]
LowerCase = BeforeValidator(lambda word: str(word).lower())


class Links(Settings):
    serial_port: int = Field(default=2, ge=0, le=8, description="ArduPilot's `SERIALn` for the companion; 0 for USB")
    guide_id: tuple[Byte, Byte] = Field(default=(254, 190), description="MAVLink system and component of the guide")
    station_id: tuple[Byte, Byte] = Field(default=(253, 190), description="MAVLink system and component of the station")
    guide_delay_s: float = Field(default=0.02, ge=0, le=0.2, description="One-way delay between guide and companion")
    setpoint_timeout_s: float = Field(default=0.25, ge=0.12, le=1, description="Silence after which the vehicle brakes")


class PoseSettings(Settings):
    source: str = Field(
        default="mavlink", description="Where poses come from; `autopilot` if ArduPilot has its own position"
    )
    delay_s: float = Field(default=0.03, ge=0, le=0.2, description="From the instant a pose is true to its arrival")
    noise_m: float = Field(default=0.01, gt=0, le=0.5, description="Standard deviation of the position")
    noise_deg: float = Field(default=0.5, gt=0, le=20, description="Standard deviation of the heading")


class Box(Settings):
    """The companion keeps the vehicle inside it, whatever the guide asks."""

    low_m: Vector = Field(default=(-MAX_COORDINATE_M,) * 3, description="Corner with the smallest x, y and z")
    high_m: Vector = Field(default=(MAX_COORDINATE_M,) * 3, description="Corner with the largest x, y and z")

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if any(low >= high for low, high in zip(self.low_m, self.high_m, strict=True)):
            raise ValueError("low_m must be below high_m on every axis")
        return self


class Leading(Settings):
    height_m: float = Field(default=1.2, ge=0.5, le=10, description="Flight height above the floor")
    pace_mps: float = Field(default=1.2, ge=0.1, le=3, description="Speed on the level")
    stair_pace_mps: float = Field(default=0.45, ge=0.1, le=1.5, description="Speed on stairs")
    lead_m: float = Field(default=2.0, ge=1, le=10, description="Distance ahead of the followers")


class Site(Settings):
    format: Literal[1] = Field(default=1, description="Version of the file format")
    output: Annotated[Output, LowerCase] = Field(default="attitude", description="`motors`, `attitude` or `velocity`")
    links: Links = Field(default_factory=Links)
    pose: PoseSettings = Field(default_factory=PoseSettings)
    box: Box = Field(default_factory=Box)
    leading: Leading = Field(default_factory=Leading)


def load_site(path: Path | None) -> Site:
    return Site() if path is None else load_settings(Site, path)
