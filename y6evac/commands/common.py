"""Options and output that the commands share."""

import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput, Refused

if TYPE_CHECKING:
    from params.profile import Profile

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
ProfileOption = Annotated[Path | None, typer.Option("--profile", help="Vehicle profile. Default: the paper's Y6.")]
SiteOption = Annotated[Path | None, typer.Option("--site", help="Site file: links, pose source, flight box.")]
SchedulerOption = Annotated[str | None, typer.Option(help="Address of a Dask scheduler. Default: all local cores.")]


def parse_numbers(text: str, form: str, *counts: int) -> tuple[float, ...]:
    """The comma-separated numbers in `text`, of which there must be one of `counts`. `form` is shown otherwise."""
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
        raise BadInput(f"'{text}' is not of the form {form}")
    return numbers


def parse_point(text: str) -> tuple[float, ...]:
    return parse_numbers(text, "X,Y or X,Y,Z in metres", 2, 3)


def open_profile(path: Path | None) -> "Profile":
    """The profile of a vehicle that is about to fly, or to be judged fit to."""
    from params.profile import load_profile

    profile = load_profile(path)
    if profile.thrust_warning:
        tell(f"note: {profile.thrust_warning}")
    return profile


def tell(line: str) -> None:
    """Says something to the person, and leaves standard output to the result."""
    print(line, file=sys.stderr, flush=True)


def tell_losses(losses: list[str]) -> list[str]:
    """Prints, and returns, what could not be read of a log."""
    for loss in losses:
        tell(f"note: {loss}")
    return losses


def ask(question: str) -> str:
    """The line that was typed, in lower case. Raises `Refused` if there is nobody to ask."""
    print(question, end=" ", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        tell("")
        raise Refused("no answer came on standard input")
    return answer.strip().lower()


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]") in ("y", "yes")


def finish(result: Mapping[str, object], summary: str, *, as_json: bool, ok: bool = True) -> None:
    """Prints the result for a script or the summary for a person, and exits with 1 if the answer is no."""
    print(json.dumps(result, allow_nan=False) if as_json else summary, flush=True)
    if not ok:
        raise typer.Exit(1)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done, 0 to 1, and draws it on a terminal's standard error."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
