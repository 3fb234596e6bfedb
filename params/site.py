"""The site file: links, the pose source, the flight box and how people are led."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from params.address import parse_address
from params.errors import BadInput, Refused
from params.files import Numeral, Settings, Vector, load_settings
from params.kinds import Kind

MAX_COORDINATE_M = 5000.0  # beyond it, MAVLink's 32-bit positions are coarser than half a millimetre

POSE_SOURCES = ("natnet", "mavlink", "tum", "autopilot", "served", "sitl")
UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001}
# Each direction's axis and sign, among forward, left and up.
DIRECTIONS = {"forward": (0, 1), "back": (0, -1), "left": (1, 1), "right": (1, -1), "up": (2, 1), "down": (2, -1)}

Unit = Literal["m", "cm", "mm"]
Output = Literal["motors", "attitude", "velocity"]
Byte = Annotated[int, Field(ge=1, le=255)]
LowerCase = BeforeValidator(lambda word: str(word).lower())


def _axes(text: object) -> str:
    words = " ".join(map(str, text)) if isinstance(text, list) else str(text)
    directions = words.lower().replace(",", " ").split()
    lines = sorted(DIRECTIONS[word][0] if word in DIRECTIONS else -1 for word in directions)
    if lines != [0, 1, 2]:
        raise ValueError("say where x, y and z point: one each of forward or back, left or right, up or down")
    return " ".join(directions)


def _source(text: object) -> str:
    name = str(text).strip()
    if name.lower() in POSE_SOURCES:
        return name.lower()
    if ":" not in name:
        raise ValueError(f"must be one of {', '.join(POSE_SOURCES)}, or FILE.py:CLASS for a source of your own")
    return name


def _body(name: object) -> object:
    return int(name) if isinstance(name, Numeral) and name.isdecimal() else name


Url = Annotated[str, AfterValidator(lambda text: str(parse_address(text)))]
Urls = Annotated[
    tuple[Url, ...], BeforeValidator(lambda urls: [urls] if isinstance(urls, str) else urls), Field(max_length=8)
]


class Links(Settings):
    autopilot: Url = Field(default="/dev/serial0:921600", description="The companion's link to the autopilot")
    serial_port: int = Field(default=2, ge=0, le=8, description="ArduPilot's `SERIALn` for that link; 0 for USB")
    ground: Urls = Field(default=("udpin:127.0.0.1:14555",), description="The companion's links to the ground")
    companion: Url = Field(default="udpout:127.0.0.1:14555", description="Where the guide finds the companion")
    key_file: Path | None = Field(default=None, description="Key that signs the ground links, from `y6evac key`")
    guide_id: tuple[Byte, Byte] = Field(default=(254, 190), description="MAVLink system and component of the guide")
    station_id: tuple[Byte, Byte] = Field(default=(253, 190), description="MAVLink system and component of the station")
    guide_delay_s: float = Field(default=0.02, ge=0, le=0.2, description="One-way delay between guide and companion")
    setpoint_timeout_s: float = Field(default=0.25, ge=0.12, le=1, description="Silence after which the vehicle brakes")


class Mounting(Settings):
    """The tracked body or camera on the vehicle, in the vehicle's axes: forward, left, up."""

    rotation_deg: Vector = Field(default=(0, 0, 0), description="Its roll, pitch and yaw, from `y6evac carry-test`")
    offset_m: Vector = Field(default=(0, 0, 0), description="Its place, from the autopilot's IMU")


class Placement(Settings):
    """The pose source's own frame in the building, from `y6evac place`."""

    yaw_deg: float = Field(default=0, description="Its turn about the vertical, anticlockwise")
    origin_m: Vector = Field(default=(0, 0, 0), description="Its origin in the building frame")


class PoseSettings(Settings):
    source: Annotated[str, BeforeValidator(_source)] = Field(
        default="mavlink", description="Where poses come from; `autopilot` if ArduPilot has its own position"
    )
    address: str | None = Field(default=None, description="The source's link, host or file")
    body: Annotated[int | str, BeforeValidator(_body)] | None = Field(
        default=None, description="Which rigid body is the vehicle"
    )
    axes: Annotated[str, BeforeValidator(_axes)] | None = Field(
        default=None, description="Where the source's x, y and z point, if not as usual for it"
    )
    unit: Annotated[Unit, LowerCase] | None = Field(default=None, description="`m`, `cm` or `mm`, if not as usual")
    mounting: Mounting = Field(default_factory=Mounting)
    placement: Placement = Field(default_factory=Placement)
    delay_s: float = Field(default=0.03, ge=0, le=0.2, description="From the instant a pose is true to its arrival")
    noise_m: float = Field(default=0.01, gt=0, le=0.5, description="Standard deviation of the position")
    noise_deg: float = Field(default=0.5, gt=0, le=20, description="Standard deviation of the heading")


class Rangefinder(Settings):
    """One that looks down, wired to the autopilot."""

    height_m: float = Field(default=0.1, ge=0, le=1, description="What it reads with the vehicle on the floor")
    min_m: float = Field(default=0.05, ge=0, le=1, description="The shortest distance that it measures")
    max_m: float = Field(default=8.0, gt=1, le=100, description="The longest")


class Box(Settings):
    """The companion keeps the vehicle inside it, whatever the guide asks."""

    low_m: Vector = Field(default=(-MAX_COORDINATE_M,) * 3, description="Corner with the smallest x, y and z")
    high_m: Vector = Field(default=(MAX_COORDINATE_M,) * 3, description="Corner with the largest x, y and z")

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if any(low >= high for low, high in zip(self.low_m, self.high_m, strict=True)):
            raise ValueError("low_m must be below high_m on every axis")
        return self

    def holds(self, point_m: Vector) -> bool:
        return all(low <= at <= high for low, at, high in zip(self.low_m, point_m, self.high_m, strict=True))

    def require_route(self, points_m: Iterable[Iterable[float]]) -> None:
        """Refuses on the ground a route that the companion would stop short of in the air."""
        for x, y, z in points_m:
            if not self.holds((x, y, z)):
                raise Refused(f"the route leaves the flight box at {x:.1f},{y:.1f},{z:.1f}")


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
    rangefinder: Rangefinder | None = Field(default=None, description="A downward rangefinder; `{}` for a usual one")
    box: Box = Field(default_factory=Box)
    leading: Leading = Field(default_factory=Leading)


def load_site(path: Path | None) -> Site:
    """The files that a site file names are found from its own folder."""
    if path is None:
        return Site()
    site = load_settings(Site, path, Kind.SITE)

    def beside(name: str | Path) -> str:
        return str(path.absolute().parent / os.path.expanduser(name))  # noqa: PTH111  Path's raises for unknown users

    links, pose = site.links, site.pose
    if links.key_file:
        links = links.model_copy(update={"key_file": Path(beside(links.key_file))})
    if pose.source == "tum" and pose.address:
        pose = pose.model_copy(update={"address": beside(pose.address)})
    if ".py:" in pose.source:
        pose = pose.model_copy(update={"source": beside(pose.source)})
    return site.model_copy(update={"links": links, "pose": pose})


def require_flight_box(site: Site) -> None:
    """The default box holds any building, which suits only a simulation."""
    if not {"low_m", "high_m"} <= site.box.model_fields_set:
        raise BadInput("a real flight needs a flight box: give box.low_m and box.high_m in a site file, with --site")
