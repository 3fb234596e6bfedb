"""How a simulated flight went, judged on the plant's truth."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from firmware_bridge.onboard.states import Transition
from params.files import Vector

Outcome = Literal["evacuated", "landed", "no_route", "pilot", "crashed", "timeout"]


class TruthRow(NamedTuple):
    time_s: float
    position_m: Vector
    rates: tuple[float, ...]  # of roll, pitch and yaw
    reference_m: Vector | None  # while the companion's reference is being flown


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str  # why the flight began to end
    collisions: int  # the first one ends the flight
    min_clearance_m: float | None  # from the hull; None where there is nothing to hit
    tracking_rms_m: float
    tracking_max_m: float
    touchdown_speed_mps: float
    flown_m: float
    sim_time_s: float
    wall_time_s: float
    truth: list[TruthRow] = field(repr=False)
    transitions: list[Transition] = field(repr=False)

    def figures(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, list)}

    def truth_csv(self) -> str:
        lines = ["t,x,y,z,reference_x,reference_y,reference_z"]
        for time_s, (x, y, z), _, reference in self.truth:
            wanted = ",".join(f"{value:.4f}" for value in reference) if reference else ",,"
            lines.append(f"{time_s:.3f},{x:.4f},{y:.4f},{z:.4f},{wanted}")
        return "\n".join(lines) + "\n"
