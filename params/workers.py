"""How campaigns and tuners take the worker pool, which the command line owns: as a `map` that keeps the order."""

from collections.abc import Callable, Iterable
from typing import Any

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
