"""The companion computer as a pure core: time and bytes in, bytes out. Simulation, replay and flight all run it."""

import math
from collections.abc import Iterable

from controller import Controller, Shaper, Tracker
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
    milliseconds,
)
from firmware_bridge.mavlink.requests import Requests
from firmware_bridge.onboard._loop import ControlLoop
from firmware_bridge.onboard.link_monitor import LONGEST_ROUND_TRIP_S, LinkTest
from firmware_bridge.onboard.mission import Mission
from firmware_bridge.onboard.pose_feed import PoseFeed
from firmware_bridge.onboard.preflight import Preflight
from firmware_bridge.onboard.routing import COMMAND_MESSAGES, Thinner, passes_up
from firmware_bridge.onboard.supervisor import COMMANDING, IN_CHARGE, ON_GROUND, Event, State, Transition, answers
from params.pose import Pose
from params.profile import Profile
from params.site import Site

POLL_S = 0.05
SENSING_DELAY_S = 0.003  # the gyro's filter, which no round trip shows
REFUGE_MATCH_S = 0.18  # a refuge belongs to the setpoints around it, and outlasts two lost messages
REMINDER_S = 5.0
DEAF_S = 0.06

_READ_FROM_AUTOPILOT = {
    getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
    for name in (
        *("HEARTBEAT", "SYS_STATUS", "EXTENDED_SYS_STATE", "EKF_STATUS_REPORT", "GPS_GLOBAL_ORIGIN"),
        *("STATUSTEXT", "NAMED_VALUE_FLOAT", "COMMAND_ACK", "PARAM_VALUE", "TIMESYNC"),
    )
}
_ROUTINE = (Event.STEP_DONE, Event.FIT, Event.START_ASKED, Event.DISARMED, Event.TOUCHED_DOWN, Event.HAND_OVER)
# The states in which a repeated command, whose first acknowledgement was lost, has already been obeyed
_OBEYED_IN = {
    Event.START_ASKED: (State.ARMING, State.TAKING_OFF),
    Event.HOLD_ASKED: (State.HOLDING,),
    Event.RESUME_ASKED: (State.BRAKING, State.FLYING),
    Event.LAND_ASKED: (State.CLEARING, State.DESCENDING, State.MOTOR_OUT, State.LANDING, State.LANDED),
}


class Companion:
    """Call `step` whenever anything arrives, and at `next_poll_s` at the latest. The clock starts near zero."""

    def __init__(
        self, profile: Profile, site: Site, log: FlightLog | None = None, controller: Controller | None = None
    ) -> None:
        self._profile, self._site, self._log = profile, site, log
        recorder = log.recorder if log else None
        self._up = Outbox(*COMPANION, recorder, Channel.SENT)
        self._down = Outbox(*COMPANION, recorder, Channel.SENT)
        (south, west, bottom), (north, east, top) = to_ned(site.box.low_m), to_ned(site.box.high_m)
        shaper = Shaper(profile.limits, (south, west, top), (north, east, bottom))
        self.tracker = Tracker(profile, site.pose, controller or Controller(profile), shaper, CONTROL_PERIOD_S)
        self.loop = ControlLoop(profile, site, self.tracker, self._up, self._down, recorder)
        self.feed = None if site.pose.source == "autopilot" else PoseFeed(site.pose, self.tracker, self._up)
        self._requests = Requests(self._up)
        self.mission = Mission(profile, site, self.loop, self.tracker, self.feed, self._requests, self._announce)
        self._parser, self._thinner = Parser(), Thinner()
        self._events: dict[Event, str] = {}
        self._polls = 0
        self._refuge_s = self._reminded_s = -math.inf
        self._told: list[tuple[Note, str]] = []  # by the process itself; the next step logs it and acts on it
        self.next_poll_s = 0.0
        self.problems = ["starting"]  # why it is not ready
        self._meet_autopilot()

    def _meet_autopilot(self) -> None:
        self.status = self.mission.status = AutopilotStatus()
        self.tracker.forget_position()
        self.link = LinkTest(self.loop, self._up)
        self.preflight = Preflight(self._profile, self._site, self._up, self._requests, self.status, self.link)

    @property
    def state(self) -> State:
        return self.mission.state

    @property
    def grounded(self) -> str:
        """Why it will not fly again. Hand it to the next companion of the same process with `ground`."""
        relocalised = "the pose source has relocalised" if self.feed and self.feed.relocalised else ""
        return self.mission.grounded or relocalised

    def ground(self, reason: str) -> None:
        self._told.append((Note.GROUNDED, reason))

    def land(self, reason: str) -> None:
        """Asks for a landing from inside the process, as Ctrl-C does."""
        self._told.append((Note.LAND, reason))

    def step(
        self, now_s: float, from_autopilot: bytes = b"", from_ground: bytes = b"", poses: Iterable[Pose] = ()
    ) -> tuple[bytes, bytes]:
        """Returns the bytes for the autopilot and those for the ground."""
        now_s = round(now_s * 250_000) * 4 / 1e6  # as the log stores it, so that a replay computes the same
        loop, log = self.loop, self._log
        if log:
            log.set_time(now_s)
        if from_autopilot and (others := loop.read_autopilot(now_s, from_autopilot)):
            self._hear_autopilot(now_s, others)
        if from_ground and (others := loop.read_ground(now_s, from_ground)):
            self._hear_ground(now_s, others)
        while self._told:
            self._heed(*self._told.pop(0))
        if self._events:
            self._supervise(now_s)
        loop.command(now_s)
        for pose in poses:
            if log:
                log.note_pose(pose)
            if self.feed:
                state_instant_s = loop.state_time - (self.tracker.delay_s - SENSING_DELAY_S) / 2
                self.feed.offer(now_s, pose, state_instant_s, self.status, piloted=self.state is State.PILOT)
        if now_s >= self.next_poll_s:
            self._poll(now_s)
        return self._up.take(), self._down.take()

    def _heed(self, kind: Note, reason: str) -> None:
        if kind is Note.LAND:
            self._events[Event.LAND_ASKED] = reason
        else:
            self.mission.grounded = reason
        if self._log:
            self._log.note(kind, reason.encode())

    def _hear_autopilot(self, now_s: float, frames: bytes) -> None:
        for message_id, system, component, frame in self._parser.frames(frames):
            status = self.status
            if self._thinner.passes_down(now_s, message_id, armed=status.armed):
                self._down.forward(frame)
            if message_id not in _READ_FROM_AUTOPILOT or (system, component) != AUTOPILOT:
                continue
            message = decode(frame)
            if message_id == mavlink.MAVLINK_MSG_ID_TIMESYNC:
                self._hear_echo(now_s, message)
            elif message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
                self._requests.acknowledge(message, COMPANION)
            elif message_id == mavlink.MAVLINK_MSG_ID_PARAM_VALUE:
                self.preflight.parameters.take(message)
            else:
                before = status.mode, status.armed
                status.update(now_s, message)
                if before != (status.mode, status.armed):
                    self._supervise(now_s)  # at once, in case the mode comes back within the same bytes

    def _hear_echo(self, now_s: float, echo: Message) -> None:
        before_s = self.link.autopilot_time_s
        self.link.take_echo(now_s, echo)
        if self.link.autopilot_time_s < before_s - 1:
            self._events[Event.REBOOTED] = "the autopilot has rebooted"
            self._meet_autopilot()
            if self.feed:
                self.feed.clock_shift_s = None
        if self.feed and self.link.autopilot_time_s > before_s:
            self.feed.learn_clock(self.link.autopilot_time_s - now_s)
        self.tracker.delay_s = min(self.link.round_trip_s, LONGEST_ROUND_TRIP_S) + SENSING_DELAY_S

    def _hear_ground(self, now_s: float, frames: bytes) -> None:
        links = self._site.links
        for message_id, system, component, frame in self._parser.frames(frames):
            sender = system, component
            if message_id in COMMAND_MESSAGES and is_for(command := decode(frame), COMPANION):
                self._down.acknowledge(command, self._obey(now_s, sender, command))
            elif sender == links.guide_id and message_id == mavlink.MAVLINK_MSG_ID_LANDING_TARGET:
                refuge = decode(frame)
                self.mission.refuge_ned, self._refuge_s = (refuge.x, refuge.y, refuge.z), now_s
            elif sender not in (links.guide_id, links.station_id) and passes_up(decode(frame), armed=self.status.armed):
                self._up.forward(frame)

    def _obey(self, now_s: float, sender: Address, command: Message) -> int:
        event = {
            mavlink.MAV_CMD_MISSION_START: Event.START_ASKED,
            mavlink.MAV_CMD_DO_PAUSE_CONTINUE: Event.RESUME_ASKED if command.param1 == 1 else Event.HOLD_ASKED,
            mavlink.MAV_CMD_NAV_LAND: Event.LAND_ASKED,
        }.get(command.command)
        if event is None:
            return int(mavlink.MAV_RESULT_UNSUPPORTED)
        links = self._site.links
        if sender != links.station_id and (sender, event) != (links.guide_id, Event.LAND_ASKED):
            return int(mavlink.MAV_RESULT_DENIED)
        if event is Event.START_ASKED and self.state in ON_GROUND:
            no_route = [] if self.mission.guide_is_fresh(now_s) else ["the guide has no route"]
            if problems := self._find_problems(now_s) + no_route:
                self._down.text(f"cannot start: {problems[0]}", mavlink.MAV_SEVERITY_WARNING)
                return int(mavlink.MAV_RESULT_TEMPORARILY_REJECTED)
        if answers(self.state, event):
            self._events[event] = f"asked by the {'station' if sender == links.station_id else 'guide'}"
            self._supervise(now_s)
        return int(mavlink.MAV_RESULT_ACCEPTED if self.state in _OBEYED_IN[event] else mavlink.MAV_RESULT_FAILED)

    def _find_problems(self, now_s: float) -> list[str]:
        pose_problem = self.mission.pose_problem(now_s) or (self.feed.disagreement if self.feed else "")
        problems = self.preflight.problems(now_s, pose_problem)
        if battery := self.mission.battery_problem():
            problems.insert(0, battery)
        if self.grounded:
            problems.insert(0, f"look into this, then restart y6evac: {self.grounded}")
        x, y, z = to_building(self.tracker.position_ned)
        box, hover = self._site.box, (x, y, z + self._site.leading.height_m)
        if not problems and not all(
            low <= at <= high for low, at, high in zip(box.low_m, hover, box.high_m, strict=True)
        ):
            problems.append(f"the take-off would end outside the flight box, at {x:.1f},{y:.1f},{hover[2]:.1f}")
        return problems

    def _supervise(self, now_s: float) -> None:
        events, self._events = self._events, {}
        if self._refuge_s < self.loop.setpoint_time - REFUGE_MATCH_S:
            self.mission.refuge_ned = None
        self.mission.update(now_s, events)
        # A companion that cannot hear the autopilot cannot see a pilot take over, so it asks for nothing.
        if not self.status.armed or now_s - max(self.loop.state_time, self.link.prompt_s) < DEAF_S:
            self._requests.poll(now_s)

    def _poll(self, now_s: float) -> None:
        self.next_poll_s = now_s + POLL_S - 1e-3
        self._polls += 1
        self.link.poll(now_s)
        if self.state in ON_GROUND or self.state in IN_CHARGE:
            self.preflight.poll(now_s)
        if self.state in (State.CHECKING, State.READY):
            self._check(now_s)
        elif self.state in IN_CHARGE and self.link.is_slow and now_s - self._reminded_s > REMINDER_S:
            self._reminded_s = now_s
            self._down.text(self.link.problem(now_s), mavlink.MAV_SEVERITY_WARNING)
        self._supervise(now_s)
        self._report(now_s)
        if self._log:
            self._log.flush()

    def _check(self, now_s: float) -> None:
        self.problems = self._find_problems(now_s)
        if not self.problems:
            self._events[Event.FIT] = "every check passes"
            return
        self._events[Event.UNFIT] = self.problems[0]
        if self.state is State.CHECKING and now_s - self._reminded_s > REMINDER_S:
            self._reminded_s = now_s
            self._down.text(f"{self.state.label}: {self.problems[0]}")

    def _announce(self, transition: Transition) -> None:
        routine = transition.event in _ROUTINE or transition.reason.startswith("asked by")
        severity = mavlink.MAV_SEVERITY_INFO if routine else mavlink.MAV_SEVERITY_ERROR
        self._down.text(f"{transition.state.label}: {transition.reason}", severity)
        self._down.heartbeat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, transition.state)
        if transition.event is Event.FIT and self._profile.thrust_warning:
            self._down.text(self._profile.thrust_warning, mavlink.MAV_SEVERITY_WARNING)

    def _report(self, now_s: float) -> None:
        """Every poll sends something, so that the log shows a replay when the polls were."""
        down, phase = self._down, self._polls % 4
        if phase == 0:
            # From the loop's own thread, so that ArduPilot's failsafe notices a hung companion.
            self._up.heartbeat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, self.state)
            down.heartbeat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, self.state)
        elif phase == 1:
            down.number(now_s, "POSE_AGE", min(self.mission.pose_age_s(now_s), 999))
        elif phase == 2:
            name, value = (
                ("LINK_HZ", min(self.link.rates_hz)),
                ("LINK_MS", min(1000 * self.link.round_trip_s, 9999)),
                ("LATE_TICKS", self.loop.late_ticks),
                ("REFUSED", self.loop.refused_setpoints + (self.feed.refused if self.feed else 0)),
            )[self._polls // 4 % 4]
            down.number(now_s, name, value)
        else:
            down.number(now_s, "TRACK_ERR", self.tracker.error_m if self.state in COMMANDING else 0)
        if self.state in COMMANDING and phase % 2:
            position = self.tracker.reference_ned()
            down.send(
                mavlink.MAVLink_position_target_local_ned_message(
                    milliseconds(now_s), mavlink.MAV_FRAME_LOCAL_NED, 0b110111111000, *position, *(0.0,) * 8
                )
            )
