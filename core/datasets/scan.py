"""Listing the images under folders, archives and Parquet files, without decoding them."""

import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from core.datasets import archives
from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import file_stamp, image_column
from core.imaging.formats import IMAGE_SUFFIXES as IMAGE_SUFFIXES
from core.imaging.formats import SIGNATURE_BYTES, starts_as_image

TABLE_NAMES = frozenset(
    [f"labels.{suffix}" for suffix in ("csv", "tsv", "xlsx", "parquet", "jsonl")]
    + [f"metadata.{suffix}" for suffix in ("csv", "jsonl", "parquet")]
)
# A suffix that names a kind of file. The end of `photo.2024` or `a.jpg_large` does not, and nor does `bin`.
_TELLING_SUFFIX = re.compile(r"\.(?!(bin|blob|dat)$)[a-z][a-z0-9]{0,9}$")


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
        for found in walk(Path(path).expanduser().resolve().as_posix(), skipped):
            if found.kind == "image" and found.path not in seen:
                seen.add(found.path)
                yield found


def walk(root: str, skip: Collection[str] = ()) -> Iterator[Found]:
    """Every file under a root but hidden ones. A file named as the root is an image, whatever its suffix."""
    if os.path.isdir(root):
        yield from _folder(root, skip, (os.path.realpath(root),))
    elif os.path.isfile(root):
        for found in _file(root):
            yield found._replace(kind="image") if found.path == root else found
    else:
        raise FauxlensError(f"There is no folder or file at {root}.")


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _found(path: str, size: int, stamp: int, start: Callable[[], bytes], problem: str | None = None) -> Found:
    """A file's kind comes from its name. `start` reads its first bytes, where the name does not tell."""
    name = path.rpartition("/")[2].lower()
    if name.rpartition(".")[2] in IMAGE_SUFFIXES:
        kind = "image"
    elif name in TABLE_NAMES:
        kind = "table"
    else:
        kind = "image" if size and not _TELLING_SUFFIX.search(name) and starts_as_image(start()) else "other"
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
    if os.path.isfile(
        f"{folder}/manifest.db"
    ):  # a workspace's data folder: its caches are not the user's images
        entries = [entry for entry in entries if entry.name not in ("cache", "backups", "reviewed")]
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


def _file(path: str) -> list[Found]:
    """A file, or what it contains."""

    def start() -> bytes:
        with open(path, "rb") as file:
            return file.read(SIGNATURE_BYTES)

    try:
        status = os.stat(path)
        size, stamp = status.st_size, file_stamp(status)
        found = _found(path, size, stamp, start, None if size else "empty file")
        if found.problem:
            return [found]
        if archives.is_archive(path):
            return [
                _found(f"{path}/{member.name}", member.size, member.stamp, member.start, member.problem)
                for member in archives.members(path)
                if not any(map(_hidden, member.name.split("/")))
            ]
        if path.lower().endswith(".parquet") and (rows := _parquet_images(path)):
            return [Found(f"{path}/{row}", 0, stamp) for row in range(rows)]
        return [found]
    except UnreadableImageError as refusal:
        return [Found(path, size, 0, str(refusal))]
    except OSError as error:
        return [_found(path, 0, -1, start, f"cannot be read: {error.strerror or error}")]
    except (zipfile.BadZipFile, tarfile.TarError, ValueError, NotImplementedError) as error:
        return [Found(path, 0, -1, f"damaged or incomplete archive: {error}")]


def _parquet_images(path: str) -> int:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return int(file.metadata.num_rows) if image_column(file.schema_arrow) else 0
