"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from params.errors import BadInput
from params.kinds import Kind, expecting, kind_of
from params.outputs import check_output
from y6evac.commands.common import JsonOption, finish, tell_losses

NEEDED = "a report needs the .tlog that onboard, fly or sim saves, or a table from train"


def report(
    source: Annotated[Path, typer.Argument(metavar="LOG|TABLE", help="A flight's .tlog, or a table saved by train.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="PAGE.html",
            help="Default: the same name, ending in .html. A name ending in .csv exports a log's figures instead.",
        ),
    ] = None,
    table: Annotated[Path | None, typer.Option(help="The table that was flown, for a log that has no plan.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write one self-contained HTML page about a flight or a table."""
    from planner.mdp.table import load_table
    from y6evac.reports.table import table_page

    if source.is_dir():
        raise BadInput(f"{source} is a folder: give a flight's .tlog, or a table")
    output = output or source.with_suffix(".html")
    is_csv = output.suffix.lower() == ".csv"
    check_output(output, Kind.FIGURES if is_csv else Kind.REPORT)
    if output.suffix.lower() not in (".html", ".htm", ".csv", ""):
        raise BadInput(f"{output}: a report's name must end in .html, or in .csv for a log's figures")
    with expecting(source, Kind.FLIGHT_LOG, Kind.TABLE, advice=NEEDED):
        kind = kind_of(source)
        if kind is Kind.FLIGHT_LOG or (kind is not Kind.TABLE and source.suffix.lower() == ".tlog"):
            _report_flight(source, table, output, as_json=as_json)
            return
        loaded = load_table(source)
    if is_csv:
        raise BadInput(f"{source}: only a flight log exports to CSV")
    table_page(loaded).save(output)
    finish({"page": str(output)}, f"Saved as {output}.", as_json=as_json)


def _report_flight(source: Path, table: Path | None, output: Path, *, as_json: bool) -> None:
    from params.files import write_text
    from y6evac.reports.flight import flight_page
    from y6evac.reports.past_flight import open_flight

    flight = open_flight(source, table)
    if output.suffix.lower() == ".csv":
        write_text(output, flight.csv())
    else:
        flight_page(flight).save(output)
    outcome, reason = flight.outcome
    result: dict[str, object] = {
        "page": str(output),
        "outcome": outcome,
        "reason": reason,
        "cut_short": flight.is_cut_short,
    }
    result |= {"lost": tell_losses(flight.recording.losses)}
    finish(result, f"Saved as {output}.", as_json=as_json)
