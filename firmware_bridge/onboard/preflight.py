"""Sets the autopilot up for a flight, and says what still stands in the way of one."""

import math
from collections import deque

from firmware_bridge.mavlink.autopilot_status import AutopilotStatus
from firmware_bridge.mavlink.messages import AUTOPILOT, CONTROL_PERIOD_S, Message, Outbox, mavlink
from firmware_bridge.mavlink.requests import Request, Requests
from firmware_bridge.onboard.link_monitor import STATE_STREAMS, LinkMonitor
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
READS_PER_POLL = 10  # ArduPilot queues twenty
READ_ROUNDS = 3  # an unknown name gets no reply, and so looks like a lost one
READ_PATIENCE_S = 0.15


def send_origin(outbox: Outbox) -> None:
    latitude, longitude = (round(degrees * 1e7) for degrees in ORIGIN_DEGREES)
    outbox.send(mavlink.MAVLink_set_gps_global_origin_message(AUTOPILOT[0], latitude, longitude, ORIGIN_MM))


class ParameterReader:
    """Reads the parameters that the rules judge, by name: the full list would slow the state streams."""

    def __init__(self, profile: Profile, site: Site, outbox: Outbox) -> None:
        self._profile, self._site, self._outbox = profile, site, outbox
        self._unasked: deque[str] = deque()
        self._rounds = 0
        self._asked_s = -math.inf
        self._changed = False
        self.values: dict[str, float] = {}
        self.findings: list[Finding] | None = None  # None until all have been read

    def take(self, message: Message) -> None:
        if message.param_id in CHECKED_NAMES and self.values.get(message.param_id) != message.param_value:
            self.values[message.param_id] = message.param_value
            self._changed = True

    def poll(self, now_s: float) -> None:
        if not self._unasked and now_s - self._asked_s > READ_PATIENCE_S:
            if self._rounds >= READ_ROUNDS and (self._changed or self.findings is None):
                self.findings, self._changed = judge(self.values, self._profile, self._site), False
            elif self._rounds < READ_ROUNDS or (self.findings and now_s - self._asked_s > ASK_AGAIN_S):
                self._rounds += 1
                unanswered = (names for names in CHECKED_SPELLINGS if self.values.keys().isdisjoint(names))
                self._unasked.extend(name for names in unanswered for name in names)
        for _ in range(min(len(self._unasked), READS_PER_POLL)):
            self._outbox.send(
                mavlink.MAVLink_param_request_read_message(*AUTOPILOT, self._unasked.popleft().encode(), -1)
            )
            self._asked_s = now_s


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
        self._last_stream: Request | None = None
        self._streams_asked_s = self._origin_asked_s = self._prearm_asked_s = -math.inf
        self.parameters = ParameterReader(profile, site, outbox)

    def poll(self, now_s: float) -> None:
        status = self._status
        if now_s - status.heard_s > HEARTBEAT_SILENT_S:
            return
        if self._link.is_slow and now_s - self._streams_asked_s > ASK_AGAIN_S:
            self._ask_for_streams(now_s)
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
        for name, interval_s in self._intervals_s.items():
            command = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL
            self._last_stream = self._requests.add(AUTOPILOT, command, STREAM_IDS[name], round(interval_s * 1e6))

    def _ask_for_origin(self, now_s: float) -> None:
        """Setting it is never acknowledged, and works once a boot, so it is read back until it is there."""
        self._origin_asked_s = now_s
        if self._sets_origin:
            send_origin(self._outbox)
        self._requests.add(
            AUTOPILOT, mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN, tries=1
        )

    def problems(self, now_s: float, pose_problem: str) -> list[str]:
        """Every reason not to fly, causes before their effects."""
        status, findings = self._status, self.parameters.findings
        if now_s - status.heard_s > HEARTBEAT_SILENT_S:
            return ["no heartbeat from the autopilot"]
        found = ["reading the parameters"] if findings is None else [str(finding) for finding in findings]
        found.append(pose_problem)
        if not status.has_origin:
            found.append("the estimator has no origin")
        if not status.has_position:
            found.append("the estimator has no position")
        found.append(self._link.problem(now_s))
        if now_s - status.script_heard_s > SCRIPT_SILENT_S:
            found.append("the script y6evac.lua is not running on the autopilot")
        elif now_s - status.script_answered_s > SCRIPT_SILENT_S:
            found.append("the script gets no fresh commands from the companion")
        if not status.passes_prearm:
            found.append(status.objection or "the autopilot's pre-arm checks fail")
        return [problem for problem in found if problem]
