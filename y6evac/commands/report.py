"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from params.errors import BadInput
from y6evac.commands.common import JsonOption, finish


def report(
    source: Annotated[Path, typer.Argument(metavar="TABLE", help="A table saved by train.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="PAGE.html", help="Default: the same name, ending in .html."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write one self-contained HTML page about a table."""
    from planner.table import load_table
    from y6evac.table_report import table_page

    table = load_table(source)
    output = output or source.with_suffix(".html")
    if output.exists() and output.samefile(source):
        raise BadInput(f"{output} is what the report is about: give another name to -o")
    table_page(table).save(output)
    finish({"page": str(output)}, f"Saved as {output}.", as_json=as_json)
