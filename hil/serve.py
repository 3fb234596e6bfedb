"""Hardware in the loop: the plant and an autopilot in real time, behind a link to a real companion."""

import math
import time
from collections.abc import Callable, Sequence

from firmware_bridge.frames import attitude_to_ned, to_ned
from firmware_bridge.mavlink.links import Link, wait
from firmware_bridge.mavlink.messages import COMPANION, Outbox, Parser, decode, mavlink
from firmware_bridge.onboard.states import State
from firmware_bridge.pose_sources.odometry import SENSOR_ID
from hil.autopilots.autopilot import Autopilot
from hil.autopilots.sitl import Sitl, find_arducopter
from hil.autopilots.start import start_autopilot
from hil.cable import PseudoTerminal
from hil.flight import Setup
from hil.judge import EXIT_REACH_M, Witness
from hil.outcome import Outcome, Result
from hil.rig import OBSERVE_S, Rig
from hil.scenarios.faults import blame, schedule_faults
from hil.vehicle._space import Space
from params.errors import BadInput
from params.files import Vector

LINGER_S = 2.0  # after the motors stop, so that the companion hears of it
MAX_LAG_S = 0.5
# With a real companion, these are made by pulling its plugs.
_REAL_FAULTS = ("guide-loss", "companion-loss", "companion-stall", "corrupt")


class ServedFlight(Rig):
    """A flight whose companion and guide are at the other end of `link`. The pose goes down the same link."""

    def __init__(
        self,
        setup: Setup,
        link: Link,
        start_m: Vector,
        space: Space,
        exits_m: Sequence[Vector],
        *,
        exit_reach_m: float = EXIT_REACH_M,
        wiped: bool = False,
    ) -> None:
        if real := [fault.kind for fault in setup.faults if fault.kind in _REAL_FAULTS]:
            raise BadInput(f"--serve cannot make the fault {real[0]}: stop the real process or pull its cable")
        if wiped and setup.autopilot == "builtin":
            raise BadInput("--wiped needs --autopilot ardupilot")
        super().__init__(setup.vehicle, setup.site, setup.world, setup.seed, space, start_m)
        self.setup, self._link, self._wiped = setup, link, wiped
        self._witness = Witness(setup.site, exits_m, exit_reach_m)
        self.companion_state = State.CHECKING  # from its last heartbeat
        self._poses, self._own_poses = Outbox(*SENSOR_ID), b""
        self._up_parser, self._down_parser = Parser(), Parser()
        self._piloted = self._stopped = False
        self.lag_s = 0.0  # the most that it fell behind the clock in the air
        self.struck = schedule_faults(self, setup.faults)

    def stop(self) -> None:
        self._stopped = True

    def _start_autopilot(self) -> Autopilot:
        setup = self.setup
        if self._wiped:
            return Sitl(find_arducopter(setup.autopilot), self.plant, self.profile, setup.site, {}, script=False)
        return start_autopilot(setup.autopilot, self.plant, self.profile, setup.site, setup.parameters)

    def serve(self, on_ready: Callable[[], None]) -> Result:
        """Runs until the vehicle has flown and come to rest, or has crashed, or `stop` is called."""
        self.autopilot = self._start_autopilot()
        try:
            on_ready()
            began_s = zero_s = time.monotonic()
            period_s, tick = self.autopilot.period_s, 0
            while not (outcome := self._observe()):
                for _ in range(round(OBSERVE_S / period_s)):
                    tick += 1
                    self.time_s = tick * period_s
                    self._tick(self._receive_until(zero_s + self.time_s))
                    lag_s = time.monotonic() - zero_s - self.time_s
                    self.lag_s = max(self.lag_s, 0 if self.plant.on_floor else lag_s)
                    if lag_s > MAX_LAG_S:  # as when the autopilot reboots
                        zero_s += lag_s
            faults = blame(self.setup.faults, self.struck)
            return self._witness.result(self, outcome, self._witness.crash, faults, time.monotonic() - began_s)
        finally:
            self.autopilot.close()

    def _receive_until(self, due_s: float) -> bytes:
        link, cable = self._link, self._link.transport
        received = link.read()
        while (now_s := time.monotonic()) < due_s:
            wait([link], min(due_s, cable.next_due_s if isinstance(cable, PseudoTerminal) else math.inf) - now_s)
            received += link.read()
        return received

    def _tick(self, received: bytes) -> None:
        """Only whole frames go on, so that a pose can go between them."""
        up = []
        for message_id, system, component, frame in self._up_parser.frames(received):
            up.append(frame)
            if message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT and (system, component) == COMPANION:
                self.companion_state = State(min(decode(frame).custom_mode, max(State)))
                self._piloted |= self.companion_state is State.PILOT and not self.plant.on_floor
        sent = self.autopilot.exchange(self._own_poses + b"".join(up))
        poses = self.sensor.step(self.time_s, self.time_s)
        if self.own_position:
            self._own_poses, poses = self.own_position.messages(poses), []
        for pose in poses:
            stamp_us, attitude = round(pose.time_s * 1e6) % 2**64, attitude_to_ned(pose.quaternion_wxyz)
            self._poses.send(mavlink.MAVLink_att_pos_mocap_message(stamp_us, attitude, *to_ned(pose.position_m)))
        self._link.write(b"".join([found[3] for found in self._down_parser.frames(sent)]) + self._poses.take())

    def _observe(self) -> Outcome | None:
        self.record_truth()
        self.follow_phases(self.companion_state)
        self.run_timers()
        self._witness.observe(self)
        return self._outcome()

    def _outcome(self) -> Outcome | None:
        """The guide's verdict is at the far end of the link, so only the truth counts."""
        if self._witness.crash:
            return "crashed"
        if not self.plant.has_flown:
            del self.truth[:-100]  # it may wait for hours
            self.flown_m = 0.0
        elif self.time_s - self._witness.last_active_s >= LINGER_S:
            return "pilot" if self._piloted else "evacuated" if self._witness.passed_exit else "landed"
        return "timeout" if self._stopped else None
