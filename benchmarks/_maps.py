"""The buildings that the planning benchmarks run on: real maps where they are at hand, or else a bundled one."""

import os
from collections.abc import Iterator
from pathlib import Path

from planner.maps.building import Building, load_building

MAPS = Path(os.environ.get("Y6EVAC_MAPS", Path(__file__).parents[2] / "shared" / "data" / "maps"))
# The maps mark no exits; these points are model-labelled.
REAL = {
    "willow": ("willow/willow-2010-02-18-0.10.yaml", [(26.1, 3.5), (34.5, 4.7), (4.7, 20.7)]),
    "intel": ("intel/intel.yaml", [(32.5, 30.3), (1.7, 13.3)]),
    "ut_gdc": ("ut_gdc/2/2.yaml", [(3.15, 36.15), (3.15, -20.05)]),
    "depot": ("nav2_depot/depot.yaml", [(2, 8)]),
    "maze": ("movingai/maze512-32-9.map", [(10.5, 10.5)]),
    "levine": ("levine/levine.yaml", [(0, 0)]),
}


def buildings(*names: str) -> Iterator[tuple[str, Building]]:
    if not MAPS.is_dir():
        yield "two-floors", load_building("two-floors")
        return
    for name in names or REAL:
        file, exits = REAL[name]
        yield name, load_building(MAPS / file, exits)
