"""`sweep` with slip, against mdpsolver on the same MDP and SciPy's Dijkstra on the same grid without slip.

Only the solving is timed, on every side. mdpsolver gets its fastest method for this problem, and the smaller maps.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from benchmarks import Result, best_seconds, case, worst_of
from benchmarks._maps import buildings
from params.errors import needs_extra
from planner.maps.raster import Floats
from planner.mdp._sweep import EXIT, STRAIGHT
from planner.mdp.table import Table, solve
from planner.mdp.train import train

MDPSOLVER_CELLS = 60_000
DISCOUNT = 1 - 1e-9  # mdpsolver must discount


def numbered(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The cells that reach an exit, and each cell's place among them."""
    return np.flatnonzero(table.reachable), np.cumsum(table.reachable) - 1


def as_graph(table: Table) -> csr_array:
    """The moves and their lengths, between the numbered cells."""
    grid, (cells, number) = table.grid, numbered(table)
    sources, actions = np.nonzero(grid.moves[cells, None] >> np.arange(len(grid.offsets)) & 1)
    targets = number[cells[sources] + np.array(grid.offsets)[actions]]
    ends = sources.astype(np.int32), targets.astype(np.int32)
    return csr_array((np.array(grid.lengths_m)[actions], ends), shape=(len(cells), len(cells)))


def by_mdpsolver(table: Table, algorithm: str = "vi", update: str = "standard") -> tuple[Floats, float]:
    """The expected seconds of the numbered cells, and the seconds that solving took."""
    with needs_extra("peers"):
        import mdpsolver

    grid, slip, (cells, number) = table.grid, table.options.slip, numbered(table)
    rewards, chances, targets, number = [], [], [], number.tolist()
    for cell, moves, cost in zip(cells.tolist(), grid.moves[cells].tolist(), grid.cost[cells].tolist(), strict=True):
        outcomes = {a: (cell + grid.offsets[a], grid.lengths_m[a]) for a in range(len(grid.offsets)) if moves >> a & 1}
        stay = cell, grid.lengths_m[0]
        if table.policy[cell] == EXIT:
            outcomes, cost = {-1: stay}, 0
        slips = [(slip / (STRAIGHT + 1), *outcomes.get(action, stay)) for action in range(STRAIGHT)]
        slips.append((slip / (STRAIGHT + 1), *stay))
        rewards.append([]), chances.append([]), targets.append([])
        for intended in outcomes.values():
            ends: dict[int, float] = {}
            for chance, target, _ in ((1 - slip, *intended), *slips):
                ends[number[target]] = ends.get(number[target], 0) + chance
            rewards[-1].append(-cost * sum(chance * length for chance, _, length in ((1 - slip, *intended), *slips)))
            chances[-1].append(list(ends.values()))
            targets[-1].append(list(ends))
    model = mdpsolver.model()
    model.mdp(discount=DISCOUNT, rewards=rewards, tranMatProbs=chances, tranMatColumns=targets)
    # Its tolerance is scaled by 1 - discount: this one stops when a pass changes no value by a microsecond.
    # Left to itself it would start from -1e9, and take far longer.
    quick = {"initValueVector": [0.0] * len(cells), "postProcessing": False, "makeFinalCheck": False}
    model.solve(algorithm, 2e-6 / (1 - DISCOUNT), update, **quick)
    return -np.array(model.getValueVector()), model.getRuntime() / 1000


def run() -> Result:
    against_mdpsolver, against_dijkstra = [], []
    for name, building in buildings():
        table = train(building)
        goals, (cells, number) = np.flatnonzero(table.policy == EXIT).tolist(), numbered(table)
        repeats = max(3, 2_000_000 // len(cells))
        ours = best_seconds(partial(solve, table.grid, goals), repeats)
        plain = best_seconds(partial(dijkstra, as_graph(table), indices=number[goals], min_only=True), repeats)
        against_dijkstra.append(case(f"{name}, Dijkstra", ours, plain, cells=len(cells), times_slower=ours / plain))
        if len(cells) <= MDPSOLVER_CELLS:
            values, peer = by_mdpsolver(table)
            apart_s = float(np.abs(values - table.values[cells]).max())
            against_mdpsolver.append(case(f"{name}, mdpsolver", ours, peer, cells=len(cells), values_differ_s=apart_s))
    return worst_of(against_mdpsolver + against_dijkstra, "s", among=against_mdpsolver)
