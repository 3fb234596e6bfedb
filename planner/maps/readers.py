"""Reads one map as people have it: ROS YAML, a bare image, MovingAI or DXF. Unknown space comes out blocked."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from params.errors import BadInput
from params.files import Settings, read_bytes, read_text, read_yaml, validate
from params.site import MAX_COORDINATE_M, LowerCase
from planner.maps.dxf import read_dxf
from planner.maps.raster import MAX_PIXELS, Floats, Mask, Raster, Tiling, check_pixels

MAX_IMAGE_BYTES = 300_000_000
RESOLUTIONS_M = (0.001, 10.0)
IMAGE_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "TIFF", "GIF", "WEBP")
UNKNOWN_GREY = 205  # what every ROS map saver writes for space that was never seen
YAML_SUFFIXES = (".yaml", ".yml")

Share = Annotated[float, Field(ge=0, le=1)]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]


class RosMap(Settings):
    model_config = ConfigDict(extra="ignore")

    image: str
    resolution: float = Field(gt=0)
    origin: tuple[float, float, float]
    negate: bool = False
    occupied_thresh: Share = 0.65
    free_thresh: Share = 0.196
    mode: Annotated[Literal["trinary", "scale", "raw"], LowerCase] = "trinary"

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh must not be above occupied_thresh")
        return self


@dataclass
class ReadReport:
    """What came to light while reading a building."""

    notes: list[str] = field(default_factory=list)  # what a user should know about how it was read


def read_map(
    path: Path,
    resolution: float | None,
    layers: Sequence[str],
    report: ReadReport,
    shift_m: tuple[float, float] = (0, 0),
) -> Raster:
    suffix, notes = path.suffix.lower(), report.notes
    if resolution is not None and not 0 < resolution < np.inf:
        raise BadInput("the resolution must be a positive number of metres")
    if layers and suffix != ".dxf":
        raise BadInput(f"{path}: only a DXF drawing has layers")
    if suffix == ".dxf":
        raster = read_dxf(path, resolution, layers, notes)
    elif suffix in YAML_SUFFIXES:
        raster = _read_ros(path, resolution, report)
    elif suffix == ".map":
        raster = _placed(_read_movingai(path), resolution or 1.0)
    else:
        image = _open_image(path)
        if resolution is None:
            raise BadInput(f"{path}: an image has no scale: give --resolution in metres per pixel, or its YAML file")
        raster = _placed(_free_pixels(image, RosMap(image="", resolution=1, origin=(0, 0, 0)), notes), resolution)
    x, y = raster.tiling.origin_m
    raster = Raster(replace(raster.tiling, origin_m=(x + shift_m[0], y + shift_m[1])), raster.free)
    check_tiling(raster.tiling, path)
    if not raster.free.any():
        raise BadInput(f"{path}: the map has no free space")
    return raster


def check_tiling(tiling: Tiling, source: object) -> None:
    check_pixels(tiling.columns, tiling.rows, source)
    if not RESOLUTIONS_M[0] <= tiling.size_m <= RESOLUTIONS_M[1]:
        raise BadInput(f"{source}: a pixel must be {RESOLUTIONS_M[0]} to {RESOLUTIONS_M[1]} m, not {tiling.size_m:g}")
    if not np.abs(tiling.corners_m).max() <= MAX_COORDINATE_M:
        raise BadInput(f"{source}: the map reaches past the limit of {MAX_COORDINATE_M:g} m from the origin")


def grown(raster: Raster, outline_m: Floats, source: object) -> Raster:
    """The map, with blocked pixels added until it holds an outline."""
    old = raster.tiling
    corners = np.column_stack(old.to_squares(*outline_m.T))
    left, below = np.ceil(np.maximum(-corners.min(axis=0), 0)).astype(int).tolist()
    right, above = np.ceil(np.maximum(corners.max(axis=0) - (old.columns, old.rows), 0)).astype(int).tolist()
    rows, columns = below + old.rows + above, left + old.columns + right
    check_pixels(columns, rows, source)
    tiling = replace(old, rows=rows, columns=columns, origin_m=old.to_metres(-left, -below))
    return Raster(tiling, np.pad(raster.free, ((below, above), (left, right))))


def beside(file: Path, name: str) -> Path:
    """The file that `file` refers to. Maps get moved, so a path from another computer is also tried in its folder."""
    if "\0" in name:
        raise BadInput(f"{file}: a file name holds a zero byte")
    named = file.parent / name.replace("\\", "/")
    moved = file.parent / PureWindowsPath(name).name
    try:
        return moved if not named.exists() and moved.is_file() else named
    except OSError as error:
        raise BadInput(f"{file}: {name[:80]}: {error.strerror}") from error


def _placed(top_down: Mask, size_m: float, origin: Sequence[float] = (0.0, 0.0, 0.0)) -> Raster:
    rows, columns = top_down.shape
    return Raster(Tiling(rows, columns, size_m, (origin[0], origin[1]), origin[2]), top_down[::-1].copy())


def _read_ros(path: Path, resolution: float | None, report: ReadReport) -> Raster:
    ros = validate(RosMap, read_yaml(path), path)
    free = _free_pixels(_open_image(beside(path, ros.image)), ros, report.notes)
    return _placed(free, resolution or ros.resolution, ros.origin)


def _open_image(path: Path) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of sizes that the next line refuses
            image = Image.open(io.BytesIO(read_bytes(path, MAX_IMAGE_BYTES)), formats=IMAGE_FORMATS)
        check_pixels(*image.size, path)
        image.load()
    except Image.DecompressionBombError as error:
        raise BadInput(f"{path}: over the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise BadInput(f"{path}: not a map: expected .yaml, .map, .dxf or an image") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise BadInput(f"{path}: the image is damaged ({error})") from error
    return image


def _free_pixels(image: Any, ros: RosMap, notes: list[str]) -> Mask:
    """Nav2's rules, looked up by the sum of red, green and blue."""
    opaque: Mask | bool = True
    if image.mode.startswith("I"):  # 16 bits, which Pillow's own conversion would clip
        sums = (np.asarray(image) >> 8).clip(0, 255).astype(np.uint16) * 3
    elif image.mode in ("1", "L") and not image.has_transparency_data:
        sums = np.asarray(image.convert("L")).astype(np.uint16) * 3
    else:
        colours = np.asarray(image.convert("RGBA"))
        sums, opaque = colours[..., :3].sum(axis=2, dtype=np.uint16), colours[..., 3] == 255
    grey: Floats = np.arange(3 * 255 + 1) / 3
    if ros.mode == "raw":
        return np.asarray((np.round(grey) <= 100 * ros.free_thresh)[sums])
    occupancy = (grey if ros.negate else 255 - grey) / 255
    is_free = (occupancy <= ros.free_thresh) & (occupancy < ros.occupied_thresh)
    seen = occupancy < (255 - UNKNOWN_GREY) / 255
    if doubtful := np.count_nonzero((is_free & ~seen)[sums]):
        notes.append(f"free_thresh {ros.free_thresh:g} would free {doubtful:,} unknown grey pixels; they stay blocked")
    return np.asarray((is_free & seen)[sums] & opaque)


def _read_movingai(path: Path) -> Mask:
    lines = [line.strip() for line in read_text(path, 2 * MAX_PIXELS).splitlines() if line.strip()]
    heading = [line.lower().split() for line in lines[:10]]
    try:
        first = heading.index(["map"]) + 1
        fields = {words[0]: words[-1] for words in heading[:first]}
        height, width = int(fields["height"]), int(fields["width"])
    except (ValueError, KeyError) as error:
        raise BadInput(f"{path}: a MovingAI map begins with the lines type, height, width and map") from error
    check_pixels(width, height, path)
    rows = lines[first:]
    if len(rows) != height or {len(row) for row in rows} != {width}:
        raise BadInput(f"{path}: expected {height} rows of {width} characters after the line 'map'")
    letters = np.frombuffer("".join(rows).encode("ascii", "replace").upper(), np.uint8).reshape(height, width)
    if strange := set(np.flatnonzero(np.bincount(letters.ravel())).tolist()) - set(b".G@OTSW"):
        raise BadInput(f"{path}: '{chr(min(strange))}' is not a MovingAI terrain")
    free: Mask = (letters == ord(".")) | (letters == ord("G"))
    return free
