"""The `y6evac` command: registers the subcommands, and turns errors into one line and an exit status."""

import io
import json
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from params.errors import BadInput, Refused
from params.outputs import guarding_inputs
from y6evac import __version__
from y6evac.commands import fire, flight, logs, many_flights, plan, pose, profile, report, sim, station, vehicle

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"y6evac {__version__}")
        raise typer.Exit


@app.callback()
def _y6evac(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Fly a Y6 tricopter through a building without GPS, and lead people to an exit."""


# Planning
app.command()(plan.train)
app.command()(plan.route)
app.command()(plan.show)
app.command()(report.report)

# Simulation
app.command()(sim.sim)
app.command()(many_flights.campaign)
app.command()(many_flights.tune)

# Real flights
app.command()(profile.profile)
app.command()(vehicle.key)
app.command()(vehicle.check)
app.command()(vehicle.setup)
app.command()(vehicle.motor_test)
app.command()(pose.pose)
app.command()(pose.carry_test)
app.command()(pose.place)
app.command()(flight.onboard)
app.command()(flight.guide)
app.command()(flight.fly)
app.command()(logs.replay)
app.command()(logs.fit)
app.command()(vehicle.fetch_logs)

# Watching
app.command()(station.station)
app.command()(station.monitor)

# Fire
app.add_typer(fire.app, name="fire")


def _fail(message: str, status: int) -> NoReturn:
    line = " ".join(message.split())
    if "--json" in sys.argv:
        with suppress(OSError):
            print(json.dumps({"error": line}), flush=True)
    print(f"y6evac: {line}", file=sys.stderr)
    sys.exit(status)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell must not end the job
    words = sys.argv[1:]
    try:
        with guarding_inputs():
            status = app(
                [*words, "--help"] if words in ([], ["fire"]) else words, prog_name="y6evac", standalone_mode=False
            )
    except BadInput as error:
        _fail(str(error), 2)
    except Refused as error:
        _fail(str(error), 1)
    except OSError as error:  # such as a full disk under a temporary file
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error), 2)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except typer.Abort:
        _fail("interrupted", 130)
    sys.exit(status or 0)
