"""A flight as its log tells it. A log holds the vehicle's own estimates; of the truth, only a judge's verdict."""

import csv
import io
import math
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.ground.telemetry import NUMBERS, Ending, Recording, read_recording
from firmware_bridge.logs.flight_log import read_log
from firmware_bridge.onboard.states import State
from hil.vehicle.walls import floors_along
from params.guidance import GuideStatus
from planner.maps._clearance import Clearance
from planner.maps.raster import Floats
from planner.mdp.table import Plan, load_table, plan_from_bytes

FAR_M = 3.0  # clearance is measured no farther
CSV_COLUMNS = (
    *("t", "x", "y", "z", "speed_mps", "heading_deg", "clearance_m", "state", "mode", "armed", "charge", "volts"),
    *(f"motor{motor}" for motor in range(1, 7)),
    *("pose_age_s", "tracking_error_m", "link_hz", "link_ms", "late_ticks", "refused", "events"),
)


class Outcome(StrEnum):
    EVACUATED = auto()
    INCOMPLETE = auto()
    CRASHED = auto()
    TIMEOUT = auto()
    NO_ROUTE = auto()
    LANDED = auto()
    PILOT = auto()
    UNFINISHED = auto()
    NOT_FLOWN = auto()


@dataclass(frozen=True)
class PastFlight:
    name: str
    epoch_s: int
    recording: Recording
    plan: Plan | None
    verdict: tuple[str, str] | None = None  # of a simulated flight

    @property
    def is_cut_short(self) -> bool:
        return self.recording.is_cut_short

    @cached_property
    def flown_s(self) -> tuple[float, float] | None:
        """From the start of the take-off until the vehicle was disarmed, or the log ends."""
        phases = self.recording.telemetry.phases.values
        first = next((each.since_s for each in phases if each.state is State.TAKING_OFF), None)
        if first is None:
            return None
        landings = (each.since_s for each in phases if each.state is State.LANDED and each.since_s > first)
        return first, next(landings, self.recording.end_s)

    @cached_property
    def outcome(self) -> tuple[Outcome, str]:
        """How it ended, and the reason in words. A judge saw the truth, so its verdict comes first."""
        if self.verdict and self.verdict[0] in list(Outcome):
            return Outcome(self.verdict[0]), self.verdict[1]
        return self.own_outcome

    @cached_property
    def own_outcome(self) -> tuple[Outcome, str]:
        """By what the vehicle and the guide said."""
        telemetry = self.recording.telemetry
        if self.flown_s is None:
            entries = [each for each in telemetry.entries.values if each.source != "autopilot"]
            last = [each for each in entries if each.is_warning] or entries
            return Outcome.NOT_FLOWN, last[-1].text if last else ""
        phases = telemetry.phases.between(*self.flown_s)
        reason, route_end = telemetry.ending(self.flown_s[1]) or Ending("")
        if taken := next((each for each in phases if each.state is State.PILOT), None):
            return Outcome.PILOT, taken.reason
        if not phases or phases[-1].state is not State.LANDED:
            return Outcome.UNFINISHED, reason
        if route_end is None:
            return Outcome.LANDED, reason
        return Outcome.EVACUATED if route_end is GuideStatus.ARRIVED else Outcome.NO_ROUTE, reason

    @cached_property
    def times_s(self) -> Floats:
        return np.array(self.recording.telemetry.fixes.times_s)

    @cached_property
    def positions_m(self) -> Floats:
        return np.array([fix.position_m for fix in self.recording.telemetry.fixes.values]).reshape(-1, 3)

    @cached_property
    def floors(self) -> NDArray[np.int64]:
        points = self.positions_m.tolist()
        return np.array(floors_along(self.plan.building, points) if self.plan else [0] * len(points), int)

    @cached_property
    def clearances_m(self) -> Floats:
        """From the hull to the nearest wall of the map; NaN without a plan."""
        if self.plan is None:
            return np.full(len(self.times_s), np.nan)
        walls = [Clearance(floor.raster.tiling, floor.raster.free) for floor in self.plan.building.floors]
        radius_m, places = self.recording.telemetry.profile.radius_m, self.positions_m.tolist()
        rooms_m = [
            walls[floor].at(x, y, FAR_M + radius_m) for (x, y, _), floor in zip(places, self.floors, strict=True)
        ]
        return np.asarray(np.subtract(rooms_m, radius_m), float)

    def csv(self) -> str:
        """A row for each position, with the latest of everything else, and a row for each event."""
        telemetry, text = self.recording.telemetry, io.StringIO()
        # Each text begins with its source, so that no spreadsheet takes it for a formula.
        events = {
            time_s: "; ".join(f"{each.source}: {each.text}" for each in entries)
            for time_s, entries in groupby(telemetry.entries.values, lambda entry: entry.time_s)
        }
        clearances_m: dict[float, float] = dict(zip(self.times_s.tolist(), self.clearances_m.tolist(), strict=True))
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(CSV_COLUMNS)
        clearance_m = math.nan
        for time_s in sorted({*clearances_m, *events}):
            fix, heading_rad = telemetry.fixes.at(time_s), telemetry.heading_rad.at(time_s)
            phase, mode = telemetry.phases.at(time_s), telemetry.mode.at(time_s)
            clearance_m = clearances_m.get(time_s, clearance_m)
            cells = (
                time_s,
                *((*fix.position_m, fix.speed_mps) if fix else (None,) * 4),
                None if heading_rad is None else math.degrees(heading_rad),
                clearance_m,
                phase.state.label if phase else None,
                *((mode[0], int(mode[1])) if mode else (None,) * 2),
                *(telemetry.battery.at(time_s) or (None,) * 2),
                *(telemetry.motors.at(time_s) or (None,) * 6),
                *(telemetry.numbers[name].at(time_s) for name in NUMBERS),
                events.get(time_s),
            )
            writer.writerow(map(_cell, cells))
        return text.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    return f"{value:z.4f}" if math.isfinite(value) else None


def open_flight(path: Path, table: Path | None = None) -> PastFlight:
    log = read_log(path)
    plan = load_table(table) if table else plan_from_bytes(log.plan) if log.plan else None
    return PastFlight(path.name, log.epoch_s, read_recording(log), plan, log.verdict)
