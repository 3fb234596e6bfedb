"""The building file, as a person writes it."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from params.files import Settings
from planner.maps.readers import Coordinate, Share

MAX_FLOORS = 50
MAX_AREAS = 2000
MAX_CORNERS = 200


def _corners(area: object) -> object:
    """Lets a rectangle be written as X0, Y0, X1, Y1."""
    if isinstance(area, list | tuple) and not any(isinstance(each, list | tuple) for each in area):
        if len(area) != 4:
            raise ValueError("expected [X0, Y0, X1, Y1] or a list of corners [X, Y]")
        x0, y0, x1, y1 = area
        return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
    return area


Point = tuple[Coordinate, Coordinate]
Outline = Annotated[tuple[Point, ...], BeforeValidator(_corners), Field(min_length=3, max_length=MAX_CORNERS)]
Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$")]


class Entry(Settings):
    model_config = ConfigDict(str_strip_whitespace=True)

    name: Name


class ExitEntry(Entry):
    at: Point


class AreaEntry(Entry):
    area: Outline


class OpeningEntry(AreaEntry):
    closed: Share = 0.0


class FloorEntry(Entry):
    name: Name = "ground"
    map: str
    resolution: float | None = Field(default=None, gt=0)
    layers: tuple[str, ...] = ()
    shift_m: tuple[float, float] = (0.0, 0.0)
    height_m: Coordinate = 0.0
    outline: Outline | None = None
    exits: tuple[ExitEntry, ...] = Field(default=(), max_length=MAX_AREAS)
    rooms: tuple[AreaEntry, ...] = Field(default=(), max_length=MAX_AREAS)
    doors: tuple[OpeningEntry, ...] = Field(default=(), max_length=MAX_AREAS)
    windows: tuple[OpeningEntry, ...] = Field(default=(), max_length=MAX_AREAS)
    no_fly: tuple[AreaEntry, ...] = Field(default=(), max_length=MAX_AREAS)


class StairEnd(Settings):
    floor: Name
    at: Point


class StairEntry(Entry):
    bottom: StairEnd
    top: StairEnd
    width_m: float = Field(default=1.2, ge=0.6, le=20)


class BuildingFile(Entry):
    format: Literal[1] = 1
    name: Name = "building"
    ceiling_m: float = Field(default=2.4, ge=1, le=50)
    door_height_m: float = Field(default=2.0, ge=1, le=50)
    levels: int = Field(default=1, ge=1, le=20)
    floors: tuple[FloorEntry, ...] = Field(min_length=1, max_length=MAX_FLOORS)
    stairs: tuple[StairEntry, ...] = Field(default=(), max_length=4 * MAX_FLOORS)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.door_height_m > self.ceiling_m:
            raise ValueError("door_height_m must not be above ceiling_m")
        if self.levels > 1 and len(self.floors) > 1:
            raise ValueError("only a building of one floor can have levels")
        heights = sorted(floor.height_m for floor in self.floors)
        if any(upper - lower < 1 for lower, upper in pairwise(heights)):
            raise ValueError("each floor needs its own height_m, at least 1 m from the next")
        parts = [part for f in self.floors for part in (*f.exits, *f.rooms, *f.doors, *f.windows, *f.no_fly)]
        for entries in (self.floors, (*parts, *self.stairs)):
            seen = set()
            for entry in entries:
                if entry.name.casefold() in seen:
                    raise ValueError(f"the name '{entry.name}' is used twice")
                seen.add(entry.name.casefold())
        return self
