"""MAVLink commands that are acknowledged, retried and timed out."""

from dataclasses import dataclass

from firmware_bridge.mavlink.messages import Address, Message, Outbox, mavlink

RETRY_S = 0.3


@dataclass
class Request:
    command: int
    parameters: tuple[float, ...]
    target: Address
    tries: int
    insist: bool  # ask again after a refusal, which may be passing
    sent: int = 0
    next_try_s: float = float("-inf")
    result: int | None = None  # the last MAV_RESULT heard
    finished: bool = False

    @property
    def accepted(self) -> bool:
        return bool(self.result == mavlink.MAV_RESULT_ACCEPTED)

    @property
    def failed(self) -> bool:
        return self.finished and not self.accepted


class Requests:
    """An acknowledgement names only the command, so requests with the same one go out in turn."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._open: list[Request] = []

    def add(self, target: Address, command: int, *parameters: float, tries: int = 5, insist: bool = False) -> Request:
        self._open.append(Request(command, parameters + (0.0,) * (7 - len(parameters)), target, tries, insist))
        return self._open[-1]

    def cancel(self, *commands: int) -> None:
        for request in self._open:
            request.finished |= request.command in commands

    def acknowledge(self, ack: Message, receiver: Address) -> None:
        if (ack.target_system, ack.target_component) not in (receiver, (0, 0)):
            return
        sender = ack.get_srcSystem(), ack.get_srcComponent()
        for request in self._open:
            if request.sent and not request.finished and (request.command, request.target) == (ack.command, sender):
                request.result = ack.result
                request.finished = request.accepted or not request.insist

    def poll(self, now_s: float) -> None:
        if not self._open:
            return
        under_way = set()
        for request in self._open:
            if request.finished or request.command in under_way:
                continue
            under_way.add(request.command)
            if now_s < request.next_try_s:
                continue
            request.finished = request.sent == request.tries
            if not request.finished:
                self._outbox.send(
                    mavlink.MAVLink_command_long_message(
                        *request.target, request.command, min(request.sent, 255), *request.parameters
                    )
                )
                request.sent += 1
                request.next_try_s = now_s + RETRY_S
        self._open = [request for request in self._open if not request.finished]
