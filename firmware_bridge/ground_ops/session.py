"""A conversation with a disarmed autopilot, in which each call waits for its answer."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator

from firmware_bridge.mavlink.links import Link, Signer, Waitable, open_cable, wait
from firmware_bridge.mavlink.messages import AUTOPILOT, COMPANION, Message, Outbox, Parser, decode, mavlink
from firmware_bridge.mavlink.requests import Requests
from params.errors import Refused

TOOL = (245, 191)  # not system 1, whose heartbeats ArduPilot's failsafe watches
CONNECT_S = 10.0
POLL_S = 0.02
LIST_SILENT_S = 2.0


class Session:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.outbox = Outbox(*TOOL)
        self._requests, self._parser = Requests(self.outbox), Parser()
        self._heartbeat_sent_s = self.heard_s = -math.inf
        self.heartbeat: Message = None
        self.last_text = ""
        self.companion_is_running = False

    def wait(self, *others: Waitable) -> None:
        wait([self.link, *others], POLL_S)

    def exchange(self, *, patient: bool = True) -> list[Message]:
        """Sends what is waiting, and returns what has arrived or, if `patient`, arrives within a moment."""
        now_s = time.monotonic()
        if now_s - self._heartbeat_sent_s > 0.5:
            self._heartbeat_sent_s = now_s
            self.outbox.heartbeat(mavlink.MAV_TYPE_GCS, 0)
        self._requests.poll(now_s)
        self.link.write(self.outbox.take())
        if patient:
            self.wait()
        messages = []
        for message_id, system, component, frame in self._parser.frames(self.link.read()):
            self.companion_is_running |= (system, component) == COMPANION
            messages.append(message := decode(frame))
            if component != AUTOPILOT[1]:
                continue
            if message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
                self.heartbeat, self.heard_s = message, now_s
            elif message_id == mavlink.MAVLINK_MSG_ID_STATUSTEXT:
                self.last_text = message.text
            elif message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
                self._requests.acknowledge(message, TOOL)
        return messages

    def until(self, done: Callable[[], object], seconds: float) -> bool:
        deadline_s = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline_s:
            self.exchange()
        return bool(done())

    @property
    def autopilot(self) -> tuple[int, int]:
        return self.heartbeat.get_srcSystem(), AUTOPILOT[1]

    @property
    def armed(self) -> bool:
        return bool(self.heartbeat.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    def hears_autopilot(self, seconds: float) -> bool:
        """Whether a new heartbeat comes; those that were queued up do not count."""
        self.until(lambda: False, 0.2)
        self.heartbeat = None
        return self.until(lambda: self.heartbeat, seconds)

    def require_disarmed(self) -> None:
        if not self.hears_autopilot(CONNECT_S):
            raise Refused(self.link.silence())
        if self.heartbeat.autopilot != mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA:
            raise Refused(f"the autopilot on {self.link.address} is not ArduPilot")
        if self.armed:
            raise Refused("the vehicle is armed: land and disarm it first")

    def command(self, command: int, *parameters: float, tries: int = 5) -> bool:
        request = self._requests.add(self.autopilot, command, *parameters, tries=tries)
        self.until(lambda: request.finished, math.inf)
        return request.accepted

    def ask(self, question: Message, is_answer: Callable[[Message], bool], tries: int = 3) -> Message:
        for _ in range(tries):
            self.outbox.send(question)
            deadline_s = time.monotonic() + 0.5
            while time.monotonic() < deadline_s:
                if answer := next(filter(is_answer, self.exchange()), None):
                    return answer
        return None

    def boot_time_s(self) -> float:
        """When the autopilot started, on this computer's monotonic clock; minus infinity if it does not say."""
        stamp = time.monotonic_ns()
        question = mavlink.MAVLink_timesync_message(0, stamp)
        echo = self.ask(question, lambda message: message.get_msgId() == question.get_msgId() and message.ts1 == stamp)
        return float(stamp - echo.tc1) / 1e9 if echo else -math.inf

    def request(self, message_id: int) -> Message:
        """One message, or None if the autopilot does not send it."""
        command = mavlink.MAV_CMD_REQUEST_MESSAGE
        question = mavlink.MAVLink_command_long_message(*self.autopilot, command, 0, message_id, *[0] * 6)
        return self.ask(question, lambda message: message.get_msgId() == message_id and self._is_autopilots(message), 6)

    def _is_autopilots(self, message: Message) -> bool:
        return (message.get_srcSystem(), message.get_srcComponent()) == self.autopilot

    def set_parameter(self, name: str, value: float) -> None:
        """It is read back, because ArduPilot echoes nothing on a port that has "don't forward"."""
        for _ in range(5):
            if self.armed:
                raise Refused("the vehicle has been armed: land and disarm it first")
            kind = mavlink.MAV_PARAM_TYPE_REAL32  # ArduPilot goes by the parameter's own
            self.outbox.send(mavlink.MAVLink_param_set_message(*self.autopilot, name.encode(), value, kind))
            if (now := self.parameter(name)) is not None and math.isclose(now, value, rel_tol=1e-6, abs_tol=1e-9):
                return
        raise Refused(f"the autopilot did not take {name} = {value:.7g}")

    def all_parameters(self) -> dict[str, float]:
        for _ in range(5):
            if values := self._list_parameters():
                return values
        raise Refused("the autopilot did not send its parameters")

    def _list_parameters(self) -> dict[str, float]:
        """Empty if the list broke off, or changed while it was read, as it does just after a boot."""
        self.outbox.send(mavlink.MAVLink_param_request_list_message(*self.autopilot))
        listed: dict[int, Message] = {}
        count, heard_s = None, time.monotonic()
        while len(listed) != count and time.monotonic() - heard_s < LIST_SILENT_S:
            for message in filter(self._is_listed, self.exchange()):
                listed[message.param_index], count, heard_s = message, message.param_count, time.monotonic()
        for index in set(range(count or 0)) - set(listed):
            question = mavlink.MAVLink_param_request_read_message(*self.autopilot, b"", index)
            if not (answer := self.ask(question, self._is_listed, 5)):
                return {}
            listed[answer.param_index] = answer
        is_whole = len(listed) == count and all(message.param_count == count for message in listed.values())
        return {message.param_id: message.param_value for message in listed.values() if is_whole}

    def _is_listed(self, message: Message) -> bool:
        """The echo of a write has no place in the list."""
        is_value = message.get_msgId() == mavlink.MAVLINK_MSG_ID_PARAM_VALUE and self._is_autopilots(message)
        return is_value and message.param_index < message.param_count

    def parameters(self, names: Iterable[str]) -> dict[str, float]:
        """For names that every ArduCopter has."""
        values = {}
        for name in names:
            if (value := self.parameter(name)) is None:
                raise Refused(f"the autopilot does not answer for {name}: is it ArduCopter, on a sound link?")
            values[name] = value
        return values

    def parameter(self, name: str) -> float | None:
        question = mavlink.MAVLink_param_request_read_message(*self.autopilot, name.encode(), -1)
        answer = self.ask(
            question, lambda message: getattr(message, "param_id", None) == name and self._is_autopilots(message)
        )
        return answer.param_value if answer else None


@contextlib.contextmanager
def open_session(address: str, signer: Signer | None) -> Iterator[Session]:
    """Raises `Refused` unless a disarmed ArduPilot answers."""
    with open_cable(address, signer) as link:
        session = Session(link)
        session.require_disarmed()
        yield session
