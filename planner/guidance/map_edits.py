"""What has been blocked, closed or made costly since the table was trained."""

import math
from collections.abc import Callable, Hashable

import numpy as np

from params.errors import BadInput
from params.guidance import Block, BlockKind
from planner.maps.raster import Floats
from planner.mdp.repair import Replanner


class MapEdits:
    """Passes each edit to the replanner, remembers its kind, and then calls `on_change`."""

    def __init__(self, replanner: Replanner, on_change: Callable[[], None]) -> None:
        self._replanner, self._building, self._on_change = replanner, replanner.table.building, on_change
        self._kinds: dict[Hashable, BlockKind] = {}

    def mark(
        self, key: Hashable, kind: BlockKind, floor: int, outline_m: Floats, seconds_per_m: float = math.inf
    ) -> None:
        if not 0 <= floor < len(self._building.floors):
            raise BadInput(f"the building has no floor {floor}")
        self._replanner.mark(key, floor, np.asarray(outline_m, float), seconds_per_m)
        self._kinds[key] = kind
        self._on_change()

    def close(self, name: str) -> None:
        self._replanner.close(name)
        self._kinds[self._building.named(name).name] = BlockKind.BLOCKED
        self._on_change()

    def clear(self, key_or_name: Hashable) -> bool:
        if cleared := self._replanner.clear(key_or_name):
            self._kinds = {key: self._kinds[key] for key in self._replanner.zones}
            self._on_change()
        return cleared

    @property
    def blocks(self) -> list[Block]:
        areas = [Block(key, *zones[0], self._kinds[key]) for key, zones in self._replanner.zones.items()]
        return areas + [
            Block(each.name, each.floor, np.array([each.position_m[:2]]), math.inf, BlockKind.CLOSED_EXIT)
            for each in self._building.exits
            if each.name in self._replanner.closed_exits
        ]
