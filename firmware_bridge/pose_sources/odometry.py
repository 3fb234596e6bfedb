"""Poses that arrive as MAVLink: from a visual-inertial system, from `sim --serve`, or from ArduPilot's simulator."""

import contextlib
import math
from collections.abc import Iterable, Iterator

from firmware_bridge.mavlink.links import Signer, open_cable
from firmware_bridge.mavlink.messages import Message, Parser, decode, mavlink
from firmware_bridge.pose_sources.source import PoseSource, Reading
from firmware_bridge.pose_sources.transform import from_euler
from params.site import PoseSettings

SENSOR_ID = (1, mavlink.MAV_COMP_ID_VISUAL_INERTIAL_ODOMETRY)
METRES_PER_DEGREE = 111_318.845  # as ArduPilot has it
_Z_DOWN_FRAMES = (mavlink.MAV_FRAME_LOCAL_FRD, mavlink.MAV_FRAME_LOCAL_NED)


class _MavlinkSource(PoseSource):
    axes = "forward right down"
    x_heading_deg = 90.0  # north is the building's y
    message_ids: tuple[int, ...] = (
        mavlink.MAVLINK_MSG_ID_ODOMETRY,
        mavlink.MAVLINK_MSG_ID_VISION_POSITION_ESTIMATE,
        mavlink.MAVLINK_MSG_ID_ATT_POS_MOCAP,
    )

    def __init__(self, settings: PoseSettings) -> None:
        super().__init__(settings)
        self._parser = Parser()
        self._mavlink = mavlink.MAVLink(None, *SENSOR_ID)
        self._stream: tuple[int, int, int] | None = None

    def _messages(self, data: bytes) -> Iterator[Message]:
        """Those of the first stream heard: two kinds or two senders need not agree."""
        for message_id, system, component, frame in self._parser.frames(data):
            if message_id in self.message_ids:
                stream = system, component, message_id
                self._stream = self._stream or stream
                if stream == self._stream:
                    yield decode(frame)

    def _readings(self, data: bytes) -> Iterator[Reading]:
        for message in self._messages(data):
            position, resets = (message.x, message.y, message.z), getattr(message, "reset_counter", 0)
            if message.get_msgId() == mavlink.MAVLINK_MSG_ID_VISION_POSITION_ESTIMATE:
                if math.isfinite(message.roll + message.pitch + message.yaw):
                    attitude = from_euler(message.roll, message.pitch, message.yaw)
                    yield Reading(position, attitude, message.usec / 1e6 or None, resets)
            elif getattr(message, "quality", 0) < 0:
                self.trouble = "the odometry reports that it has failed"
            elif getattr(message, "frame_id", _Z_DOWN_FRAMES[0]) not in _Z_DOWN_FRAMES and not self.settings.axes:
                self.trouble = f"ODOMETRY comes in frame {message.frame_id}, not NED or FRD: give pose.axes"
            else:
                yield Reading(position, message.q, message.time_usec / 1e6 or None, resets)


class Served(_MavlinkSource):
    """`sim --serve` sends the simulated pose down the autopilot's cable, already placed in the building."""

    keeps_its_frame = True

    def __init__(self, settings: PoseSettings) -> None:
        super().__init__(PoseSettings(source="served", delay_s=settings.delay_s))
        self.trouble = "it comes only from 'y6evac sim --serve'"

    def overhear(self, from_autopilot: bytes) -> Iterable[Reading]:
        return self._readings(from_autopilot)


class Odometry(_MavlinkSource):
    default_address = "udpin:127.0.0.1:14556"

    def __init__(self, settings: PoseSettings, signer: Signer | None) -> None:
        super().__init__(settings)
        self._stack = contextlib.ExitStack()
        self._link = self._stack.enter_context(open_cable(settings.address or self.default_address, signer))
        self._greeted_s = -math.inf

    @property
    def filenos(self) -> list[int]:
        return self._link.filenos

    def _greeting(self) -> Message:
        """Sent once a second: a sender that listens must learn where we are."""
        return self._mavlink.heartbeat_encode(
            mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0
        )

    def read(self, now_s: float) -> Iterable[Reading]:
        if now_s - self._greeted_s >= 1:
            self._greeted_s = now_s
            self._link.write(self._greeting().pack(self._mavlink))
            self.trouble = self._link.silence()
        return self._readings(self._link.read())

    def close(self) -> None:
        self._stack.close()


class SitlTruth(Odometry):
    """The true pose in ArduPilot's own simulator, from a second port, measured from where the vehicle first stood."""

    default_address = "tcp:127.0.0.1:5762"
    message_ids = (mavlink.MAVLINK_MSG_ID_SIM_STATE,)
    _home: Message = None

    def _greeting(self) -> Message:
        interval = (mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, mavlink.MAVLINK_MSG_ID_SIM_STATE, 25_000, 0, 0, 0, 0, 0)
        return self._mavlink.command_long_encode(1, 1, *interval)

    def _readings(self, data: bytes) -> Iterator[Reading]:
        for state in self._messages(data):
            home = self._home = self._home or state
            north = (state.lat_int - home.lat_int) * 1e-7 * METRES_PER_DEGREE
            east = (
                (state.lon_int - home.lon_int) * 1e-7 * METRES_PER_DEGREE * math.cos(math.radians(home.lat_int * 1e-7))
            )
            yield Reading((north, east, home.alt - state.alt), (state.q1, state.q2, state.q3, state.q4))
