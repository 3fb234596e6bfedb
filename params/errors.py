"""The errors that a user sees as one line."""

from collections.abc import Iterator
from contextlib import contextmanager


class BadInput(Exception):
    """A file, option or address cannot be used. The message names the cause. Exit status 2."""


class Refused(Exception):
    """The input was understood and the answer is no: no route, unfit to fly. Exit status 1."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the import of an optional library, so that its absence names the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BadInput(f'{error.name} is not installed: run pip install "y6evac[{extra}]"') from error
