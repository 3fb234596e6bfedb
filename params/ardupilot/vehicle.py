"""What was measured or wired on one vehicle. y6evac reads it from the parameters, and flies with it."""

import math
from collections.abc import Mapping
from contextlib import suppress

from pydantic import ValidationError

from params.profile import CALIBRATION, Profile, Rotor, frame_of

Y6 = 5  # FRAME_CLASS; a new board has 0
MOTOR_1 = 33  # SERVOn_FUNCTION
MOTOR_FUNCTIONS = range(MOTOR_1, MOTOR_1 + 6)
OUTPUT_NAMES = tuple(f"SERVO{output}_FUNCTION" for output in range(1, 33))
READABLE_OUTPUTS = 16  # those in the first SERVO_OUTPUT_RAW; every board has their parameters
BRISK_RATE_LOOP = 8.0  # 1/s; behind a slower one, the full position gains set the vehicle swinging
LEAST_PACE, MOST_LEAD_S = 0.4, 0.15
# No flight starts on ArduPilot's default for one of these because an answer was lost.
OWN_NAMES = ("FRAME_CLASS", "FRAME_TYPE", *CALIBRATION, *OUTPUT_NAMES[:READABLE_OUTPUTS])


def outputs_of(motor: int, values: Mapping[str, float]) -> list[int]:
    """The outputs that drive a motor, both counted from 1. A motor with none gets its own number's, if that is free."""
    given = [output for output, name in enumerate(OUTPUT_NAMES, 1) if values.get(name) == MOTOR_FUNCTIONS[motor - 1]]
    return given or ([] if values.get(OUTPUT_NAMES[motor - 1]) else [motor])


def motor_outputs(values: Mapping[str, float]) -> tuple[int, ...]:
    """The output of each of motors 1 to 6. A motor that has no readable one, which a rule reports, gets its number."""
    return tuple(
        next((output for output in outputs_of(motor, values) if output <= READABLE_OUTPUTS), motor)
        for motor in range(1, 7)
    )


def rotor_value(name: str, value: float) -> float | None:
    """A calibration as a profile holds it, or None if it is outside a profile's range."""
    with suppress(ValidationError):
        field = CALIBRATION[name]
        return getattr(Rotor.model_validate({field: round(value, 6)}), field)  # type: ignore[no-any-return]
    return None


def as_calibrated(profile: Profile, values: Mapping[str, float]) -> Profile:
    """The profile with the vehicle's own motor order, PWM range and thrust curve."""
    own = {field: rotor_value(name, values[name]) for name, field in CALIBRATION.items() if name in values}
    rotor = profile.rotor.model_copy(update={field: value for field, value in own.items() if value is not None})
    has_order = "FRAME_TYPE" in values and values.get("FRAME_CLASS", Y6) == Y6
    frame = {"frame": frame_of(values["FRAME_TYPE"])} if has_order else {}
    return profile.model_copy(update={"rotor": rotor, **frame})


def attitude_slowness(profile: Profile, values: Mapping[str, float]) -> tuple[float, float]:
    """For steering through the vehicle's own tune: the share of their pace that the position gains may have, and the
    seconds by which ArduPilot smooths an attitude target beyond what the profile expects."""
    rates = (values.get(f"ATC_RAT_{axis}_P", math.inf) * each for axis, each in per_effort(profile).items())
    smoothing_s = values.get("ATC_INPUT_TC", 0) - profile.autopilot_gains.input_s / profile.agility
    brisk = BRISK_RATE_LOOP * profile.agility
    return min(max(min(rates) / brisk, LEAST_PACE), 1), min(max(smoothing_s, 0), MOST_LEAD_S)


def per_effort(profile: Profile) -> dict[str, float]:
    """The angular acceleration of a full effort in roll and pitch, by the factors of ArduPilot's Y6 mixer."""
    moment = (2 - profile.rotor.coaxial_loss) * profile.rotor.max_thrust_n * profile.arm_m
    return {"RLL": moment * math.sqrt(3) / 2 / profile.inertia_kgm2[0], "PIT": moment * 0.75 / profile.inertia_kgm2[1]}


def filter_delay_s(cutoff_hz: float) -> float:
    """By how much the second-order filter of `INS_GYRO_FILTER` or `INS_ACCEL_FILTER` delays slow movement."""
    return math.sqrt(2) / (math.tau * cutoff_hz) if cutoff_hz > 0 else 0.0
