"""Where images come from: a remote zip archive, a Parquet shard, or a list of links."""

import hashlib
import shutil
import threading
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from core.datasets.downloads.joined import BLOCK_BYTES, Joined
from core.datasets.downloads.transfer import BadFileError, DamagedError, Remote, retry_damaged
from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import member_name, read_member

GAP_BYTES = 4096  # unwanted bytes worth reading past, since a request's own headers are about 2 KB


class Place(NamedTuple):
    """The folders that an image goes in, which is how ingest learns these facts."""

    label: str
    origin: str = ""
    split: str = ""


@dataclass(frozen=True, slots=True)
class Item:
    """One image that can be fetched."""

    address: str
    name: str
    place: Place
    size: int
    position: int
    """Where it lies in its source."""
    rank: int
    """A limit takes the lowest ranks, so raising the limit only adds images."""


class Source(Protocol):
    items: list[Item]
    remotes: Sequence[Remote]

    def batches(self, items: Sequence[Item]) -> list[list[Item]]:
        """Some of `items`, grouped so that each group is one transfer."""

    def read(self, batch: Sequence[Item]) -> Iterator[tuple[Item, bytes | BadFileError]]:
        """Each item with its checked bytes, or with why it cannot be fetched. Thread-safe."""


def _shuffled(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


def _outcome(fetch: Callable[[], bytes]) -> bytes | BadFileError:
    try:
        return retry_damaged(fetch)
    except BadFileError as error:
        return error


class Archive:
    """A zip archive in one or more parts. Members are fetched by range and checked by their CRC-32."""

    def __init__(self, parts: Sequence[Remote], cache: Path, address: str = "") -> None:
        self.remotes, self.address = parts, address or parts[0].address
        self.items: list[Item] = []
        self._file, self._lock = Joined(parts), threading.Lock()
        identity = repr([(part.address, part.size, part.checksum or part.etag) for part in parts])
        self._cache = cache / hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._zip = retry_damaged(self._open)
        self._offsets = sorted([self._zip.start_dir, *(info.header_offset for info in self._zip.infolist())])

    def names(self) -> Iterator[str]:
        return map(member_name, self._zip.infolist())

    def offer(self, layout: Callable[[str], Place | None]) -> "Archive":
        """Make an item of each member that `layout` gives a place."""
        for position, (name, info) in enumerate(zip(self.names(), self._zip.infolist(), strict=True)):
            if not info.is_dir() and (place := layout(name)):
                address, last = f"{self.address}#{name}", name.rpartition("/")[2]
                self.items.append(Item(address, last, place, info.file_size, position, _shuffled(name)))
        return self

    def member(self, name: str) -> bytes:
        position = list(self.names()).index(name)
        if isinstance(data := self._alone(position), BadFileError):
            raise data
        return data

    def batches(self, items: Sequence[Item]) -> list[list[Item]]:
        batches: list[list[Item]] = []
        first = last = 0
        for item in sorted(items, key=lambda item: self._span(item.position)):
            start, end = self._span(item.position)
            if not batches or start - last > GAP_BYTES or end - first > BLOCK_BYTES:
                batches.append([])
                first = start
            batches[-1].append(item)
            last = end
        return batches

    def read(self, batch: Sequence[Item]) -> Iterator[tuple[Item, bytes | BadFileError]]:
        window = self._window(batch[0].position, batch[-1].position)
        for item in batch:
            try:
                yield item, self._unpack(item.position, window)
            except BadFileError:
                yield item, self._alone(item.position)

    def forget_directory(self) -> None:
        """A directory has no checksum, so after any damage the next run fetches it again."""
        shutil.rmtree(self._cache, ignore_errors=True)

    def _open(self) -> zipfile.ZipFile:
        self._file.cache = self._cache
        try:
            return zipfile.ZipFile(self._file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            self.forget_directory()
            for part in self.remotes:
                part.discard()
            raise DamagedError(f"{self.address} is not a readable zip archive: {error}.") from None
        finally:
            self._file.cache = None

    def _span(self, position: int) -> tuple[int, int]:
        start = self._zip.infolist()[position].header_offset
        return start, self._offsets[min(bisect_right(self._offsets, start), len(self._offsets) - 1)]

    def _window(self, first: int, last: int) -> tuple[int, bytes]:
        start = self._span(first)[0]
        return start, self._file.fetch(start, self._span(last)[1])

    def _alone(self, position: int) -> bytes | BadFileError:
        outcome = _outcome(lambda: self._unpack(position, self._window(position, position)))
        if isinstance(outcome, DamagedError):
            self.forget_directory()
        return outcome

    def _unpack(self, position: int, window: tuple[int, bytes]) -> bytes:
        info = self._zip.infolist()[position]
        with self._lock:
            self._file.window = window
            try:
                return read_member(self._zip, info)
            except UnreadableImageError as error:
                raise BadFileError(f"{info.filename} is {error}.") from None
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
                raise DamagedError(f"{info.filename} fails its checksum.") from None
            finally:
                self._file.window = (0, b"")


class Shard:
    """A Parquet file of images. Labels are read by range; images need all of it, to check its SHA-256."""

    def __init__(self, remote: Remote, column: str, places: dict[int, Place], number: int) -> None:
        self.remotes: Sequence[Remote] = [remote]
        self._column, self._places = column, places
        labels = retry_damaged(self._labels)
        size = remote.measure() // max(1, len(labels))
        self.items = [
            Item(f"{remote.address}#{row}", f"{number}-{row}", places[label], size, row, number << 32 | row)
            for row, label in enumerate(labels)
        ]

    def batches(self, items: Sequence[Item]) -> list[list[Item]]:
        return [list(items)]

    def read(self, batch: Sequence[Item]) -> Iterator[tuple[Item, bytes | BadFileError]]:
        import pyarrow.parquet as pq

        wanted, remote = {item.position: item for item in batch}, self.remotes[0]
        with pq.ParquetFile(remote.whole()) as file:
            chunks = file.iter_batches(64, columns=["image", self._column])
            for position, row in enumerate(row for chunk in chunks for row in chunk.to_pylist()):
                if item := wanted.get(position):
                    intact = self._places.get(row[self._column]) == item.place
                    wrong = DamagedError(f"The label of {item.address} was damaged on the way.")
                    yield item, (row["image"] or {}).get("bytes") or b"" if intact else wrong
        remote.discard()

    def _labels(self) -> list[int]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        address = self.remotes[0].address
        try:
            file = pq.ParquetFile(Joined(self.remotes))
            if not {"image", self._column} <= set(file.schema_arrow.names):
                raise FauxlensError(f"{address} no longer has the columns image and {self._column}.")
            labels: list[int] = file.read([self._column], use_threads=False).column(0).to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise DamagedError(f"{address} is not a readable Parquet file: {error}") from None
        if unknown := set(labels) - self._places.keys():
            raise DamagedError(f"{address} has a label with no known meaning: {unknown.pop()!r}.")
        return labels


class Links:
    """Images that each have an address. No checksums are published, so each must decode."""

    def __init__(self, remotes: Sequence[Remote], place: Place, typical_size: int) -> None:
        self.remotes: Sequence[Remote] = ()  # each item records its own address
        self._links = remotes
        self.items = [
            Item(link.address, name, place, typical_size, position, _shuffled(name))
            for position, link in enumerate(remotes)
            for name in [link.address.rpartition("/")[2]]
        ]

    def batches(self, items: Sequence[Item]) -> list[list[Item]]:
        return [[item] for item in items]

    def read(self, batch: Sequence[Item]) -> Iterator[tuple[Item, bytes | BadFileError]]:
        for item in batch:
            yield item, _outcome(partial(self._image, self._links[item.position]))

    def _image(self, link: Remote) -> bytes:
        from core.imaging.loader import decode

        data = link.whole().read_bytes()
        link.discard()
        try:
            decode(data)
        except UnreadableImageError as error:
            link.size = None
            raise DamagedError(f"{link.address} is not a whole image: {error}.") from None
        return data
