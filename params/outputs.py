"""The one rule for what a command may replace: never one of its inputs, and never a file of another kind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from params.errors import BadInput
from params.kinds import Kind, kind_of

_inputs: ContextVar[list[os.stat_result]] = ContextVar("inputs")


@contextmanager
def guarding_inputs() -> Iterator[None]:
    """Wraps one command. Each file that it reads is from then on an input, under whatever name."""
    token = _inputs.set([])
    try:
        yield
    finally:
        _inputs.reset(token)


def note_input(status: os.stat_result) -> None:
    _inputs.get([]).append(status)


def is_input(path: Path) -> bool:
    return path.exists() and any(os.path.samestat(path.stat(), each) for each in _inputs.get([]))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk and the like into one line that names the file."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error


def check_place(path: Path) -> None:
    if path.is_dir():
        raise BadInput(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        raise BadInput(f"cannot write {path}: it is a device, pipe or socket")
    if file := next((parent for parent in path.parents if parent.exists() and not parent.is_dir()), None):
        raise BadInput(f"cannot write {path}: {file} is a file, not a folder")


def check_output(path: Path, kind: Kind | None) -> None:
    """Refuses to put a file of `kind` in the place of an input, or of a file of another kind.

    Every write ends with this. A command also calls it once it has read its inputs, so as to refuse before long work.
    """
    with writing(path):
        check_place(path)
        if is_input(path):
            raise BadInput(f"{path} is one of this command's inputs, and is kept: give the output another name")
        if path.exists() and path.stat().st_size and ((found := kind_of(path)) is None or found is not kind):
            what = f"{found or 'another kind of file'}, not {kind}" if kind else "there already"
            raise BadInput(f"{path} is {what}, and is kept: remove it, or give the output another name")
