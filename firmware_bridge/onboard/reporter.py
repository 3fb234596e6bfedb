"""What the companion tells the ground: its state, each transition with its reason, and its figures."""

import math
import struct

from controller import Navigator
from firmware_bridge.mavlink.messages import Outbox, mavlink, milliseconds
from firmware_bridge.onboard._loop import ControlLoop
from firmware_bridge.onboard.link_monitor import LinkMonitor
from firmware_bridge.onboard.records import Snapshot
from firmware_bridge.onboard.states import ASKED, COMMANDING, Event, State, Transition
from params.thresholds import LEAST_MEASURED_MARGIN

REMINDER_S = 5.0

_ROUTINE = (*ASKED, Event.STEP_DONE, Event.FIT, Event.DISARMED, Event.TOUCHED_DOWN, Event.HAND_OVER)
_TARGET = struct.Struct("<I3f32xHB")  # POSITION_TARGET_LOCAL_NED
_POSITION_ONLY = 0b110111111000


class Reporter:
    def __init__(self, up: Outbox, down: Outbox, loop: ControlLoop, navigator: Navigator, thrust_warning: str) -> None:
        self._up, self._down, self._loop, self._thrust_warning = up, down, loop, thrust_warning
        self._navigator, self._reports = navigator, 0
        self.motor_margin, self._margin_told = math.nan, False
        self._reminded_s = -math.inf

    def announce(self, transition: Transition) -> None:
        severity = mavlink.MAV_SEVERITY_INFO if transition.event in _ROUTINE else mavlink.MAV_SEVERITY_ERROR
        self._down.text(f"{transition.state.label}: {transition.reason}", severity)
        self._down.heartbeat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, transition.state)
        if transition.event is Event.FIT and self._thrust_warning:
            self._down.text(self._thrust_warning, mavlink.MAV_SEVERITY_WARNING)

    def remind(self, now_s: float, text: str, severity: int = mavlink.MAV_SEVERITY_INFO) -> None:
        """For a problem that lasts, and is no transition."""
        if now_s - self._reminded_s > REMINDER_S:
            self._reminded_s = now_s
            self._down.text(text, severity)

    def _tell_margin(self, margin: float) -> None:
        if math.isnan(margin):
            self._margin_told = False
            return
        self.motor_margin = margin
        if margin < LEAST_MEASURED_MARGIN and not self._margin_told:
            self._margin_told = True
            text = f"too little thrust to land on five motors: the measured margin is {margin:.2f}"
            self._down.text(f"{text}, under {LEAST_MEASURED_MARGIN}", mavlink.MAV_SEVERITY_WARNING)

    def report(self, now: Snapshot, state: State, link: LinkMonitor, refused_poses: int) -> None:
        """Each one sends something, so that the log shows a replay when the polls were."""
        self._reports += 1
        down, now_s, phase = self._down, now.time_s, self._reports % 4
        self._tell_margin(now.motor_margin)
        if phase == 0:
            # From the loop's own thread, so that ArduPilot's failsafe notices a hung companion.
            self._up.heartbeat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, state)
            down.heartbeat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, state)
        elif phase == 1:
            down.number(now_s, "POSE_AGE", min(now.pose_age_s, 999))
        elif phase == 2:
            name, value = (
                ("LINK_HZ", min(link.rates_hz)),
                ("LINK_MS", min(1000 * link.round_trip_s, 9999)),
                ("LATE_TICKS", self._loop.late_ticks),
                ("REFUSED", self._loop.refused_setpoints + refused_poses),
            )[self._reports // 4 % 4]
            down.number(now_s, name, value)
        else:
            down.number(now_s, "TRACK_ERR", now.track_error_m if state in COMMANDING else 0)
        if state in COMMANDING and phase % 2:
            reference_ned = self._navigator.to_building(now.reference_ned)
            payload = _TARGET.pack(milliseconds(now_s), *reference_ned, _POSITION_ONLY, mavlink.MAV_FRAME_LOCAL_NED)
            down.send_payload(mavlink.MAVLINK_MSG_ID_POSITION_TARGET_LOCAL_NED, payload)
