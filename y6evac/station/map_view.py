"""The map on the page: it pans, zooms and follows the vehicle, and turns a click into a block to confirm."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from nicegui import ui
from nicegui.events import GenericEventArguments

from firmware_bridge.ground.health import STALE_FIX_S, STALE_SLOW_S, fix_age_s
from firmware_bridge.ground.map_sync import CLEARABLE, Edit, Mark, building_number
from firmware_bridge.ground.telemetry import Telemetry
from planner.maps.raster import distance_to, rectangle
from y6evac.station import drawing
from y6evac.station.drawing import Drawing, View
from y6evac.station.live import LiveLink

DRAG_PIXELS, HIT_PIXELS = 6, 16
ZOOM = 1.4
CLOSEST_PIXEL_M, FOLLOWING_PIXEL_M = 0.004, 0.08
FOLLOW_MARGIN = 0.08  # of the view, at each edge
BLOCK_SIDES_M = (1, 2, 4, 8)
# The browser works out the metres, so that a click means the place that was on its screen at that instant.
_POINTER = """(e) => {
    const toMetres = e.target.parentNode.querySelector("svg > g").getScreenCTM().inverse();
    const {x, y} = new DOMPoint(e.clientX, e.clientY).matrixTransform(toMetres);
    emit({x, y, right: e.clientX, down: e.clientY, wheel: e.deltaY});
}"""


def _layer() -> ui.html:
    return ui.html(sanitize=False, tag="g")  # `Drawing` escapes


def _set_class(element: ui.element, name: str, *, on: bool) -> None:
    if on != (name in element.classes):
        element.classes(toggle=name)


class MapView:
    """With `live`, clicks edit the guide's map."""

    def __init__(self, drawn: Drawing, telemetry: Telemetry, live: LiveLink | None) -> None:
        self._drawn, self._telemetry, self._live, self._building = drawn, telemetry, live, drawn.building
        self._building_number = building_number(drawn.building)
        self._view = View(drawn.building.floor_at((0, 0)), 0, 0, 1, 800, 600)
        self._marks: tuple[Mark, ...] = ()
        self._same_building = self._fitted = self._is_first_fix = True
        self._grabbed: tuple[float, float, View] | None = None
        self._dragged = False
        self._clicked_m = (0.0, 0.0)
        self._confirmed: Callable[[], None] = lambda: None
        with ui.element().classes("card map"):
            self._toolbar()
            with ui.element().classes("canvas"):
                self._canvas()
                self._prompt()
            ui.html(drawing.legend(), sanitize=False).classes("legend")
        self._fit()

    def _toolbar(self) -> None:
        floors = {number: floor.name for number, floor in enumerate(self._building.floors)}
        with ui.element().classes("toolbar"):
            self._floor = ui.select(floors, value=self._view.floor, label="Floor", on_change=self._choose_floor)
            self._floor.props("dense outlined options-dense").set_visibility(len(floors) > 1)
            self._follow = ui.checkbox("Follow", value=True).props("dense")
            self._policy = ui.checkbox("Trained policy", on_change=lambda: self._show(self._view)).props("dense")
            self._hint = ui.label().classes("hint")
            for icon, name, action in (
                ("remove", "Zoom out", partial(self._zoom, ZOOM)),
                ("add", "Zoom in", partial(self._zoom, 1 / ZOOM)),
                ("fit_screen", "Whole floor", self._fit),
            ):
                ui.button(icon=icon, on_click=action).props(f'flat dense aria-label="{name}" title="{name}"')

    def _canvas(self) -> None:
        # Two pictures, so that the browser need not paint the walls again each time the vehicle moves.
        with ui.element("svg") as still, ui.element("g").props('transform="scale(1 -1)"'):
            self._walls, self._arrows, self._marked, self._names = (_layer() for _ in range(4))
        with ui.element("svg").classes("moving") as moving, ui.element("g").props('transform="scale(1 -1)"'):
            self._trail, self._route, self._exits, self._chosen, self._movers = (_layer() for _ in range(5))
        self._pictures = still, moving
        self._scale = ui.label().classes("scale")
        with ui.element().classes("glass") as glass:
            ui.element("q-resize-observer").on("resize", self._resize)
        glass.on("pointerdown", self._grab, js_handler=_POINTER).on("pointerup", self._release, js_handler=_POINTER)
        glass.on("pointermove", self._drag, js_handler=f"(e) => e.buttons && ({_POINTER})(e)", throttle=0.05)
        glass.on("wheel.prevent", self._wheel, js_handler=_POINTER, throttle=0.12)

    def _prompt(self) -> None:
        with ui.element().classes("prompt") as self._question:
            self._asked = ui.label()
            sides = {side: f"{side} m" for side in BLOCK_SIDES_M}
            self._side = ui.toggle(sides, value=2, on_change=self._ask_block).props("no-caps unelevated")
            self._yes = ui.button(on_click=self._confirm).props("no-caps unelevated")
            ui.button("Cancel", on_click=self._dismiss).props("no-caps flat")
        self._dismiss()

    def _show(self, view: View) -> None:
        self._view, drawn = view, self._drawn
        x0, y0, x1, y1 = view.box_m
        sharp = view.pixel_m < self._building.floors[view.floor].raster.tiling.size_m  # or thin walls would vanish
        for picture in self._pictures:
            picture.props["viewBox"] = f"{x0} {-y1} {x1 - x0} {y1 - y0}"
            picture.style(f"--pixel: {view.pixel_m}; image-rendering: {'pixelated' if sharp else 'auto'}")
        self._floor.value = view.floor
        self._walls.content = drawing.PATTERNS + drawn.walls(view.floor)
        self._names.content = "" if self._policy.value else drawn.names(view)
        self._arrows.content = drawn.policy(view) if self._policy.value else ""
        length_m, pixels = drawing.scale_bar(view)
        self._scale.style(f"width: {pixels:.0f}px").text = f"{length_m:g} m"

    def _whole_pixel_m(self) -> float:
        return 1.04 * float((np.ptp(self._drawn.extent_m, axis=0) / (self._view.width, self._view.height)).max())

    def _fit(self) -> None:
        x, y = self._drawn.extent_m.mean(axis=0).tolist()
        self._fitted = True
        self._show(self._view._replace(x=x, y=y, pixel_m=self._whole_pixel_m()))

    def _resize(self, event: GenericEventArguments) -> None:
        self._show(self._view._replace(width=max(event.args["width"], 50), height=max(event.args["height"], 50)))
        if self._fitted:
            self._fit()

    def _zoom(self, factor: float, about_m: tuple[float, float] | None = None) -> None:
        view, self._fitted = self._view, False
        pixel_m = min(max(view.pixel_m * factor, CLOSEST_PIXEL_M), 2 * self._whole_pixel_m())
        (x, y), factor = about_m or (view.x, view.y), pixel_m / view.pixel_m
        self._show(view._replace(x=x + (view.x - x) * factor, y=y + (view.y - y) * factor, pixel_m=pixel_m))

    def _wheel(self, event: GenericEventArguments) -> None:
        self._zoom(ZOOM if event.args["wheel"] > 0 else 1 / ZOOM, (event.args["x"], event.args["y"]))

    def _choose_floor(self) -> None:
        if self._floor.value != self._view.floor:
            self._follow.value = False
            self._dismiss()
            self._show(self._view._replace(floor=self._floor.value))

    def _grab(self, event: GenericEventArguments) -> None:
        self._grabbed, self._dragged = (event.args["right"], event.args["down"], self._view), False

    def _drag(self, event: GenericEventArguments) -> None:
        if self._grabbed:
            right, down, view = self._grabbed
            right, down = event.args["right"] - right, event.args["down"] - down
            self._dragged |= math.hypot(right, down) > DRAG_PIXELS
            if self._dragged:
                self._follow.value = self._fitted = False
                self._show(view._replace(x=view.x - right * view.pixel_m, y=view.y + down * view.pixel_m))

    def _release(self, event: GenericEventArguments) -> None:
        self._drag(event)
        if self._grabbed and not self._dragged and self._live and self._same_building:
            self._click((event.args["x"], event.args["y"]))
        self._grabbed = None

    def _click(self, point_m: tuple[float, float]) -> None:
        floor, reach_m = self._view.floor, HIT_PIXELS * self._view.pixel_m
        self._clicked_m = round(point_m[0], 1), round(point_m[1], 1)
        marks = [mark for mark in self._marks if mark.floor == floor and mark.kind in CLEARABLE]
        for number, way_out in enumerate(self._building.exits):
            if way_out.floor == floor and math.dist(way_out.position_m[:2], point_m) < reach_m:
                ring = drawing.pin(way_out.position_m, '<circle class="chosen" r="19"/>')
                if mark := drawing.closure(way_out, marks):
                    self._ask(f"Open the exit {way_out.name}?", "Open exit", ring, Edit.CLEAR, mark.number)
                else:
                    self._ask(f"Close the exit {way_out.name}?", "Close exit", ring, Edit.CLOSE_EXIT, number)
                return
        for mark in marks:
            if distance_to(np.array(mark.outline_m), np.array([point_m]))[0] == 0:
                self._ask("Clear this area?", "Clear", drawing.shape(mark.outline_m, "chosen"), Edit.CLEAR, mark.number)
                return
        self._ask_block()

    def _ask_block(self) -> None:
        (x, y), half_m = self._clicked_m, self._side.value / 2
        corners = x - half_m, y - half_m, x + half_m, y + half_m
        square = drawing.shape(rectangle(*corners), "chosen")
        self._ask(f"Block a square at {x:.1f}, {y:.1f}?", "Block", square, Edit.BLOCK, self._view.floor, *corners)

    def _ask(self, question: str, verb: str, highlight: str, edit: Edit, *parameters: float) -> None:
        assert self._live
        self._asked.text, self._yes.text, self._chosen.content = question, verb, highlight
        self._confirmed = partial(self._live.edit, verb, edit, *parameters)
        self._side.visible, self._question.visible = edit is Edit.BLOCK, True
        # At the other end of the map from the click, so that it covers nothing that is asked about.
        _set_class(self._question, "high", on=self._clicked_m[1] < self._view.y)

    def _confirm(self) -> None:
        self._confirmed()
        self._dismiss()

    def _dismiss(self) -> None:
        self._question.visible, self._chosen.content, self._confirmed = False, "", lambda: None

    def _keep_in_view(self, x: float, y: float, floor: int) -> None:
        view = self._view
        if self._fitted and view.pixel_m > 2 * FOLLOWING_PIXEL_M and self._is_first_fix:
            self._fitted, view = False, view._replace(x=x, y=y, pixel_m=FOLLOWING_PIXEL_M)  # too large to read whole
        off_centre = max(abs(x - view.x) / view.width, abs(y - view.y) / view.height) / view.pixel_m
        if off_centre > (0.5 if self._fitted else 0.5 - FOLLOW_MARGIN):
            self._fitted, view = False, view._replace(x=x, y=y)
        self._is_first_fix = False
        if (view := view._replace(floor=floor)) != self._view:
            self._show(view)

    def show_movers(self, time_s: float) -> None:
        telemetry, drawn, parts = self._telemetry, self._drawn, []
        fix = telemetry.fixes.at(time_s)
        # The map stands still under a finger, and while a question about it is open.
        if fix and self._follow.value and not self._grabbed and not self._question.visible:
            self._keep_in_view(*fix.position_m[:2], drawn.floor_at(fix.position_m))
        if telemetry.guide.age_s(time_s) <= STALE_SLOW_S:
            parts.append(drawn.pins(self._view, telemetry.followers.at(time_s) or (), drawing.PERSON))
        if fix:
            floor, age_s = drawn.floor_at(fix.position_m), fix_age_s(telemetry, time_s)
            notes = [f"on {self._building.floors[floor].name}"] * (floor != self._view.floor)
            notes += [f"last seen {age_s:.0f} s ago"] * (age_s > STALE_FIX_S)
            heading_rad = telemetry.heading_rad.at(time_s) or 0
            parts.append(drawn.vehicle(fix.position_m, heading_rad, telemetry.profile.radius_m, ", ".join(notes)))
        self._movers.content = "".join(parts)

    def show_lines(self, time_s: float) -> None:
        telemetry, drawn, view = self._telemetry, self._drawn, self._view
        progress, stale = telemetry.progress.at(time_s), telemetry.guide.age_s(time_s) > STALE_SLOW_S
        self._marks = telemetry.marks.at(time_s) or ()
        self._same_building = not progress or progress.building == self._building_number
        self._trail.content = drawn.trail(view, telemetry.trail.between(telemetry.started_s(time_s), time_s))
        self._route.content = drawn.route(view, *telemetry.route_ahead(time_s))
        self._marked.content, self._exits.content = drawn.areas(view, self._marks), drawn.exits(view, self._marks)
        for layer in (self._route, self._marked):
            _set_class(layer, "faded", on=stale)
        _set_class(self._hint, "warning", on=not self._same_building)
        if not self._same_building:
            self._hint.text = "⚠ The guide has another building or other exits"
        else:
            self._hint.text = "Click the map to block or clear an area or exit" if self._live else ""
