"""Listing the images under folders, zip archives and Parquet files, without reading them."""

import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from core.errors import FauxlensError
from core.imaging.containers import image_column, member_name

IMAGE_SUFFIXES = frozenset(
    "jpg jpeg jpe jfif mpo png apng webp avif avifs heic heif hif tif tiff gif bmp".split()  # noqa: SIM905
)
TABLE_NAMES = frozenset(f"labels.{suffix}" for suffix in ("csv", "tsv", "xlsx", "parquet"))
# Compressed images barely shrink in a zip, and raw ones by a few times; a bomb shrinks a thousandfold.
MAX_EXPANSION, HARMLESS_BYTES = 100, 1 << 28
_ESCAPES = re.compile(r"^[/\\]|^[a-zA-Z]:|(^|[/\\])\.\.([/\\]|$)")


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


def _kind(name: str) -> str:
    name = name.lower()
    return (
        "image" if name.rpartition(".")[2] in IMAGE_SUFFIXES else "table" if name in TABLE_NAMES else "other"
    )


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


def _file(path: str) -> Iterator[Found]:
    name = path.rpartition("/")[2].lower()
    kind = _kind(name)
    if not path.isascii() and (text := path.encode(errors="backslashreplace").decode()) != path:
        yield Found(text, 0, 0, "its name is not valid UTF-8; rename it", kind)
        return
    try:
        status = os.stat(path)
        # The change time gives away a file that was replaced with its modification time kept.
        stamp = (status.st_mtime_ns * 31 + status.st_ctime_ns) % (1 << 62)
        if not status.st_size:
            yield Found(path, 0, stamp, "empty file", kind)
        elif name.endswith(".zip"):
            yield from _zip(path, status.st_size)
        elif name.endswith(".parquet") and (rows := _parquet_images(path)):
            yield from (Found(f"{path}/{row}", 0, stamp) for row in range(rows))
        else:
            yield Found(path, status.st_size, stamp, None, kind)
    except OSError as error:
        yield Found(path, 0, -1, f"cannot be read: {error.strerror or error}", kind)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        yield Found(path, 0, -1, f"damaged or incomplete archive: {error}")


def _zip(path: str, size: int) -> Iterator[Found]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    expanded = sum(info.file_size for info in members)
    if outside := next((info.filename for info in members if _ESCAPES.search(info.filename)), None):
        yield Found(path, size, 0, f"archive refused: its member {outside!r} escapes its folder")
    elif expanded > max(HARMLESS_BYTES, MAX_EXPANSION * size):
        yield Found(path, size, 0, f"archive refused: it expands more than {MAX_EXPANSION} times")
    else:
        for name, info in sorted({member_name(info): info for info in members if not info.is_dir()}.items()):
            if not any(map(_hidden, name.split("/"))):
                locked = "encrypted in its archive; unpack it first" if info.flag_bits & 1 else None
                yield Found(
                    f"{path}/{name}", info.file_size, info.CRC, locked, _kind(name.rpartition("/")[2])
                )


def _parquet_images(path: str) -> int:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return int(file.metadata.num_rows) if image_column(file.schema_arrow) else 0
