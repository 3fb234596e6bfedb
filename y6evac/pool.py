"""The worker pool, which campaigns and tuners take as a `map` function."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

from params.errors import BadInput, needs_extra
from params.workers import Map


@contextmanager
def worker_map(scheduler: str | None = None) -> Iterator[Map]:
    """Yields a `map` that keeps the order, over all local cores or the Dask cluster at `scheduler`."""
    if scheduler is None:
        pool = ProcessPoolExecutor()
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
        return
    with needs_extra("cluster"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise BadInput(f"no Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield client.get_executor(pure=False).map
