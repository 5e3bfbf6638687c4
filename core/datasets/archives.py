"""Listing the members of zip and tar archives, and refusing those that cannot be read in place."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from core.errors import UnreadableImageError
from core.imaging import tars
from core.imaging.containers import member_name
from core.imaging.formats import SIGNATURE_BYTES
from core.storage.entries import Entry
from core.storage.files import open_file
from core.storage.locations import is_url

# Compressed images barely shrink in a zip, and raw ones by a few times; a bomb shrinks a thousandfold.
MAX_EXPANSION, HARMLESS_BYTES = 100, 1 << 28
SPLIT_ZIP = "one part of a split zip; join the parts or unpack them first"
COMPRESSED_TAR = "a compressed tar cannot be read in place; decompress it to a .tar file, or unpack it"
TAR_IN_BUCKET = "a tar has no index, so it cannot be read in object storage; unpack it, or use a zip"
_ESCAPES = re.compile(r"^[/\\]|^[a-zA-Z]:|(^|[/\\])\.\.([/\\]|$)")
_ARCHIVE = re.compile(r"\.(zip|zip\.001|tar|tar\.(gz|bz2|xz|zst)|tgz|tbz2|txz)$", re.IGNORECASE)
_ZIP_END, _ZIP_END_BYTES = b"PK\5\6", 22 + (1 << 16)  # the last record, which may have a comment


class ArchiveMember(NamedTuple):
    name: str
    size: int
    stamp: int
    start: Callable[[], bytes]
    """Reads its first bytes, while the archive is being listed."""
    problem: str | None = None


def is_archive(path: str) -> bool:
    return bool(_ARCHIVE.search(path))


def members(file: Entry) -> Iterator[ArchiveMember]:
    """An archive's files, sorted by name. An archive that is refused raises `UnreadableImageError`."""
    suffix = file.location.rpartition(".")[2].lower()
    if suffix not in ("zip", "001") and is_url(file.location):
        raise UnreadableImageError(TAR_IN_BUCKET)
    if suffix not in ("zip", "tar"):
        raise UnreadableImageError(SPLIT_ZIP if suffix == "001" else COMPRESSED_TAR)
    return _zip(file) if suffix == "zip" else _tar(Path(file.location), file.stamp)


def _zip(entry: Entry) -> Iterator[ArchiveMember]:
    size = entry.size
    with open_file(entry) as file:
        file.seek(max(0, size - _ZIP_END_BYTES))
        _, found, record = file.read().rpartition(_ZIP_END)
        if (
            found and len(record) >= 18 and record[:2] not in (b"\0\0", b"\xff\xff")
        ):  # the number of this part
            raise UnreadableImageError(SPLIT_ZIP)
        with zipfile.ZipFile(file) as archive:
            infos = archive.infolist()
            _refuse_escapes(info.filename for info in infos)
            if sum(info.file_size for info in infos) > max(HARMLESS_BYTES, MAX_EXPANSION * size):
                raise UnreadableImageError(f"archive refused: it expands more than {MAX_EXPANSION} times")
            for name, info in sorted({member_name(i): i for i in infos if not i.is_dir()}.items()):
                locked = "encrypted in its archive; unpack it first" if info.flag_bits & 1 else None
                yield ArchiveMember(name, info.file_size, info.CRC, partial(_start, archive, info), locked)


def _start(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return b""  # see `read_member`
    try:
        with archive.open(info) as stream:
            return stream.read(SIGNATURE_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        return b""


def _tar(path: Path, stamp: int) -> Iterator[ArchiveMember]:
    found = tars.members(path, stamp)
    _refuse_escapes(found)
    for name, member in sorted(found.items()):
        start = partial(tars.read, path, member._replace(size=min(member.size, SIGNATURE_BYTES)))
        yield ArchiveMember(name, member.size, stamp, start)


def _refuse_escapes(names: Iterable[str]) -> None:
    if outside := next(filter(_ESCAPES.search, names), None):
        raise UnreadableImageError(f"archive refused: its member {outside!r} escapes its folder")
