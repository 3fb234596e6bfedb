"""The guide's end of the link, as a pure core: position estimates in, setpoints out."""

import math
import struct

from firmware_bridge.frames import to_building, to_ned
from firmware_bridge.ground.map_sync import MapSync
from firmware_bridge.mavlink._clock import ClockOffset
from firmware_bridge.mavlink.autopilot_status import battery_of
from firmware_bridge.mavlink.messages import (
    AUTOPILOT,
    COMPANION,
    Outbox,
    Parser,
    decode,
    is_for,
    mavlink,
    milliseconds,
    unpack,
)
from firmware_bridge.mavlink.requests import Request, Requests
from firmware_bridge.onboard.states import ON_GROUND, UNDER_WAY, State
from params.errors import BadInput, Refused
from params.files import Vector
from params.guidance import GUIDE_PERIOD_S, Guidance, Guide, GuideStatus, MapGuide
from params.profile import Profile
from params.site import Site

STALE_POSITION_S = 0.2
MOVED_M = 0.1  # on the ground, from the start that the route was planned for
TAKE_OFF_AND_LANDING_S = 20.0

_POSITION = struct.Struct("<I6f")  # LOCAL_POSITION_NED
_SETPOINT = struct.Struct("<I11fHBBB")  # SET_POSITION_TARGET_LOCAL_NED
_NO_POSITION, _NO_ACCELERATION, _NO_YAW = 0b111, 0b111 << 6, 0b11 << 10
_ZERO = (0.0, 0.0, 0.0)


class GuideLink:
    """Leads one flight. Call `step` whenever bytes arrive, and at `next_step_s` at the latest.

    A guide with a map has a `map_sync`, which tells the ground its route and takes the station's blocks.
    """

    def __init__(self, guide: Guide, profile: Profile, site: Site) -> None:
        self._guide, self._battery, self._links = guide, profile.battery, site.links
        self.outbox = Outbox(*site.links.guide_id)
        self.map_sync = MapSync(guide, self.outbox) if isinstance(guide, MapGuide) else None
        self._requests, self._parser = Requests(self.outbox), Parser()
        self._position = self._velocity = _ZERO
        self._position_s, self._clock = -math.inf, ClockOffset()
        self._spare_s = math.inf
        self._planned_from: Vector | None = None
        self._planned_edits = 0
        self.route_s = 0.0  # how long the flight should take
        self._landing: Request | None = None
        self._steps = 0
        self.next_step_s = 0.0
        self.state = State.CHECKING  # the companion's
        self.status: GuideStatus | None = None  # None while it sends no setpoints
        self.ending: GuideStatus | None = None  # ARRIVED or NO_ROUTE, once it has asked to land for that
        self.refusal: Refused | BadInput | None = None
        self.has_flown = False

    @property
    def finished(self) -> bool:
        return self.has_flown and self.state in ON_GROUND

    @property
    def fix(self) -> tuple[float, Vector]:
        """The latest position, and when it would have arrived over the link at its promptest."""
        return self._position_s, self._position

    def land(self) -> None:
        if not self._landing or self._landing.failed:
            self._landing = self._requests.add(COMPANION, mavlink.MAV_CMD_NAV_LAND)

    def step(self, now_s: float, received: bytes = b"") -> bytes:
        if received:
            self._hear(now_s, received)
        if now_s >= self.next_step_s:
            # Steps missed in a stall are dropped, not sent in a burst.
            self.next_step_s = max(self.next_step_s + GUIDE_PERIOD_S, now_s + GUIDE_PERIOD_S / 2) - 1e-9
            self._lead(now_s)
            self._requests.poll(now_s)
            if self.map_sync:
                self.map_sync.step(now_s)
            if self._steps % 20 == 0:
                self._beat()
            self._steps += 1
        return self.outbox.take()

    def _beat(self) -> None:
        """A guide need not repeat why it asked to land, so the heartbeat does, until the vehicle is down."""
        self.outbox.heartbeat(mavlink.MAV_TYPE_GCS, 0 if self.finished else self.ending or self.status or 0)

    def _hear(self, now_s: float, received: bytes) -> None:
        for message_id, system, component, frame in self._parser.frames(received):
            sender = system, component
            if message_id == mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED and sender == AUTOPILOT:
                self._hear_position(now_s, frame)
            elif message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT and sender == COMPANION:
                self.state = State(min(decode(frame).custom_mode, max(State)))
                self.has_flown |= self.state not in (*ON_GROUND, State.PILOT) and self._planned_from is not None
            elif message_id == mavlink.MAVLINK_MSG_ID_SYS_STATUS and sender == AUTOPILOT:
                self._spare_s = self._battery.spare_s(*battery_of(decode(frame)))
            elif message_id == mavlink.MAVLINK_MSG_ID_TIMESYNC and sender == COMPANION:
                self.outbox.send(mavlink.MAVLink_timesync_message(round(now_s * 1e9) or 1, decode(frame).ts1))
            elif message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
                self._requests.acknowledge(decode(frame), self._links.guide_id)
            elif message_id == mavlink.MAVLINK_MSG_ID_COMMAND_LONG and is_for(
                command := decode(frame), self._links.guide_id
            ):
                map_sync = self.map_sync if sender == self._links.station_id else None
                self.outbox.acknowledge(command, map_sync.obey(command) if map_sync else mavlink.MAV_RESULT_DENIED)

    def _hear_position(self, now_s: float, frame: bytes) -> None:
        stamp_ms, *numbers = unpack(_POSITION, frame)
        stamp_s = stamp_ms / 1000
        if self.state in ON_GROUND and self._clock.late_s(now_s, stamp_s) > 1:
            self._clock.reset()  # the autopilot has rebooted
        self._clock.update(now_s, stamp_s, GUIDE_PERIOD_S)
        # By its own stamp, so that a steady stream that runs late is stale.
        if (sent_s := self._clock.local_s(stamp_s)) > self._position_s and math.isfinite(sum(numbers)):
            self._position, self._velocity, self._position_s = to_building(numbers), to_building(numbers[3:]), sent_s

    def _lead(self, now_s: float) -> None:
        self.status = None
        age_s = now_s - self._position_s
        if age_s > STALE_POSITION_S or self.finished:
            return
        if self.state is State.READY:
            self._plan()
        if self._planned_from is None or self.refusal or self.state is State.CHECKING:
            return
        (x, y, z), (vx, vy, vz) = self._position, self._velocity
        position = x + vx * age_s, y + vy * age_s, z + vz * age_s
        guidance = self._guide.step(now_s, position, self._velocity, self.state is State.FLYING)
        self.status = guidance.status
        self._send(now_s, guidance)
        if guidance.status in (GuideStatus.ARRIVED, GuideStatus.NO_ROUTE) and self.state in UNDER_WAY:
            if not self._landing:
                self.ending = guidance.status
                self._beat()
                self.outbox.text("arrived" if guidance.status is GuideStatus.ARRIVED else "no safe route")
            self.land()

    def _plan(self) -> None:
        before, edits = str(self.refusal), self.map_sync.edits if self.map_sync else 0
        moved = self._planned_from is None or math.dist(self._planned_from, self._position) > MOVED_M
        if moved or edits != self._planned_edits:
            self._planned_from, self._planned_edits, self.refusal = self._position, edits, None
            try:
                self.route_s = self._guide.prepare(self._position) + TAKE_OFF_AND_LANDING_S
            except (Refused, BadInput) as refusal:
                self.refusal = refusal
        left_s = self._spare_s
        if not self.refusal and self.route_s > left_s:
            self.refusal = Refused(f"the route takes {self.route_s:.0f} s and the battery has {left_s:.0f} s to spare")
        if self.refusal and str(self.refusal) != before:
            self.outbox.text(str(self.refusal), mavlink.MAV_SEVERITY_ERROR)

    def _send(self, now_s: float, guidance: Guidance) -> None:
        if guidance.status is GuideStatus.NO_ROUTE and self.state is State.READY:
            return  # without setpoints, the companion will not start
        _, velocity, position, acceleration, landing_spot = guidance
        mask = _NO_YAW | (_NO_POSITION if position is None else 0) | (_NO_ACCELERATION if acceleration is None else 0)
        numbers = (*to_ned(position or _ZERO), *to_ned(velocity), *to_ned(acceleration or _ZERO))
        if not math.hypot(*numbers, *(landing_spot or _ZERO)) < 1e9:
            return  # the companion treats silence as it would the bad number: it brakes
        payload = _SETPOINT.pack(milliseconds(now_s), *numbers, 0, 0, mask, *COMPANION, mavlink.MAV_FRAME_LOCAL_NED)
        self.outbox.send_payload(mavlink.MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED, payload)
        if landing_spot is not None:
            where = dict(zip("xyz", to_ned(landing_spot), strict=True))
            self.outbox.send(
                mavlink.MAVLink_landing_target_message(
                    round(now_s * 1e6), 0, mavlink.MAV_FRAME_LOCAL_NED, 0, 0, 0, 0, 0, **where, position_valid=1
                )
            )
