"""Makes a Q-table for a building, by any of the three methods."""

from collections.abc import Callable

from params.errors import BadInput, Refused
from params.files import validate
from params.profile import Profile
from params.site import Site
from planner.grid import Grid, Options
from planner.maps.building import Building
from planner.mdp.learn import learn
from planner.mdp.table import Table, solve

DEFAULT_SLIP = 0.1
FINE_CELL_M = 0.1
GAP_MARGIN_M = 0.05  # the least room on each side in which a slow, centred crossing is safe

Progress = Callable[[float], None]


def default_options(
    building: Building,
    profile: Profile,
    site: Site,
    *,
    method: str = "sweep",
    cell_m: float | None = None,
    radius_m: float | None = None,
    slip: float | None = None,
    moves: int | None = None,
) -> Options:
    """The options, with defaults for those left out. A given `radius_m` is taken as it is, with no margin added."""
    gap_m = 2 * (profile.radius_m + GAP_MARGIN_M)
    pixel_m = min(floor.raster.tiling.size_m for floor in building.floors)
    if method == "paper" and moves == 10:
        raise BadInput("the paper's method has six moves")
    if cell_m is None:  # a map whose every pixel fits the vehicle gains nothing from finer cells
        cell_m = pixel_m if pixel_m >= gap_m and not building.stairs else FINE_CELL_M
    chosen = {
        "method": method,
        "cell_m": cell_m,
        "radius_m": profile.radius_m if radius_m is None else radius_m,
        "gap_m": gap_m if radius_m is None else 0,
        "slip": DEFAULT_SLIP if slip is None else slip,
        "moves": (6 if method == "paper" else 10) if moves is None else moves,
        **site.leading.model_dump(exclude={"lead_m"}),
    }
    return validate(Options, chosen, "training")


def train(
    building: Building,
    profile: Profile | None = None,
    site: Site | None = None,
    *,
    method: str = "sweep",
    cell_m: float | None = None,
    radius_m: float | None = None,
    slip: float | None = None,
    moves: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Table:
    """`steps` and `seed` are for the methods that learn by moving. `progress` is told the share done."""
    if not building.exits:
        raise BadInput(f"'{building.name}' has no exit: give --exit X,Y, or name one in a building file")
    profile, site = profile or Profile(), site or Site()
    options = default_options(
        building, profile, site, method=method, cell_m=cell_m, radius_m=radius_m, slip=slip, moves=moves
    )
    grid = Grid(building, options)
    goals = [cell for each in building.exits for cell in grid.exit_cells(each)]
    if not grid.moves[goals].any():
        names = ", ".join("'{}' at {:g},{:g}".format(each.name, *each.position_m) for each in building.exits[:5])
        raise Refused(f"nothing reaches the exit {names}: a vehicle of radius {options.radius_m:g} m has no room there")
    report = progress or (lambda _: None)
    table = solve(grid, goals, report) if method == "sweep" else learn(grid, goals, steps, seed, report)
    table.grid = grid
    return table
