"""The vehicle profile. The defaults are the Y6 paper's Table I, as printed, with y6evac's rotors and gains."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from params.files import Settings, load_settings
from params.kinds import Kind

GRAVITY_MPS2 = 9.80665
LEAST_MOTOR_OUT_MARGIN = 1.2
# The paper's vehicle, for which gains are stated: its rotors' lag, and its weight times its arm over its larger inertia
STATED_LAG_S, STATED_AUTHORITY = 0.03, 58.8
MOST_SPARE = 2.0  # more authority than this buys no speed, because the height has none to spare
INERTIA_SHARES = (0.25, 0.25, 0.5)  # of mass x arm squared: half of the mass at the motors, and half at the centre
FULLEST_CELL_VOLTS = 4.4

Inertia = Annotated[float, Field(ge=1e-4, le=10)]
Frame = Annotated[Literal["Y6A", "Y6B", "Y6F"], BeforeValidator(lambda name: str(name).upper())]


class Motor(NamedTuple):
    arm: Literal["right", "rear", "left"]
    upper: bool
    clockwise: bool  # seen from above


# ArduPilot's motors 1 to 6 (AP_MotorsMatrix.cpp).
MOTORS: dict[str, tuple[Motor, ...]] = {
    "Y6A": (
        Motor("right", upper=False, clockwise=False),
        Motor("left", upper=True, clockwise=True),
        Motor("left", upper=False, clockwise=False),
        Motor("rear", upper=False, clockwise=True),
        Motor("right", upper=True, clockwise=True),
        Motor("rear", upper=True, clockwise=False),
    ),
    "Y6B": (
        Motor("right", upper=True, clockwise=True),
        Motor("right", upper=False, clockwise=False),
        Motor("rear", upper=True, clockwise=True),
        Motor("rear", upper=False, clockwise=False),
        Motor("left", upper=True, clockwise=True),
        Motor("left", upper=False, clockwise=False),
    ),
    "Y6F": (
        Motor("rear", upper=True, clockwise=False),
        Motor("right", upper=True, clockwise=False),
        Motor("left", upper=True, clockwise=False),
        Motor("rear", upper=False, clockwise=True),
        Motor("right", upper=False, clockwise=True),
        Motor("left", upper=False, clockwise=True),
    ),
}
FRAME_TYPES = {"Y6A": 0, "Y6B": 10, "Y6F": 11}
ARM_BEARINGS_DEG = {"right": 60.0, "rear": 180.0, "left": 300.0}  # clockwise from the nose
# The rotor's settings that are read from the vehicle, by ArduPilot's names for them
CALIBRATION = {
    "MOT_THST_EXPO": "thrust_curve",
    "MOT_SPIN_MIN": "spin_min",
    "MOT_SPIN_MAX": "spin_max",
    "MOT_PWM_MIN": "pwm_min_us",
    "MOT_PWM_MAX": "pwm_max_us",
}


def frame_of(frame_type: float) -> str:
    """The motor order that a `FRAME_TYPE` selects. ArduPilot takes any other value for Y6A."""
    return next((name for name, number in FRAME_TYPES.items() if number == frame_type), "Y6A")


class Rotor(Settings):
    max_thrust_n: float = Field(default=8.0, gt=0, le=500, description="Thrust of one rotor, alone, at `spin_max`")
    lag_s: float = Field(default=0.03, ge=0.002, le=0.3, description="Time constant of the thrust")
    thrust_curve: float = Field(default=0.65, ge=0, le=1, description="0 is linear, 1 quadratic (`MOT_THST_EXPO`)")
    yaw_torque_m: float = Field(default=0.016, gt=0, le=0.2, description="Yaw torque per newton of thrust")
    coaxial_loss: float = Field(
        default=0.15, ge=0, le=0.5, description="Share of the upper thrust that the lower rotor loses"
    )
    pwm_min_us: int = Field(default=1000, ge=800, le=1400, description="Output that stops the motor (`MOT_PWM_MIN`)")
    pwm_max_us: int = Field(default=2000, ge=1600, le=2200, description="Full output (`MOT_PWM_MAX`)")
    spin_min: float = Field(default=0.15, ge=0, le=0.3, description="Output at which thrust begins (`MOT_SPIN_MIN`)")
    spin_max: float = Field(default=0.95, ge=0.7, le=1, description="Output at which thrust peaks (`MOT_SPIN_MAX`)")


class Battery(Settings):
    endurance_s: float = Field(default=600.0, gt=0, description="Hover time on a full battery")
    reserve: float = Field(default=0.2, ge=0.05, le=0.9, description="Share of the charge at which the vehicle lands")
    low_volts: float = Field(default=10.8, gt=0, description="Voltage at which the vehicle lands: 3.6 for each cell")

    @property
    def full_volts(self) -> float:
        return self.low_volts * 4.2 / 3.6

    @property
    def cells(self) -> int:
        return max(round(self.low_volts / 3.5), 1)  # owners land at 3.3 to 3.7 V a cell

    def is_too_high(self, volts: float) -> bool:
        """Whether a pack has more cells than this, so that it would be ruined before it fell to `low_volts`."""
        return volts > self.cells * FULLEST_CELL_VOLTS

    def spare_s(self, charge: float, resting_volts: float) -> float:
        """Flight time above the reserve. The voltage has a say, because ArduPilot takes every new pack for full."""
        by_voltage = (resting_volts - self.low_volts) / (self.full_volts - self.low_volts)
        known = [share for share in (charge, by_voltage) if not math.isnan(share)]
        return max(min([1.0, *known]) - self.reserve, 0) * self.endurance_s


class Imu(Settings):
    """Densities, per root second. Raise them for a vehicle that vibrates."""

    accelerometer_noise: float = Field(default=0.01, gt=0, le=1, description="Accelerometer noise, m/s per root second")
    gyro_noise: float = Field(default=0.0004, gt=0, le=0.1, description="Gyro noise, rad per root second")
    accelerometer_walk: float = Field(default=0.002, gt=0, le=1, description="Drift of its bias, m/s2 per root second")
    gyro_walk: float = Field(default=5e-5, gt=0, le=0.1, description="Drift of its bias, rad/s per root second")


class Gains(Settings):
    """Per unit of mass and inertia, and for the paper's rotors. `Profile.scaled_gains` are the ones that fly."""

    position: float = Field(default=7.5, gt=0, le=200, description="Horizontal acceleration per metre of error, 1/s2")
    velocity: float = Field(default=2.8, gt=0, le=50, description="Horizontal acceleration per m/s of error, 1/s")
    height: float = Field(default=14.8, gt=0, le=200, description="Vertical acceleration per metre of error, 1/s2")
    climb: float = Field(default=4.63, gt=0, le=50, description="Vertical acceleration per m/s of error, 1/s")
    tilt: float = Field(
        default=92.6, gt=0, le=2000, description="Roll and pitch acceleration per radian of error, 1/s2"
    )
    tilt_rate: float = Field(
        default=23.4, gt=0, le=100, description="Roll and pitch acceleration per rad/s of error, 1/s"
    )
    yaw: float = Field(default=20.0, gt=0, le=500, description="Yaw acceleration per radian of error, 1/s2")
    yaw_rate: float = Field(default=8.0, gt=0, le=50, description="Yaw acceleration per rad/s of error, 1/s")
    force_observer: float = Field(default=25.0, ge=0, le=100, description="Bandwidth of the force observer, rad/s")
    force_trend: float = Field(default=20.0, ge=0, le=100, description="Bandwidth of that force's trend, rad/s")
    torque_observer: float = Field(default=5.51, ge=0, le=100, description="Bandwidth of the torque observer, rad/s")
    rotor_lead: float = Field(
        default=1.05, ge=0, le=3, description="Extra share of a wrench shortfall that is asked for"
    )
    attitude_lead_s: float = Field(
        default=0.0191, ge=0, le=0.5, description="How late ArduPilot follows an attitude target"
    )


class AutopilotGains(Settings):
    """ArduPilot's own controller. The rate loop's are per unit of inertia, and scaled to the airframe when written."""

    rate: float = Field(default=18.5, gt=0, le=60, description="Roll and pitch acceleration per rad/s of error, 1/s")
    rate_integral: float = Field(default=1.84, ge=0, le=10, description="The rate loop's I over its P, 1/s")
    rate_derivative_s: float = Field(default=0.0303, ge=0, le=0.1, description="The rate loop's D over its P")
    angle: float = Field(default=5.5, ge=3, le=12, description="`ATC_ANG_RLL_P` and `ATC_ANG_PIT_P`")
    input_s: float = Field(default=0.035, ge=0.01, le=1, description="`ATC_INPUT_TC`")
    position: float = Field(default=1.59, ge=0.5, le=4, description="`PSC_POSXY_P`")
    velocity: float = Field(default=5.26, ge=0.1, le=10, description="`PSC_VELXY_P`")
    velocity_integral: float = Field(default=1.0, ge=0, le=10, description="`PSC_VELXY_I`")
    velocity_derivative: float = Field(default=0.112, ge=0, le=1, description="`PSC_VELXY_D`")
    height: float = Field(default=2.59, ge=0.5, le=4, description="`PSC_POSZ_P`")
    climb: float = Field(default=5.3, ge=1, le=10, description="`PSC_VELZ_P`")
    lift: float = Field(default=1.6, ge=0.2, le=3, description="`PSC_ACCZ_P` over the hover throttle")


class Limits(Settings):
    speed_mps: float = Field(default=2.0, gt=0, le=5, description="Cap on horizontal speed")
    climb_mps: float = Field(default=0.8, gt=0, le=3, description="Cap on vertical speed")
    acceleration_mps2: float = Field(default=3.0, ge=0.5, le=6, description="Cap on the reference's acceleration")
    jerk_mps3: float = Field(default=7.0, ge=2, le=100, description="Cap on the reference's jerk")
    braking_mps2: float = Field(
        default=1.2, gt=0, le=6, description="Braking that the guide counts on, whoever is flying"
    )
    tilt_deg: float = Field(default=25.0, ge=5, le=45, description="Cap on commanded tilt")
    yaw_rate_dps: float = Field(default=60.0, gt=0, le=360, description="Cap on the rate of turn")
    descent_mps: float = Field(default=0.35, ge=0.3, le=1, description="Speed of the descent to the floor")
    blind_descent_mps: float = Field(default=0.5, ge=0.3, le=1, description="The same when ArduPilot lands")


class Profile(Settings):
    format: Literal[1] = Field(default=1, description="Version of the file format")
    name: str = Field(default="paper", max_length=100, description="Shown in reports")
    frame: Frame = Field(default="Y6B", description="ArduPilot's motor order: Y6A, Y6B or Y6F. Default: the vehicle's")
    mass_kg: float = Field(default=1.8, ge=0.1, le=25, description="Take-off mass")
    inertia_kgm2: tuple[Inertia, Inertia, Inertia] = Field(
        default=(0.03, 0.06, 0.03), description="Roll, pitch, yaw. Default for another mass or arm: an estimate"
    )
    arm_m: float = Field(default=0.2, ge=0.03, le=1.5, description="From the centre to a motor")
    radius_m: float = Field(
        default=0.33, gt=0, le=2, description="From the centre to the farthest propeller tip or guard"
    )
    height_m: float = Field(default=0.2, gt=0, le=1, description="From the feet to the top")
    rotor: Rotor = Field(default_factory=Rotor)
    battery: Battery = Field(default_factory=Battery)
    imu: Imu = Field(default_factory=Imu)
    gains: Gains = Field(default_factory=Gains)
    autopilot_gains: AutopilotGains = Field(default_factory=AutopilotGains)
    limits: Limits = Field(default_factory=Limits)

    def model_post_init(self, _: object) -> None:
        if "inertia_kgm2" not in self.model_fields_set and not self._has_default("mass_kg", "arm_m"):
            estimate = (share * self.mass_kg * self.arm_m**2 for share in INERTIA_SHARES)
            # Past the frozen model's guard, and still unstated
            self.__dict__["inertia_kgm2"] = tuple(float(f"{min(max(each, 1e-4), 10):.3g}") for each in estimate)

    @model_serializer(mode="wrap")
    def _without_unstated(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A stored profile must not turn a default or an estimate into a statement about the vehicle."""
        stored: dict[str, Any] = dump(self)
        for name in {"frame", "inertia_kgm2"} - self.model_fields_set:
            stored.pop(name, None)
        for name in {*CALIBRATION.values()} - self.rotor.model_fields_set:
            stored.get("rotor", {}).pop(name, None)
        return stored

    def _has_default(self, *names: str) -> bool:
        return all(getattr(self, name) == Profile.model_fields[name].default for name in names)

    @property
    def stated(self) -> dict[str, float]:
        """What it says of the motor order and calibration, as ArduPilot's parameters."""
        fields = {name: field for name, field in CALIBRATION.items() if field in self.rotor.model_fields_set}
        values = {name: float(getattr(self.rotor, field)) for name, field in fields.items()}
        if fields == CALIBRATION and "autopilot_gains" in self.model_fields_set:  # 0.1.0 wrote every default out
            values = {name: value for name, value in values.items() if value != getattr(Rotor(), fields[name])}
        return values | ({"FRAME_TYPE": FRAME_TYPES[self.frame]} if "frame" in self.model_fields_set else {})

    @property
    def motors(self) -> tuple[Motor, ...]:
        return MOTORS[self.frame]

    @property
    def hover_share(self) -> float:
        """The share of full thrust that each motor is asked for in a hover."""
        return self.mass_kg * GRAVITY_MPS2 / (3 * (2 - self.rotor.coaxial_loss) * self.rotor.max_thrust_n)

    @property
    def motor_out_margin(self) -> float:
        """What one rotor can lift, over the third of the weight that it carries when its partner stops."""
        return self.rotor.max_thrust_n / (self.mass_kg * GRAVITY_MPS2 / 3)

    @property
    def agility(self) -> float:
        """How fast this vehicle's loops may be, as a share of the paper's. Slow rotors or a heavy frame lower it."""
        authority = self.mass_kg * GRAVITY_MPS2 * self.arm_m / max(self.inertia_kgm2[:2])
        # Chatter grows with the lag and the square of this, and falls with the authority.
        return min(math.sqrt(min(authority / STATED_AUTHORITY, MOST_SPARE) * STATED_LAG_S / self.rotor.lag_s), 1)

    @property
    def scaled_gains(self) -> Gains:
        """`gains` with every frequency in them scaled by `agility`, and with the lead that these rotors need."""
        gains, agility = self.gains, self.agility
        powers = dict.fromkeys(("position", "height", "tilt", "yaw"), 2) | {"attitude_lead_s": -1}
        scaled = {name: value * agility ** powers.get(name, 1) for name, value in gains}
        # Rotors that have no lag to make up for would turn a lead into an oscillation.
        scaled["rotor_lead"] = max((1 + gains.rotor_lead) * agility * self.rotor.lag_s / STATED_LAG_S - 1, 0)
        return gains.model_copy(update=scaled)

    @property
    def is_guessed(self) -> bool:
        """Whether the inertia is neither stated nor fitted. The paper's holds only for the paper's mass and arm."""
        is_papers = self._has_default("mass_kg", "arm_m")
        if "inertia_kgm2" in self.model_fields_set:
            return self._has_default("inertia_kgm2") and not is_papers
        calibration = {*CALIBRATION.values()}
        return not is_papers or self.rotor.model_dump(exclude=calibration) != Rotor().model_dump(exclude=calibration)

    @property
    def thrust_warning(self) -> str:
        """Empty if the vehicle can land on five motors."""
        if self.motor_out_margin >= LEAST_MOTOR_OUT_MARGIN:
            return ""
        needed_n = self.rotor.max_thrust_n * LEAST_MOTOR_OUT_MARGIN / self.motor_out_margin
        return (
            f"too little thrust to land on five motors: each needs {needed_n:.1f} N, not {self.rotor.max_thrust_n:.1f}"
        )

    @model_validator(mode="after")
    def _can_fly(self) -> Self:
        if self.hover_share > 0.8:
            raise ValueError(f"a hover would take {self.hover_share:.0%} of full thrust; the limit is 80%")
        if self.radius_m <= self.arm_m:
            raise ValueError("radius_m must be larger than arm_m, because it includes the propellers")
        if self.limits.braking_mps2 > self.limits.acceleration_mps2:
            raise ValueError("limits.braking_mps2 must not exceed limits.acceleration_mps2")
        return self


def load_profile(path: Path | None) -> Profile:
    return Profile() if path is None else load_settings(Profile, path, Kind.PROFILE)
