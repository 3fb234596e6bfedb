"""Options that describe a building, and the notes on how it was read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput
from params.kinds import Kind, kind_of
from y6evac.commands.common import parse_numbers, parse_point, tell

if TYPE_CHECKING:
    from planner.maps.building import Building
    from planner.mdp.table import Plan

BLOCK_FORM = "X0,Y0,X1,Y1[,Z]"

BuildingArgument = Annotated[
    Path | None,
    typer.Argument(
        metavar="[BUILDING]",
        help="A building file, one map (ROS YAML, image, MovingAI, DXF), or 'two-floors'. Default: the paper's.",
    ),
]
ExitOption = Annotated[list[str] | None, typer.Option("--exit", metavar="X,Y[,Z]", help="An exit. May be repeated.")]
ResolutionOption = Annotated[float | None, typer.Option(metavar="M", help="Metres per pixel or per drawing unit.")]
LayerOption = Annotated[
    list[str] | None, typer.Option("--layer", metavar="NAME", help="A DXF layer that holds walls. May be repeated.")
]


def open_building(
    path: Path | None, exits: list[str] | None, resolution: float | None, layers: list[str] | None
) -> "Building":
    """The building that the four options above describe."""
    from planner.maps.building import load_building

    if path and (kind_of(path) is Kind.TABLE or path.suffix.lower() == ".npz"):
        raise BadInput(f"{path} is a table, not a building; sim and campaign take it as --table")
    return load_building(path, [parse_point(text) for text in exits or ()], resolution, layers or ())


def parse_block(text: str) -> tuple[float, ...]:
    return parse_numbers(text, f"{BLOCK_FORM} in metres", 4, 5)


def tell_notes(plan: "Plan") -> list[str]:
    """Prints, and returns, what may surprise a user in how the building was read."""
    from planner.mdp.findings import open_floors

    grid, building = plan.grid, plan.building
    notes = list(building.notes)
    notes += [
        f"nothing reaches the exit '{e.name}'" for e in building.exits if not grid.moves[grid.exit_cells(e)].any()
    ]
    notes += [
        f"routes on the floor '{name}' can run to the edge of the map; if that is outdoors, give the floor an outline"
        for name in open_floors(grid, plan.reachable)
    ]
    for note in notes:
        tell(f"note: {note}")
    return notes
