"""How a simulated flight went, judged on the plant's truth."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from firmware_bridge.onboard.states import Transition
from params.files import Vector

Outcome = Literal["evacuated", "incomplete", "landed", "no_route", "pilot", "crashed", "timeout"]
CHATTER_US = 100.0  # outputs that shake by more swing over half of their range


class TruthRow(NamedTuple):
    time_s: float
    position_m: Vector
    rates: tuple[float, ...]  # of roll, pitch and yaw
    reference_m: Vector | None  # while the companion's reference is being flown


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str  # what the crash was, or else why the flight began to end
    collisions: int  # the first one ends the flight
    min_clearance_m: float | None  # from the hull; None where there is nothing to hit
    min_person_gap_m: float | None  # from the hull to a body, while the propellers turn
    tracking_rms_m: float
    tracking_max_m: float
    motor_chatter_us: float
    touchdown_speed_mps: float
    on_stair: bool  # it came down on one
    flown_m: float
    sim_time_s: float
    wall_time_s: float
    truth: list[TruthRow] = field(repr=False)
    people: list[dict[int, Vector]] = field(repr=False)  # who is inside and where, for each row of the truth
    position_rms_m: float | None = None  # of what the ground was told in flight; None if it was told nothing
    position_max_m: float | None = None
    transitions: list[Transition] = field(default_factory=list, repr=False)

    def figures(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, list)}

    def people_csv(self) -> str:
        rows = zip(self.truth, self.people, strict=False)
        return "t,person,x,y,z\n" + "".join(
            f"{row.time_s:.3f},{person},{x:.4f},{y:.4f},{z:.4f}\n"
            for row, inside in rows
            for person, (x, y, z) in inside.items()
        )

    def truth_csv(self) -> str:
        lines = ["t,x,y,z,reference_x,reference_y,reference_z"]
        for time_s, (x, y, z), _, reference in self.truth:
            wanted = ",".join(f"{value:.4f}" for value in reference) if reference else ",,"
            lines.append(f"{time_s:.3f},{x:.4f},{y:.4f},{z:.4f},{wanted}")
        return "\n".join(lines) + "\n"
