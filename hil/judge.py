"""The verdict on a flight: whether it is over, how it ended and why. A judge only watches."""

import math
from collections.abc import Sequence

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
CRASH_MPS = 1.0  # a touchdown that fast is a crash
EXIT_REACH_M = 0.5
AT_REST_S = 0.3
ENDING_STATES = (State.CLEARING, State.DESCENDING, State.MOTOR_OUT, State.LANDING, State.PILOT)


class Witness:
    """What can be seen from the truth alone, with no word from the companion or the guide."""

    def __init__(self, site: Site, exits_m: Sequence[Vector]) -> None:
        self._flight_height_m, self._exits_m = site.leading.height_m, exits_m
        self.contact = self.crashed = self.passed_exit = False
        self.last_active_s = 0.0  # when the vehicle was last powered or off the floor; 0 if never

    def observe(self, rig: Rig) -> None:
        plant = rig.plant
        self.contact = plant.least_gap_m <= 0
        self.crashed = self.contact or plant.toppled or plant.touchdown_mps > CRASH_MPS
        if plant.powered or not plant.on_floor:
            self.last_active_s = rig.time_s
        if rig.took_off_s is not None and not self.passed_exit:
            position_m = rig.truth[-1].position_m
            self.passed_exit = any(self._is_at(exit_m, position_m) for exit_m in self._exits_m)

    def _is_at(self, exit_m: Vector, position_m: Vector) -> bool:
        on_its_floor = -1 < position_m[2] - exit_m[2] < self._flight_height_m + 1
        return on_its_floor and math.dist(exit_m[:2], position_m[:2]) <= EXIT_REACH_M


class Judge:
    """Adds what the guide and the companion say to what the witness sees."""

    def __init__(self, witness: Witness, guide_link: GuideLink, *, attended: bool) -> None:
        """An `attended` flight has a person at the station, who may take any time."""
        self._witness, self._guide_link, self._attended = witness, guide_link, attended
        self._guide_ending: GuideStatus | None = None

    def observe(self, rig: Rig, companion: Companion) -> Outcome | None:
        """None while the flight goes on. Raises `Refused` if the vehicle never becomes fit to fly."""
        witness, guide_link = self._witness, self._guide_link
        witness.observe(rig)
        if rig.took_off_s is not None and guide_link.status in (GuideStatus.ARRIVED, GuideStatus.NO_ROUTE):
            self._guide_ending = self._guide_ending or guide_link.status
        if witness.crashed:
            return "crashed"
        if not witness.last_active_s:
            return self._outcome_before_start(rig, companion)
        if rig.time_s - witness.last_active_s < AT_REST_S:
            limit_s = OVERDUE_S + 4 * guide_link.route_s
            late = not self._attended and rig.time_s > (rig.took_off_s or START_TIMEOUT_S) + limit_s
            return "timeout" if late else None
        if any(transition.state is State.PILOT for transition in companion.transitions):
            return "pilot"
        if self._guide_ending is GuideStatus.NO_ROUTE:
            return "no_route"
        return "evacuated" if witness.passed_exit and self._guide_ending else "landed"

    def _outcome_before_start(self, rig: Rig, companion: Companion) -> Outcome | None:
        guide_link = self._guide_link
        may_clear = self._attended and guide_link.route_s  # the operator's own block has cut the start off
        if (guide_link.refusal and not may_clear) or guide_link.status is GuideStatus.NO_ROUTE:
            return "no_route"
        if rig.time_s > START_TIMEOUT_S and not (self._attended and companion.state is not State.CHECKING):
            raise Refused(f"unfit to fly: {(companion.problems or [self.reason(rig, companion)])[0]}")
        return None

    def reason(self, rig: Rig, companion: Companion) -> str:
        """Why the flight began to end."""
        if self._guide_link.refusal:
            return str(self._guide_link.refusal)
        if self._witness.contact:
            return "contact at {:.2f},{:.2f},{:.2f}".format(*rig.plant.position_m)
        if self._guide_ending is GuideStatus.NO_ROUTE:
            return "no safe route is left"
        if not rig.companion_runs:
            return "the companion stopped"
        return next((each.reason for each in companion.transitions if each.state in ENDING_STATES), "")


def result_of(
    rig: Rig, outcome: Outcome, wall_time_s: float, reason: str = "", transitions: Sequence[Transition] = ()
) -> Result:
    plant = rig.plant
    errors = [math.dist(row.position_m, row.reference_m) for row in rig.truth if row.reference_m]
    return Result(
        outcome=outcome,
        reason=reason,
        collisions=int(plant.least_gap_m <= 0),
        min_clearance_m=max(plant.least_gap_m, 0.0) if math.isfinite(plant.least_gap_m) else None,
        tracking_rms_m=math.sqrt(sum(error**2 for error in errors) / len(errors)) if errors else 0.0,
        tracking_max_m=max(errors, default=0.0),
        touchdown_speed_mps=plant.touchdown_mps,
        flown_m=rig.flown_m,
        sim_time_s=rig.time_s,
        wall_time_s=wall_time_s,
        truth=rig.truth,
        transitions=list(transitions),
    )
