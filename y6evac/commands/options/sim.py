"""Options that set up a simulated flight, and what happens during it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput
from y6evac.commands.common import open_profile, parse_numbers, parse_point, progress, tell
from y6evac.commands.options.building import BLOCK_FORM, open_building, parse_block, tell_notes

if TYPE_CHECKING:
    from hil.flight import Setup
    from hil.scenarios.unmapped import Obstacle, Shut
    from planner.guidance.scenario import Event
    from planner.maps.building import Building
    from planner.mdp.table import Table

TableOption = Annotated[Path | None, typer.Option("--table", help="A table saved by train. Default: train one now.")]
AutopilotOption = Annotated[
    str, typer.Option(metavar="builtin|ardupilot|PATH", help="The built-in autopilot, or real ArduCopter SITL.")
]
WorldOption = Annotated[
    list[str] | None,
    typer.Option(
        "--world",
        metavar="lab|default|rough|NAME=VALUE",
        help="Choose the simulated world, or change one setting. May be repeated.",
    ),
]
ParametersOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Fly a real vehicle's ArduPilot parameters, as setup would leave them."),
]
BlockAtOption = Annotated[
    list[str] | None,
    typer.Option("--block", metavar=f"{BLOCK_FORM}@SECONDS", help="Block a rectangle in flight. May be repeated."),
]
CloseAtOption = Annotated[
    list[str] | None,
    typer.Option(
        "--close", metavar="NAME@SECONDS", help="Close an exit, door, room or stair in flight. May be repeated."
    ),
]
SensorsOption = Annotated[str, typer.Option(metavar="pose", help="What the vehicle carries: an outside pose source.")]
TruthOption = Annotated[
    Path | None, typer.Option(metavar="BUILDING", help="The building as it really is, in the plan's frame.")
]
ShutOption = Annotated[
    list[str] | None,
    typer.Option("--shut", metavar="NAME[@SECONDS]", help="Shut a door, and do not tell the guide. May be repeated."),
]
ObstacleOption = Annotated[
    list[str] | None,
    typer.Option(
        "--obstacle", metavar=f"{BLOCK_FORM}[@SECONDS]", help="A rectangle that the plan lacks. May be repeated."
    ),
]
FireOption = Annotated[
    list[str] | None,
    typer.Option("--fire", metavar="X,Y[,Z][@SECONDS]", help="Set a room alight, before the start or in flight."),
]
FireCycleOption = Annotated[float, typer.Option(metavar="SECONDS", help="How long a cycle of the fire model lasts.")]


def make_setup(
    profile: Path | None, site: Path | None, output: str | None, autopilot: str, world: list[str] | None
) -> "Setup":
    from hil.autopilots.sitl import find_arducopter
    from hil.flight import Setup
    from hil.world import World, parse_world
    from params.site import load_site

    if autopilot != "builtin":
        find_arducopter(autopilot)
    loaded = load_site(site)
    loaded = loaded.model_copy(update={"output": output or (loaded.output if site else "motors")})
    return Setup(open_profile(profile), loaded, parse_world(world or (), World.of_site(loaded)), autopilot)


def read_rehearsal(path: Path, setup: "Setup") -> dict[str, float]:
    from hil.autopilots.rehearsal import rehearse
    from params.ardupilot.files import read_parameters

    parameters, set_up = rehearse(read_parameters(path), setup.profile, setup.site)
    if set_up:
        tell(f"note: flown as setup would change them: {', '.join(set_up)}")
    return parameters


def open_table(
    setup: "Setup",
    table: Path | None,
    building: Path | None,
    exits: list[str] | None,
    resolution: float | None,
    layers: list[str] | None,
) -> "Table":
    """The stored table, checked against the building if one is given; or else a new one."""
    from planner.mdp.table import load_table
    from planner.mdp.train import train

    if table is None:
        loaded = open_building(building, exits, resolution, layers)
        with progress("Training") as report:
            trained = train(loaded, setup.profile, setup.site, progress=report)
        tell_notes(trained)
        return trained
    if exits:
        raise BadInput("a table already holds its exits: give either --table or --exit")
    stored = load_table(table)
    if building:
        stored.check_building(open_building(building, None, resolution, layers))
    return stored


def parse_events(blocks: list[str] | None, closures: list[str] | None, building: "Building") -> "list[Event]":
    """The events of BlockAtOption and CloseAtOption."""
    from hil.scenarios.faults import split_time
    from planner.guidance.scenario import Event

    blocked = (split_time(text, BLOCK_FORM) for text in blocks or ())
    closed = (split_time(text, "NAME") for text in closures or ())
    return [
        *(Event(at_s, parse_block(what)) for what, at_s in blocked),
        *(Event(at_s, building.named(what).name) for what, at_s in closed),
    ]


def open_truth(path: Path, resolution: float | None, layers: list[str] | None) -> "Building":
    """A bare map is read as the plan is."""
    is_bare = path.suffix.lower() not in ("", ".yaml", ".yml")
    return open_building(path, None, resolution if is_bare else None, layers if is_bare else None)


def parse_unmapped(shut: list[str] | None, obstacles: list[str] | None) -> "list[Shut | Obstacle]":
    from hil.scenarios.faults import split_time
    from hil.scenarios.unmapped import Obstacle, Shut

    def timed(text: str, form: str) -> tuple[str, float | None]:
        return split_time(text, form) if "@" in text else (text, None)

    placed = (timed(text, BLOCK_FORM) for text in obstacles or ())
    return [
        *(Shut(*timed(text, "NAME")) for text in shut or ()),
        *(Obstacle(parse_block(what), after_s) for what, after_s in placed),
    ]


def parse_fire(text: str) -> tuple[tuple[float, ...], float]:
    """The point and the seconds of a FireOption."""
    point, timed, when = text.partition("@")
    return parse_point(point), parse_numbers(when, "SECONDS", 1)[0] if timed else 0
