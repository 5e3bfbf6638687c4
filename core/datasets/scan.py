"""Listing the images in folders, buckets, archives and Parquet files, without decoding them."""

import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from core.datasets import archives
from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import image_column
from core.imaging.formats import IMAGE_SUFFIXES as IMAGE_SUFFIXES
from core.imaging.formats import SIGNATURE_BYTES, starts_as_image
from core.storage import s3
from core.storage.entries import Entry
from core.storage.files import file_stamp, open_file
from core.storage.locations import absolute, is_url

TABLE_NAMES = frozenset(
    [f"labels.{suffix}" for suffix in ("csv", "tsv", "xlsx", "parquet", "jsonl")]
    + [f"metadata.{suffix}" for suffix in ("csv", "jsonl", "parquet")]
)
# A suffix that names a kind of file. The end of `photo.2024` or `a.jpg_large` does not, and nor does `bin`.
_TELLING_SUFFIX = re.compile(r"\.(?!(bin|blob|dat)$)[a-z][a-z0-9]{0,9}$")
# In a workspace's data folder, these hold none of the user's images.
_MANIFEST, _BESIDE_MANIFEST = "/manifest.db", ("cache", "backups", "reviewed")


class Found(NamedTuple):
    path: str
    size: int
    stamp: int
    """Differs once the file has changed."""
    problem: str | None = None
    """Why it cannot be used, where the listing alone shows that."""
    kind: str = "image"
    """`image`, `table` (a label table) or `other`."""


def scan(paths: Iterable[str | Path], skip: Collection[str | Path] = ()) -> Iterator[Found]:
    """The images under these paths, each once, in a stable order."""
    seen, skipped = set(), {Path(path).as_posix() for path in skip}
    for path in paths:
        found = None
        for found in walk(root := absolute(path), skipped):
            if found.kind == "image" and found.path not in seen:
                seen.add(found.path)
                yield found
        if found is None and is_url(root):
            raise FauxlensError(f"There is no object at or under {root}.")


def walk(root: str, skip: Collection[str] = ()) -> Iterator[Found]:
    """Every file under a root but hidden ones. A file named as the root is an image, whatever its suffix."""
    if is_url(root):
        everything = _prefix(root, skip)
    elif os.path.isdir(root):
        everything = _folder(root, skip, (os.path.realpath(root),))
    elif os.path.isfile(root):
        everything = iter(_file(root))
    else:
        raise FauxlensError(f"There is no folder or file at {root}.")
    for found in everything:
        yield found._replace(kind="image") if found.path == root else found


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _found(path: str, size: int, stamp: int, start: Callable[[], bytes], problem: str | None = None) -> Found:
    """A file's kind comes from its name. `start` reads its first bytes, where the name does not tell.

    In a bucket that would cost a request at every scan, so there such a file is tried as an image.
    """
    name = path.rpartition("/")[2].lower()
    if name.rpartition(".")[2] in IMAGE_SUFFIXES:
        kind = "image"
    elif name in TABLE_NAMES:
        kind = "table"
    elif size and not _TELLING_SUFFIX.search(name):
        kind = "image" if is_url(path) or starts_as_image(start()) else "other"
    else:
        kind = "other"
    if not path.isascii() and (text := path.encode(errors="backslashreplace").decode()) != path:
        return Found(text, 0, 0, "its name is not valid UTF-8; rename it", kind)
    return Found(path, size, stamp, problem, kind)


def _folder(folder: str, skip: Collection[str], above: tuple[str, ...]) -> Iterator[Found]:
    """`above` holds the real paths being walked, so that a link back into them is not followed."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        os.stat(f"{folder}/.")  # a folder may list its names and still refuse to be entered
    except OSError as error:
        yield Found(folder, 0, -1, f"cannot be read: {error.strerror}")
        return
    if os.path.isfile(folder + _MANIFEST):
        entries = [entry for entry in entries if entry.name not in _BESIDE_MANIFEST]
    for entry in entries:
        path = f"{folder.rstrip('/')}/{entry.name}"
        if _hidden(entry.name) or path in skip:
            continue
        if not _is_folder(entry):
            yield from _file(path)
        elif not entry.is_symlink():
            yield from _folder(path, skip, above)
        else:
            target = Path(path).resolve()
            if not any(target.is_relative_to(real) or Path(real).is_relative_to(target) for real in above):
                yield from _folder(path, skip, (*above, str(target)))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that loops
        return False


def _prefix(root: str, skip: Collection[str]) -> Iterator[Found]:
    """The objects under a prefix, in the order of `_folder`; or else the one object of that name."""
    objects = sorted(s3.objects(root), key=lambda file: file.location.replace("/", "\0"))
    data = [file.location.removesuffix(_MANIFEST) for file in objects if file.location.endswith(_MANIFEST)]
    skip = {*skip, *(f"{folder}/{name}" for folder in data for name in _BESIDE_MANIFEST)}

    def is_skipped(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return path != root and (_hidden(name) or path in skip or is_folder_skipped(folder))

    is_folder_skipped = cache(is_skipped)
    for file in objects:
        if not is_skipped(file.location):
            yield from _contents(file)
    if not objects:
        single = None
        with suppress(
            s3.DeniedError
        ):  # credentials for an empty prefix need not cover the name without a slash
            single = s3.find(root)
        yield from _contents(single) if single else ()


def _file(path: str) -> list[Found]:
    try:
        status = os.stat(path)
    except OSError as error:
        return [_unreadable(path, error)]
    return _contents(Entry(path, status.st_size, file_stamp(status)))


def _contents(file: Entry) -> list[Found]:
    """A file, or what it contains."""
    path, size, stamp = file
    try:
        found = _found(path, size, stamp, partial(_start, file), None if size else "empty file")
        if found.problem:
            return [found]
        if archives.is_archive(path):
            return [
                _found(f"{path}/{member.name}", member.size, member.stamp, member.start, member.problem)
                for member in archives.members(file)
                if not any(map(_hidden, member.name.split("/")))
            ]
        if path.lower().endswith(".parquet") and (rows := _parquet_images(file)):
            return [Found(f"{path}/{row}", 0, stamp) for row in range(rows)]
        return [found]
    except UnreadableImageError as refusal:
        return [Found(path, size, 0, str(refusal))]
    except OSError as error:
        return [_unreadable(path, error)]
    except (zipfile.BadZipFile, tarfile.TarError, ValueError, NotImplementedError) as error:
        return [Found(path, 0, -1, f"damaged or incomplete archive: {error}")]


def _unreadable(path: str, error: OSError) -> Found:
    return _found(path, 0, -1, bytes, f"cannot be read: {error.strerror or error}")


def _start(file: Entry) -> bytes:
    with open_file(file) as stream:
        return stream.read(SIGNATURE_BYTES)


def _parquet_images(file: Entry) -> int:
    import pyarrow.parquet as pq

    with open_file(file) as stream, pq.ParquetFile(stream) as parquet:
        return int(parquet.metadata.num_rows) if image_column(parquet.schema_arrow) else 0
