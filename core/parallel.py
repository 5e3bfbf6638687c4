"""The one parallel map for per-image work, on this machine's cores or on a Dask cluster."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from core.errors import FauxlensError
from core.progress import muted, progress, say
from core.storage.locations import is_url
from core.storage.read_ahead import ReadAhead

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")
Local = Literal["processes", "threads", "inline"]

SCHEDULER_VARIABLE = "FAUXLENS_SCHEDULER"
WORKERS_VARIABLE = "FAUXLENS_WORKERS"
WORKER_BYTES = 1 << 30  # a 100-megapixel photo, decoded and converted once
CHUNKS_AHEAD = 4  # for each worker
CONNECT_SECONDS = 15
IDLE_SECONDS = 300  # a slow query may feed the map, and its workers should outlast the wait
HANDED_BACK = "A worker cannot open some files, so they are read here. Check its mounts and credentials."

_in_worker: ContextVar[bool] = ContextVar("in_worker", default=False)
_on_other_machine: ContextVar[bool] = ContextVar("on_other_machine", default=False)


class _UnsharedError(BaseException):
    """Passes every handler that would record the file as unreadable."""


@dataclass(frozen=True)
class _Chunk(Generic[T]):
    items: list[T]
    urls: list[str]
    """The objects that will be read for these items."""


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
    reads: Callable[[T], Iterable[str]] = lambda _: (),
) -> Iterator[R]:
    """Yield `function(item)` for each item, in order, with only a few results in memory at a time.

    `chunk` items travel together. With a scheduler's address set the work goes to that cluster, whatever
    `local` says, unless `cluster` is false; so `function` must pickle and must not write the manifest.
    A map started from inside another runs inline. `reads` gives the locations that `function` reads for
    an item, so that those in object storage are downloaded ahead.
    """
    if total is None and isinstance(items, Sized):
        total = len(items)
    chunks: Iterator[_Chunk[T]] = (
        _Chunk(some, [path for item in some for path in reads(item) if is_url(path)])
        for some in batched(items, chunk)
    )
    first = list(islice(chunks, 2))
    alone = len(first) < 2 or _in_worker.get()
    address = os.environ.get(SCHEDULER_VARIABLE) if cluster and not alone else None
    chunks = chain(first, chunks)
    if address:
        mapped = _on_cluster(address, function, chunks)
    else:
        mapped = _locally("inline" if alone else local, function, chunks)
    with progress(title, total) as advance, closing(mapped):
        for results in mapped:
            yield from results
            advance(len(results))


def leave_to_coordinator() -> None:
    """Call on failing to open a file. A cluster's worker may only lack access, so it hands work back."""
    if _on_other_machine.get():
        raise _UnsharedError


def _apply(function: Callable[[T], R], chunk: _Chunk[T], ahead: ReadAhead | None = None) -> list[R]:
    token = _in_worker.set(True)
    try:
        return _quietly(function, chunk.items, ahead or ReadAhead(chunk.urls))
    finally:
        _in_worker.reset(token)


def _quietly(function: Callable[[T], R], items: list[T], ahead: ReadAhead) -> list[R]:
    with muted(), ahead.in_use():
        return [function(item) for item in items]


def _ahead(
    submit: Callable[[_Chunk[T]], Any], workers: int, chunks: Iterator[_Chunk[T]]
) -> Generator[tuple[_Chunk[T], Any], None, None]:
    """Each chunk with its future, in order, keeping a few submitted for every worker."""
    pending: deque[tuple[_Chunk[T], Any]] = deque()
    try:
        for chunk in chunks:
            pending.append((chunk, submit(chunk)))
            if len(pending) >= CHUNKS_AHEAD * workers:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        for _, future in pending:
            future.cancel()


def _inline(function: Callable[[T], R], chunks: Iterator[_Chunk[T]]) -> Generator[list[R], None, None]:
    """Later chunks are taken early only to start their downloads, since items may be large in memory."""
    pending: deque[tuple[list[T], ReadAhead]] = deque()
    for chunk in chunks:
        pending.append((chunk.items, ReadAhead(chunk.urls)))
        while len(pending) > (CHUNKS_AHEAD if chunk.urls else 0):
            yield _quietly(function, *pending.popleft())
    while pending:
        yield _quietly(function, *pending.popleft())


def _locally(
    local: Local, function: Callable[[T], R], chunks: Iterator[_Chunk[T]]
) -> Generator[list[R], None, None]:
    if local == "inline" or (workers := worker_count()) == 1:
        yield from _inline(function, chunks)
        return
    with ExitStack() as stack:
        if local == "threads":
            pool = stack.enter_context(ThreadPoolExecutor(workers))
        else:
            import loky

            variables = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
            pool = loky.get_reusable_executor(
                workers, timeout=IDLE_SECONDS, env=dict.fromkeys(variables, "1")
            )

        def submit(chunk: _Chunk[T]) -> Any:
            # A thread's downloads start while its chunk waits. Another process starts its own.
            return pool.submit(_apply, function, chunk, ReadAhead(chunk.urls) if local == "threads" else None)

        futures = _ahead(submit, workers, chunks)
        try:
            yield from (future.result() for _, future in stack.enter_context(closing(futures)))
        except BrokenExecutor:
            raise FauxlensError(
                f"A worker died, perhaps for lack of memory. Run this again with {WORKERS_VARIABLE}=1."
            ) from None


def _on_cluster(
    address: str, function: Callable[[T], R], chunks: Iterator[_Chunk[T]]
) -> Generator[list[R], None, None]:
    with _connect(address) as client:
        from distributed.protocol.pickle import dumps

        # The function may hold a model. As a task's result it travels once, and outlives any one worker.
        loaded = client.submit(pickle.loads, dumps(function), pure=False)
        handed_back = False

        def submit(chunk: _Chunk[T]) -> Any:
            return client.submit(_apply_remotely, loaded, pickle.dumps(chunk), pure=False)

        with closing(_ahead(submit, max(1, sum(client.nthreads().values())), chunks)) as futures:
            for chunk, future in futures:
                if (results := future.result()) is None:
                    if not handed_back:
                        say(HANDED_BACK)
                    results, handed_back = _apply(function, chunk), True
                yield results


def _apply_remotely(function: Callable[[T], R], chunk: bytes) -> list[R] | None:
    token = _on_other_machine.set(True)
    try:
        return _apply(function, pickle.loads(chunk))
    except _UnsharedError:
        return None
    finally:
        _on_other_machine.reset(token)


@contextmanager
def _connect(address: str) -> Iterator["Client"]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm.core import CommClosedError

        client = Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
    except ImportError:
        raise FauxlensError(f"{SCHEDULER_VARIABLE} is set; install Fauxlens with its `dask` extra.") from None
    except (OSError, ValueError):
        raise FauxlensError(f"No Dask scheduler answers at {address}; check {SCHEDULER_VARIABLE}.") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
            client.wait_for_workers(1)
        try:
            yield client
        except KilledWorker:
            raise FauxlensError("The same images killed several workers; give them more memory.") from None
        except (CancelledError, ClosedClientError, CommClosedError):
            raise FauxlensError(f"Lost the Dask scheduler at {address}; run the command again.") from None
