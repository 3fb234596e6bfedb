"""One flight of a campaign: what is kept of it, whether it failed, and whether it is counted apart."""

import math
from dataclasses import dataclass
from enum import StrEnum, auto

from firmware_bridge.onboard.states import Event
from hil.flight import Flight
from hil.judge import first_ending
from hil.outcome import CHATTER_US, Result
from params.files import Vector
from params.thresholds import LEAST_MEASURED_MARGIN

NO_FAULT = "none"
MOTOR_FAULTS = ("motor", "weak")
MOTOR_TOUCHDOWN_MPS, MOTOR_TRACKING_M = 0.6, 0.35
UNSEEN_TURN_DEG = 3.0  # six times the usual noise on a heading; a larger turn shows against the gyro


class Apart(StrEnum):
    """What the vehicle, as it is equipped, cannot be expected to get right. Such a flight can still fail."""

    UNSEEN = auto()
    STAIR = auto()
    THRUST = auto()


@dataclass(frozen=True)
class Flown:
    """A row of the ledger. Those of 0.1.0 lack the fields that have a default."""

    number: int
    seed: int
    output: str
    kind: str
    fault: str  # as for `sim`; a space parts a pair
    world: dict[str, float]  # where it differs from the campaign's
    outcome: str
    reason: str
    place: str  # of a crash: "doorway" or "open"
    end_m: Vector
    min_clearance_m: float
    off_route_m: float  # the farthest from the planned route, down to the floor; a landing spot counts too
    tracking_max_m: float
    touchdown_speed_mps: float
    size: float | None = None  # of the first fault
    struck_aloft: bool = True  # the first fault did
    apart: str = ""
    motor_margin: float | None = None  # as measured before any motor's fault
    motor_chatter_us: float = 0.0
    position_max_m: float | None = None

    @property
    def contact(self) -> bool:
        return self.outcome == "crashed" and self.min_clearance_m <= 0

    @property
    def false_alarm(self) -> bool:
        return self.kind == NO_FAULT and self.outcome not in ("evacuated", "crashed")

    @property
    def broke(self) -> str:
        """The limit that it broke, if any."""
        faults = self.fault.split()
        if self.outcome in ("crashed", "timeout", "unfit"):
            return (
                f"crashed in {'a doorway' if self.place == 'doorway' else 'the open'}" if self.place else self.outcome
            )
        if self.false_alarm:
            return "a false alarm"
        if not faults and self.motor_chatter_us > CHATTER_US:
            return f"chatter of {self.motor_chatter_us:.0f} us, over {CHATTER_US:g}"
        if any(fault.startswith(MOTOR_FAULTS) for fault in faults):
            if self.touchdown_speed_mps >= MOTOR_TOUCHDOWN_MPS:
                return f"touchdown at {self.touchdown_speed_mps:.2f} m/s, not under {MOTOR_TOUCHDOWN_MPS:g}"
            if self.tracking_max_m > MOTOR_TRACKING_M:
                return f"{self.tracking_max_m:.2f} m from the reference, over {MOTOR_TRACKING_M:g}"
        # The outcome `pilot` is the companion's word, which a second fault may silence.
        is_ignored = self.kind == "pilot" and len(faults) == 1 and self.struck_aloft and self.outcome != "pilot"
        return "the pilot did not get control" if is_ignored else ""

    @property
    def failed(self) -> bool:
        return bool(self.broke)


class FlightWatch:
    """Notes how things stood when the faults struck."""

    def __init__(self) -> None:
        self.motor_margin, self.struck_aloft = math.nan, False
        self._struck, self._lost_motor = 0, False

    def look(self, flight: Flight) -> None:
        if len(flight.struck) > self._struck:
            self.struck_aloft |= not self._struck and not flight.plant.on_floor
            self._lost_motor = any(fault.kind.startswith(MOTOR_FAULTS) for fault in flight.struck)
            self._struck = len(flight.struck)
        if not self._lost_motor:
            self.motor_margin = flight.companion.motor_margin

    def apart(self, flight: Flight, result: Result) -> str:
        if self._lost_motor and self.motor_margin < LEAST_MEASURED_MARGIN:
            return Apart.THRUST
        if result.collisions:
            ending = first_ending(result.transitions)
            noticed = ending and ending.event is not Event.LAND_ASKED
            return Apart.UNSEEN if _is_misled(flight) and not noticed else ""
        return Apart.STAIR if result.on_stair else ""


def _is_misled(flight: Flight) -> bool:
    """Whether the pose source is off in a way that agrees with the IMU."""
    return any(fault.kind == "pose-correction" and fault not in flight.struck for fault in flight.setup.faults) or any(
        fault.kind == "pose-drift" or (fault.kind == "pose-turn" and (fault.size or math.inf) < UNSEEN_TURN_DEG)
        for fault in flight.struck
    )
