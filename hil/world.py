"""The simulated world's settings, and its three presets. They are fixed, so that results can be compared."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import Field

from params.errors import BadInput
from params.files import Settings, validate
from params.site import Site

Scale = Annotated[float, Field(ge=0.1, le=10)]

PRESETS = ("lab", "default", "rough")
PLAIN = "default"  # the preset that `World()` is
# Each preset's value. The two rougher ones are estimates, not measurements of a Y6.
ROUGHNESS: dict[str, tuple[float, float, float]] = {
    "vibration_mps2": (0.0, 5.0, 15.0),
    "vibration_rad_s": (0.0, 0.03, 0.1),
    "motor_spread": (0.0, 0.03, 0.08),
    "off_centre_m": (0.0, 0.005, 0.02),
    "sag": (0.0, 0.06, 0.1),
    "wander": (0.0, 0.02, 0.05),
    "ground_effect": (0.0, 0.1, 0.2),
    "lag_low": (1.0, 1.0, 0.7),
    "lag_high": (1.0, 1.0, 1.5),
    "trim_deg": (0.0, 1.0, 3.0),
    "battery_compensation": (False, True, True),
    "slow_read_back": (False, False, True),
    "range_noise_m": (0.01, 0.01, 0.03),
}


def preset_settings(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise BadInput(f"no world '{name}': give {', '.join(PRESETS)} or NAME=VALUE")
    return {setting: values[PRESETS.index(name)] for setting, values in ROUGHNESS.items()}


def _preset(name: str, description: str, **limits: Any) -> Any:
    return Field(default=preset_settings(PLAIN)[name], description=description, **limits)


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
    mass_scale: float = Field(default=1.0, ge=0.5, le=2, description="True mass over the profile's")
    roll_inertia_scale: Scale = Field(default=1.0, description="True inertia over the profile's")
    pitch_inertia_scale: Scale = Field(default=1.0, description="The same")
    yaw_inertia_scale: Scale = Field(default=1.0, description="The same")
    vibration_mps2: float = _preset("vibration_mps2", "Raw RMS on each accelerometer axis in a hover", ge=0, le=60)
    vibration_rad_s: float = _preset("vibration_rad_s", "The same on each gyro axis", ge=0, le=2)
    motor_spread: float = _preset("motor_spread", "Share by which a motor is stronger or weaker, at most", ge=0, le=0.3)
    off_centre_m: float = _preset("off_centre_m", "From the centre to the centre of gravity", ge=0, le=0.1)
    sag: float = _preset("sag", "Share of the thrust lost over a pack; a flight draws how used it is", ge=0, le=0.3)
    wander: float = _preset("wander", "RMS share by which each rotor's thrust wanders, over 0.3 s", ge=0, le=0.2)
    ground_effect: float = _preset("ground_effect", "Share of thrust gained at the floor", ge=0, le=0.5)
    lag_low: Scale = _preset("lag_low", "A further factor on the lag is drawn from this")
    lag_high: Scale = _preset("lag_high", "To this")
    trim_deg: float = _preset("trim_deg", "How far the IMU is mounted askew, which `AHRS_TRIM` holds", ge=0, le=10)
    battery_compensation: bool = _preset("battery_compensation", "Whether `MOT_BAT_VOLT_MAX` and `_MIN` are set")
    slow_read_back: bool = _preset("slow_read_back", "Whether outputs are read back at 20 Hz, as from MAIN pins")
    range_noise_m: float = _preset("range_noise_m", "Standard deviation of the rangefinder", ge=0, le=1)

    @classmethod
    def preset(cls, name: str, **changes: float) -> Self:
        """`lab`, `default` or `rough`, with any settings changed."""
        return validate(cls, preset_settings(name) | changes, "world")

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


def _words(settings: Iterable[str]) -> list[str]:
    """One text may hold several between commas."""
    return [word.strip().lower() for setting in settings for word in setting.split(",")]


def named_settings(settings: Iterable[str]) -> dict[str, str]:
    """From the texts of the form NAME=VALUE."""
    pairs = (word.partition("=") for word in _words(settings))
    return {name.strip(): value.strip() for name, equals, value in pairs if equals}


def parse_world(settings: Iterable[str], base: World) -> World:
    """Each text is a preset's name or NAME=VALUE. In any order, a value wins over the preset."""
    words = _words(settings)
    presets = {word: preset_settings(word) for word in words if "=" not in word}
    if len(presets) > 1:
        raise BadInput(f"--world: give one of {' and '.join(presets)}")
    preset = next(iter(presets.values()), {})
    return validate(World, base.model_dump(exclude_unset=True) | preset | named_settings(words), "--world")
