"""One browser's view of the station."""

import time
from dataclasses import dataclass

from nicegui import ui

from firmware_bridge.ground.health import STALE_SLOW_S, gauges, headline
from firmware_bridge.ground.telemetry import Telemetry
from firmware_bridge.onboard.states import Event, State, answers
from y6evac.station import panels
from y6evac.station.drawing import Drawing
from y6evac.station.live import LiveLink
from y6evac.station.map_view import MapView

FRAME_S, PANELS_S = 0.05, 0.2
SPEEDS = (1, 4, 16)
SILENCE_S = 3.0
_BUTTON = "no-caps unelevated"


@dataclass(frozen=True)
class PageSource:
    """What a station shows: a flight that is `live`, or else a log that ends at `end_s`."""

    name: str
    telemetry: Telemetry
    drawing: Drawing | None
    live: LiveLink | None = None
    end_s: float = 0.0


class Controls:
    """Hold and Land are never greyed out: the state on the screen may be stale, and the companion will judge."""

    def __init__(self, live: LiveLink) -> None:
        self._live, operator = live, live.operator
        with ui.dialog() as self._dialog, ui.card():
            ui.label("Arm and take off?").classes("question")
            ui.label("The propellers will turn. Check that everybody is clear of the vehicle.")
            with ui.card_actions().props("align=right").style("width: 100%"):
                ui.button("Cancel", on_click=self._dialog.close).props("no-caps flat autofocus")
                ui.button("Take off", on_click=self._take_off).props(_BUTTON)
        with ui.element().classes("buttons"):
            self._start = ui.button("Start", on_click=self._dialog.open).props(_BUTTON)
            ui.button("Hold", on_click=lambda: live.command("Hold", operator.hold)).props(_BUTTON)
            self._resume = ui.button("Resume", on_click=lambda: live.command("Resume", operator.resume)).props(_BUTTON)
            land = ui.button("Land now", icon="flight_land", color="negative")
            land.on_click(lambda: live.command("Land", operator.land)).props(_BUTTON).classes("land")
        self._commands = ui.html(sanitize=False).classes("orders").props("role=status")

    def _take_off(self) -> None:
        self._dialog.close()
        self._live.command("Start", self._live.operator.start)

    def show(self, time_s: float) -> None:
        telemetry = self._live.telemetry
        state = telemetry.companion.at(time_s) if headline(telemetry, time_s).level != "stale" else None
        self._start.enabled = state is not None and answers(state, Event.START_ASKED)
        self._resume.enabled = state is State.HOLDING
        self._commands.content = panels.commands(self._live.commands, time_s)
        if not self._start.enabled:
            self._dialog.close()


class Player:
    def __init__(self, source: PageSource) -> None:
        self._end_s, self._clock_s, self._playing = source.end_s, time.monotonic(), False
        self._time_s = max(source.telemetry.started_s(source.end_s), 0)
        with ui.element().classes("card player"):
            self._button = ui.button("Play", on_click=self._toggle).props(_BUTTON)
            self._speed = ui.toggle({speed: f"{speed}x" for speed in SPEEDS}, value=1).props(_BUTTON)
            self._slider = ui.slider(min=0, max=source.end_s, step=0, value=self._time_s, on_change=self._seek)
            self._slider.props(f'aria-label="Time" :step={min(FRAME_S, source.end_s)}')
            self._label = ui.label()

    def _toggle(self) -> None:
        self._playing = not self._playing
        if self._time_s >= self._end_s:
            self._time_s = 0.0

    def _seek(self) -> None:
        self._time_s = self._slider.value

    def advance(self) -> float:
        before_s, self._clock_s = self._clock_s, time.monotonic()
        if self._playing:
            self._slider.value = self._time_s = min(
                self._time_s + self._speed.value * (self._clock_s - before_s), self._end_s
            )
            self._playing = self._time_s < self._end_s
        self._button.text = "Pause" if self._playing else "Play"
        self._label.text = f"{panels.minutes(self._time_s)} of {panels.minutes(self._end_s)}"
        return self._time_s


class StationPage:
    def __init__(self, source: PageSource, *, may_command: bool) -> None:
        self._source, self._panels_due_s = source, 0.0
        commands = source.live if may_command else None
        role = "log" if not source.live else "operator" if commands else "view only"
        ui.colors(primary="#14508c", negative="#c01414")
        with ui.element().classes("station"):
            with ui.element("header"):
                ui.label("y6evac").classes("brand")
                ui.label(source.drawing.building.name if source.drawing else "").classes("building")
                self._heading_for = ui.label().classes("heading-for")
                ui.label(source.name).classes("source")
                ui.label(role).classes("role")
            with ui.element("main"):
                self._map = MapView(source.drawing, source.telemetry, commands) if source.drawing else None
                if not self._map:
                    ui.label("No plan to show. Give the station the flight's table with --table.").classes("card map")
                self._player = None if source.live else Player(source)
            with ui.element("aside"):
                self._banner = ui.html(sanitize=False).classes("banner")
                self._controls = Controls(commands) if commands else None
                self._tiles, self._motors, self._messages = (
                    ui.html(sanitize=False).classes(name) for name in ("tiles", "tiles motors", "card messages")
                )
        # The style sheet reveals this unless its class keeps changing, so a frozen page cannot pass for a live one.
        self._frozen = ui.label("✕ No contact with the station. This page is out of date.").classes("frozen")
        self._show()
        ui.timer(FRAME_S / 2 if source.live else FRAME_S, self._show)  # so that a new position does not wait

    def _show(self) -> None:
        source, telemetry = self._source, self._source.telemetry
        time_s = self._player.advance() if self._player else source.live.now_s if source.live else 0
        if self._map:
            self._map.show_movers(time_s)
        if time.monotonic() >= self._panels_due_s:
            self._panels_due_s = time.monotonic() + PANELS_S
            state = headline(telemetry, time_s)
            if source.live and state.level == "unknown" and time_s > SILENCE_S:
                state = state._replace(text=source.live.link.silence())
            self._banner.content = panels.banner(state, telemetry.companion.at(time_s))
            self._tiles.content = panels.tiles(gauges(telemetry, time_s))
            self._motors.content = panels.motors(telemetry, time_s)
            self._messages.content = panels.messages(telemetry, time_s)
            self._heading_for.text = self._destination(time_s)
            self._frozen.classes(toggle="again")
            if self._map:
                self._map.show_lines(time_s)
            if self._controls:
                self._controls.show(time_s)

    def _destination(self, time_s: float) -> str:
        telemetry, drawn = self._source.telemetry, self._source.drawing
        progress = telemetry.progress.at(time_s)
        if not drawn or not progress or telemetry.guide.age_s(time_s) > STALE_SLOW_S:
            return ""
        if not telemetry.route_ahead(time_s)[0] or not 0 <= progress.exit < len(drawn.building.exits):
            return ""
        return f"→ leading to {drawn.building.exits[progress.exit].name}, {progress.left_m:.0f} m to fly"
