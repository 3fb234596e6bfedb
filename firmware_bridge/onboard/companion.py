"""The companion computer as a pure core: time and bytes in, bytes out. Simulation, replay and flight all run it.

sensors -> navigator -> snapshot -> monitors -> events -> supervisor -> authority -> control pipeline -> bytes
"""

import math
from collections.abc import Iterable, Iterator, Sequence

from controller import Controller, Estimator, Pipeline, Shaper
from firmware_bridge.frames import to_building, to_ned
from firmware_bridge.logs.flight_log import Channel, FlightLog, Note
from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import (
    AUTOPILOT,
    COMPANION,
    CONTROL_PERIOD_S,
    Address,
    Message,
    Outbox,
    Parser,
    decode,
    is_for,
    mavlink,
)
from firmware_bridge.mavlink.requests import Requests
from firmware_bridge.onboard._loop import ControlLoop
from firmware_bridge.onboard.commander import Commander
from firmware_bridge.onboard.link_monitor import LinkMonitor, RoundTrip
from firmware_bridge.onboard.monitors import Monitors, battery_problem
from firmware_bridge.onboard.pose_feed import PoseFeed
from firmware_bridge.onboard.preflight import LATE_SCRIPT, Preflight
from firmware_bridge.onboard.reasons import Cause, Reason
from firmware_bridge.onboard.records import Snapshot
from firmware_bridge.onboard.reporter import Reporter
from firmware_bridge.onboard.routing import COMMAND_MESSAGES, Thinner, message_ids, passes_up
from firmware_bridge.onboard.states import ASKED, IN_CHARGE, ON_GROUND, Event, Events, State, Transition, answers
from firmware_bridge.onboard.supervisor import Supervisor
from params import thresholds
from params.ardupilot.rules import DEFAULTS
from params.ardupilot.vehicle import as_calibrated, attitude_slowness, motor_outputs
from params.files import Vector
from params.pose import Pose
from params.profile import Profile
from params.site import Site

POLL_S = 0.05
SENSING_DELAY_S = 0.003  # the gyro's filter, which no round trip shows
GUIDE_PING_S = 0.5
TURN_ARM_M = 3.0  # a turn of the frame counts as what it moves a point this far away

_READ_FROM_AUTOPILOT = message_ids(
    *("HEARTBEAT", "SYS_STATUS", "EXTENDED_SYS_STATE", "EKF_STATUS_REPORT", "GPS_GLOBAL_ORIGIN"),
    *("STATUSTEXT", "NAMED_VALUE_FLOAT", "COMMAND_ACK", "PARAM_VALUE", "TIMESYNC"),
)


class Companion:
    """Call `step` whenever anything arrives, and at `next_poll_s` at the latest. The clock starts near zero."""

    def __init__(
        self, profile: Profile, site: Site, log: FlightLog | None = None, controller: Controller | None = None
    ) -> None:
        self._profile, self._site, self._log = profile, site, log
        recorder = log.recorder if log else None
        self._up = Outbox(*COMPANION, recorder, Channel.SENT)
        self._down = Outbox(*COMPANION, recorder, Channel.SENT)
        self._parser, self._thinner, self._requests = Parser(), Thinner(), Requests(self._up)

        estimator = Estimator(profile, site.pose, CONTROL_PERIOD_S)
        self.navigator, self._detector = estimator.navigator, estimator.detector
        self.feed = None if site.pose.source == "autopilot" else PoseFeed(site.pose, self.navigator, self._up)
        self._set_filters = estimator.set_filters
        self._monitors, self._supervisor = Monitors(profile, site), Supervisor(profile, site)
        (south, west, bottom), (north, east, top) = to_ned(site.box.low_m), to_ned(site.box.high_m)
        shaper = Shaper(profile.limits, (south, west, top), (north, east, bottom))
        self.pipeline = Pipeline(profile, estimator, shaper, controller or Controller(profile), CONTROL_PERIOD_S)
        self.loop = ControlLoop(profile, site, estimator, self.pipeline, self._up, self._down, recorder)
        self._commander = Commander(self._requests)
        self._guide_round_trip = RoundTrip(self._down, GUIDE_PING_S)
        self._reporter = Reporter(self._up, self._down, self.loop, self.navigator, profile.thrust_warning)

        self._events: Events = {}  # those that no monitor can see: commands, checks, a reboot
        self._notes: list[tuple[Note, str]] = []  # from the process itself; the next step logs them and acts on them
        self._own_position_s = 0.0
        self._grounded_before = ""
        self._calibrated_with: object = None
        self.next_poll_s = 0.0
        self.problems = ["starting"]  # why it is not ready
        self._meet_autopilot()

    def _meet_autopilot(self) -> None:
        self.status, self.link = AutopilotStatus(), LinkMonitor(self._up)
        self.preflight = Preflight(self._profile, self._site, self._up, self._requests, self.status, self.link)
        self.navigator.forget_position()
        if self.feed:
            self.feed.forget_clock()

    @property
    def state(self) -> State:
        return self._supervisor.state

    @property
    def transitions(self) -> Sequence[Transition]:
        return self._supervisor.transitions

    @property
    def grounded(self) -> str:
        """Why it will not fly again. Hand it to the next companion of the same process with `ground`."""
        relocalised = Cause(Reason.POSE_RELOCALISED) if self.feed and self.feed.relocalised else ""
        return str(self._grounded_before or self._supervisor.grounded or relocalised)

    @property
    def motor_margin(self) -> float:
        """One rotor's thrust over what its arm lifts, as last measured in this flight; NaN before."""
        return self._reporter.motor_margin

    def reference_m(self, after_s: float) -> Vector:
        """Where the vehicle should be in the building, so long after the instant of the last state."""
        return to_building(self.navigator.to_building(self.pipeline.reference_ned(after_s)))

    def ground(self, reason: str) -> None:
        self._notes.append((Note.GROUNDED, reason))

    def leave_motors_alone(self) -> None:
        self._notes.append((Note.NO_MOTORS, ""))

    def land(self, reason: str) -> None:
        """Asks for a landing from inside the process, as Ctrl-C does."""
        self._notes.append((Note.LAND, reason))

    def guide_is_fresh(self, now_s: float) -> bool:
        return now_s - self.loop.setpoint_time <= self._site.links.setpoint_timeout_s

    def step(
        self, now_s: float, from_autopilot: bytes = b"", from_ground: bytes = b"", poses: Iterable[Pose] = ()
    ) -> tuple[bytes, bytes]:
        """Returns the bytes for the autopilot and those for the ground."""
        now_s = round(now_s * 250_000) * 4 / 1e6  # as the log stores it, so that a replay computes the same
        for snapshot in self._work(now_s, from_autopilot, from_ground, poses):
            self._supervise(snapshot)
        return self._up.take(), self._down.take()

    def _work(
        self, now_s: float, from_autopilot: bytes, from_ground: bytes, poses: Iterable[Pose]
    ) -> Iterator[Snapshot]:
        """One step. Wherever the supervisor must decide before the rest may happen, it pauses with a snapshot."""
        loop, log = self.loop, self._log
        if log:
            log.set_time(now_s)
        if from_autopilot and (others := loop.read_autopilot(now_s, from_autopilot)):
            yield from self._read_autopilot(now_s, others)
        if from_ground and (others := loop.read_ground(now_s, from_ground)):
            yield from self._read_ground(now_s, others)
        while self._notes:
            self._read_note(*self._notes.pop(0))
        if self._events:
            yield self._snapshot(now_s)
        loop.command(now_s)
        for pose in poses:
            self._read_pose(now_s, pose)
        if now_s >= self.next_poll_s:
            self._poll(now_s)
            yield (snapshot := self._snapshot(now_s))
            self._reporter.report(snapshot, self._supervisor.state, self.link, self.feed.refused if self.feed else 0)
            if log:
                log.flush()

    def _snapshot(self, now_s: float) -> Snapshot:
        loop, pipeline, detector = self.loop, self.pipeline, self._detector
        navigator = self.navigator
        return Snapshot(
            now_s,
            self.status,
            now_s - loop.state_time,
            now_s - loop.setpoint_time,
            *self._pose_health(now_s),
            self._pose_step(),
            navigator.pending_m + TURN_ARM_M * navigator.pending_rad,
            navigator.position_ned,
            navigator.velocity_ned[2],
            navigator.height_m,
            pipeline.reference_ned(),
            pipeline.reference_speed_mps,
            pipeline.error_m,
            detector.lost_motor,
            detector.holds_a_motor,
            detector.lopsided,
            detector.oscillating,
            detector.motor_margin,
            detector.touched_down,
            detector.unloaded_s,
            self.feed is not None and self.feed.stayed_on_floor(now_s),
            detector.resting_s > 0 and navigator.tilt_deg > thresholds.SLOPE_DEG,
            loop.landing_spot_ned,
            self._commander.failed,
        )

    def _supervise(self, now: Snapshot) -> None:
        supervisor, events, self._events = self._supervisor, self._events, {}
        for transition in supervisor.step(now, events | self._monitors.check(now, supervisor.state)):
            self._reporter.announce(transition)
        self.loop.obey(supervisor.authority)
        if self._commander.obey(supervisor.authority.request):
            self.status.forget_objection()
        # A companion that cannot hear the autopilot cannot see a pilot take over, so it asks for nothing.
        if not self.status.armed or min(now.state_age_s, now.time_s - self.link.prompt_s) < thresholds.DEAF_S:
            self._requests.poll(now.time_s)

    def _read_note(self, kind: Note, text: str) -> None:
        if kind is Note.LAND:
            self._events[Event.LAND_ASKED] = Cause(Reason.QUOTED, text)
        elif kind is Note.NO_MOTORS:
            self._supervisor.may_drive = False
        else:
            self._grounded_before = text
        if self._log:
            self._log.note(kind, text.encode())

    def _read_pose(self, now_s: float, pose: Pose) -> None:
        if self._log:
            self._log.note_pose(pose)
        if self.feed:
            state_instant_s = self.loop.state_time - (self.pipeline.delay_s - SENSING_DELAY_S) / 2
            airborne, piloted = self._supervisor.authority.airborne, self._supervisor.state is State.PILOT
            self.feed.offer(now_s, pose, state_instant_s, self.status, airborne, piloted)

    def _pose_health(self, now_s: float) -> tuple[float, Cause | None]:
        """How old the last good position is, and why it is not fit to fly on."""
        if feed := self.feed:
            age_s = now_s - feed.accepted_s
            return age_s, feed.problem if age_s > thresholds.POSE_GAP_S or self.navigator.contradicted else None
        if self.status.has_position and self.status.is_aided:
            self._own_position_s = now_s
        age_s = now_s - self._own_position_s
        return age_s, Cause(Reason.OWN_POSITION_LOST) if age_s > thresholds.POSE_GAP_S else None

    def _pose_step(self) -> Cause | None:
        if self.navigator.step_rad:
            return Cause(Reason.POSE_TURNED, math.degrees(self.navigator.step_rad))
        if self.navigator.step_m:
            return Cause(Reason.POSE_JUMPED, self.navigator.step_m)
        return Cause(Reason.POSE_AGAINST_IMU) if self.navigator.distrusted else None

    def _read_autopilot(self, now_s: float, frames: bytes) -> Iterator[Snapshot]:
        for message_id, system, component, frame in self._parser.frames(frames):
            status = self.status
            if self._thinner.passes_down(now_s, message_id, armed=status.armed):
                self._down.forward(frame)
            if message_id not in _READ_FROM_AUTOPILOT or (system, component) != AUTOPILOT:
                continue
            message = decode(frame)
            if message_id == mavlink.MAVLINK_MSG_ID_TIMESYNC:
                self._read_echo(now_s, message)
            elif message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
                self._requests.acknowledge(message, COMPANION)
            elif message_id == mavlink.MAVLINK_MSG_ID_PARAM_VALUE:
                self._read_parameter(message)
            else:
                before = status.mode, status.armed
                status.update(now_s, message)
                if before != (status.mode, status.armed):
                    yield self._snapshot(now_s)  # at once, in case the mode comes back within the same bytes

    def _read_parameter(self, message: Message) -> None:
        self.preflight.parameters.take(message)
        values = self.preflight.parameters.values
        self.navigator.set_trim(values.get("AHRS_TRIM_X", 0), values.get("AHRS_TRIM_Y", 0))
        self._set_filters(*(values.get(name, DEFAULTS[name]) for name in ("INS_GYRO_FILTER", "INS_ACCEL_FILTER")))

    def _read_echo(self, now_s: float, echo: Message) -> None:
        before_s = self.link.autopilot_time_s
        if self.link.take_echo(now_s, echo):
            # A prompt echo proves that nothing is queued, so any lateness by now was the two clocks drifting.
            self.loop.synchronise(now_s, self.link.autopilot_time_s)
        if self.link.autopilot_time_s < before_s - thresholds.NEW_CLOCK_S:
            self._events[Event.REBOOTED] = Cause(Reason.REBOOTED)
            self._meet_autopilot()
        if self.feed and self.link.autopilot_time_s > before_s:
            self.feed.learn_clock(self.link.autopilot_time_s - now_s)
        self.loop.set_delay(min(self.link.round_trip_s, thresholds.LONGEST_ROUND_TRIP_S) + SENSING_DELAY_S)

    def _read_ground(self, now_s: float, frames: bytes) -> Iterator[Snapshot]:
        links = self._site.links
        for message_id, system, component, frame in self._parser.frames(frames):
            sender = system, component
            if message_id in COMMAND_MESSAGES and is_for(command := decode(frame), COMPANION):
                yield from self._read_command(now_s, sender, command)
            elif sender == links.guide_id and message_id == mavlink.MAVLINK_MSG_ID_TIMESYNC:
                self._guide_round_trip.take_echo(now_s, decode(frame))
            elif sender not in (links.guide_id, links.station_id) and passes_up(decode(frame), armed=self.status.armed):
                self._up.forward(frame)

    def _read_command(self, now_s: float, sender: Address, command: Message) -> Iterator[Snapshot]:
        event = {
            mavlink.MAV_CMD_MISSION_START: Event.START_ASKED,
            mavlink.MAV_CMD_DO_PAUSE_CONTINUE: Event.RESUME_ASKED if command.param1 == 1 else Event.HOLD_ASKED,
            mavlink.MAV_CMD_NAV_LAND: Event.LAND_ASKED,
        }.get(command.command)
        by_station = sender == self._site.links.station_id
        if event is None:
            result = mavlink.MAV_RESULT_UNSUPPORTED
        elif not by_station and (sender, event) != (self._site.links.guide_id, Event.LAND_ASKED):
            result = mavlink.MAV_RESULT_DENIED
        elif event is Event.START_ASKED and self.state in ON_GROUND and (problem := self._start_problem(now_s)):
            self._down.text(f"cannot start: {problem}", mavlink.MAV_SEVERITY_WARNING)
            result = mavlink.MAV_RESULT_TEMPORARILY_REJECTED
        else:
            if answers(self.state, event):
                self._events[event] = Cause(Reason.STATION_ASKED if by_station else Reason.GUIDE_ASKED)
                yield self._snapshot(now_s)
            result = mavlink.MAV_RESULT_ACCEPTED if self.state in ASKED[event] else mavlink.MAV_RESULT_FAILED
        self._down.acknowledge(command, result)

    def _poll(self, now_s: float) -> None:
        self.next_poll_s, state = now_s + POLL_S - 1e-3, self._supervisor.state
        self.link.poll(now_s, self.loop)
        self._guide_round_trip.poll(now_s)
        if state in IN_CHARGE:
            self.preflight.poll(now_s)
            if self.link.is_slow:
                self._reporter.remind(now_s, self.link.problem(now_s), mavlink.MAV_SEVERITY_WARNING)
            elif (
                self._site.output == "motors"
                and self._supervisor.authority.commanding
                and self.status.script_is_late(now_s)
            ):
                self._reporter.remind(now_s, LATE_SCRIPT, mavlink.MAV_SEVERITY_WARNING)
        elif state in ON_GROUND:
            self.preflight.poll(now_s)
            self._calibrate()
            if state is not State.LANDED:
                self._check_fitness(now_s)

    def _calibrate(self) -> None:
        """Takes the vehicle's own values each time that they have been read and judged anew."""
        parameters = self.preflight.parameters
        if parameters.findings is not None and parameters.findings is not self._calibrated_with:
            self._calibrated_with = parameters.findings
            own = as_calibrated(self._profile, parameters.values)
            self.pipeline.calibrate(own, *attitude_slowness(own, parameters.values))
            self.loop.wire(own.rotor, motor_outputs(parameters.values))

    def _check_fitness(self, now_s: float) -> None:
        self.problems = self._find_problems(now_s)
        if not self.problems:
            self._events[Event.FIT] = Cause(Reason.CHECKS_PASS)
            return
        self._events[Event.UNFIT] = Cause(Reason.QUOTED, self.problems[0])
        if self.state is State.CHECKING:
            self._reporter.remind(now_s, f"{self.state.label}: {self.problems[0]}")

    def _start_problem(self, now_s: float) -> str:
        return next(iter(self._find_problems(now_s)), "" if self.guide_is_fresh(now_s) else "the guide has no route")

    def _find_problems(self, now_s: float) -> list[str]:
        pose_problem = self._pose_health(now_s)[1] or (self.feed and self.feed.disagreement)
        problems = self.preflight.problems(now_s, str(pose_problem or ""))
        longest_s = 2 * self._site.links.guide_delay_s + thresholds.GUIDE_ROUND_TRIP_S
        if longest_s < (round_trip_s := self._guide_round_trip.median_s) < math.inf:
            problems.append(
                f"the ground link's round trip takes {1000 * round_trip_s:.0f} ms, over {1000 * longest_s:.0f}"
            )
        if battery := battery_problem(self._profile.battery, self.status):
            problems.insert(0, str(battery))
        if grounded := self.grounded:
            problems.insert(0, f"look into this, then restart y6evac: {grounded}")
        x, y, z = to_building(self.navigator.reported_position_ned)
        if not problems and not self._site.box.holds(hover := (x, y, z + self._site.leading.height_m)):
            problems.append("the take-off would end outside the flight box, at {:.1f},{:.1f},{:.1f}".format(*hover))
        return problems
