"""Measures the links without pause: the autopilot's rates, round trip and jitter, and the guide's round trip."""

import math
import statistics
from collections import deque

from firmware_bridge.mavlink.messages import Message, Outbox, mavlink
from firmware_bridge.onboard._loop import ControlLoop
from params.thresholds import ECHO_SILENT_S, LATE_TICK_S, LEAST_RATE_HZ, LONGEST_ROUND_TRIP_S, MOST_LATE_TICKS

# In the order of `ControlLoop.counts`
STATE_STREAMS = ("ATTITUDE_QUATERNION", "LOCAL_POSITION_NED", "HIGHRES_IMU", "SERVO_OUTPUT_RAW")
WINDOW_S = 1.0
PING_S = 0.2


class RoundTrip:
    """Pings with TIMESYNC, and keeps the median of the last few round trips."""

    def __init__(self, outbox: Outbox, period_s: float) -> None:
        self._outbox, self._period_s = outbox, period_s
        self._recent_s: deque[float] = deque(maxlen=9)
        self._pings: deque[int] = deque(maxlen=10)
        self._next_ping_s = self.answered_s = -math.inf
        self.median_s = math.inf

    @property
    def count(self) -> int:
        return len(self._recent_s)

    def poll(self, now_s: float) -> None:
        if now_s >= self._next_ping_s:
            self._next_ping_s = now_s + self._period_s - 1e-3
            self._pings.append(round(now_s * 1e9))
            self._outbox.send(mavlink.MAVLink_timesync_message(0, self._pings[-1]))

    def take_echo(self, now_s: float, echo: Message) -> float | None:
        """The round trip, if this answers a ping of ours."""
        if echo.tc1 == 0 or echo.ts1 not in self._pings:
            return None
        self._pings.remove(echo.ts1)
        self._recent_s.append(now_s - echo.ts1 / 1e9)
        self.median_s, self.answered_s = statistics.median_low(self._recent_s), now_s
        return self._recent_s[-1]


class LinkMonitor:
    def __init__(self, outbox: Outbox) -> None:
        self._round_trip = RoundTrip(outbox, PING_S)
        self._window: tuple[float, list[int], int] | None = None
        self.rates_hz = [0.0] * len(STATE_STREAMS)
        self.late_ticks = 0
        self.autopilot_time_s = 0.0
        self.prompt_s = -math.inf  # when an echo last came in time

    def poll(self, now_s: float, loop: ControlLoop) -> None:
        self._round_trip.poll(now_s)
        if self._window and now_s - self._window[0] < WINDOW_S:
            return
        counts, late = loop.counts, loop.late_ticks
        if self._window:
            began_s, counts_before, late_before = self._window
            self.rates_hz = [(new - old) / (now_s - began_s) for new, old in zip(counts, counts_before, strict=True)]
            self.late_ticks = late - late_before
        self._window = now_s, counts, late

    def take_echo(self, now_s: float, echo: Message) -> bool:
        """Returns whether it is the answer to a ping of ours, and came in time."""
        if (round_trip_s := self._round_trip.take_echo(now_s, echo)) is None:
            return False
        self.autopilot_time_s = echo.tc1 / 1e9
        if round_trip_s <= LONGEST_ROUND_TRIP_S:
            self.prompt_s = now_s
        return round_trip_s <= LONGEST_ROUND_TRIP_S

    @property
    def round_trip_s(self) -> float:
        return self._round_trip.median_s

    @property
    def is_slow(self) -> bool:
        return min(self.rates_hz) < LEAST_RATE_HZ

    def problem(self, now_s: float) -> str:
        for name, rate in zip(STATE_STREAMS, self.rates_hz, strict=True):
            if rate < LEAST_RATE_HZ:
                return f"{name} arrives at {rate:.0f} Hz, under {LEAST_RATE_HZ:.0f}: is the link at 921600 baud?"
        if self._round_trip.count < 5 or now_s - self._round_trip.answered_s > ECHO_SILENT_S:
            return "the autopilot does not answer TIMESYNC"
        if self.round_trip_s > LONGEST_ROUND_TRIP_S:
            return f"the round trip takes {1000 * self.round_trip_s:.0f} ms, over {1000 * LONGEST_ROUND_TRIP_S:.0f}"
        if self.late_ticks > MOST_LATE_TICKS:
            return f"the link jitters: {self.late_ticks} gaps of over {1000 * LATE_TICK_S:.0f} ms in a second"
        return ""
