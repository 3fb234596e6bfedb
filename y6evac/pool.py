"""The worker pool, which campaigns and tuners take as a `map` function."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager

from params.errors import BadInput, needs_extra
from params.workers import Map


def _end_with_parent() -> None:
    """A parent that is killed cannot tell its workers, which would wait for their next task for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def worker_map(scheduler: str | None = None) -> Iterator[Map]:
    """Yields a `map` that keeps the order, over all local cores or the Dask cluster at `scheduler`."""
    if scheduler is None:
        pool = ProcessPoolExecutor(initializer=_end_with_parent)
        try:
            yield pool.map
        except BrokenExecutor as error:
            raise BadInput("a worker process was killed, perhaps for want of memory") from error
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
