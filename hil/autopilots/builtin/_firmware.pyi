from collections.abc import Mapping, Sequence

from firmware_bridge.mavlink._wire import Writer
from hil.vehicle._plant import Plant
from params.profile import Motor, Profile

class _Estimator:
    fix_age_s: float
    has_position: bool

class _Navigation:
    estimator: _Estimator
    aligned: bool

class _ScriptModel:
    age_to_report: int

class Firmware:
    navigation: _Navigation
    script: _ScriptModel
    time_s: float
    mode: int
    armed: bool
    landed: bool
    taking_off: bool
    script_landed: bool
    script_running: bool
    pilot_climb_mps: float
    def __init__(
        self, parameters: Mapping[str, float], motors: Sequence[Motor], profile: Profile, plant: Plant, outbox: Writer
    ) -> None: ...
    def stream(self, message_id: int, interval_s: float) -> bool: ...
    def set_mode(self, mode: int) -> None: ...
    def set_armed(self, armed: bool) -> None: ...
    def take_off(self, height_m: float) -> None: ...
    def advance(self, received: bytes) -> bytes: ...
