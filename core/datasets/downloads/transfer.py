"""Files on a server, read whole or by range, through redirects, expired links, rate limits and drops."""

import hashlib
import random
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import httpx

from core.errors import FauxlensError
from core.progress import progress, say

T = TypeVar("T")

TRIES = 8  # with waits that double from the first, this outlasts two minutes of trouble
FIRST_WAIT = 1.0
TIMEOUT_SECONDS = 60
LONGEST_WAIT = 900  # a server that asks for more is better tried again later
SPARE_BYTES = 1 << 29  # left free for the manifest and for other programs
MEGABYTE = 10**6


class BadFileError(FauxlensError):
    """One file cannot be fetched. The others may be fine."""


class DamagedError(BadFileError):
    """Bytes arrived that fail their check."""


class RangeIgnoredError(FauxlensError):
    """The server sent a whole file when asked for a piece."""


class TransientError(Exception):
    """A failure that another try may not have."""


def retry_damaged(fetch: Callable[[], T]) -> T:
    """Fetch again what arrives damaged. Three failures mean that the server's own copy is bad."""
    for _ in range(2):
        try:
            return fetch()
        except DamagedError:
            continue
    return fetch()


def size_in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / MEGABYTE:,.1f} MB"


def require_space(folder: Path, size: int) -> None:
    free = shutil.disk_usage(folder).free
    if size and free < size + SPARE_BYTES:
        raise FauxlensError(
            f"This needs {size_in_words(size + SPARE_BYTES)} in {folder}, which has {size_in_words(free)} "
            "free. Free some space, or use --limit or --to."
        )


class DownloadSession:
    """What one download's threads share: connections, a folder for unfinished files, and any pause."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.moved = 0
        self.stopping = threading.Event()
        self._resume_at = 0.0
        # Harvard Dataverse has refused libraries' default agents. Ranges count the bytes as stored.
        headers = {"User-Agent": f"fauxlens/{version('fauxlens')}", "Accept-Encoding": "identity"}
        self.client = httpx.Client(headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS)

    def pause(self, seconds: float) -> None:
        """Hold every thread back: a server that is limiting one request is limiting them all."""
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def wait(self) -> None:
        self.stopping.wait(max(0.0, self._resume_at - time.monotonic()))
        self.check()

    def check(self) -> None:
        if self.stopping.is_set():
            raise FauxlensError("The download was stopped.")


@dataclass(eq=False)
class Remote:
    """One file on a server. Credentials and signed links stay in here: messages name only `address`."""

    session: DownloadSession = field(repr=False)
    url: str = field(repr=False)
    size: int | None = None
    checksum: str = ""
    """As published: `md5:...`, `sha256:...`, or `git:...` for a Git blob's id."""
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    advice: str = ""
    """What to do when the server refuses."""

    def __post_init__(self) -> None:
        self.address = str(httpx.URL(self.url).copy_with(userinfo=b"", query=None, fragment=None))
        self.etag = ""
        self._signed: httpx.URL | None = None
        self._copy: Path | None = None
        self._copying = threading.Lock()

    def measure(self) -> int:
        """The size, asked of the server where no listing gave it."""
        if self.size is None:
            with suppress(RangeIgnoredError):
                b"".join(self._stream(0, 1))
        if self.size is None:
            self.size = self.whole().stat().st_size
        return self.size

    def read(self, start: int, end: int, *, or_whole: bool) -> bytes:
        """These bytes. Where the server ignores ranges, `or_whole` allows fetching all of the file once."""
        if not self._copy:
            try:
                return b"".join(self._stream(start, end))
            except RangeIgnoredError:
                if not or_whole:
                    raise
                say(f"{self.address} does not answer range requests, so all of it is needed.")
        with self.whole().open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def whole(self, title: str = "") -> Path:
        """A checked copy in the scratch folder. One with a checksum resumes from an earlier run."""
        with self._copying:
            if not self._copy:
                path = self.session.scratch / hashlib.sha256((self.url + self.checksum).encode()).hexdigest()
                if not self.checksum:
                    path.unlink(missing_ok=True)
                retry_damaged(lambda: self._save(path, title))
                self._copy = path
            return self._copy

    def discard(self) -> None:
        """Delete the copy, if there is one."""
        if self._copy:
            self._copy.unlink(missing_ok=True)
        self._copy = None

    def _save(self, path: Path, title: str) -> None:
        megabytes = self.size and self.size // MEGABYTE
        with path.open("ab") as file, progress(title, megabytes) as advance:
            require_space(path.parent, max(0, (self.size or 0) - file.tell()))
            shown = 0
            for tries_left in reversed(range(TRIES)):
                try:
                    for chunk in self._stream(file.seek(0, 2), None):
                        file.write(chunk)
                        if (done := file.tell() // MEGABYTE) > shown:
                            advance(done - shown)
                            shown = done
                    break
                except RangeIgnoredError:
                    if not tries_left:
                        raise
                    file.truncate(0)
        if not self._matches(path):
            path.unlink()
            raise DamagedError(f"{self.address} does not match its published checksum.")

    def _matches(self, path: Path) -> bool:
        kind, _, expected = self.checksum.partition(":")
        if not kind:
            return True
        prefix = b"blob %d\0" % path.stat().st_size if kind == "git" else b""
        digest = hashlib.new("sha1" if kind == "git" else kind, prefix, usedforsecurity=False)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == expected.lower()

    def _stream(self, start: int, end: int | None) -> Iterator[bytes]:
        """Bytes from `start` up to `end` or the file's end, resuming where a connection drops."""
        failures = 0
        while start != (self.size if end is None else end):
            before = start
            ranged = {"Range": f"bytes={start}-{'' if end is None else end - 1}"} if start or end else {}
            self.session.wait()
            try:
                with self._get(ranged) as response:
                    self._check(response, start, bool(ranged))
                    for chunk in response.iter_bytes():
                        self.session.check()
                        piece = chunk if end is None else chunk[: end - start]
                        start += len(piece)
                        self.session.moved += len(chunk)
                        yield piece
                if end is None and start >= (self.size or 0):
                    return
                if start == before:
                    raise TransientError("an empty answer")
            except (httpx.RequestError, TransientError) as error:
                failures = 1 if start > before else failures + 1
                if failures == TRIES:
                    reason = error if isinstance(error, TransientError) else type(error).__name__
                    raise FauxlensError(
                        f"{self.address} failed {TRIES} times ({reason}). Check the connection and run the "
                        "command again: it resumes where it stopped."
                    ) from None
                self.session.pause(FIRST_WAIT * 2 ** (failures - 1) * random.uniform(1, 1.25))

    @contextmanager
    def _get(self, ranged: dict[str, str]) -> Iterator[httpx.Response]:
        """One request. A signed link from an earlier redirect is used until it expires."""
        if signed := self._signed:
            with self.session.client.stream("GET", signed, headers=ranged) as response:
                if response.status_code not in (400, 401, 403, 404, 410):  # how stores say "expired"
                    yield response
                    return
        with self.session.client.stream("GET", self.url, headers={**self.credentials, **ranged}) as response:
            elsewhere = response.url.netloc != httpx.URL(self.url).netloc
            self._signed = response.url if elsewhere and response.is_success else None
            yield response

    def _check(self, response: httpx.Response, start: int, ranged: bool) -> None:
        status, headers = response.status_code, response.headers
        if status in (408, 429) or status >= 500:
            asked = int(wait) if (wait := headers.get("Retry-After", "")).isdecimal() else 0
            if asked > LONGEST_WAIT:
                raise FauxlensError(f"{self.address} asks for a wait of {asked:,} s; run this again then.")
            self.session.pause(asked)
            raise TransientError(f"status {status}")
        if status in (404, 410):
            raise BadFileError(f"{self.address} is not on the server (status {status}).")
        if status not in (200, 206, 416):
            raise FauxlensError(f"{self.address} was refused (status {status}). {self.advice}".strip())

        self.etag = headers.get("ETag", "")
        if status == 206:
            sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
            if not sent or int(sent[1]) != start:
                raise TransientError("the wrong range")
            if self.size not in (None, int(sent[2])):
                raise FauxlensError(f"{self.address} has changed on the server; run the command again.")
            self.size = int(sent[2])
            return
        if status == 200 and self.size is None and "Content-Encoding" not in headers:
            self.size = int(headers.get("Content-Length", 0)) or None
        if ranged:
            raise RangeIgnoredError(
                f"{self.address} does not answer range requests, so the chosen images cannot be fetched "
                "without all the rest. A proxy may be the cause; try another network."
            )
