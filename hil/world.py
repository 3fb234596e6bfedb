"""The simulated world's settings. The defaults are fixed, so that results can be compared."""

from dataclasses import dataclass

from params.files import Vector


@dataclass(frozen=True)
class World:
    drag_per_s: float = 0.15
    gyro_noise: float = 0.003  # rad/s, per sample
    accelerometer_noise: float = 0.05  # m/s2, per sample
    gyro_bias: float = 0.01  # the largest; each axis draws its own from the seed
    accelerometer_bias: float = 0.1
    pose_period_s: float = 0.025
    pose_delay_s: float = 0.03
    pose_noise_m: float = 0.01
    pose_noise_deg: float = 0.5
    autopilot_delay_s: float = 0.002  # each way
    guide_delay_s: float = 0.02
    guide_loss: float = 0.01  # of the messages
    # How the real vehicle differs from its profile
    mass_scale: float = 1.0
    inertia_scale: Vector = (1.0, 1.0, 1.0)
