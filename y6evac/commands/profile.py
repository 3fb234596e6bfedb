"""`profile`: a file to start from."""

from pathlib import Path
from typing import Annotated

import typer

from params.errors import BadInput
from y6evac.commands.common import JsonOption, finish

BUNDLED = Path(__file__).parent.parent / "data" / "profile.yaml"


def profile(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="Where to save it. It must be new.")],
    as_json: JsonOption = False,
) -> None:
    """Save the default vehicle profile, to edit for your own Y6."""
    from params.files import write_text

    if path.exists():
        raise BadInput(f"{path} exists: give a new name, so that it is kept")
    write_text(path, BUNDLED.read_text())
    finish({"profile": str(path)}, f"Saved as {path}. Edit it, and give it as --profile.", as_json=as_json)
