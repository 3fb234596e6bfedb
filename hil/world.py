"""The simulated world's settings. The defaults are fixed, so that results can be compared."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field

from params.errors import BadInput
from params.files import Settings, validate
from params.site import Site

Scale = Annotated[float, Field(ge=0.5, le=2)]


class World(Settings):
    drag_per_s: float = Field(default=0.15, ge=0, le=2, description="Drag, as a share of the velocity per second")
    gyro_noise: float = Field(default=0.003, ge=0, le=1, description="rad/s, per sample")
    accelerometer_noise: float = Field(default=0.05, ge=0, le=10, description="m/s2, per sample")
    gyro_bias: float = Field(default=0.01, ge=0, le=0.2, description="rad/s at most; each axis draws its own")
    accelerometer_bias: float = Field(default=0.1, ge=0, le=1, description="m/s2 at most; each axis draws its own")
    pose_period_s: float = Field(default=0.025, ge=0.005, le=1, description="From one pose to the next")
    pose_delay_s: float = Field(default=0.03, ge=0, le=2, description="From the instant of a pose to its arrival")
    pose_noise_m: float = Field(default=0.01, ge=0, le=1, description="Standard deviation on each axis")
    pose_noise_deg: float = Field(default=0.5, ge=0, le=20, description="Standard deviation about each axis")
    autopilot_delay_s: float = Field(default=0.002, ge=0, le=1, description="Autopilot link, each way")
    guide_delay_s: float = Field(default=0.02, ge=0, le=2, description="Ground link, each way")
    guide_loss: float = Field(default=0.01, ge=0, le=1, description="Share of the ground link's messages that is lost")
    pose_drift: float = Field(default=0.01, ge=0, le=1, description="Of the `pose-drift` fault, per metre flown")
    lag_scale: Scale = Field(default=1.0, description="The rotors' true lag over the profile's")
    mass_scale: Scale = Field(default=1.0, description="True mass over the profile's")
    roll_inertia_scale: Scale = Field(default=1.0, description="True inertia over the profile's")
    pitch_inertia_scale: Scale = Field(default=1.0, description="The same")
    yaw_inertia_scale: Scale = Field(default=1.0, description="The same")

    @classmethod
    def of_site(cls, site: Site) -> Self:
        """The default world, with a pose source and a ground link as good as the site file says."""
        pose = site.pose
        return cls(
            pose_delay_s=pose.delay_s,
            pose_noise_m=pose.noise_m,
            pose_noise_deg=pose.noise_deg,
            guide_delay_s=site.links.guide_delay_s,
        )


def named_settings(settings: Iterable[str]) -> dict[str, str]:
    """From texts of the form NAME=VALUE, of which one may hold several between commas."""
    changes = {}
    for text in (part for setting in settings for part in setting.split(",")):
        name, equals, value = text.partition("=")
        if not equals:
            raise BadInput(f"'{text}' is not of the form NAME=VALUE")
        changes[name.strip().lower()] = value
    return changes


def parse_world(settings: Iterable[str], base: World) -> World:
    return validate(World, base.model_dump(exclude_unset=True) | named_settings(settings), "--world")
