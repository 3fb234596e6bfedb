"""The station's figures in a terminal. MAVSDK reads the autopilot's telemetry. Only a heartbeat is sent."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from firmware_bridge.frames import euler_angles
from firmware_bridge.ground.health import STALE_S, STALE_SLOW_S, Gauge, gauge, gauges, headline
from firmware_bridge.ground.telemetry import LIVE_SAMPLES, Series, Telemetry
from firmware_bridge.mavlink.links import Link, wait
from firmware_bridge.mavlink.messages import Outbox, mavlink
from params.errors import Refused, needs_extra

with needs_extra("ground"):
    from mavsdk import Configuration, Mavsdk
    from mavsdk.logging import log_subscribe
    from mavsdk.plugins.telemetry import Telemetry as VehicleTelemetry

MONITOR = (252, 190)  # not the station's id, so the companion would obey nothing from it
PERIOD_S = 0.25
CONNECT_S = 10.0
SETTLE_S = 3.5  # by then each figure has come
PLAIN_PERIOD_S = 1.0
SHOWN_ENTRIES = 8
STYLES = {"good": "", "warning": "bold yellow", "stale": "bold red", "unknown": "dim"}


class Monitor:
    def __init__(self, link: Link, telemetry: Telemetry, mavsdk: Any) -> None:
        self._link, self.telemetry, self._mavsdk = link, telemetry, mavsdk
        self._outbox, self._began_s = Outbox(*MONITOR), time.monotonic()
        self._vehicle: Any = None
        self._from_mavsdk: dict[str, Series[str]] = {
            label: Series(LIVE_SAMPLES) for label in ("Attitude", "Velocity", "Landed state")
        }

    @property
    def now_s(self) -> float:
        return time.monotonic() - self._began_s

    def listen(self) -> None:
        """For one period."""
        self._outbox.heartbeat(mavlink.MAV_TYPE_GCS, 0)
        self._link.write(self._outbox.take())
        until_s = self.now_s + PERIOD_S
        while (left_s := until_s - self.now_s) > 0:
            wait([self._link], left_s)
            if heard := self._link.read():
                self.telemetry.hear(self.now_s, heard)
                self._mavsdk.pass_received_raw_bytes(heard)
        if self._vehicle is None and (system := self._mavsdk.first_autopilot(0)):
            self._subscribe(VehicleTelemetry(system))

    def _subscribe(self, vehicle: Any) -> None:
        def note(label: str, text: str) -> None:
            self._from_mavsdk[label].add(self.now_s, text)

        def attitude(turn: Any, _: object) -> None:
            roll, pitch, _ = map(math.degrees, euler_angles((turn.w, turn.x, turn.y, turn.z)))
            note("Attitude", f"roll {roll:z.0f}, pitch {pitch:z.0f} deg")

        def velocity(state: Any, _: object) -> None:
            speed_mps = math.hypot(state.velocity.north_m_s, state.velocity.east_m_s)
            note("Velocity", f"{speed_mps:.1f} m/s, climb {-state.velocity.down_m_s:z.1f} m/s")

        self._vehicle = vehicle
        vehicle.subscribe_attitude_quaternion(attitude)
        vehicle.subscribe_position_velocity_ned(velocity)
        vehicle.subscribe_landed_state(lambda state, _: note("Landed state", state.name.lower().replace("_", " ")))

    def connect(self) -> None:
        while not (self.telemetry.mode.values or self.telemetry.companion.values):
            if self.now_s > CONNECT_S:
                raise Refused(self._link.silence())
            self.listen()

    def settle(self) -> None:
        until_s = self.now_s + SETTLE_S
        while self.now_s < until_s and any(each.level == "unknown" for each in self.gauges()):
            self.listen()

    def gauges(self) -> list[Gauge]:
        telemetry, now_s = self.telemetry, self.now_s
        state = headline(telemetry, now_s)
        return [
            state._replace(label="State", text=f"{state.label}: {state.text}"),
            *gauges(telemetry, now_s),
            gauge("Motors", telemetry.motors, now_s, STALE_S, lambda m: (" ".join(f"{v:.0%}" for v in m), True)),
            *(
                gauge(name, texts, now_s, STALE_SLOW_S, lambda t: (t, True))
                for name, texts in self._from_mavsdk.items()
            ),
        ]

    def screen(self) -> Group:
        figures = Table.grid(padding=(0, 2))
        for each in self.gauges():
            figures.add_row(each.label, Text(each.text), each.note.upper(), style=STYLES[each.level])
        entries = self.telemetry.entries.values[-SHOWN_ENTRIES:]
        lines = (Text(f"{e.time_s:6.1f} s  {e.source}: {e.text}", STYLES["warning"] * e.is_warning) for e in entries)
        return Group(figures, "", *lines)

    def run(self) -> None:
        """Until Ctrl-C. Into a pipe or a file it prints a new table each second."""
        console = Console(highlight=False)
        with contextlib.suppress(KeyboardInterrupt), Live(console=console, auto_refresh=False, transient=True) as live:
            printed_s = -math.inf
            while True:
                self.listen()
                if console.is_terminal:
                    live.update(self.screen(), refresh=True)
                elif self.now_s - printed_s >= PLAIN_PERIOD_S:
                    printed_s = self.now_s
                    console.print(self.screen(), "")


@contextlib.contextmanager
def open_monitor(link: Link, telemetry: Telemetry) -> Iterator[Monitor]:
    """MAVSDK gets its bytes from y6evac's own link, which reconnects and checks signatures."""
    log_subscribe(lambda *_: True)  # it would print over the table
    with Mavsdk(Configuration.create_manual(*MONITOR, False)) as mavsdk:
        mavsdk.add_any_connection("raw://")
        mavsdk.subscribe_raw_bytes_to_be_sent(lambda _: None)
        monitor = Monitor(link, telemetry, mavsdk)
        monitor.connect()
        yield monitor
