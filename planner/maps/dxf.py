"""Draws the walls of a DXF floor plan into pixels. Every entity is a stroke; nothing is filled."""

import io
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from params.errors import BadInput, needs_extra
from params.files import read_bytes
from planner.maps.raster import Floats, Raster, Tiling, check_pixels

MAX_DXF_BYTES = 100_000_000
MAX_ENTITIES = 300_000  # with every block counted as often as it is inserted
MAX_BLOCK_DEPTH = 20
FINE_PIXEL_M, COARSE_PIXEL_M = 0.01, 0.02  # a stroke takes up to a pixel from each side of a door
FINE_PIXELS = 16_000_000
SMALLEST_BUILDING_M = 3.0
CURVES = {"LINE", "LWPOLYLINE", "POLYLINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "SOLID", "TRACE", "3DFACE"}


def read_dxf(path: Path, metres_per_unit: float | None, layers: Sequence[str], notes: list[str]) -> Raster:
    with needs_extra("dxf"):
        from ezdxf import recover, units
        from ezdxf.enums import InsertUnits
        from ezdxf.lldxf.const import DXFError

    logging.getLogger("ezdxf").setLevel(logging.CRITICAL)
    try:
        drawing, _ = recover.read(io.BytesIO(read_bytes(path, MAX_DXF_BYTES)))
        if _count(drawing.modelspace(), {}, 0) > MAX_ENTITIES:
            limits = f"{MAX_ENTITIES:,} entities, or of {MAX_BLOCK_DEPTH} blocks within each other"
            raise BadInput(f"{path}: over the limit of {limits}")
        entities = list(_exploded(drawing.modelspace(), "0"))
        chosen = _choose_layers(path, {layer for layer, _ in entities}, layers)
        unit = InsertUnits(drawing.units)
        scale = metres_per_unit or (units.conversion_factor(unit, InsertUnits.Meters) if unit else None)
        if scale is None:
            raise BadInput(f"{path}: the drawing names no unit: give --resolution in metres per drawing unit")
        strokes = [stroke for layer, entity in entities if layer in chosen for stroke in _strokes(entity, scale)]
    except (DXFError, ValueError, TypeError, LookupError, ArithmeticError, StopIteration) as error:
        raise BadInput(f"{path}: not a readable text DXF file ({error})") from error
    raster = _draw(path, strokes)
    width_m, depth_m = np.ptp(raster.tiling.corners_m, axis=0)
    if not layers and len(chosen) > 1:
        notes.append(f"all {len(chosen)} layers of {path.name} count as walls; choose with --layer")
    if metres_per_unit is None:
        doubt = "too small for a building" if max(width_m, depth_m) < SMALLEST_BUILDING_M else "if that is wrong"
        notes.append(f"by its own unit {path.name} is {width_m:.2f} x {depth_m:.2f} m; {doubt}, give --resolution")
    return raster


def _count(entities: Iterable[Any], blocks: dict[str, float], depth: int) -> float:
    """How many entities there would be with all blocks exploded, without exploding them."""
    total = 0.0
    for entity in entities:
        total += 1
        if entity.dxftype() == "INSERT":
            if (name := entity.dxf.name) not in blocks:
                blocks[name] = math.inf  # stays, if the block holds itself or lies too deep
                if depth < MAX_BLOCK_DEPTH:
                    blocks[name] = _count(entity.block() or (), blocks, depth + 1)
            total += (1 + blocks[name]) * max(entity.mcount, 1)
    return total


def _exploded(entities: Iterable[Any], inherited: str) -> Iterator[tuple[str, Any]]:
    """Each stroke with its layer. What a block draws on layer 0 takes the layer that the block is inserted on."""
    for entity in entities:
        kind = entity.dxftype()
        if kind not in CURVES and kind not in ("INSERT", "MLINE", "HATCH"):
            continue
        layer = inherited if entity.dxf.layer == "0" else entity.dxf.layer
        if kind == "INSERT":
            for insert in entity.multi_insert() if entity.mcount > 1 else [entity]:
                yield from _exploded(insert.virtual_entities(), layer)
        elif kind == "MLINE" or (kind == "POLYLINE" and (entity.is_poly_face_mesh or entity.is_polygon_mesh)):
            yield from _exploded(entity.virtual_entities(), layer)
        else:
            yield layer, entity


def _choose_layers(path: Path, present: set[str], wanted: Sequence[str]) -> set[str]:
    """A layer may be named in any letter case, and without the prefix that an external reference gave it."""

    def short(layer: str) -> str:
        return re.split(r"\$\d+\$|\|", layer)[-1]

    chosen = set() if wanted else present
    for name in wanted:
        found = {layer for layer in present if name.casefold() == layer.casefold()}
        found = found or {layer for layer in present if name.casefold() == short(layer).casefold()}
        if not found:
            known = ", ".join(sorted({short(layer) for layer in present})[:40])
            raise BadInput(f"{path}: nothing is drawn on a layer '{name}'; its layers are {known}")
        chosen |= found
    return chosen


def _strokes(entity: Any, scale: float) -> Iterator[tuple[Floats, float]]:
    """Chains of points, each with the width of its pen, in metres."""
    from ezdxf import path

    kind, width = entity.dxftype(), 0.0
    if kind == "LWPOLYLINE":
        width = max([entity.dxf.const_width, *(max(each) for each in entity.get_points("se"))])
    elif kind == "POLYLINE":
        width = max(entity.dxf.default_start_width, entity.dxf.default_end_width)
    for whole in path.from_hatch(entity) if kind == "HATCH" else [path.make_path(entity)]:
        for part in whole.sub_paths():
            # Curves are followed to 2 mm, but a huge one, which will be refused, must not take long.
            size = max((point.distance(part.start) for point in part.control_vertices()), default=0)
            points = [(point.x, point.y) for point in part.flattening(max(0.002 / scale, size * 1e-5))]
            if points:
                yield np.array(points) * scale, width * scale


def _draw(path: Path, strokes: list[tuple[Floats, float]]) -> Raster:
    from PIL import Image, ImageDraw

    if not strokes:
        raise BadInput(f"{path}: the drawing has no lines")
    everything = np.concatenate([points for points, _ in strokes])
    low, extent = everything.min(axis=0), np.ptp(everything, axis=0)
    if not extent.max() < 1e6:
        raise BadInput(f"{path}: the drawing is over 1,000 km wide; check its unit, or give --resolution")
    pixel_m = FINE_PIXEL_M if extent.prod() <= FINE_PIXELS * FINE_PIXEL_M**2 else COARSE_PIXEL_M
    columns, rows = ((extent / pixel_m + 1e-6).astype(int) + 1).tolist()
    check_pixels(columns, rows, f"{path}, at {extent[0]:.0f} x {extent[1]:.0f} m")
    image = Image.new("1", (columns, rows), 1)
    pen = ImageDraw.Draw(image)
    for points, width_m in strokes:
        pixels = ((points - low) / pixel_m + 1e-6).astype(int).ravel().tolist()
        pen.line(pixels, fill=0, width=max(1, min(round(width_m / pixel_m), 1000)), joint="curve")
    return Raster(Tiling(rows, columns, pixel_m, (float(low[0]), float(low[1]))), np.asarray(image.convert("L")) > 0)
