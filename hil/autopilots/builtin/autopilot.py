"""The built-in autopilot's slow side: commands, parameters, status and failsafes. It refuses as ArduCopter does."""

import math
from collections.abc import Callable, Mapping

from firmware_bridge.mavlink.messages import (
    AUTOPILOT,
    GUIDED,
    LAND,
    LOITER,
    SCRIPT_LATENESS,
    SCRIPT_REPORT,
    STABILIZE,
    Message,
    Outbox,
    Parser,
    decode,
    mavlink,
)
from hil.autopilots.autopilot import PILOT_DESCENT_MPS
from hil.autopilots.builtin._firmware import Firmware
from hil.vehicle._plant import Plant
from params.ardupilot.rules import DEFAULTS
from params.profile import MOTORS, Profile, frame_of

ACCEPTED, DENIED, FAILED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_DENIED, mavlink.MAV_RESULT_FAILED
FORCE = 21196
SETTLING_S = 1.0  # from the first pose to a position
POSE_HEALTHY_S = 0.3
DEAD_RECKONING_S = 7.0
IDLE_DISARM_S = 10.0


def _pid(prefix: str, *values: float) -> dict[str, float]:
    terms = ("P", "I", "D", "IMAX", "FLTT", "FLTE", "FLTD")
    return {f"{prefix}_{term}": value for term, value in zip(terms, values, strict=True)}


# ArduCopter's defaults for what the model reads and y6evac's rules do not
TUNING_DEFAULTS = {
    **_pid("ATC_RAT_RLL", 0.135, 0.135, 0.0036, 0.5, 20, 0, 20),
    **_pid("ATC_RAT_PIT", 0.135, 0.135, 0.0036, 0.5, 20, 0, 20),
    **_pid("ATC_RAT_YAW", 0.18, 0.018, 0, 0.5, 20, 2.5, 20),
    **_pid("PSC_VELXY", 2, 1, 0.25, 1000, 0, 5, 5),
    **_pid("PSC_ACCZ", 0.5, 1, 0, 800, 0, 20, 0),
    **{f"ATC_ANG_{axis}_P": 4.5 for axis in ("RLL", "PIT", "YAW")},
    **{"ATC_ACCEL_R_MAX": 110_000, "ATC_ACCEL_P_MAX": 110_000, "ATC_ACCEL_Y_MAX": 27_000, "ATC_INPUT_TC": 0.15},
    **{"PSC_POSXY_P": 1, "PSC_POSZ_P": 1, "PSC_VELZ_P": 5, "PSC_JERK_XY": 5, "MOT_YAW_HEADROOM": 200},
    **{"INS_GYRO_FILTER": 20, "INS_ACCEL_FILTER": 20, "EK3_ACC_P_NSE": 0.35, "EK3_GYRO_P_NSE": 0.015},
    **{"EK3_ABIAS_P_NSE": 0.02, "EK3_GBIAS_P_NSE": 0.001, "BATT_LOW_TIMER": 10},
    **{"AHRS_TRIM_X": 0, "AHRS_TRIM_Y": 0, "MOT_BAT_VOLT_MIN": 0, "MOT_BAT_VOLT_MAX": 0},
    **{"RNGFND1_TYPE": 0, "RNGFND1_MIN_CM": 20, "RNGFND1_MAX_CM": 700, "RNGFND1_GNDCLEAR": 10},
}


class BuiltinAutopilot:
    period_s = 0.005
    script_in_step = True
    script_late_ms = 0  # what the script reports; the model itself is always on time

    def __init__(self, plant: Plant, profile: Profile, parameters: Mapping[str, float]) -> None:
        self._plant, self._profile = plant, profile
        self._parameters = {**DEFAULTS, **TUNING_DEFAULTS, **parameters}
        self._outbox, self._parser = Outbox(*AUTOPILOT), Parser()
        self._set_volts: float | None = None
        self._charge = 1.0
        self._senders: dict[int, Callable[[], None]] = {
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: self._send_heartbeat,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: self._send_system_status,
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: self._send_landed_state,
            mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT: self._send_estimator_status,
            mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN: self._send_origin,
        }
        self._boot()

    def _boot(self) -> None:
        frame = frame_of(self._parameters["FRAME_TYPE"])
        self.firmware = Firmware(self._parameters, MOTORS[frame], self._profile, self._plant, self._outbox)
        self._origin: tuple[int, int, int] | None = None
        self._intervals = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 20}  # in slow steps
        self._ticks = 0
        self._shown = (STABILIZE, False)
        # When each of these was last seen to be false
        self._has_position_s = self._idle_s = self._volts_low_s = 0.0
        self._ground_silent_s = math.inf

    def exchange(self, received: bytes) -> bytes:
        firmware = self.firmware
        if others := firmware.advance(received):
            for _, _, _, frame in self._parser.frames(others):
                self._hear(decode(frame))
        self._ticks += 1
        if self._ticks % 10 == 0:
            self._slow_step(self._ticks // 10)
        if (firmware.mode, firmware.armed) != self._shown:
            self._send_heartbeat()
            if firmware.script_landed and firmware.armed:
                self._outbox.text("y6evac: companion silent, landing", mavlink.MAV_SEVERITY_CRITICAL)
        return self._outbox.take()

    def pilot(self, *, descending: bool) -> None:
        self.firmware.set_mode(LOITER)
        self.firmware.pilot_climb_mps = -PILOT_DESCENT_MPS if descending else 0

    def set_battery(self, volts: float) -> None:
        self._set_volts = volts

    @property
    def _volts(self) -> float:
        sagged = self._profile.battery.full_volts * self._plant.voltage_share
        return sagged if self._set_volts is None else self._set_volts

    def close(self) -> None:
        pass

    def _slow_step(self, step: int) -> None:
        firmware, now_s = self.firmware, self.firmware.time_s
        for message_id, interval in self._intervals.items():
            if step % interval == 0:
                self._senders[message_id]()
        if step % 4:
            return
        if firmware.script_running:
            self._outbox.number(now_s, SCRIPT_LATENESS, self.script_late_ms)
            self._outbox.number(now_s, SCRIPT_REPORT, firmware.script.age_to_report)
            firmware.script.age_to_report = -1
        if not firmware.navigation.estimator.has_position:
            self._has_position_s = now_s
        if not (firmware.armed and firmware.landed) or firmware.taking_off:
            self._idle_s = now_s
        if self._volts >= self._parameters["BATT_LOW_VOLT"]:
            self._volts_low_s = now_s
        if not firmware.armed:
            return
        self._charge -= 0.2 / self._profile.battery.endurance_s
        if now_s - self._idle_s > IDLE_DISARM_S or (firmware.landed and firmware.mode == LAND):
            firmware.set_armed(False)
        elif now_s - self._volts_low_s > self._parameters["BATT_LOW_TIMER"] or not self._has_position():
            firmware.set_mode(LAND)
        elif firmware.mode == GUIDED and now_s - self._ground_silent_s > self._parameters["FS_GCS_TIMEOUT"]:
            firmware.set_mode(LAND if self._parameters["FS_GCS_ENABLE"] else GUIDED)

    def _has_position(self) -> bool:
        settled = (
            self.firmware.navigation.estimator.has_position and self.firmware.time_s - self._has_position_s > SETTLING_S
        )
        return settled and self.firmware.navigation.estimator.fix_age_s < DEAD_RECKONING_S

    def _objection(self) -> str:
        if self.firmware.navigation.estimator.fix_age_s > POSE_HEALTHY_S:
            return "VisOdom: not healthy"
        if self._volts < self._parameters["BATT_LOW_VOLT"]:
            return "Battery 1 low voltage failsafe"
        if not self._has_position():
            return "Need Position Estimate"
        return "" if self._origin else "AHRS: waiting for home"

    def _hear(self, message: Message) -> None:
        if getattr(message, "target_system", 0) not in (0, AUTOPILOT[0]):
            return
        match message.get_msgId():
            case mavlink.MAVLINK_MSG_ID_HEARTBEAT if message.get_srcSystem() == self._parameters["SYSID_MYGCS"]:
                self._ground_silent_s = self.firmware.time_s
            case mavlink.MAVLINK_MSG_ID_TIMESYNC if message.tc1 == 0:
                self._outbox.send(mavlink.MAVLink_timesync_message(round(self.firmware.time_s * 1e9), message.ts1))
            case mavlink.MAVLINK_MSG_ID_COMMAND_LONG:
                self._outbox.acknowledge(message, self._obey(message))
            case mavlink.MAVLINK_MSG_ID_SET_MODE:
                self._change_mode(message.custom_mode)
            case mavlink.MAVLINK_MSG_ID_SET_GPS_GLOBAL_ORIGIN if not self._origin and self.firmware.navigation.aligned:
                self._origin = message.latitude, message.longitude, message.altitude
                self._send_origin()
            case mavlink.MAVLINK_MSG_ID_PARAM_REQUEST_READ:
                self._send_parameter(message.param_id)
            case mavlink.MAVLINK_MSG_ID_PARAM_REQUEST_LIST:
                for name in self._parameters:
                    self._send_parameter(name)
            case mavlink.MAVLINK_MSG_ID_PARAM_SET if message.param_id in self._parameters:
                if math.isfinite(message.param_value):
                    self._parameters[message.param_id] = message.param_value  # the loops read it at the next boot
                    self._send_parameter(message.param_id)

    def _obey(self, command: Message) -> int:
        firmware = self.firmware
        match command.command:
            case mavlink.MAV_CMD_DO_SET_MODE:
                done = self._change_mode(command.param2)
            case mavlink.MAV_CMD_NAV_LAND:
                done = self._change_mode(LAND)
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
                done = self._arm() if command.param1 == 1 else self._disarm(forced=command.param2 == FORCE)
            case mavlink.MAV_CMD_NAV_TAKEOFF:
                if done := firmware.armed and firmware.landed and firmware.mode == GUIDED and command.param7 > 0:
                    firmware.take_off(command.param7)
            case mavlink.MAV_CMD_DO_SET_HOME if command.param1 == 1:
                done = self._has_position()  # its take-off counts from where it stands
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                return self._set_interval(command.param1, command.param2 / 1e6)
            case mavlink.MAV_CMD_REQUEST_MESSAGE:
                if done := command.param1 in self._senders:
                    self._senders[command.param1]()
            case mavlink.MAV_CMD_RUN_PREARM_CHECKS:
                done = True
                if objection := self._objection():
                    self._outbox.text(f"PreArm: {objection}", mavlink.MAV_SEVERITY_CRITICAL)
            case mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN:
                if done := not firmware.armed:
                    self._boot()
            case _:
                return int(mavlink.MAV_RESULT_UNSUPPORTED)
        return int(ACCEPTED if done else FAILED)

    def _set_interval(self, message_id: float, interval_s: float) -> int:
        if 0 < interval_s < 0.003 or not math.isfinite(message_id + interval_s):
            return int(DENIED)
        if message_id in self._senders:
            self._intervals.pop(int(message_id), None)
            if interval_s > 0:
                self._intervals[int(message_id)] = max(round(interval_s * 20), 1)
            return int(ACCEPTED)
        return int(
            ACCEPTED if 0 <= message_id < 2**24 and self.firmware.stream(int(message_id), interval_s) else DENIED
        )

    def _change_mode(self, mode: float) -> bool:
        if mode not in (STABILIZE, GUIDED, LOITER, LAND):
            return False
        self.firmware.set_mode(int(mode))
        return True

    def _arm(self) -> bool:
        if self.firmware.armed:
            return True
        if objection := "LAND mode not armable" if self.firmware.mode == LAND else self._objection():
            self._outbox.text(f"Arm: {objection}", mavlink.MAV_SEVERITY_CRITICAL)
            return False
        self.firmware.set_armed(True)
        return True

    def _disarm(self, *, forced: bool) -> bool:
        if forced or self.firmware.landed:
            self.firmware.set_armed(False)
        return not self.firmware.armed

    def _send_heartbeat(self) -> None:
        self._shown = mode, armed = self.firmware.mode, self.firmware.armed
        flags = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_SAFETY_ARMED * armed
        state = mavlink.MAV_STATE_ACTIVE if armed else mavlink.MAV_STATE_STANDBY
        kind = mavlink.MAV_TYPE_HEXAROTOR, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        self._outbox.send(mavlink.MAVLink_heartbeat_message(*kind, flags, mode, state, 3))

    def _send_system_status(self) -> None:
        prearm, vision = mavlink.MAV_SYS_STATUS_PREARM_CHECK, mavlink.MAV_SYS_STATUS_SENSOR_VISION_POSITION
        sees = self.firmware.navigation.estimator.fix_age_s <= POSE_HEALTHY_S
        checks, health = prearm | vision, (0 if self._objection() else prearm) | (vision if sees else 0)
        battery = round(self._volts * 1000), -1, max(round(self._charge * 100), 0)
        self._outbox.send(mavlink.MAVLink_sys_status_message(checks, checks, health, 0, *battery, *(0,) * 6))

    def _send_landed_state(self) -> None:
        if self.firmware.landed:
            state = mavlink.MAV_LANDED_STATE_ON_GROUND
        elif self.firmware.mode == LAND:
            state = mavlink.MAV_LANDED_STATE_LANDING
        else:
            state = mavlink.MAV_LANDED_STATE_TAKEOFF if self.firmware.taking_off else mavlink.MAV_LANDED_STATE_IN_AIR
        self._outbox.send(mavlink.MAVLink_extended_sys_state_message(0, state))

    def _send_estimator_status(self) -> None:
        position = mavlink.EKF_POS_HORIZ_REL | mavlink.EKF_POS_HORIZ_ABS | mavlink.EKF_POS_VERT_ABS
        flags = mavlink.EKF_ATTITUDE | (position if self._has_position() else mavlink.EKF_CONST_POS_MODE)
        self._outbox.send(mavlink.MAVLink_ekf_status_report_message(flags, 0, 0, 0, 0, 0))

    def _send_origin(self) -> None:
        if self._origin:
            self._outbox.send(mavlink.MAVLink_gps_global_origin_message(*self._origin))

    def _send_parameter(self, name: str) -> None:
        if name in self._parameters:
            place = len(self._parameters), list(self._parameters).index(name)
            value = self._parameters[name]
            self._outbox.send(
                mavlink.MAVLink_param_value_message(name.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32, *place)
            )
