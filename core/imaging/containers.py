"""The bytes behind a path, which may lead into a zip or tar archive or to a row of a Parquet file.

A member is addressed as if its container were a folder: `set.zip/real/1.jpg`, `shard.parquet/17`.
"""

import hashlib
import os
import sys
import tarfile
import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from core.errors import UnreadableImageError
from core.imaging import tars
from core.parallel import leave_to_coordinator

if TYPE_CHECKING:
    import pyarrow as pa

MAX_FILE_BYTES = 1 << 30  # a 200-megapixel uncompressed RGBA TIFF is 0.8 GB
CHANGED = "changed since it was added"
TOO_BIG = "over the limit of 1 GB a file"
_UTF8_FLAG, _UNICODE_NAME = 0x800, b"up"  # a zip entry's flag, and Info-ZIP's extra field


def read_bytes(path: str) -> bytes:
    """The content of a file or of a container's member."""
    try:
        try:
            with open(path, "rb") as file:
                if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                    raise UnreadableImageError(TOO_BIG)
                return file.read()
        except (NotADirectoryError, FileNotFoundError):
            container = next((folder for folder in Path(path).parents if folder.is_file()), None)
            if container is None:
                leave_to_coordinator()
                raise UnreadableImageError("missing") from None
        member = Path(path).relative_to(container).as_posix()
        read = {".parquet": _parquet_row, ".tar": _tar_member}.get(container.suffix.lower(), _zip_member)
        return read(container, file_stamp(container.stat()), member)
    except LookupError:
        raise UnreadableImageError("missing") from None
    except OSError as error:
        leave_to_coordinator()
        raise UnreadableImageError(f"cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UnreadableImageError(f"damaged in its archive: {error}") from None


def read_unchanged(path: str, sha256: str) -> bytes:
    """The content, so long as it is still the one that the manifest knows by this SHA-256."""
    data = read_bytes(path)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnreadableImageError(CHANGED)
    return data


def file_stamp(status: os.stat_result) -> int:
    """A number that changes with the file, even if it is replaced with its modification time kept."""
    # On Windows `ctime` is the time of creation, and a replacement inherits it. The file's id is new.
    replaced = status.st_ino if sys.platform == "win32" else status.st_ctime_ns
    return (status.st_mtime_ns * 31 + replaced) % (1 << 62)


def member_name(info: zipfile.ZipInfo) -> str:
    """A zip member's name. Many tools write UTF-8 without its flag, which `zipfile` then reads as cp437."""
    if not info.flag_bits & _UTF8_FLAG and not info.filename.isascii():
        with suppress(UnicodeError):
            stored = info.orig_filename.encode("cp437")
            return tars.plain_name((_unicode_name(info.extra, stored) or stored).decode())
    return tars.plain_name(info.filename)


def _unicode_name(extra: bytes, stored: bytes) -> bytes | None:
    """The UTF-8 name that Windows tools add beside one in a local code page, if its checksum still fits."""
    while len(extra) >= 4:
        end = 4 + int.from_bytes(extra[2:4], "little")
        if extra[:2] == _UNICODE_NAME and extra[5:9] == zlib.crc32(stored).to_bytes(4, "little"):
            return extra[9:end]
        extra = extra[end:]
    return None


def image_column(schema: "pa.Schema") -> str | None:
    """The Parquet column that embeds images: binary, or a struct with `bytes` as Hugging Face writes it."""
    import pyarrow as pa

    for field in schema:
        struct = pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0
        if struct or field.type in (pa.binary(), pa.large_binary()):
            return str(field.name)
    return None


@lru_cache(maxsize=8)
def _open_zip(path: Path, _stamp: int) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    archive = zipfile.ZipFile(path)
    # Until its next scan, a manifest of format 0001 knows members by the names that `zipfile` gives.
    names = {tars.plain_name(info.filename): info for info in archive.infolist()}
    return archive, names | {member_name(info): info for info in archive.infolist()}


def _zip_member(path: Path, stamp: int, member: str) -> bytes:
    archive, members = _open_zip(path, stamp)
    return read_member(archive, members[member])


def _tar_member(path: Path, stamp: int, member: str) -> bytes:
    if (found := tars.members(path, stamp)[member]).size > MAX_FILE_BYTES:
        raise UnreadableImageError(TOO_BIG)
    return tars.read(path, found)


def read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """A zip member's bytes, never more of them than its entry declares."""
    if info.file_size > MAX_FILE_BYTES:
        raise UnreadableImageError(TOO_BIG)
    # Only these two are inflated a bounded amount at a time, so a false size cannot fill the memory.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableImageError("compressed by a method other than deflate; unpack the archive first")
    with archive.open(info) as stream:
        return stream.read(info.file_size)


@lru_cache(maxsize=8)
def _row_group_sizes(path: Path, _stamp: int) -> list[int]:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


@lru_cache(maxsize=2)
def _row_group(path: Path, _stamp: int, group: int) -> "pa.ChunkedArray":
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return file.read_row_group(group, columns=[image_column(file.schema_arrow)]).column(0)


def _parquet_row(path: Path, stamp: int, member: str) -> bytes:
    row = int(member)
    for group, size in enumerate(_row_group_sizes(path, stamp)):
        if row < size:
            cell = _row_group(path, stamp, group)[row].as_py()
            return (cell["bytes"] if isinstance(cell, dict) else cell) or b""
        row -= size
    raise IndexError(member)
