from collections.abc import Sequence
from typing import Final

from controller import Estimator, Pipeline
from firmware_bridge.mavlink._wire import Parser, Recorder, Writer
from firmware_bridge.onboard.records import Authority
from params.files import Vector
from params.profile import Profile, Rotor
from params.site import Site

class ControlLoop:
    autopilot_parser: Final[Parser]
    ground_parser: Final[Parser]
    counts: Final[list[int]]
    state_time: Final[float]
    setpoint_time: Final[float]
    ticks: Final[int]
    late_ticks: Final[int]
    refused_setpoints: Final[int]
    landing_spot_ned: Final[Vector | None]
    driving_motors: Final[bool]
    def __init__(
        self,
        profile: Profile,
        site: Site,
        estimator: Estimator,
        pipeline: Pipeline,
        to_autopilot: Writer,
        to_ground: Writer,
        recorder: Recorder | None,
    ) -> None: ...
    def wire(self, rotor: Rotor, outputs: Sequence[int]) -> None: ...
    def obey(self, authority: Authority) -> None: ...
    def set_delay(self, delay_s: float) -> None: ...
    def synchronise(self, now: float, autopilot_time: float) -> None: ...
    def read_autopilot(self, now: float, data: bytes) -> bytes: ...
    def read_ground(self, now: float, data: bytes) -> bytes: ...
    def command(self, now: float) -> None: ...
