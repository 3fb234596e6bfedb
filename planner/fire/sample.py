"""The bundled town: blocks of six wooden houses on a grid of streets."""

from itertools import accumulate, cycle, islice, product

import numpy as np

from planner.fire.town import Area, Scenario, Town

STREET_M = 7
PLOT_WIDTHS_M = (12, 20, 9, 15, 11, 22, 13)
PLOT_DEPTHS_M = (14, 21, 11, 17, 19)
GARDEN_M = 1  # on each side of a house but the street's
SIDES = ((0, -1), (1, 0), (0, 1), (-1, 0))  # in the order of a rectangle's edges


def _cuts(blocks: int, plots_in_block: int, sizes_m: tuple[int, ...]) -> list[int]:
    sizes = cycle(sizes_m)
    strips = [size for _ in range(blocks) for size in (STREET_M, *islice(sizes, plots_in_block))]
    return [0, *accumulate([*strips, STREET_M])]


def sample_town(blocks_across: int = 3, blocks_up: int = 3) -> Town:
    xs, ys = _cuts(blocks_across, 3, PLOT_WIDTHS_M), _cuts(blocks_up, 2, PLOT_DEPTHS_M)
    ids = {cell: number for number, cell in enumerate(product(range(len(xs) - 1), range(len(ys) - 1)), 1)}
    streets = {(i, j) for i, j in ids if i % 4 == 0 or j % 3 == 0}
    houses: list[Area] = []
    roads: list[Area] = []
    for (i, j), number in ids.items():
        # Streets join each other, and houses open to the street below or above them.
        behind = [(i + di, j + dj) for di, dj in SIDES]
        opens = [
            other in ids and ((i, j) in streets) + (other in streets) >= (1 if other[0] == i else 2) for other in behind
        ]
        south, east, north, west = (0 if is_open or (i, j) in streets else GARDEN_M for is_open in opens)
        left, right, bottom, top = xs[i] + west, xs[i + 1] - east, ys[j] + south, ys[j + 1] - north
        outline = np.array([(left, bottom), (right, bottom), (right, top), (left, top)]) * 1000.0
        neighbours = tuple(ids[other] if is_open else None for other, is_open in zip(behind, opens, strict=True))
        (roads if (i, j) in streets else houses).append(Area(number, outline, neighbours))
    return Town(houses, roads)


def sample_scenario(town: Town, brigades: int = 9) -> Scenario:
    """More fires than the brigades can put out at once, with one refuge."""
    houses, fires = len(town.buildings), 4 + brigades // 2
    return Scenario(
        fires=tuple((2 * k + 1) * houses // (2 * fires) for k in range(fires)),
        brigades=tuple(houses + (2 * k + 1) * len(town.roads) // (2 * brigades) for k in range(brigades)),
        refuges=(0,),
    )
