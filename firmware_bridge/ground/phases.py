"""Follows the supervisor's state from what the companion sends.

The state is the `custom_mode` of its HEARTBEAT. A change is announced by a STATUSTEXT in the frame before, whose
severity says whether a fault caused it, and whose words are only ever shown.
"""

from typing import NamedTuple

from firmware_bridge.mavlink.messages import Message, mavlink
from firmware_bridge.onboard.states import State


class Phase(NamedTuple):
    since_s: float
    state: State
    reason: str = ""
    severity: int | None = None  # of its announcement; None if that was not heard


class PhaseReader:
    def __init__(self) -> None:
        self.state: State | None = None
        self._text = ""
        self._last_chunk: Message = None

    def text(self, now_s: float, text: str, last_chunk: Message) -> Phase | None:
        """Returns the phase anew if this is a reminder of why the checks before flight still fail."""
        self._text, self._last_chunk = text, last_chunk
        if self.state in (None, State.CHECKING) and last_chunk.severity == mavlink.MAV_SEVERITY_INFO:
            self.state = State.CHECKING
            return self._announced(now_s, self.state)
        return None

    def heartbeat(self, now_s: float, heartbeat: Message) -> Phase | None:
        """Returns the new phase if the state has changed."""
        if heartbeat.custom_mode > max(State) or (state := State(heartbeat.custom_mode)) is self.state:
            return None
        self.state = state
        is_announced = self._last_chunk and (heartbeat.get_seq() - self._last_chunk.get_seq()) % 256 == 1
        return self._announced(now_s, state) if is_announced else Phase(now_s, state)

    def _announced(self, now_s: float, state: State) -> Phase:
        return Phase(now_s, state, self._text.removeprefix(f"{state.label}: "), self._last_chunk.severity)
