"""Turns frames, live or from a log, into what the station, the monitor and the report show. It can look back."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from types import SimpleNamespace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from firmware_bridge.frames import attitude_to_building, euler_angles, to_building
from firmware_bridge.ground.map_sync import EDIT_MAP, Edit, Floats, Mark, Progress, TopicJoiner, marks_of, points_of
from firmware_bridge.ground.phases import Phase, PhaseReader
from firmware_bridge.logs._log_index import index_records
from firmware_bridge.logs.flight_log import Channel, StoredLog
from firmware_bridge.mavlink._clock import ClockOffset
from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import (
    AUTOPILOT,
    COMPANION,
    MODE_NAMES,
    Address,
    Message,
    Parser,
    TextJoiner,
    decode,
    printable,
    unpack,
)
from firmware_bridge.mavlink.messages import mavlink as mav
from firmware_bridge.onboard.states import COMING_DOWN, State
from params.ardupilot.vehicle import OWN_NAMES, as_calibrated, motor_outputs
from params.files import Vector
from params.guidance import GuideStatus
from params.profile import Profile
from params.site import MAX_COORDINATE_M, Site

NUMBERS = ("POSE_AGE", "TRACK_ERR", "LINK_HZ", "LINK_MS", "LATE_TICKS", "REFUSED")
LIVE_SAMPLES = 1000  # of each kind; a log keeps them all
TRAIL_STEP_M, TRAIL_SAMPLES = 0.15, 50_000
# A log holds these at 200 Hz. Every so many are read, which gives the rates that the ground gets.
_THINNING = {
    mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 10,
    mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: 20,
    mav.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW: 20,
}
ROUTE_ENDS = {GuideStatus.ARRIVED: "arrived", GuideStatus.NO_ROUTE: "no safe route"}
ANSWER_S = 1.0  # a command whose acknowledgement was lost is repeated, and answered again, within this
GUIDE_NEWS_S = 2.0  # two of the guide's heartbeats
_ENDING = (*COMING_DOWN, State.MOTOR_OUT, State.LANDING, State.LANDED, State.PILOT)

Value = TypeVar("Value")


def _decode_scalars(message_id: int, frame: bytes) -> Message:
    """The fields before any array, in a fraction of the time that `decode` takes."""
    kind = mav.mavlink_map[message_id]
    return SimpleNamespace(**dict(zip(kind.ordered_fieldnames, unpack(kind.unpacker, frame), strict=False)))


class Series(Generic[Value]):
    def __init__(self, keep: int | None) -> None:
        self.times_s: list[float] = []
        self.values: list[Value] = []
        self._keep = keep

    def add(self, time_s: float, value: Value) -> None:
        self.times_s.append(time_s)
        self.values.append(value)
        if self._keep and len(self.values) > 2 * self._keep:
            del self.times_s[: self._keep], self.values[: self._keep]

    def at(self, time_s: float) -> Value | None:
        """The latest value by then."""
        count = bisect_right(self.times_s, time_s)
        return self.values[count - 1] if count else None

    def age_s(self, time_s: float) -> float:
        count = bisect_right(self.times_s, time_s)
        return time_s - self.times_s[count - 1] if count else math.inf

    def between(self, after_s: float, until_s: float) -> list[Value]:
        return self.values[bisect_right(self.times_s, after_s) : bisect_right(self.times_s, until_s)]


class Fix(NamedTuple):
    position_m: Vector
    speed_mps: float
    late_s: float  # by its own stamp, against the promptest that has come


class Ending(NamedTuple):
    reason: str
    route_end: GuideStatus | None = None  # ARRIVED or NO_ROUTE, if that is why it comes down


class Entry(NamedTuple):
    time_s: float
    source: str  # autopilot, companion, guide or station
    text: str
    severity: int = mav.MAV_SEVERITY_INFO

    @property
    def is_warning(self) -> bool:
        return bool(self.severity <= mav.MAV_SEVERITY_WARNING)


def command_name(command: int, first_parameter: float) -> str:
    if command == EDIT_MAP:
        return next((edit.name.lower().replace("_", " ") for edit in Edit if edit == first_parameter), "")
    return {
        mav.MAV_CMD_MISSION_START: "start",
        mav.MAV_CMD_DO_PAUSE_CONTINUE: "resume" if first_parameter == 1 else "hold",
        mav.MAV_CMD_NAV_LAND: "land",
    }.get(command, "")


class Telemetry:
    """Positions are in the building frame, and times on the clock that `hear` is given."""

    def __init__(self, profile: Profile, site: Site, keep: int | None = LIVE_SAMPLES) -> None:
        self.profile, self.site = profile, site
        self.fixes: Series[Fix] = Series(keep)
        self.trail: Series[Vector] = Series(keep and TRAIL_SAMPLES)
        self.heading_rad: Series[float] = Series(keep)  # anticlockwise from x
        self.motors: Series[tuple[float, ...]] = Series(keep)  # 0 to 1 of the PWM range
        self.mode: Series[tuple[str, bool]] = Series(keep)  # and whether it is armed
        self.battery: Series[tuple[float, float]] = Series(keep)  # charge 0 to 1, and volts; NaN if not measured
        self.companion: Series[State] = Series(keep)  # each heartbeat
        self.phases: Series[Phase] = Series(keep)  # each change of state
        self.numbers: dict[str, Series[float]] = {name: Series(keep) for name in NUMBERS}
        self.guide: Series[GuideStatus | None] = Series(keep)
        self.route: Series[tuple[Vector, ...]] = Series(keep)
        self.progress: Series[Progress] = Series(keep)
        self.marks: Series[tuple[Mark, ...]] = Series(keep)
        self.followers: Series[tuple[Vector, ...]] = Series(keep)
        self.entries: Series[Entry] = Series(keep)

        guide, station = site.links.guide_id, site.links.station_id
        self._sources = {AUTOPILOT: "autopilot", COMPANION: "companion", guide: "guide", station: "station"}
        self._parser, self._status, self._topics = Parser(), AutopilotStatus(), TopicJoiner()
        self._texts: defaultdict[Address, TextJoiner] = defaultdict(TextJoiner)
        self._stamp_s, self._clock = 0.0, ClockOffset()
        self._parameters: dict[str, float] = {}  # overheard
        self._wiring, self._rotor = motor_outputs({}), profile.rotor
        self._commands: dict[int, Message] = {}
        self._phase_reader = PhaseReader()
        self._land_askers: Series[Address] = Series(keep)  # whose land command the companion accepted
        self.readers: dict[tuple[int, Address], Callable[[float, Message], None]] = {
            (mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED, AUTOPILOT): self._position,
            (mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION, AUTOPILOT): self._attitude,
            (mav.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW, AUTOPILOT): self._outputs,
            (mav.MAVLINK_MSG_ID_PARAM_VALUE, AUTOPILOT): self._parameter,
            (mav.MAVLINK_MSG_ID_HEARTBEAT, AUTOPILOT): self._mode,
            (mav.MAVLINK_MSG_ID_SYS_STATUS, AUTOPILOT): self._battery,
            (mav.MAVLINK_MSG_ID_HEARTBEAT, COMPANION): self._state,
            (mav.MAVLINK_MSG_ID_NAMED_VALUE_FLOAT, COMPANION): self._number,
            (mav.MAVLINK_MSG_ID_HEARTBEAT, guide): self._guide_status,
            (mav.MAVLINK_MSG_ID_DEBUG_FLOAT_ARRAY, guide): self._topic,
            (mav.MAVLINK_MSG_ID_COMMAND_LONG, station): self._command,
            **{(mav.MAVLINK_MSG_ID_COMMAND_ACK, sender): self._answer for sender in (COMPANION, guide)},
            **{(mav.MAVLINK_MSG_ID_STATUSTEXT, sender): self._text for sender in (AUTOPILOT, COMPANION, guide)},
        }

    def hear(self, now_s: float, frames: bytes) -> None:
        for message_id, system, component, frame in self._parser.frames(frames):
            if read := self.readers.get((message_id, (system, component))):
                read(now_s, _decode_scalars(message_id, frame) if message_id in _THINNING else decode(frame))

    def started_s(self, time_s: float) -> float:
        """When the latest flight by then began; minus infinity if that was not heard."""
        phases = self.phases.between(-math.inf, time_s)
        return next((each.since_s for each in reversed(phases) if each.state is State.ARMING), -math.inf)

    def ending(self, time_s: float) -> Ending | None:
        """Why the vehicle is coming down, or has just landed, if that was heard."""
        phases = self.phases.between(self.started_s(time_s), time_s)
        ending = list(takewhile(lambda phase: phase.state in _ENDING, reversed(phases)))
        if not ending:
            return None
        first = ending[-1]
        is_announced = first.severity is not None
        if (not is_announced or self._guide_asked_for(first)) and (end := self._route_end(first.since_s, time_s)):
            return Ending(ROUTE_ENDS[end], end)
        return Ending(first.reason) if is_announced else None

    def _guide_asked_for(self, phase: Phase) -> bool:
        """A landing that is under way already is acknowledged too, so only the first asker counts, and no fault."""
        askers = self._land_askers.between(math.nextafter(phase.since_s, -math.inf), phase.since_s + ANSWER_S)
        return phase.severity == mav.MAV_SEVERITY_INFO and askers[:1] == [self.site.links.guide_id]

    def _route_end(self, landing_s: float, time_s: float) -> GuideStatus | None:
        by_s = min(time_s, landing_s + GUIDE_NEWS_S)
        if (status := self.guide.at(by_s)) in ROUTE_ENDS:
            return status
        # Its heartbeat may be a second away, and a test pattern's never says it. Its only INFO text marks the end.
        entries = self.entries.between(landing_s - GUIDE_NEWS_S, time_s)
        if not any(each.source == "guide" and each.severity == mav.MAV_SEVERITY_INFO for each in entries):
            return None
        progress = self.progress.at(by_s)
        return GuideStatus.NO_ROUTE if progress and progress.exit < 0 else GuideStatus.ARRIVED

    def route_ahead(self, time_s: float) -> tuple[tuple[Vector, ...], float]:
        """The corners of the route, and the metres that are left of it. There is none once it will not be flown."""
        progress = self.progress.at(time_s)
        if progress is None or self.guide.at(time_s) is None or self.ending(time_s):
            return (), 0.0
        return self.route.at(time_s) or (), progress.left_m

    def _position(self, now_s: float, message: Message) -> None:
        position_m, speed_mps = to_building((message.x, message.y, message.z)), math.hypot(message.vx, message.vy)
        if not math.hypot(*position_m, speed_mps) < 2 * MAX_COORDINATE_M:
            return
        stamp_s = message.time_boot_ms / 1000
        if stamp_s < self._stamp_s - 1:
            self._clock.reset()  # the autopilot has rebooted
        self._clock.update(now_s, stamp_s, abs(stamp_s - self._stamp_s))
        self._stamp_s = stamp_s
        self.fixes.add(now_s, Fix(position_m, speed_mps, self._clock.late_s(now_s, stamp_s)))
        if not self.trail.values or math.dist(self.trail.values[-1], position_m) > TRAIL_STEP_M:
            self.trail.add(now_s, position_m)

    def _attitude(self, now_s: float, message: Message) -> None:
        heading_rad = euler_angles(attitude_to_building((message.q1, message.q2, message.q3, message.q4)))[2]
        if math.isfinite(heading_rad):
            self.heading_rad.add(now_s, heading_rad)

    def _parameter(self, now_s: float, message: Message) -> None:
        if message.param_id in OWN_NAMES and self._parameters.get(message.param_id) != message.param_value:
            self._parameters[message.param_id] = message.param_value
            self._wiring = motor_outputs(self._parameters)
            self._rotor = as_calibrated(self.profile, self._parameters).rotor

    def _outputs(self, now_s: float, message: Message) -> None:
        low, high = self._rotor.pwm_min_us, self._rotor.pwm_max_us
        if message.port == 0:
            widths = (getattr(message, f"servo{output}_raw") for output in self._wiring)
            self.motors.add(now_s, tuple(min(max((width - low) / (high - low), 0), 1) for width in widths))

    def _mode(self, now_s: float, message: Message) -> None:
        self._status.update(now_s, message)
        self.mode.add(now_s, (MODE_NAMES.get(message.custom_mode, f"mode {message.custom_mode}"), self._status.armed))

    def _battery(self, now_s: float, message: Message) -> None:
        self._status.update(now_s, message)
        self.battery.add(now_s, (self._status.charge, self._status.volts))

    def _state(self, now_s: float, message: Message) -> None:
        if message.custom_mode <= max(State):
            self.companion.add(now_s, State(message.custom_mode))
        if phase := self._phase_reader.heartbeat(now_s, message):
            self.phases.add(now_s, phase)

    def _number(self, now_s: float, message: Message) -> None:
        if message.name in self.numbers and math.isfinite(message.value):
            # The companion counts from a pose's arrival, when it is already as old as its source is late.
            is_fed = message.name == "POSE_AGE" and self.site.pose.source != "autopilot"
            self.numbers[message.name].add(now_s, message.value + self.site.pose.delay_s * is_fed)

    def _guide_status(self, now_s: float, message: Message) -> None:
        self.guide.add(now_s, GuideStatus(message.custom_mode) if message.custom_mode in list(GuideStatus) else None)

    def _topic(self, now_s: float, message: Message) -> None:
        if (numbers := self._topics.whole(message)) is None:
            return
        if message.name == "ROUTE":
            self.route.add(now_s, points_of(numbers))
        elif message.name == "PROGRESS" and len(numbers) >= 3:
            self.progress.add(now_s, Progress(int(numbers[0]), int(numbers[1]), numbers[2]))
        elif message.name == "MARKS":
            self.marks.add(now_s, tuple(marks_of(numbers)))
        elif message.name == "FOLLOWERS":
            self.followers.add(now_s, points_of(numbers))

    def _command(self, now_s: float, message: Message) -> None:
        self._commands[message.command] = message

    def _answer(self, now_s: float, message: Message) -> None:
        asker = message.target_system, message.target_component
        if (message.command, message.result) == (mav.MAV_CMD_NAV_LAND, mav.MAV_RESULT_ACCEPTED):
            self._land_askers.add(now_s, asker)
        if asker != self.site.links.station_id:
            return
        command = self._commands.pop(message.command, None)
        if not command or not (name := command_name(command.command, command.param1)):
            return
        if (command.command, command.param1) == (EDIT_MAP, Edit.BLOCK):
            name += f" at {(command.param3 + command.param5) / 2:.1f}, {(command.param4 + command.param6) / 2:.1f}"
        if message.result == mav.MAV_RESULT_ACCEPTED:
            self.entries.add(now_s, Entry(now_s, "station", f"{name}: acknowledged"))
        else:
            self.entries.add(now_s, Entry(now_s, "station", f"{name}: refused", mav.MAV_SEVERITY_WARNING))

    def _text(self, now_s: float, message: Message) -> None:
        sender = message.get_srcSystem(), message.get_srcComponent()
        if not (text := printable(self._texts[sender].whole(message) or "")):
            return
        self.entries.add(now_s, Entry(now_s, self._sources[sender], text, message.severity))
        if sender == COMPANION and (phase := self._phase_reader.text(now_s, text, message)):
            self.phases.add(now_s, phase)


@dataclass(frozen=True)
class Recording:
    telemetry: Telemetry
    state_times_s: Floats  # when each state reached the control loop, which answers it at once
    end_s: float
    is_cut_short: bool
    losses: list[str]  # what could not be read, in words


def _in_order(times_s: Floats) -> Floats:
    """A stamp has no checksum. The median of each with its neighbours mends a damaged one, and changes no other."""
    padded = np.concatenate(([0], times_s, times_s[-2:-1] if len(times_s) > 1 else [0]))
    before, after = padded[:-2], padded[2:]
    return np.maximum.accumulate(times_s.clip(np.minimum(before, after), np.maximum(before, after)).clip(0))


def read_recording(log: StoredLog) -> Recording:
    telemetry = Telemetry(log.profile, log.site, keep=None)
    records = index_records(log.data, log.stretches, {message_id for message_id, _ in telemetry.readers})
    ids, stamps_us = records["message_id"], records["stamp_us"]
    times_s = _in_order(((stamps_us & ~3) - log.epoch_s * 1_000_000) / 1e6)
    from_autopilot, read = stamps_us & 3 == Channel.FROM_AUTOPILOT, np.ones(len(records), bool)
    for message_id, every in _THINNING.items():
        stream = np.flatnonzero((ids == message_id) & from_autopilot)
        read[stream] = False
        read[stream[::every]] = read[stream[-1:]] = True
    positions = ids == mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED
    if (positions & ~from_autopilot).any():  # the companion's, in the building frame; a log of 0.1.0 has none
        read[positions & from_autopilot] = False
    for time_s, (start, stop, _, _) in zip(times_s[read].tolist(), records[read].tolist(), strict=True):
        telemetry.hear(time_s, log.data[start:stop])
    states_s = np.unique(times_s[(ids == mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION) & from_autopilot])
    return Recording(telemetry, states_s, float(times_s.max(initial=0)), log.is_cut_short, log.losses)
