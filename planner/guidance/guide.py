"""The guide: turns a Q-table into smooth setpoints, and finds another way when the building changes."""

import math
import weakref
from collections.abc import Hashable

import numpy as np

from params.errors import Refused
from params.files import Vector
from params.guidance import GUIDE_PERIOD_S, Block, BlockKind, Guidance, GuideStatus
from params.profile import Profile
from params.site import Site
from planner.guidance._smooth import SPACING_M
from planner.guidance.course import LEAST_SPARE_M, Course, CoursePlanner, Start
from planner.guidance.map_edits import MapEdits
from planner.guidance.states import TRANSITIONS, GuideEvent, GuideState
from planner.maps.building import FLOOR_TOLERANCE_M, Exit
from planner.maps.raster import Floats, rectangle
from planner.mdp.repair import Replanner
from planner.mdp.table import TAKE_OFF_MARGIN_M, Table

STILL: Vector = (0.0, 0.0, 0.0)
HEADROOM_M = 0.15
STATE_AGE_S = 0.025
ON_THE_SPOT_M = 0.12
STRAYED_M = 0.55  # from the reference; beyond it the route is planned again from where the vehicle is
SETTLED_MPS = 0.25
SETTLE_S = 2.0  # the longest wait for a vehicle to come to rest
SHORT_OF_BLOCK_M = 0.4
MAX_WAIT_S = 30.0  # for followers, who may have left by themselves; the battery will not wait
WAITING_PLACE_M = 8.0  # how far it flies on to wait clear of a door or stair
HORIZON_M = 100.0  # in flight a course is laid this far, and laid again half way
URGENT_BACKUPS = 600_000  # in one step, while the route ahead is in doubt
BACKGROUND_BACKUPS = 200_000
# For velocity alone: the gain on the position error, its cap, and how late the vehicle follows a velocity.
RETURN_GAIN = 1.5
RETURN_MPS = 0.4
LAG_S = {"motors": 0.12, "attitude": 0.12, "velocity": 0.3}


class TableGuide:
    """Implements `Guide` and `MapGuide`. It never changes the table, which many guides may share."""

    def __init__(self, table: Table, profile: Profile, site: Site, *, velocity_only: bool = False) -> None:
        self.table, self.profile, self.site, self.velocity_only = table, profile, site, velocity_only
        self.building, self.replanner = table.building, Replanner(table)
        guide = weakref.proxy(self)  # a cycle would keep a repaired copy of the table until the next collection
        self.edits = MapEdits(self.replanner, lambda: guide._on_map_change())
        self.reason = ""  # why no route is left
        self._course_planner = CoursePlanner(self.replanner, profile, site)
        self._course: Course | None = None
        self._reset()

    def _reset(self) -> None:
        self.state = GuideState.SETTLING
        self._result: GuideStatus | None = None  # from the end of the course on
        self._passed_exit = False
        self._time_s, self._settling_s = -math.inf, 0.0
        self._waited_s: float | None = None  # for the followers; None while they keep up
        self._safe_point = math.inf  # as far as the track may still be flown
        self._stop_point: float | None = None  # where it is pausing

    def _handle(self, event: GuideEvent) -> None:
        self.state = TRANSITIONS[self.state].get(event, self.state)

    def prepare(self, start_m: Vector) -> float:
        building, radius_m, (x, y, _) = self.building, self.profile.radius_m, start_m
        if self.table.options.radius_m < radius_m:
            raise Refused(f"the table was made for a radius of {self.table.options.radius_m:g} m, not {radius_m:g} m")
        if self.site.leading.height_m + self.profile.height_m + HEADROOM_M > building.door_height_m:
            raise Refused(
                f"at the site's height_m the vehicle does not pass under doors of {building.door_height_m:g} m"
            )
        self._reset()
        self.replanner.repair()
        floor = building.floor_at(start_m)
        room_m = self.replanner.grid.walls[floor].at(x, y, radius_m + TAKE_OFF_MARGIN_M)
        self.replanner.route(x, y, floor)
        if room_m < radius_m + TAKE_OFF_MARGIN_M:
            needed = f"a take-off needs {radius_m + TAKE_OFF_MARGIN_M:.2f} m"
            raise Refused(f"the start at {x:.2f},{y:.2f} is {room_m:.2f} m from a wall, and {needed}")
        surface_m = float(building.surface_m(np.array([(x, y)]), floor)[0])
        if surface_m != building.floors[floor].height_m:
            raise Refused(f"the start at {x:.2f},{y:.2f} is on a stair, where the vehicle cannot stand")
        if abs(start_m[2] - surface_m) > FLOOR_TOLERANCE_M:
            raise Refused(f"the vehicle rests at a height of {start_m[2]:.2f} m, and the floor is at {surface_m:g} m")
        self._course = self._course_planner.to_exit(Start.at((x, y, surface_m + self.site.leading.height_m), floor))
        return self._course.track.seconds

    def step(self, time_s: float, position_m: Vector, velocity_mps: Vector, following: bool) -> Guidance:
        if self._course is None:
            raise RuntimeError("prepare must come before step")
        seconds, self._time_s = min(max(time_s - self._time_s, 0.0), 4 * GUIDE_PERIOD_S), time_s
        (x, y, z), (vx, vy, vz) = position_m, velocity_mps
        vehicle = x + vx * STATE_AGE_S, y + vy * STATE_AGE_S, z + vz * STATE_AGE_S
        if not following or not math.isfinite(sum(vehicle)):
            self._handle(GuideEvent.NOT_FOLLOWING)
            self._settling_s = 0.0
            self.replanner.repair(BACKGROUND_BACKUPS)
            landing_spot_m = self._landing_spot_when_halted(vehicle)
            return Guidance(self._result or GuideStatus.WAITING, STILL, landing_spot_m=landing_spot_m)

        runs_out = self._course.beyond_m is not None and self._course.track.progress * SPACING_M > HORIZON_M / 2
        if self.state is GuideState.TRACKING and runs_out:
            self._handle(GuideEvent.COURSE_OUTDATED)
        match self.state:
            case GuideState.SETTLING | GuideState.SETTLING_TO_REPLAN:
                if not self._start_from_rest(seconds, vehicle, math.hypot(vx, vy, vz)):
                    return Guidance(GuideStatus.WAITING, STILL)
            case GuideState.REPLANNING:
                self._replan()
            case GuideState.TRACKING | GuideState.HOVERING:
                self.replanner.repair(BACKGROUND_BACKUPS)
            case GuideState.FINISHED:
                assert self._result
                return Guidance(self._result, STILL)
        return self._advance(seconds, vehicle, math.hypot(vx, vy))

    def _advance(self, seconds: float, vehicle: Vector, ground_speed_mps: float) -> Guidance:
        """Moves the reference along the course."""
        assert self._course
        course, track = self._course, self._course.track
        self._passed_exit |= course.exit_point <= track.progress
        pausing = self.state is GuideState.REPLANNING or self._waits_for_followers(seconds)
        self._set_goal(pausing)
        position, velocity, acceleration = track.advance(seconds, *vehicle)
        if track.error_m > STRAYED_M:
            self._handle(GuideEvent.STRAYED)
            self._settling_s = 0.0
        elif self.state is GuideState.TRACKING and track.at_rest and not pausing:
            self._settling_s += seconds
            if self._settling_s > SETTLE_S or (track.error_m < ON_THE_SPOT_M and ground_speed_mps < 0.1):
                self._handle(GuideEvent.END_REACHED)
                self._result = GuideStatus.ARRIVED if self._passed_exit else GuideStatus.NO_ROUTE
        leading = not pausing and (self._passed_exit or course.exit is not None)
        status = self._result or (GuideStatus.LEADING if leading else GuideStatus.WAITING)
        if self.velocity_only:
            velocity = self._steer(position, velocity, acceleration, vehicle)
            return Guidance(status, velocity, landing_spot_m=track.landing_spot_m())
        return Guidance(status, velocity, position, acceleration, track.landing_spot_m())

    def _landing_spot_when_halted(self, vehicle: Vector) -> Vector | None:
        """For a landing that the battery or the operator asks for. A guide that has ended is already there."""
        assert self._course
        if self._result or not self._course.track.progress or not math.isfinite(sum(vehicle)):
            return None
        return self._course.track.landing_spot_from_m(*vehicle[:2], self._floor_under(vehicle))

    def _floor_under(self, vehicle: Vector) -> int:
        """The course's, if it can be. Over a half-landing, the height alone would say the floor above."""
        assert self._course
        building, track, (x, y, z) = self.building, self._course.track, vehicle
        floor = int(track.floors[int(track.progress)])
        above_m = z - building.surface_m(np.array([(x, y)]), floor)[0]
        is_over_it = 0 < above_m < building.ceiling_m and building.floors[floor].raster.is_free(x, y)
        return floor if is_over_it else building.floor_at(vehicle)

    def _steer(self, position: Vector, velocity: Vector, acceleration: Vector, vehicle: Vector) -> Vector:
        gain = min(RETURN_GAIN, RETURN_MPS / (math.dist(position, vehicle) + 1e-9))
        lag_s = LAG_S[self.site.output]
        return (
            velocity[0] + lag_s * acceleration[0] + gain * (position[0] - vehicle[0]),
            velocity[1] + lag_s * acceleration[1] + gain * (position[1] - vehicle[1]),
            velocity[2] + lag_s * acceleration[2] + gain * (position[2] - vehicle[2]),
        )

    def _start_from_rest(self, seconds: float, vehicle: Vector, speed_mps: float) -> bool:
        """Once the vehicle is at rest, starts the reference from rest where it is. Returns whether it has."""
        assert self._course
        self._settling_s += seconds
        if speed_mps > SETTLED_MPS and self._settling_s < SETTLE_S:
            return False
        track = self._course.track
        outdated = self.state is GuideState.SETTLING_TO_REPLAN
        if outdated or track.progress > 0 or math.dist(track.points_m[0], vehicle) > ON_THE_SPOT_M:
            start = Start.at(vehicle, self._floor_under(vehicle))
            if not self.replanner.repair(URGENT_BACKUPS, start.place):
                return False
            self._lay_course(start)
        self._handle(GuideEvent.COURSE_READY)
        self._settling_s = 0.0
        return True

    def _replan(self) -> None:
        """Repairs a slice of the table, and as soon as it can, joins a new course onto the one being flown."""
        assert self._course
        course, track = self._course, self._course.track
        if track.speed < 0.005:
            first = last = round(track.progress)
        else:
            first, last = max(int(track.progress) - 2, 0), track.easy_stop
        exit_is_open = course.exit and course.exit.name not in self.replanner.closed_exits
        if exit_is_open and course.exit_point <= last and self._safe_point == math.inf:
            self._handle(GuideEvent.COURSE_READY)  # as good as out, and nothing in the way
            return
        safe = max(first, int(min(last, self._safe_point)))
        start = Start(track.points_m[first : safe + 1].copy(), track.floors[first : safe + 1].astype(float))
        if first == last:
            start.points_m[0] = track.advance(0, *track.points_m[first])[0]
        if not self.replanner.repair(URGENT_BACKUPS, start.place) or safe < last:  # too near to turn: stop first
            return
        new = self._lay_course(start).track
        if first < last:
            new.progress, new.speed, new.acceleration = track.progress - first, track.speed, track.acceleration
        self._handle(GuideEvent.COURSE_READY)

    def _lay_course(self, start: Start) -> Course:
        assert self._course
        trail_m = self._course.track.points_m[: int(self._course.track.progress) + 1, :2]
        if self._passed_exit:
            self._course = self._course_planner.to_landing(start, trail_m)
        else:
            try:
                self._course, self.reason = self._course_planner.to_exit(start, trail_m, HORIZON_M), ""
            except Refused as refusal:
                self._course, self.reason = self._course_planner.to_landing(start, trail_m), str(refusal)
        self._safe_point, self._stop_point, self._settling_s = math.inf, None, 0.0
        return self._course

    def _waits_for_followers(self, seconds: float) -> bool:
        assert self._course
        if self._waited_s is None or self._passed_exit or self._course.exit is None:
            return False
        self._waited_s += seconds
        return self._waited_s < MAX_WAIT_S

    def _set_goal(self, pausing: bool) -> None:
        assert self._course
        track = self._course.track
        if not pausing:
            self._stop_point = None
        elif self._stop_point is None:
            self._stop_point = stop = track.easy_stop
            if self.state is not GuideState.REPLANNING:  # followers may take a while, so wait where they can get by
                self._stop_point = track.first_out_of_the_way(stop, stop + round(WAITING_PLACE_M / SPACING_M))
        end = len(track.floors) - 1 if self._stop_point is None else self._stop_point
        track.goal = min(end, self._safe_point)

    def _on_map_change(self) -> None:
        if self._course is None or self._result:
            return
        self._handle(GuideEvent.COURSE_OUTDATED)
        self._stop_point = None
        obstructed = self._course.track.first_obstructed(self.replanner.grid.walls, LEAST_SPARE_M + 0.02)
        self._safe_point = math.inf if obstructed is None else obstructed - SHORT_OF_BLOCK_M / SPACING_M

    def block(self, key: Hashable, x0: float, y0: float, x1: float, y1: float, z: float | None = None) -> None:
        """Closes a rectangle, on the floor at height `z`. Without `z` it is the floor that the vehicle is on."""
        if z is None and self._course:
            floor = int(self._course.track.floors[int(self._course.track.progress)])
        else:
            floor = self.building.floor_at((x0, y0) if z is None else ((x0 + x1) / 2, (y0 + y1) / 2, z))
        self.edits.mark(key, BlockKind.BLOCKED, floor, rectangle(x0, y0, x1, y1))

    def close(self, name: str) -> None:
        """Closes an exit, door, room or stair. Raises BadInput for a name that the building lacks."""
        self.edits.close(name)

    def risk(self, key: Hashable, floor: int, outline_m: Floats, seconds_per_m: float) -> None:
        """Makes each metre flown inside an outline count as so many more seconds. Risks that overlap add up."""
        kind = BlockKind.RISK if seconds_per_m < math.inf else BlockKind.BLOCKED
        self.edits.mark(key, kind, floor, outline_m, seconds_per_m)

    def clear(self, key_or_name: Hashable) -> bool:
        """Undoes `block`, `close` or `risk`. Returns whether there was anything to undo."""
        return self.edits.clear(key_or_name)

    def followers_behind(self, behind: bool) -> None:
        self._waited_s = (self._waited_s or 0.0) if behind else None

    @property
    def blocks(self) -> list[Block]:
        return self.edits.blocks

    @property
    def exit(self) -> Exit | None:
        """The exit that it is leading to."""
        return self._course.exit if self._course else None

    def route_ahead(self) -> Floats:
        """Rows of x, y and z, about 0.1 m apart, from the reference to the place to land."""
        if self._course is None:
            return np.empty((0, 3))
        track, beyond_m = self._course.track, self._course.beyond_m
        if self._safe_point < math.inf:
            return track.points_m[int(track.progress) : max(int(self._safe_point), 0) + 1].copy()
        return np.vstack([track.points_m[int(track.progress) :], *([] if beyond_m is None else [beyond_m])])
