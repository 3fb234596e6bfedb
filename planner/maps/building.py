"""A building: floors with their maps, and the exits, rooms, doors and stairs on them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from params.errors import BadInput
from params.files import Vector, read_yaml, validate
from params.kinds import Kind, expecting
from planner.maps.building_file import AreaEntry, BuildingFile, FloorEntry, StairEntry
from planner.maps.raster import MAX_PIXELS, Floats, Raster, distance_to
from planner.maps.readers import YAML_SUFFIXES, ReadReport, beside, grown, read_map

DATA = Path(__file__).parents[1] / "data"
BUNDLED = {"paper": DATA / "paper.yaml", "two-floors": DATA / "two-floors.yaml"}
MIN_STAIR_M = 2.0
DOOR_REACH_M = 0.6  # a door joins the rooms that are this near its outline
FLOOR_TOLERANCE_M = 0.3


@dataclass(frozen=True, eq=False)
class Area:
    """A room, door, window or no-fly area."""

    name: str
    floor: int
    outline_m: Floats  # [corner, xy]
    closed: float = 0.0  # the chance of finding a door or window closed


@dataclass(frozen=True)
class Exit:
    name: str
    floor: int
    position_m: Vector  # on the floor


@dataclass(frozen=True)
class Stair:
    """One straight flight, walled at its sides, from `floor` to the next one up."""

    name: str
    floor: int
    bottom_m: Vector
    top_m: Vector
    width_m: float

    @property
    def run_m(self) -> float:
        return math.dist(self.bottom_m[:2], self.top_m[:2])

    @property
    def outline_m(self) -> Floats:
        return self.part(0, self.run_m)

    def part(self, from_m: float, to_m: float, wider_m: float = 0.0) -> Floats:
        """The outline between two distances from the bottom."""
        forward = np.subtract(self.top_m[:2], self.bottom_m[:2]) / self.run_m
        aside = np.array([-forward[1], forward[0]]) * (self.width_m / 2 + wider_m)
        low, high = (self.bottom_m[:2] + forward * along for along in (from_m, to_m))
        return np.array([low - aside, high - aside, high + aside, low + aside])

    def climbed(self, points: Floats) -> Floats:
        """For each point, 0 at the bottom to 1 at the top, or NaN off the stair."""
        dx, dy = np.subtract(self.top_m[:2], self.bottom_m[:2]) / self.run_m
        x, y = points[:, 0] - self.bottom_m[0], points[:, 1] - self.bottom_m[1]
        share = (x * dx + y * dy) / self.run_m
        return np.where((abs(y * dx - x * dy) <= self.width_m / 2) & (share >= 0) & (share <= 1), share, np.nan)


@dataclass(frozen=True, eq=False)
class Floor:
    name: str
    height_m: float
    raster: Raster  # what can be touched: the map, with its windows shut and its stairs drawn in
    outline_m: Floats | None  # routes stay inside it; the vehicle may land outside


class Building:
    """Floors are numbered from the lowest. `description` and `maps` are all that it is made from."""

    def __init__(self, description: BuildingFile, maps: Sequence[Raster], report: ReadReport | None = None) -> None:
        report = report or ReadReport()
        self.description, self.maps = description, tuple(maps)
        self.notes = report.notes
        self.name, self.levels = description.name, description.levels
        self.ceiling_m, self.door_height_m = description.ceiling_m, description.door_height_m
        stacked = sorted(zip(description.floors, maps, strict=True), key=lambda pair: pair[0].height_m)
        entries = [entry for entry, _ in stacked]
        self.rooms, self.doors, self.windows, self.no_fly = (
            tuple(_area(area, number) for number, entry in enumerate(entries) for area in getattr(entry, kind))
            for kind in ("rooms", "doors", "windows", "no_fly")
        )
        self.exits = tuple(
            Exit(each.name, number, (*each.at, entry.height_m))
            for number, entry in enumerate(entries)
            for each in entry.exits
        )
        self.stairs = tuple(_stair(stair, entries) for stair in description.stairs)
        self.floors = tuple(self._floor(number, *pair) for number, pair in enumerate(stacked))
        self._check_places()

    def _floor(self, number: int, entry: FloorEntry, raster: Raster) -> Floor:
        raster = raster.copy()
        for stair in self.stairs_on(number):  # a landing's map may end where its stairs begin
            raster = grown(raster, stair.outline_m, f"the floor '{entry.name}' with its stairs")
        for window in self.windows:
            if window.floor == number:
                raster.paint(window.outline_m, free=False)
        # A stair shows on both of its floors as a dead end that opens towards that floor.
        wall_m = max(0.1, 1.5 * raster.tiling.size_m)
        for stair in self.stairs_on(number):
            ends = (0, stair.run_m + wall_m) if stair.floor == number else (-wall_m, stair.run_m)
            around = raster.tiling.window(walls := stair.part(ends[0], ends[1], wall_m))
            raster.free[around] &= ~raster.tiling.inside(walls, around)
        for stair in self.stairs_on(number):
            raster.paint(stair.outline_m, free=True)
        return Floor(entry.name, entry.height_m, raster, None if entry.outline is None else np.array(entry.outline))

    def _check_places(self) -> None:
        for each in self.exits:
            self.require_free(f"the exit '{each.name}'", *each.position_m[:2], each.floor)
        for area in (*self.rooms, *self.doors, *self.windows, *self.no_fly):
            raster = self.floors[area.floor].raster
            if not raster.free[raster.tiling.window(area.outline_m, 0.01)].size:
                raise BadInput(f"'{area.name}' is off the map")
        for stair in self.stairs:
            for floor, along_m, end in ((stair.floor, -0.3, "foot"), (stair.floor + 1, stair.run_m + 0.3, "head")):
                x, y = stair.part(along_m, along_m).mean(axis=0)
                self.require_free(f"the {end} of the stair '{stair.name}'", x, y, floor)
                middle = np.linspace(stair.bottom_m[:2], stair.top_m[:2], 50)
                for other in self.stairs_on(floor):
                    if other is not stair and distance_to(other.outline_m, middle).min() < stair.width_m / 2 + 0.15:
                        raise BadInput(f"the stairs '{stair.name}' and '{other.name}' must be 0.15 m apart")

    def require_free(self, what: str, x: float, y: float, floor: int) -> None:
        raster = self.floors[floor].raster
        if raster.tiling.square_at(x, y) is None:
            (x0, y0), (x1, y1) = raster.tiling.corners_m.min(axis=0), raster.tiling.corners_m.max(axis=0)
            raise BadInput(f"{what} at {x:g},{y:g} is off the map, which spans {x0:g},{y0:g} to {x1:g},{y1:g}")
        if not raster.is_free(x, y):
            raise BadInput(f"{what} at {x:g},{y:g} is inside a wall or unknown space")

    @cached_property
    def bounds_m(self) -> tuple[Vector, Vector]:
        corners = np.concatenate([floor.raster.tiling.corners_m for floor in self.floors])
        (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return (x0, y0, self.floors[0].height_m), (x1, y1, self.floors[-1].height_m + self.ceiling_m)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that a route depends on, except the exits, which are often given apart."""
        digest = hashlib.sha256(repr((self.ceiling_m, self.door_height_m, self.levels, self.stairs)).encode())
        for floor in self.floors:
            outline = None if floor.outline_m is None else floor.outline_m.tolist()
            digest.update(repr((floor.height_m, floor.raster.tiling, outline)).encode())
            digest.update(np.packbits(floor.raster.free).tobytes())
        for area in (*self.doors, *self.no_fly):
            digest.update(repr((area.floor, area.outline_m.tolist(), area.closed)).encode())
        return digest.hexdigest()

    def stairs_on(self, floor: int) -> list[Stair]:
        return [stair for stair in self.stairs if floor in (stair.floor, stair.floor + 1)]

    def surface_m(self, points: Floats, floor: int) -> Floats:
        """The height of a floor, or of a stair that meets it, under each of the points."""
        heights = np.full(len(points), self.floors[floor].height_m)
        for stair in self.stairs_on(floor):
            ramp = stair.bottom_m[2] + stair.climbed(points) * (stair.top_m[2] - stair.bottom_m[2])
            heights = np.where(np.isnan(ramp), heights, ramp)
        return heights

    def floor_at(self, point: Sequence[float]) -> int:
        """The floor under X,Y,Z. Without a Z it is the floor nearest to height 0. A stair changes floor half way."""
        if len(point) == 2 or len(self.floors) == 1:
            return _ground([floor.height_m for floor in self.floors])
        x, y, z = point
        for stair in self.stairs:
            share = stair.climbed(np.array([(x, y)]))[0]
            above_m = z - stair.bottom_m[2] - share * (stair.top_m[2] - stair.bottom_m[2])
            if -FLOOR_TOLERANCE_M <= above_m < self.ceiling_m:
                return stair.floor + int(share > 0.5)
        below = [number for number, floor in enumerate(self.floors) if floor.height_m <= z + FLOOR_TOLERANCE_M] or [0]
        around = [n for n in below if z < self.floors[n].height_m + self.ceiling_m]
        return max([n for n in around if self.floors[n].raster.is_free(x, y)] or below)

    def resting_point(self, point: Sequence[float]) -> Vector:
        """Where a vehicle rests at, or under, a typed X,Y or X,Y,Z."""
        floor, (low, high) = self.floor_at(point), self.bounds_m
        if len(point) == 3 and not low[2] - FLOOR_TOLERANCE_M <= point[2] <= high[2]:
            raise BadInput(f"the start at height {point[2]:g} is off the map, which spans {low[2]:g} to {high[2]:g} m")
        self.require_free("the start", point[0], point[1], floor)
        return float(point[0]), float(point[1]), float(self.surface_m(np.array([point[:2]]), floor)[0])

    def named(self, name: str) -> Area | Exit | Stair:
        parts: tuple[Area | Exit | Stair, ...] = (*self.exits, *self.doors, *self.rooms, *self.stairs)
        for part in parts:
            if part.name.casefold() == name.strip().casefold():
                return part
        known = ", ".join(part.name for part in parts[:8]) + (", ..." if len(parts) > 8 else "")
        raise BadInput(f"no exit, door, room or stair is named '{name}'; the building has {known}")

    def room_at(self, point: Sequence[float]) -> Area | None:
        floor, place = self.floor_at(point), np.array([point[:2]], dtype=float)
        return next((r for r in self.rooms if r.floor == floor and distance_to(r.outline_m, place)[0] == 0), None)

    @cached_property
    def neighbours(self) -> dict[str, list[tuple[str, str]]]:
        """For each room's name, the pairs (door or stair, the room beyond it)."""

        def rooms_near(floor: int, points: Floats) -> list[str]:
            on_floor = (room for room in self.rooms if room.floor == floor)
            return [room.name for room in on_floor if distance_to(room.outline_m, points).min() <= DOOR_REACH_M]

        joined = {door.name: rooms_near(door.floor, door.outline_m.mean(axis=0)[None]) for door in self.doors}
        for stair in self.stairs:
            foot, head = np.array([stair.bottom_m[:2]]), np.array([stair.top_m[:2]])
            joined[stair.name] = rooms_near(stair.floor, foot) + rooms_near(stair.floor + 1, head)
        found: dict[str, list[tuple[str, str]]] = {room.name: [] for room in self.rooms}
        for opening, rooms in joined.items():
            for room in rooms:
                found[room] += [(opening, other) for other in rooms if other != room]
        return found


def _ground(heights: Sequence[float]) -> int:
    return min(range(len(heights)), key=lambda number: abs(heights[number]))


def _area(entry: AreaEntry, floor: int) -> Area:
    return Area(entry.name, floor, np.array(entry.area), getattr(entry, "closed", 0.0))


def _stair(entry: StairEntry, floors: Sequence[FloorEntry]) -> Stair:
    names = [floor.name.casefold() for floor in floors]
    for end in (entry.bottom, entry.top):
        if end.floor.casefold() not in names:
            raise BadInput(f"the stair '{entry.name}' names a floor '{end.floor}' that is not in the building")
    lower = names.index(entry.bottom.floor.casefold())
    if names.index(entry.top.floor.casefold()) != lower + 1:
        raise BadInput(f"the top of the stair '{entry.name}' must be on the floor next above its bottom")
    bottom, top = (*entry.bottom.at, floors[lower].height_m), (*entry.top.at, floors[lower + 1].height_m)
    stair = Stair(entry.name, lower, bottom, top, entry.width_m)
    if stair.run_m < max(MIN_STAIR_M, top[2] - bottom[2]):
        raise BadInput(f"the stair '{entry.name}' must run at least {MIN_STAIR_M:g} m, and no steeper than 45 degrees")
    return stair


def load_building(
    path: Path | str | None = None,
    exits: Sequence[Sequence[float]] = (),
    resolution: float | None = None,
    layers: Sequence[str] = (),
) -> Building:
    """Reads a building file, a single map, or a bundled building by name. `exits` are added to the file's own."""
    path = BUNDLED["paper"] if path is None else Path(path)
    if str(path) in BUNDLED and not path.is_file():
        path = BUNDLED[str(path)]
    with expecting(
        path, Kind.BUILDING, Kind.MAP, Kind.IMAGE, Kind.PICTURE, advice=f"{Kind.BUILDING} or a map is needed"
    ):
        building = _read_building(path, resolution, layers)
    try:
        return _with_exits(building, exits) if len(exits) else building
    except BadInput as error:  # a wrong unit or layer shows first as an exit that is not where it should be
        raise BadInput("; note: ".join([str(error), *building.notes])) from error


def _read_building(path: Path, resolution: float | None, layers: Sequence[str]) -> Building:
    content = read_yaml(path) if path.suffix.lower() in YAML_SUFFIXES else None
    report = ReadReport()
    if content is None or ("floors" not in content and {"image", "resolution"} & set(content)):
        maps = [read_map(path, resolution, layers, report)]
        name = "".join(filter(str.isprintable, path.stem)).strip()[:100] or "building"
        description = BuildingFile(name=name, floors=(FloorEntry(map=name),))
    elif resolution is not None or layers:
        raise BadInput(f"{path}: a building file gives the resolution and the layers under each floor")
    else:
        description = validate(BuildingFile, content, path)
        maps = []
        for entry in description.floors:
            maps.append(read_map(beside(path, entry.map), entry.resolution, entry.layers, report, entry.shift_m))
            if sum(each.free.size for each in maps) > 2 * MAX_PIXELS:
                raise BadInput(f"{path}: the floors together are over the limit of {2 * MAX_PIXELS:,} pixels")
    return Building(description, maps, report)


def _with_exits(building: Building, exits: Sequence[Sequence[float]]) -> Building:
    content = building.description.model_dump(mode="json")
    floors = sorted(content["floors"], key=lambda floor: floor["height_m"])
    taken = {each.name.casefold() for each in building.exits}
    names = (name for n in range(1, len(taken) + len(exits) + 1) if (name := f"exit-{n}") not in taken)
    for point, name in zip(exits, names, strict=False):
        floor = building.floor_at(point)
        building.require_free("the exit", point[0], point[1], floor)
        floors[floor]["exits"].append({"name": name, "at": point[:2]})
    return Building(validate(BuildingFile, content, "--exit"), building.maps, ReadReport(building.notes))
