"""The verdict on a flight: whether it is over, how it ended and why. A judge only watches."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from firmware_bridge.ground.guide_link import GuideLink
from firmware_bridge.onboard.companion import Companion
from firmware_bridge.onboard.states import State, Transition
from hil.outcome import Outcome, Result
from hil.rig import Rig
from params.errors import Refused
from params.files import Vector
from params.guidance import GuideStatus
from params.site import Site

START_TIMEOUT_S = 90.0
OVERDUE_S = 300.0  # beyond four times the route's own time
SPINNING_S = 20.0  # on the floor; twice as long as ArduPilot lets a landed vehicle stay armed by default
HOP_M = 0.1  # a vehicle that bounces no higher is still on the floor
CRASH_MPS = 1.0  # a touchdown that fast is a crash
STAIR_DEG = 5.0  # ground that is steeper under the feet is a stair
EXIT_REACH_M = 0.5
AT_REST_S = 0.3
ENDING_STATES = (State.CLEARING, State.DESCENDING, State.MOTOR_OUT, State.LANDING, State.PILOT)


class People(Protocol):
    @property
    def inside(self) -> dict[int, Vector]: ...
    def gap_m(self, vehicle_m: Vector, most_m: float) -> float: ...
    def finish(self) -> None: ...


class Witness:
    """What can be seen from the truth alone, with no word from the companion or the guide."""

    def __init__(
        self, site: Site, exits_m: Sequence[Vector], exit_reach_m: float = EXIT_REACH_M, people: People | None = None
    ) -> None:
        self._flight_height_m, self._reach_m = site.leading.height_m, exit_reach_m
        self.exits_m, self.people = exits_m, people
        self.crash = ""  # what happened, once it has
        self.contact = self.passed_exit = False
        self.last_active_s = 0.0  # when the vehicle was last powered or off the floor; 0 if never
        self.spinning_s = 0.0  # how long the propellers have now turned on the floor
        self._spinning_from_s = 0.0
        self._person_gap_m = math.inf
        self._people_rows: list[dict[int, Vector]] = []

    def observe(self, rig: Rig) -> None:
        plant, position_m = rig.plant, rig.truth[-1].position_m
        powered, on_floor = plant.powered, plant.on_floor
        if self.people:
            self._people_rows.append(self.people.inside)
            if powered:
                self._person_gap_m = self.people.gap_m(position_m, self._person_gap_m)
        self.contact = plant.least_gap_m <= 0 or self._person_gap_m <= 0
        if self.contact or plant.toppled or plant.touchdown_mps > CRASH_MPS:
            self.crash = self._describe_crash(rig)
        if powered or not on_floor:
            self.last_active_s = rig.time_s
        if not (powered and (on_floor or position_m[2] - rig.space.floor_m(*position_m) < HOP_M)):
            self._spinning_from_s = rig.time_s
        self.spinning_s = rig.time_s - self._spinning_from_s
        if rig.took_off_s is not None and not self.passed_exit:
            self.passed_exit = any(self._is_at(exit_m, position_m) for exit_m in self.exits_m)

    def _is_at(self, exit_m: Vector, position_m: Vector) -> bool:
        on_its_floor = -1 < position_m[2] - exit_m[2] < self._flight_height_m + 1
        return on_its_floor and math.dist(exit_m[:2], position_m[:2]) <= self._reach_m

    def _describe_crash(self, rig: Rig) -> str:
        plant, place = rig.plant, "at {:z.2f},{:z.2f},{:z.2f}".format(*rig.plant.position_m)
        if self.contact:
            return f"contact {place} with {'a person' if self._person_gap_m <= 0 else rig.space.touched}"
        if plant.touchdown_mps > CRASH_MPS:
            return f"hit the ground {place}, at {plant.touchdown_mps:.1f} m/s"
        return f"toppled {place}"

    def result(self, rig: Rig, outcome: Outcome, reason: str, faults: str, wall_time_s: float) -> Result:
        """`faults` names those that have acted."""
        plant, position_m = rig.plant, rig.plant.position_m
        is_down = position_m[2] - rig.space.floor_m(*position_m) < rig.profile.radius_m
        if on_stair := plant.has_flown and is_down and plant.ground_slope_deg > STAIR_DEG:
            reason = "; ".join(filter(None, (reason, "it came down on a stair")))
        if faults and outcome in ("crashed", "timeout"):
            reason += f"; after {faults}"
        tracking = _rms_and_max([math.dist(row.position_m, row.reference_m) for row in rig.truth if row.reference_m])
        return Result(
            outcome=outcome,
            reason=reason,
            collisions=int(self.contact),
            min_clearance_m=_gap(plant.least_gap_m),
            min_person_gap_m=_gap(self._person_gap_m),
            tracking_rms_m=tracking[0],
            tracking_max_m=tracking[1],
            motor_chatter_us=plant.motor_chatter_us,
            touchdown_speed_mps=plant.touchdown_mps,
            on_stair=on_stair,
            flown_m=rig.flown_m,
            sim_time_s=rig.time_s,
            wall_time_s=wall_time_s,
            truth=rig.truth,
            people=self._people_rows,
        )


class Judge:
    """Adds what the guide and the companion say to what the witness sees."""

    def __init__(self, witness: Witness, guide_link: GuideLink, *, attended: bool) -> None:
        """An `attended` flight has a person at the station, who may take any time."""
        self._witness, self._guide_link, self._attended = witness, guide_link, attended
        self._fixes: dict[float, Vector] = {}  # that the ground got in flight

    def observe(self, rig: Rig, companion: Companion) -> Outcome | None:
        """None while the flight goes on. Raises `Refused` if the vehicle never becomes fit to fly."""
        witness, guide_link = self._witness, self._guide_link
        witness.observe(rig)
        if not rig.plant.on_floor:
            self._fixes.setdefault(*guide_link.fix)
        if witness.crash:
            return "crashed"
        if not witness.last_active_s:
            return self._outcome_before_start(rig, companion)
        if rig.time_s - witness.last_active_s < AT_REST_S:
            limit_s = (rig.took_off_s or START_TIMEOUT_S) + OVERDUE_S + 4 * guide_link.route_s
            late = rig.time_s > limit_s or witness.spinning_s > SPINNING_S
            return "timeout" if late and not self._attended else None
        if witness.people:
            witness.people.finish()
        if any(transition.state is State.PILOT for transition in companion.transitions):
            return "pilot"
        if guide_link.ending is GuideStatus.NO_ROUTE:
            return "no_route"
        if not (witness.passed_exit and guide_link.ending):
            return "landed"
        return "incomplete" if witness.people and witness.people.inside else "evacuated"

    def _outcome_before_start(self, rig: Rig, companion: Companion) -> Outcome | None:
        guide_link = self._guide_link
        may_clear = self._attended and guide_link.route_s  # the operator's own block has cut the start off
        if (guide_link.refusal and not may_clear) or guide_link.status is GuideStatus.NO_ROUTE:
            return "no_route"
        if rig.time_s > START_TIMEOUT_S and not (self._attended and companion.state is not State.CHECKING):
            raise Refused(f"unfit to fly: {(companion.problems or [self._why_it_ended(rig, companion)])[0]}")
        return None

    def _why_it_ended(self, rig: Rig, companion: Companion) -> str:
        witness, guide_link = self._witness, self._guide_link
        if guide_link.refusal:
            return str(guide_link.refusal)
        if GuideStatus.NO_ROUTE in (guide_link.ending, guide_link.status):
            return "no safe route is left"
        if guide_link.ending and witness.exits_m and not witness.passed_exit:
            return "the guide has arrived, but the vehicle passed no exit"
        if not rig.companion_runs:
            return "the companion stopped"
        return ending.reason if (ending := first_ending(companion.transitions)) else ""

    def _reason(self, rig: Rig, companion: Companion, outcome: Outcome) -> str:
        witness = self._witness
        if outcome == "crashed":
            return witness.crash
        if outcome == "incomplete" and witness.people:
            return f"{len(witness.people.inside)} of the followers did not get out"
        if outcome == "timeout" and witness.spinning_s > SPINNING_S:
            return f"the propellers still turn after {SPINNING_S:g} s on the floor"
        return self._why_it_ended(rig, companion) or ("the flight had not ended" if outcome == "timeout" else "")

    def result(self, rig: Rig, companion: Companion, outcome: Outcome, faults: str, wall_time_s: float) -> Result:
        seen = self._witness.result(rig, outcome, self._reason(rig, companion, outcome), faults, wall_time_s)
        rms_m, max_m = _rms_and_max(self._position_errors_m(rig)) if self._fixes else (None, None)
        return replace(seen, position_rms_m=rms_m, position_max_m=max_m, transitions=list(companion.transitions))

    def _position_errors_m(self, rig: Rig) -> list[float]:
        """Of each position that the ground got, against the truth at the instant that it was measured."""
        measured_s = np.array(list(self._fixes)) - rig.world.guide_delay_s - rig.world.autopilot_delay_s
        times_s, track_m = [row.time_s for row in rig.truth], np.array([row.position_m for row in rig.truth])
        true_m = np.column_stack([np.interp(measured_s, times_s, axis) for axis in track_m.T])
        return list(np.linalg.norm(true_m - list(self._fixes.values()), axis=1))


def first_ending(transitions: Sequence[Transition]) -> Transition | None:
    """With which the flight began to end."""
    return next((each for each in transitions if each.state in ENDING_STATES), None)


def _gap(metres: float) -> float | None:
    return max(metres, 0.0) if math.isfinite(metres) else None


def _rms_and_max(errors: Sequence[float]) -> tuple[float, float]:
    return (math.hypot(*errors) / math.sqrt(len(errors)), float(max(errors))) if errors else (0.0, 0.0)
