"""The one parallel map for per-image work, on this machine's cores or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import Literal, TypeVar

from core.errors import FauxlensError
from core.progress import progress

T = TypeVar("T")
R = TypeVar("R")
Local = Literal["processes", "threads", "inline"]

SCHEDULER_VARIABLE = "FAUXLENS_SCHEDULER"
WORKERS_VARIABLE = "FAUXLENS_WORKERS"
WORKER_BYTES = 1 << 30  # a 100-megapixel photo, decoded and converted once

_in_worker: ContextVar[bool] = ContextVar("in_worker", default=False)


def worker_count() -> int:
    """As many workers as there are usable cores and memory for, unless the environment says."""
    if asked := os.environ.get(WORKERS_VARIABLE):
        if not asked.isdecimal() or int(asked) < 1:
            raise FauxlensError(f"{WORKERS_VARIABLE} is {asked!r}; set it to a whole number from 1 up.")
        return int(asked)
    import loky
    import psutil

    return max(1, min(int(loky.cpu_count()), psutil.virtual_memory().available // WORKER_BYTES))


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Consecutive lists of at most `size` items."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def parallel_map(
    function: Callable[[T], R],
    items: Iterable[T],
    title: str = "",
    *,
    total: int | None = None,
    local: Local = "processes",
    chunk: int = 1,
    cluster: bool = True,
) -> Iterator[R]:
    """Yield `function(item)` for each item, in order, with only a few results in memory at a time.

    `chunk` items travel together. With a scheduler's address set the work goes to that cluster, whatever
    `local` says, unless `cluster` is false; so `function` must pickle and must not write the manifest.
    A map started from inside another runs inline.
    """
    if total is None and isinstance(items, Sized):
        total = len(items)
    chunks = batched(items, chunk)
    first = list(islice(chunks, 2))
    alone = len(first) < 2 or _in_worker.get()
    address = os.environ.get(SCHEDULER_VARIABLE) if cluster and not alone else None
    with progress(title, total) as advance, _pool("inline" if alone else local, address) as (pool, workers):
        for results in _in_order(pool, workers, function, chain(first, chunks)):
            yield from results
            advance(len(results))


def _apply(function: Callable[[T], R], items: list[T]) -> list[R]:
    token = _in_worker.set(True)
    try:
        return [function(item) for item in items]
    finally:
        _in_worker.reset(token)


def _in_order(
    pool: Executor | None, workers: int, function: Callable[[T], R], chunks: Iterator[list[T]]
) -> Iterator[list[R]]:
    if pool is None:
        yield from ([function(item) for item in items] for items in chunks)
        return
    pending: deque[Future[list[R]]] = deque()
    try:
        for items in chunks:
            pending.append(pool.submit(_apply, function, items))
            if len(pending) >= 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def _pool(local: Local, address: str | None) -> Iterator[tuple[Executor | None, int]]:
    if address:
        with _cluster(address) as pool:
            yield pool
    elif local == "inline" or (workers := worker_count()) == 1:
        yield None, 1
    elif local == "threads":
        with ThreadPoolExecutor(workers) as threads:
            yield threads, workers
    else:
        import loky

        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
        yield loky.get_reusable_executor(workers, env=one_thread), workers


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client

        client = Client(address, set_as_default=False, timeout=15)
    except ImportError as error:
        raise FauxlensError(
            f"{SCHEDULER_VARIABLE} is set; install Fauxlens with its `dask` extra."
        ) from error
    except (OSError, ValueError) as error:
        raise FauxlensError(f"No Dask scheduler answers at {address}; check {SCHEDULER_VARIABLE}.") from error
    with client:
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
