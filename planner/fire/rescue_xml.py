"""Reads RoboCup Rescue maps (GML) and scenarios (XML)."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from params.errors import BadInput
from params.files import read_bytes
from planner.fire.town import Area, Scenario, Town

MAX_MAP_BYTES = 50_000_000
MAX_SCENARIO_BYTES = 2_000_000
MAX_SIDE_M = 10_000
MAX_AREA_SIDE_M = 1000
MAX_CORNERS = 500
MAX_AREAS = 30_000
MAX_WALLS_KM = 2000
MAX_BRIGADES = 200

MAP = "{urn:roborescue:map:gml}"
GML = "{http://www.opengis.net/gml}"
LINK = "{http://www.w3.org/1999/xlink}"
SCENARIO = "{urn:roborescue:map:scenario}"

IN_BUILDINGS = {
    "fire": "fires",
    "refuge": "refuges",
    "gasstation": "gas_stations",
    **dict.fromkeys(["firestation", "policeoffice", "ambulancecentre"], "offices"),
}
ANYWHERE = {"firebrigade": "brigades", "hydrant": "hydrants", "civilian": "civilians"}
NO_PART_IN_FIRE = {"policeforce", "ambulanceteam", "aftershock"}

Point = tuple[float, float]


def _parse(path: Path, limit: int, root: str, what: str) -> Element:
    builder = TreeBuilder()

    def qualified(name: str) -> str:
        return "{" + name if "}" in name else name

    def start_root(name: str, attributes: dict[str, str]) -> None:
        if qualified(name) != root:
            raise BadInput(f"{path}: not a RoboCup Rescue {what}: it starts with {qualified(name)[:80]}, not {root}")
        parser.StartElementHandler = start
        start(name, attributes)

    def start(name: str, attributes: dict[str, str]) -> None:
        builder.start(qualified(name), {qualified(key): value for key, value in attributes.items()})

    def refuse_definitions(_name: str, _system: str | None, _public: str | None, has_definitions: bool) -> None:
        if has_definitions:
            raise BadInput(f"{path}: XML entity definitions (<!DOCTYPE [...]>) are not allowed")

    parser = expat.ParserCreate(namespace_separator="}")
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse_definitions
    parser.StartElementHandler = start_root
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(read_bytes(path, limit), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise BadInput(f"{path}: broken XML: {error}") from error
    return builder.close()


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _integer(element: Element, namespace: str, name: str, default: int | None = None) -> int:
    text = element.get(namespace + name, element.get(name))
    if text is None:
        if default is None:
            raise ValueError(f"a {_name(element)} has no {name}")
        return default
    digits = text.strip().removeprefix("#")
    if not digits.isdecimal() or len(digits) > 18:
        raise ValueError(f"the {name} of a {_name(element)} is '{text[:40]}', not a whole number")
    return int(digits)


def _by_id(root: Element, *paths: str) -> dict[int, Element]:
    found: dict[int, Element] = {}
    for element in (each for path in paths for each in root.iterfind(path)):
        if found.setdefault(number := _integer(element, GML, "id"), element) is not element:
            raise ValueError(f"id {number} is used twice")
    return found


def _point(number: int, node: Element) -> Point:
    text = next(node.iter(f"{GML}coordinates"), node).text or ""
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise ValueError(f"node {number} is at '{text.strip()[:40]}', not at x,y in metres")
    return x, y


def _start(part: Element, edges: dict[int, Element], points: dict[int, Point]) -> Point:
    """The corner at which a face's directed edge starts."""
    if (edge := _integer(part, LINK, "href")) not in edges:
        raise ValueError(f"there is no edge {edge}")
    wanted = {"+": "-", "-": "+"}.get(part.get("orientation", ""))
    for end in edges[edge]:
        if wanted and end.get("orientation") == wanted:
            if (node := _integer(end, LINK, "href")) not in points:
                raise ValueError(f"there is no node {node}")
            return points[node]
    raise ValueError(f"edge {edge} needs the orientations + and -")


def _town(root: Element) -> Town:
    points = {number: _point(number, node) for number, node in _by_id(root, f"{MAP}nodelist/{GML}Node").items()}
    edges = _by_id(root, f"{MAP}edgelist/{GML}Edge")
    shapes = _by_id(root, f"{MAP}buildinglist/{MAP}building", f"{MAP}roadlist/{MAP}road")
    if not points or not any(_name(shape) == "building" for shape in shapes.values()):
        raise ValueError("the map has no buildings")
    origin = np.min(list(points.values()), axis=0)
    if (np.max(list(points.values()), axis=0) > origin + MAX_SIDE_M).any() or len(shapes) > MAX_AREAS:
        raise ValueError(f"over the limit of {MAX_SIDE_M:,} m a side or {MAX_AREAS:,} buildings and roads")
    areas: dict[str, list[Area]] = {"building": [], "road": []}
    for number, shape in shapes.items():
        face = shape.find(f"{GML}Face")
        if face is None or not 1 <= len(ring := face.findall(f"{GML}directedEdge")) <= MAX_CORNERS:
            raise ValueError(f"{_name(shape)} {number} needs a face of 1 to {MAX_CORNERS} edges")
        outline = (np.array([_start(part, edges, points) for part in ring]) - origin) * 1000
        if _name(shape) == "building" and np.ptp(outline, axis=0).max() > MAX_AREA_SIDE_M * 1000:
            raise ValueError(f"building {number} is over the limit of {MAX_AREA_SIDE_M:,} m a side")
        behind = [_integer(part, MAP, "neighbour", -1) for part in ring]
        if unknown := [other for other in behind if other >= 0 and other not in shapes]:
            raise ValueError(f"{_name(shape)} {number} has the neighbour {min(unknown)}, which is not on the map")
        area = Area(
            number,
            outline,
            tuple(None if other < 0 else other for other in behind),
            floors=min(_integer(face, MAP, "floors", 1), 3),
            material=min(_integer(face, MAP, "buildingcode", 0), 2),
            importance=_integer(face, MAP, "importance", 1),
        )
        areas[_name(shape)].append(area)
    walls = np.vstack([building.edges for building in areas["building"]])
    if np.hypot(*(walls[:, 2:] - walls[:, :2]).T).sum() > MAX_WALLS_KM * 1e6:
        raise ValueError(f"over the limit of {MAX_WALLS_KM:,} km of walls")
    if not any(each.ground_m2 * each.floors * each.importance for each in areas["building"]):
        raise ValueError("no building has a square metre of floor that counts; coordinates must be in metres")
    return Town(areas["building"], areas["road"])


def _scenario(root: Element, town: Town) -> Scenario:
    fields = IN_BUILDINGS | ANYWHERE
    places: dict[str, list[int]] = {field: [] for field in Scenario._fields}
    for element in root:
        if (kind := _name(element).lower()) in NO_PART_IN_FIRE:
            continue
        if kind not in fields:
            raise ValueError(f"'{kind[:40]}' is not one of {', '.join(fields)}")
        if (number := _integer(element, SCENARIO, "location")) not in town.index:
            raise ValueError(f"the {kind} is at {number}, but the map has no building or road with that id")
        if kind in IN_BUILDINGS and town.index[number] >= len(town.buildings):
            raise ValueError(f"the {kind} is at {number}, which is a road, not a building")
        places[fields[kind]].append(town.index[number])
    if len(places["brigades"]) > MAX_BRIGADES:
        raise ValueError(f"over the limit of {MAX_BRIGADES} brigades")
    return Scenario(**{field: tuple(found) for field, found in places.items()})


def read_town(path: Path) -> Town:
    try:
        return _town(_parse(path, MAX_MAP_BYTES, f"{MAP}map", "map"))
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from error


def read_scenario(path: Path, town: Town) -> Scenario:
    try:
        return _scenario(_parse(path, MAX_SCENARIO_BYTES, f"{SCENARIO}scenario", "scenario"), town)
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from error
