"""The Q-table with its building, in memory and on disk."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from params.errors import BadInput, Refused
from params.files import Settings, Vector, read_bytes, validate, write_whole
from params.kinds import Kind, expecting
from planner.grid import Cells, Grid, Options
from planner.maps.building import Building
from planner.maps.building_file import BuildingFile
from planner.maps.raster import Floats, Raster, Tiling
from planner.maps.readers import check_tiling
from planner.mdp._sweep import ACTIONS, EXIT, WALL, count_routes, steps_to

MAX_TABLE_BYTES = 1_500_000_000  # unpacked
SLICE_BACKUPS = 5_000_000
TAKE_OFF_MARGIN_M = 0.1  # a take-off sways and drifts by up to 8 cm
RANDOM_START_MARGIN_M = 0.2
RANDOM_START_FROM_EXIT_M = 2.0


@dataclass(eq=False)
class Plan:
    """What a flight log carries: enough to draw the building and the policy."""

    building: Building
    options: Options
    policy: NDArray[np.uint8]  # by cell: an index into grid.MOVES, or EXIT, CUT_OFF or WALL

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.building, self.options)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.building, self.options)

    @property
    def free(self) -> NDArray[np.bool_]:
        return np.asarray(self.policy != WALL)

    @cached_property
    def reachable(self) -> NDArray[np.bool_]:
        """By cell: whether any moves join it to an exit."""
        return steps_to(np.flatnonzero(self.policy == EXIT).tolist(), self.grid.moves, self.grid.offsets) >= 0

    @cached_property
    def routes_through(self) -> NDArray[np.int32]:
        """By cell: how many cells the policy leads out through it. 0 where the policy does not lead out."""
        return count_routes(self.policy, self.grid.moves, self.grid.offsets)


@dataclass(frozen=True, eq=False)
class Learning:
    """What a method that learns by moving leaves behind."""

    q: NDArray[np.float32]  # [cell, action]
    visits: NDArray[np.uint32]  # [2, cell]: after the first tenth of the steps, and after all of them
    trail: NDArray[np.int32]  # [stretch, step]: the cells of a few stretches, spread from the first step to the last


@dataclass(eq=False)
class Table(Plan):
    values: Floats  # by cell, the best Q: expected seconds to an exit, or for `paper` the discounted reward
    steps: int = 0  # backups for `sweep`, moves for the others
    learning: Learning | None = None
    cache: dict[Any, Any] = field(default_factory=dict, repr=False)  # what guides derive from the unchanged table

    @property
    def q(self) -> NDArray[np.float32]:
        """[cell, action]. For `sweep` it is one backup of `values`, and infinite for a move that is not open."""
        return self.learning.q if self.learning else self.grid.action_values(self.values, self.policy)

    def counts(self) -> dict[str, int]:
        return {
            "cells": int(np.count_nonzero(self.free)),
            "reachable": int(np.count_nonzero(self.reachable)),
            "reach_exit": int(np.count_nonzero(self.routes_through)),
        }

    def check_building(self, building: Building) -> None:
        if building.fingerprint != self.building.fingerprint:
            raise Refused(f"the table was made for another building than this '{building.name}': train it again")
        ours, theirs = ({each.position_m for each in b.exits} for b in (self.building, building))
        if theirs and theirs != ours:
            raise Refused("the table was made for other exits: train it again")

    def start_point(self, point: Sequence[float]) -> Vector:
        """Where a vehicle rests at, or under, a typed X,Y or X,Y,Z."""
        return self.building.resting_point(point)

    def random_start(self, seed: int) -> Vector:
        """A point on a floor that the policy leads out of, with room to take off, and if possible not at an exit."""
        grid, generator, found = self.grid, np.random.default_rng(seed), None
        room_m = self.options.radius_m + RANDOM_START_MARGIN_M
        for _ in range(2000 if len(self._start_cells) else 0):
            cell = generator.choice(self._start_cells, 1)
            x, y, _ = grid.centres_m(cell)[0].tolist()
            x, y = (round(each + generator.uniform(-0.3, 0.3) * self.options.cell_m, 3) for each in (x, y))
            floor = int(grid.floors_of(cell)[0])
            height_m = self.building.floors[floor].height_m
            if grid.walls[floor].at(x, y, room_m) < room_m:
                continue
            if self.building.surface_m(np.array([(x, y)]), floor)[0] != height_m:
                continue
            found = x, y, height_m
            if all(math.dist(found, each.position_m) > RANDOM_START_FROM_EXIT_M for each in self.building.exits):
                break
        if found is None:
            raise Refused("no place that leads to an exit has room for a take-off")
        return found

    @cached_property
    def _start_cells(self) -> NDArray[np.int64]:
        cells = np.flatnonzero(self.routes_through)
        layers = cells // math.prod(self.grid.shape[1:])
        starts: NDArray[np.int64] = cells[layers % self.building.levels == self.grid.flight_level]
        return starts


def solve(grid: Grid, goals: list[int], progress: Callable[[float], None] | None = None) -> Table:
    """The `sweep` method."""
    policy, values = grid.blank_policy(goals), np.full(len(grid.cost), np.inf)
    sweeper = grid.sweeper(values, policy)
    sweeper.restart(goals)
    while not sweeper.run(SLICE_BACKUPS):
        if progress:
            progress(sweeper.reached / int(np.count_nonzero(grid.moves)))
    return Table(grid.building, grid.options, policy, values, sweeper.backups)


class _Header(Settings):
    format: Literal[1]
    building: BuildingFile
    maps: tuple[Tiling, ...]
    fingerprint: str
    options: Options
    steps: int


def _write(file: BinaryIO, plan: Plan, steps: int, extras: dict[str, NDArray[Any]], effort: int) -> None:
    """Writes what `numpy.savez` would, but packs only the arrays that shrink: doubles do not, and are slow to try."""
    building = plan.building
    header = {
        "format": 1,
        "building": building.description.model_dump(mode="json"),
        "maps": [asdict(raster.tiling) for raster in building.maps],
        "fingerprint": building.fingerprint,
        "options": plan.options.model_dump(),
        "steps": steps,
    }
    arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), "policy": plan.policy, **extras}
    arrays |= {f"map{number}": np.packbits(raster.free) for number, raster in enumerate(building.maps)}
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            content = io.BytesIO()
            np.save(content, array, allow_pickle=False)
            packing = zipfile.ZIP_STORED if array.dtype == np.float64 else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getbuffer(), packing, effort)


@contextmanager
def _opened(data: bytes, source: object) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                raise BadInput(f"{source}: larger than the limit of {MAX_TABLE_BYTES:,} bytes when unpacked")
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            yield arrays
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, EOFError, RuntimeError, MemoryError) as error:
        raise BadInput(f"{source}: damaged, or not a y6evac table: train it again") from error


def _array(arrays: Any, name: str, kind: type, *shape: int | None) -> NDArray[Any]:
    array: NDArray[Any] = np.asarray(arrays[name])
    if array.dtype != kind or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        raise ValueError(name)
    return array


def _read_plan(arrays: Any, source: object) -> tuple[Plan, int]:
    header = validate(_Header, json.loads(_array(arrays, "header", np.uint8, None).tobytes()), source)
    maps = []
    for number, tiling in enumerate(header.maps):
        check_tiling(tiling, source)
        pixels = tiling.rows * tiling.columns
        bits = np.unpackbits(_array(arrays, f"map{number}", np.uint8, (pixels + 7) // 8), count=pixels)
        maps.append(Raster(tiling, bits.view(bool).reshape(tiling.rows, tiling.columns)))
    building = Building(header.building, maps)
    policy = _array(arrays, "policy", np.uint8, math.prod(Cells(building, header.options).shape))
    if building.fingerprint != header.fingerprint or policy.max() > WALL or not building.exits:
        raise ValueError("policy")
    return Plan(building, header.options, policy), header.steps


def save_table(table: Table, path: Path | str) -> None:
    extras = {"values": table.values[table.free], **(vars(table.learning) if table.learning else {})}
    with write_whole(Path(path)) as file:
        _write(file, table, table.steps, extras, effort=1)


def load_table(path: Path | str) -> Table:
    with expecting(Path(path), Kind.TABLE), _opened(read_bytes(Path(path), MAX_TABLE_BYTES), path) as arrays:
        plan, steps = _read_plan(arrays, path)
        count, free, learning = len(plan.policy), plan.free, None
        values = np.full(count, np.inf)
        values[free] = _array(arrays, "values", np.float64, int(np.count_nonzero(free)))
        if plan.options.method != "sweep":
            learning = Learning(
                _array(arrays, "q", np.float32, count, ACTIONS),
                _array(arrays, "visits", np.uint32, 2, count),
                _array(arrays, "trail", np.int32, None, None),
            )
        if np.isnan(values).any() or (learning and not 0 <= learning.trail.min() <= learning.trail.max() < count):
            raise ValueError("values")
    return Table(plan.building, plan.options, plan.policy, values, steps, learning)


def plan_bytes(plan: Plan) -> bytes:
    file = io.BytesIO()
    _write(file, plan, 0, {}, effort=6)
    return file.getvalue()


def plan_from_bytes(data: bytes) -> Plan:
    source = "the plan in the log"
    with _opened(data, source) as arrays:
        return _read_plan(arrays, source)[0]
