import math

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from benchmarks.solve import as_graph, by_mdpsolver, numbered
from params.errors import BadInput, Refused
from planner.grid import Grid
from planner.maps._clearance import Clearance
from planner.maps.building import load_building
from planner.maps.raster import Tiling, rectangle
from planner.mdp import repair as routing
from planner.mdp._sweep import EXIT
from planner.mdp.repair import Replanner
from planner.mdp.table import solve
from planner.mdp.train import train


def caves(drawn, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(100, 120)), 5)
    return drawn(lambda x, y: (noise > -0.04) | (np.hypot(x - 6, y - 5) < 1.5), (12, 10), [(6, 5)], 0.1)


@pytest.mark.parametrize("seed", range(3))
def test_clearance_is_the_distance_to_the_nearest_pixel_edge(seed):
    rng = np.random.default_rng(seed)
    free, tiling = rng.random((30, 40)) > 0.02, Tiling(30, 40, 0.07, (1, -2), rng.uniform(-3, 3))
    walls = Clearance(tiling, free)
    rows, columns = np.nonzero(~np.pad(free, 1))
    for column, row in rng.uniform(0, (40, 30), (200, 2)):
        apart = np.hypot(np.maximum(abs(columns - 0.5 - column) - 0.5, 0), np.maximum(abs(rows - 0.5 - row) - 0.5, 0))
        assert walls.at(*tiling.to_metres(column, row), 0.5) == pytest.approx(min(0.07 * apart.min(), 0.5))


@pytest.mark.parametrize("angle", [0, 20, 45])
@pytest.mark.parametrize("resolution", [0.02, 0.05, 0.1])
def test_doors_pass_or_not_wherever_they_fall_on_the_grid(with_door, angle, resolution):
    # Slanted, a door loses up to 1.4 pixels of its width to their corners.
    widths = [0.9, *([0.81] if angle == 0 or resolution == 0.02 else []), 0.6]
    for width in widths:
        for offset in np.arange(0.001, 0.1, 0.023):
            counts = train(with_door(width, offset, angle, resolution)).counts()
            assert (counts["reachable"] > 0.9 * counts["cells"]) == (width > 0.6), (width, offset)


@pytest.mark.parametrize("options", [{}, {"cell_m": 1}, {"cell_m": 0.3, "radius_m": 0}, {"radius_m": 0}])
@pytest.mark.parametrize("slope", [0, 1, 0.37])
def test_a_wall_one_pixel_thick_never_leaks(drawn, options, slope):
    def wall_at(y):
        return 0.025 + 0.05 * np.round((1 + slope * (y - 0.025)) / 0.05)

    table = train(drawn(lambda x, y: abs(x - wall_at(y)) > 0.01, (10, 6), [(8.5, 1.5)]), **options)
    x, y, _ = table.grid.centres_m(np.flatnonzero(table.reachable)).T
    assert len(x) > 10
    assert (x > 1 + slope * y - 0.1).all()


@pytest.mark.parametrize("moves", [6, 10])
def test_without_slip_the_values_are_dijkstras(drawn, moves):
    table = train(caves(drawn, 1), slip=0, moves=moves)
    cells, number = numbered(table)
    metres = dijkstra(as_graph(table), indices=number[table.policy == EXIT], min_only=True)
    assert table.values[cells] * 1.2 == pytest.approx(metres, abs=1e-5)


@pytest.mark.parametrize("slip", [0.1, 0.5])
def test_with_slip_the_values_are_mdpsolvers(drawn, slip):
    pytest.importorskip("mdpsolver")
    for table in (train(load_building(), slip=slip), train(caves(drawn, 2), slip=slip, cell_m=0.25)):
        assert table.values[table.reachable] == pytest.approx(by_mdpsolver(table)[0], abs=1e-3)
        assert table.q.min(axis=1)[table.reachable] == pytest.approx(table.values[table.reachable], abs=1e-4)
        assert table.counts()["reach_exit"] == table.counts()["reachable"]


def test_routes_have_the_published_lengths_of_movingai(shared_data):
    maze = shared_data / "maps" / "movingai" / "maze512-32-9.map"
    scenarios = [line.split("\t") for line in maze.with_suffix(".map.scen").read_text().splitlines()[1:]][::40]
    building = load_building(maze, [(10.5, 10.5)])
    grid = train(building, cell_m=1, radius_m=0, slip=0, moves=10).grid
    assert len(scenarios) > 200
    for *_, column, row, to_column, to_row, optimum in scenarios:
        table = solve(grid, [(511 - int(to_row)) * 512 + int(to_column)])
        cells = routing.follow(table.policy, grid.moves, grid.offsets, (511 - int(row)) * 512 + int(column))
        length = np.linalg.norm(np.diff(grid.centres_m(cells), axis=0), axis=1).sum()
        assert length == pytest.approx(float(optimum), abs=1e-4)


def assert_equals_a_fresh_solve(replanner):
    replanner.repair()
    grid = Grid(replanner.table.building, replanner.grid.options)
    zones = [zone for each in replanner.zones.values() for zone in each]
    for floor in range(len(grid.walls)):
        grid.rezone(zones, routing.Zone(floor, rectangle(-99, -99, 99, 99)))
    exits = [each for each in grid.building.exits if each.name not in replanner.closed_exits]
    fresh = solve(grid, [cell for each in exits for cell in grid.exit_cells(each)])
    assert (replanner.grid.moves == grid.moves).all()
    np.testing.assert_allclose(replanner.values, fresh.values, atol=1e-3)
    assert (np.maximum(replanner.policy, EXIT - 1) == np.maximum(fresh.policy, EXIT - 1)).all()


@pytest.mark.parametrize("seed", range(12))
def test_a_repair_equals_a_fresh_solve_whatever_interrupts_it(paper_table, two_floors_table, monkeypatch, seed):
    table, rng = (paper_table, two_floors_table, two_floors_table)[seed % 3], np.random.default_rng(seed)
    monkeypatch.setattr(routing, "DRAFT_CELLS", 100 if seed % 2 else math.inf)
    before, replanner, building = table.values.copy(), Replanner(table), table.building
    names = [each.name for each in (*building.exits, *building.doors, *building.stairs)]
    for key in range(10):
        corner, floor = rng.uniform(0, (20, 10)), int(rng.integers(len(building.floors)))
        action = rng.choice(["block", "risk", "close", "clear"])
        if action == "close":
            replanner.close(str(rng.choice(names)))
        elif action == "clear":
            replanner.clear([*replanner.zones, *sorted(replanner.closed_exits), None][0])
        else:
            replanner.mark(
                key, floor, rectangle(*corner, *corner + rng.uniform(0, 3, 2)), 20 if action == "risk" else math.inf
            )
        replanner.repair(int(rng.choice([0, 1000, 30_000])), (*corner[::-1], floor) if key % 2 else None)
        if key % 5 == 4:
            assert_equals_a_fresh_solve(replanner)
    assert (table.values == before).all()


def test_a_block_on_a_stair_closes_it_from_either_floor(two_floors_table):
    for floor in (0, 1):
        replanner = Replanner(two_floors_table)
        replanner.mark("rubble", floor, rectangle(3, 8, 3.5, 10))
        replanner.repair()
        assert replanner.route(7, 2, 1).exit.name == "back"


def test_limits_and_useless_exits_are_refused(drawn):
    with pytest.raises(BadInput, match="limit of 20,000,000"):
        train(load_building(), cell_m=1e-4)
    with pytest.raises(BadInput, match="no exit"):
        train(drawn(lambda x, y: x > 0, (2, 2), []))
    with pytest.raises(Refused, match="nothing reaches"):
        train(drawn(lambda x, y: (x < 3) | (np.hypot(x - 5, y - 2) < 0.2), (6, 4), [(5, 2)]))
