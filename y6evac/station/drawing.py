"""The layers of the map, as SVG in metres with y up. Every name that goes in is escaped here."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from html import escape
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from firmware_bridge.ground.map_sync import Mark, lengths_left_m
from params.files import Vector
from params.guidance import BlockKind
from planner.grid import MOVES
from planner.maps.building import Area, Exit
from planner.maps.raster import Floats, contains, rectangle
from planner.mdp._sweep import ACTIONS
from planner.mdp.table import Plan
from y6evac.reports import floorplan

ARROW_PIXELS = 19
AROUND_OUTLINE_M = 2.0
LETTER_PIXELS = 7.5
MOST_TRAIL_POINTS = 1500
MARK_WORDS = {
    BlockKind.BLOCKED: "BLOCKED",
    BlockKind.FIRE: "FIRE",
    BlockKind.FIRE_SOON: "FIRE SOON",
    BlockKind.RISK: "AVOID",
}
# Symbols, in pixels about their own middle
VEHICLE = '<path class="vehicle" d="M15 0L-10 -10L-5 0L-10 10Z"/>'
PERSON = '<circle class="person" r="5"/>'
EXIT = '<path class="exit" d="M0 -13L3.5 -4.5L12.5 -4L5.5 2L7.5 10.5L0 6L-7.5 10.5L-5.5 2L-12.5 -4L-3.5 -4.5Z"/>'
CLOSED = '<path class="cross" d="M-11 -11L11 11M-11 11L11 -11"/><text class="mark-name" y="28">CLOSED</text>'
LANDING = '<circle class="landing" r="7"/>'
PATTERNS = (
    '<defs><pattern id="blocked" width="8" height="8" patternUnits="userSpaceOnUse" class="pin">'
    '<path d="M0 0H8V8H0Z" fill="#d0181820"/><path d="M-2 2L2 -2M0 8L8 0M6 10L10 6" stroke="#d01818"/></pattern>'
    '<pattern id="fire" width="16" height="16" patternUnits="userSpaceOnUse" class="pin">'
    '<path d="M0 0H16V16H0Z" fill="#ff7a0040"/><path d="M5 4L8 12L11 4Z" fill="red"/></pattern>'
    '<pattern id="risk" width="9" height="9" patternUnits="userSpaceOnUse" class="pin">'
    '<circle cx="4" cy="4" r="1.2" fill="#a08000"/></pattern></defs>'
)


class View(NamedTuple):
    """The part of a floor that is on the screen."""

    floor: int
    x: float  # of the middle
    y: float
    pixel_m: float
    width: float  # in pixels
    height: float

    @property
    def box_m(self) -> tuple[float, float, float, float]:
        across, up = self.width * self.pixel_m / 2, self.height * self.pixel_m / 2
        return self.x - across, self.y - up, self.x + across, self.y + up


def pin(at_m: Sequence[float], symbol: str) -> str:
    """A symbol that keeps its size on the screen."""
    return f'<g transform="translate({at_m[0]:.2f} {at_m[1]:.2f}) scale(1 -1)"><g class="pin">{symbol}</g></g>'


def label(text: str, style: str, down: int = 4) -> str:
    return f'<text class="{style}" y="{down}">{escape(text)}</text>'


def _steps(points_m: Iterable[Sequence[float]]) -> str:
    return "M" + "L".join(f"{point[0]:.2f} {point[1]:.2f}" for point in points_m)


def shape(outline_m: Iterable[Sequence[float]], style: str) -> str:
    return f'<path class="{style}" d="{_steps(outline_m)}Z"/>'


def closure(way_out: Exit, marks: Iterable[Mark]) -> Mark | None:
    closed = (mark for mark in marks if (mark.kind, mark.floor) == (BlockKind.CLOSED_EXIT, way_out.floor))
    return next((mark for mark in closed if math.dist(mark.outline_m[0], way_out.position_m[:2]) < 0.01), None)


def _name_within(view: View, area: Area, taken_m: list[Floats]) -> str:
    """In a corner, where routes seldom run, and clear of the outlines in `taken_m`; nothing if it fits in none."""
    width_m, height_m = np.array([LETTER_PIXELS * len(area.name) + 6, 17]) * view.pixel_m
    (x0, y0), (x1, y1) = area.outline_m.min(axis=0) + view.pixel_m, area.outline_m.max(axis=0) - view.pixel_m
    for y, x in product((y1 - height_m, y0), (x0, x1 - width_m)):
        box_m = rectangle(x, y, x + width_m, y + height_m)
        overlaps = ((box_m[0] < each.max(axis=0)).all() and (each.min(axis=0) < box_m[2]).all() for each in taken_m)
        if contains(area.outline_m, *box_m.T).all() and not any(overlaps):
            return pin(box_m.mean(axis=0), label(area.name, "name"))
    return ""


class Drawing:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.building = plan, plan.building
        self.extent_m = floorplan.view_m(plan.building)
        outlines_m = [floor.outline_m for floor in plan.building.floors if floor.outline_m is not None]
        if len(outlines_m) == len(plan.building.floors):
            corners_m = np.concatenate(outlines_m)
            self.extent_m = np.array([corners_m.min(0) - AROUND_OUTLINE_M, corners_m.max(0) + AROUND_OUTLINE_M])
        self.floor_at = lru_cache(100_000)(plan.building.floor_at)
        self.walls = cache(self._walls)

    def _walls(self, floor: int) -> str:
        """The map's own pixels, with doors, windows, stairs and no-fly areas."""
        building, raster = self.building, self.building.floors[floor].raster
        image, png, tiling = Image.fromarray(raster.free.view(np.uint8)), io.BytesIO(), raster.tiling
        image.putpalette([*ImageColor.getrgb(floorplan.WALL), 255, 255, 255])
        image.save(png, "png", compress_level=1, bits=1)
        place = "translate({} {}) ".format(*tiling.origin_m) + f"rotate({math.degrees(tiling.yaw_rad)})"
        parts = [
            f'<image transform="{place} scale({tiling.size_m})" width="{tiling.columns}" height="{tiling.rows}" '
            f'href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
        ]
        for areas, style in ((building.doors, "door"), (building.windows, "window"), (building.no_fly, "no-fly")):
            parts += [shape(area.outline_m, style) for area in areas if area.floor == floor]
        for stair in building.stairs_on(floor):
            treads = np.linspace(0, stair.run_m, round(stair.run_m / 0.3) + 1).tolist()
            parts += [shape(stair.part(along_m, along_m), "tread") for along_m in treads]
        return "".join(parts)

    def names(self, view: View) -> str:
        building, stairs = self.building, self.building.stairs_on(view.floor)
        taken_m = [stair.outline_m for stair in stairs]
        for way_out in building.exits:
            if way_out.floor == view.floor:
                half = LETTER_PIXELS * max(len(way_out.name), 6) * 0.6
                taken_m.append(way_out.position_m[:2] + view.pixel_m * rectangle(-half, -14, half, 30))
        left, bottom, right, top = view.box_m
        parts = [
            _name_within(view, area, taken_m)
            for area in (*building.rooms, *building.no_fly)
            if area.floor == view.floor
            and (area.outline_m.max(axis=0) > (left, bottom)).all()
            and (area.outline_m.min(axis=0) < (right, top)).all()
        ]
        for stair in stairs:
            parts.append(
                pin(stair.outline_m.mean(axis=0), label("up" if stair.floor == view.floor else "down", "name"))
            )
        return "".join(parts)

    def exits(self, view: View, marks: Sequence[Mark]) -> str:
        return "".join(
            pin(each.position_m, EXIT + label(each.name, "exit-name", -18) + (CLOSED if closure(each, marks) else ""))
            for each in self.building.exits
            if each.floor == view.floor
        )

    def policy(self, view: View) -> str:
        """The trained table's level moves, in as many of the cells in view as can be told apart."""
        cells, tiling = self.plan.cells, self.plan.cells.tiling
        stride = math.ceil(ARROW_PIXELS * view.pixel_m / tiling.size_m)
        spans = (
            slice(span.start // stride * stride, span.stop, stride) for span in tiling.window(rectangle(*view.box_m))
        )
        down, along = spans
        actions = self.plan.policy.reshape(cells.shape)[cells.layer_of(view.floor), down, along]
        rows, columns = np.nonzero(actions < ACTIONS)
        xs, ys = tiling.to_metres(along.start + stride * columns + 0.5, down.start + stride * rows + 0.5)
        steps = []
        for x, y, action in zip(xs.tolist(), ys.tolist(), actions[rows, columns].tolist(), strict=True):
            across, up, climb = MOVES[action]
            if not climb:
                heading = math.atan2(up, across) + tiling.yaw_rad
                dx, dy = 3 * view.pixel_m * math.cos(heading), 3 * view.pixel_m * math.sin(heading)
                steps.append(f"M{x - 2 * dx:.3f} {y - 2 * dy:.3f}l{4 * dx:.3f} {4 * dy:.3f}")
                steps.append(f"m{-dx - dy:.3f} {dx - dy:.3f}l{dx + dy:.3f} {dy - dx:.3f}l{dy - dx:.3f} {-dx - dy:.3f}")
        return f'<path class="policy" d="{"".join(steps)}"/>'

    def line(self, view: View, points_m: Sequence[Vector], style: str) -> str:
        """The stretches that are on the floor in view, or lead to it."""
        steps, was_here = [], False
        for before, point in zip((*points_m[:1], *points_m), points_m, strict=False):
            here = self.floor_at(point) == view.floor
            if here and not was_here:
                steps.append(_steps((before, point)))
            elif here or was_here:
                steps.append(f"L{point[0]:.2f} {point[1]:.2f}")
            was_here = here
        return f'<path class="{style}" d="{"".join(steps)}"/>' if steps else ""

    def trail(self, view: View, points_m: Sequence[Vector]) -> str:
        return self.line(view, [*points_m[:: len(points_m) // MOST_TRAIL_POINTS + 1], *points_m[-1:]], "trail")

    def route(self, view: View, corners_m: Sequence[Vector], left_m: float) -> str:
        """The last `left_m` of the route, and the place to land."""
        if len(corners_m) < 2:
            return ""
        points_m = np.array(corners_m)
        lefts_m = lengths_left_m(points_m)
        x, y, z = (float(np.interp(-left_m, -lefts_m, axis)) for axis in points_m.T)
        ahead_m = [(x, y, z), *corners_m[int(np.count_nonzero(lefts_m >= left_m)) :]]
        # From the far end, so that the dashes stand still as the line shortens.
        return self.line(view, ahead_m[::-1], "route") + self.pins(view, corners_m[-1:], LANDING)

    def pins(self, view: View, points_m: Iterable[Vector], symbol: str) -> str:
        return "".join(pin(point, symbol) for point in points_m if self.floor_at(point) == view.floor)

    def areas(self, view: View, marks: Iterable[Mark]) -> str:
        parts = []
        for mark in sorted(marks, key=lambda each: -each.kind):
            if mark.floor == view.floor and mark.kind in MARK_WORDS:
                outline_m, word = np.array(mark.outline_m), MARK_WORDS[mark.kind]
                parts.append(shape(outline_m, mark.kind.name.lower()))
                if np.ptp(outline_m[:, 0]) > 1.2 * LETTER_PIXELS * len(word) * view.pixel_m:
                    parts.append(pin(outline_m.mean(axis=0), label(word, "mark-name")))
        return "".join(parts)

    def vehicle(self, position_m: Vector, heading_rad: float, radius_m: float, note: str) -> str:
        """With a `note`, which says why, it is drawn hollow."""
        x, y, _ = position_m
        symbol = f'<g transform="rotate({-math.degrees(heading_rad):.0f})">{VEHICLE}</g>'
        hull = f'<circle class="hull" cx="{x:.3f}" cy="{y:.3f}" r="{radius_m}"/>'
        body = hull + pin(position_m, symbol + (label(note, "mark-name", 30) if note else ""))
        return f'<g class="{"absent" if note else ""}">{body}</g>'


def scale_bar(view: View) -> tuple[float, float]:
    """A round length in metres, and its pixels."""
    most_m = 110 * view.pixel_m
    decade = 10 ** math.floor(math.log10(most_m))
    length_m = max(step * decade for step in (1, 2, 5) if step * decade <= most_m * 1.001)
    return length_m, length_m / view.pixel_m


def legend() -> str:
    entries = {
        "vehicle": f'<g transform="scale(.7)">{VEHICLE}</g>',
        "trail": '<path class="trail" d="M-12 0H12"/>',
        "route ahead": '<path class="route" d="M-12 0H12"/>',
        "landing place": LANDING,
        "exit": f'<g transform="scale(.7)">{EXIT}</g>',
        "follower": PERSON,
        "blocked": '<path class="cross thin" d="M-8 -8H8V8H-8ZM-8 8L8 -8M-8 0L0 -8M0 8L8 0"/>',
        "fire": '<path d="M-8 -8H8V8H-8Z" fill="#ff7a0040" stroke="#e06000"/><path d="M-4 5L0 -5L4 5Z" fill="red"/>',
        "fire soon": '<path class="fire_soon" d="M-8 -8H8V8H-8Z"/>',
    }
    return "".join(f'<span><svg viewBox="-13 -10 26 20">{mark}</svg>{name}</span>' for name, mark in entries.items())
