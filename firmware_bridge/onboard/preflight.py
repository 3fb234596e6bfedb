"""Sets the autopilot up for a flight, and says what still stands in the way of one."""

import math
from collections import deque

from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import AUTOPILOT, CONTROL_PERIOD_S, Message, Outbox, mavlink
from firmware_bridge.mavlink.requests import Request, Requests
from firmware_bridge.onboard.link_monitor import STATE_STREAMS, LinkMonitor
from params.ardupilot.rules import DEFAULTS, MIN_LOOP_HZ
from params.ardupilot.vehicle import OUTPUT_NAMES, OWN_NAMES, motor_outputs
from params.ardupilot.wanted import CHECKED_NAMES, CHECKED_SPELLINGS, Finding, judge
from params.profile import Profile
from params.site import Site
from params.thresholds import HEARTBEAT_SILENT_S, SCRIPT_SILENT_S

STREAM_INTERVALS_S = dict.fromkeys(STATE_STREAMS, CONTROL_PERIOD_S) | {
    "HEARTBEAT": 0.2,
    "EXTENDED_SYS_STATE": 0.2,
    "SYS_STATUS": 0.5,
    "EKF_STATUS_REPORT": 0.5,
    # For ordinary ground stations, which may not set rates on this link
    "ATTITUDE": 0.2,
    "GLOBAL_POSITION_INT": 0.5,
    "VFR_HUD": 0.5,
}
STREAM_IDS = {name: getattr(mavlink, f"MAVLINK_MSG_ID_{name}") for name in (*STREAM_INTERVALS_S, "DISTANCE_SENSOR")}
RANGE_PERIOD_S = 0.02
# ArduPilot needs an origin, but indoors any will do. This one is at sea, where it cannot be taken for a real place.
ORIGIN_DEGREES = (10.0, -30.0)
ORIGIN_MM = 1000  # at 0, ArduPilot takes the field's elevation for unset, and zeroes its height every second
ASK_AGAIN_S = 3.0
MOST_AWAITED = 16  # ArduPilot queues twenty reads, and answers five every 0.1 s
READ_ROUNDS = 3  # an unknown name gets no reply, and so looks like a lost one
READ_PATIENCE_S = 0.2
REPEAT_S = 2.0
LATE_SCRIPT = "the autopilot's script runs too late to drive healthy motors: remove other scripts, or log less"


def send_origin(outbox: Outbox) -> None:
    latitude, longitude = (round(degrees * 1e7) for degrees in ORIGIN_DEGREES)
    outbox.send(mavlink.MAVLink_set_gps_global_origin_message(AUTOPILOT[0], latitude, longitude, ORIGIN_MM))


class ParameterReader:
    """Reads the parameters that the rules judge, by name: the full list would slow the state streams."""

    def __init__(self, profile: Profile, site: Site, outbox: Outbox) -> None:
        self._profile, self._site, self._outbox = profile, site, outbox
        self._unasked: deque[str] = deque()
        self._awaited: deque[str] = deque()
        self._rounds = 0
        self._asked_s = self._repeated_s = -math.inf
        self._changed = self._has_progressed = False
        self.values: dict[str, float] = {}
        self.findings: list[Finding] | None = None  # None until all have been read

    def take(self, message: Message) -> None:
        name = message.param_id
        while name in self._awaited:  # answers come in order, so those before it have none
            self._awaited.popleft()
            self._has_progressed = True
        if name in CHECKED_NAMES and self.values.get(name) != message.param_value:
            self.values[name], self._changed = message.param_value, True

    def poll(self, now_s: float) -> None:
        if self._has_progressed:
            self._asked_s, self._has_progressed = now_s, False
        elif now_s - self._asked_s > READ_PATIENCE_S:
            self._awaited.clear()
        if not self._unasked and not self._awaited:
            is_read = self._rounds >= READ_ROUNDS and all(name in self.values for name in OWN_NAMES)
            if is_read and (self._changed or self.findings is None):
                self.findings, self._changed = judge(self.values, self._profile, self._site), False
            elif not is_read or (self.findings and now_s - self._asked_s > ASK_AGAIN_S):
                self._rounds += 1
                unanswered = (names for names in CHECKED_SPELLINGS if self.values.keys().isdisjoint(names))
                self._unasked.extend(name for names in unanswered for name in names)
        while self._unasked and len(self._awaited) < MOST_AWAITED:
            self._awaited.append(self._unasked.popleft())
            self._ask(self._awaited[-1])
            self._asked_s = now_s

    def _ask(self, name: str) -> None:
        self._outbox.send(mavlink.MAVLink_param_request_read_message(*AUTOPILOT, name.encode(), -1))

    def repeat(self, now_s: float) -> None:
        """A station that joins late overhears the answers, and so learns of any unusual outputs and PWM range."""
        if self.findings is None or now_s - self._repeated_s < REPEAT_S:
            return
        self._repeated_s = now_s
        moved = [
            OUTPUT_NAMES[output - 1] for motor, output in enumerate(motor_outputs(self.values), 1) if output != motor
        ]
        for name in (*moved, *(name for name in ("MOT_PWM_MIN", "MOT_PWM_MAX") if self.values[name] != DEFAULTS[name])):
            self._ask(name)


class Preflight:
    """Made anew when the autopilot reboots, which loses the rates and the origin."""

    def __init__(
        self,
        profile: Profile,
        site: Site,
        outbox: Outbox,
        requests: Requests,
        status: AutopilotStatus,
        link: LinkMonitor,
    ) -> None:
        self._outbox, self._requests, self._status, self._link = outbox, requests, status, link
        self._sets_origin = site.pose.source != "autopilot"
        # Without a feed of our own, only this message tells that the position's sensor has gone.
        self._intervals_s = STREAM_INTERVALS_S | ({} if self._sets_origin else {"SYS_STATUS": 0.1})
        if site.rangefinder:
            self._intervals_s["DISTANCE_SENSOR"] = RANGE_PERIOD_S
        self._battery = profile.battery
        self._last_stream: Request | None = None
        self._streams: dict[str, Request] = {}
        self._denied: list[str] = []
        self._streams_asked_s = self._origin_asked_s = self._prearm_asked_s = -math.inf
        self.parameters = ParameterReader(profile, site, outbox)

    def poll(self, now_s: float) -> None:
        status = self._status
        if now_s - status.heard_s > HEARTBEAT_SILENT_S:
            return
        if self._link.is_slow and now_s - self._streams_asked_s > ASK_AGAIN_S:
            self._ask_for_streams(now_s)
        self.parameters.repeat(now_s)
        if status.armed or not (self._last_stream and self._last_stream.finished):
            return
        self.parameters.poll(now_s)
        if not status.has_origin and now_s - self._origin_asked_s > 1:
            self._ask_for_origin(now_s)
        if not status.passes_prearm and now_s - self._prearm_asked_s > ASK_AGAIN_S:
            self._prearm_asked_s = now_s  # unasked, it gives its reasons only every 30 s
            self._requests.add(AUTOPILOT, mavlink.MAV_CMD_RUN_PREARM_CHECKS, tries=1)

    def _ask_for_streams(self, now_s: float) -> None:
        if self._last_stream and not self._last_stream.finished:
            return
        if not self._last_stream:  # so that the log says which firmware flew
            self._requests.add(AUTOPILOT, mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
        self._streams_asked_s = now_s
        denied = (name for name, asked in self._streams.items() if asked.result == mavlink.MAV_RESULT_DENIED)
        self._denied = [name for name in denied if name in STATE_STREAMS]
        for name, interval_s in self._intervals_s.items():
            command = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL
            self._last_stream = self._requests.add(AUTOPILOT, command, STREAM_IDS[name], round(interval_s * 1e6))
            self._streams[name] = self._last_stream

    def _ask_for_origin(self, now_s: float) -> None:
        """Setting it is never acknowledged, and works once a boot, so it is read back until it is there."""
        self._origin_asked_s = now_s
        if self._sets_origin:
            send_origin(self._outbox)
        self._requests.add(
            AUTOPILOT, mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN, tries=1
        )

    def link_problem(self, now_s: float) -> str:
        if self._denied and self._link.is_slow:
            needs = f"Copter 4.6 or later, over 1 MB of flash, and SCHED_LOOP_RATE of {MIN_LOOP_HZ} or more"
            return f"the autopilot refuses to send {self._denied[-1]} at 200 Hz, which needs {needs}"
        return self._link.problem(now_s)

    def problems(self, now_s: float, pose_problem: str) -> list[str]:
        """Every reason not to fly, causes before their effects."""
        status, findings = self._status, self.parameters.findings
        if now_s - status.heard_s > HEARTBEAT_SILENT_S:
            return ["no heartbeat from the autopilot"]
        found = ["reading the parameters"] if findings is None else [str(finding) for finding in findings]
        if self._battery.is_too_high(status.volts):
            found.append(
                f"{status.volts:.1f} V is no {self._battery.cells}S pack: correct battery.low_volts in the profile"
            )
        if self._denied:
            found.append(self.link_problem(now_s))
        found.append(pose_problem)
        if not status.has_origin:
            found.append("the estimator has no origin")
        if not status.has_position:
            found.append("the estimator has no position")
        found.append(self.link_problem(now_s))
        if now_s - status.script_heard_s > SCRIPT_SILENT_S:
            found.append("the script y6evac.lua is not running on the autopilot")
        elif status.script_worst_late_s is None:
            found.append("the script y6evac.lua is an older one: run 'y6evac setup'")
        elif now_s - status.script_answered_s > SCRIPT_SILENT_S:
            found.append("the script gets no fresh commands from the companion")
        if not status.passes_prearm:
            found.append(status.objection or "the autopilot's pre-arm checks fail")
        return [problem for problem in dict.fromkeys(found) if problem]
