"""Downloading the next few objects while one is worked on, so that the work seldom waits for the network."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar

from core.storage import s3
from core.storage.locations import is_url

AHEAD = 8  # objects: at 50 ms a request, enough for a core that takes 6 ms an image

_current: ContextVar["ReadAhead | None"] = ContextVar("read_ahead", default=None)


class ReadAhead:
    """The locations that are about to be read, in order. The first downloads start at once.

    Local files are passed over. So is a failed download, unless its object is then read.
    """

    def __init__(self, locations: Iterable[str]) -> None:
        self._urls = list(dict.fromkeys(filter(is_url, locations)))
        self._started: dict[str, Future[bytes]] = {}
        self._next = 0
        self._fill()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within the block, this thread's reads take what has been downloaded."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def take(self, url: str) -> Future[bytes] | None:
        """The download of an object, if it was started. Those before it were skipped, and are dropped."""
        if url not in self._started:
            return None
        while (first := next(iter(self._started))) != url:
            del self._started[first]
        download = self._started.pop(url)
        self._fill()
        return download

    def _fill(self) -> None:
        for url in self._urls[self._next : self._next + AHEAD - len(self._started)]:
            self._started[url] = s3.start_reading(url)
            self._next += 1


def read(url: str) -> bytes:
    ahead = _current.get()
    return ((ahead and ahead.take(url)) or s3.start_reading(url)).result()
