"""The bytes behind a path, which may lead into a zip or tar archive or to a row of a Parquet file.

A member is addressed as if its container were a folder: `set.zip/real/1.jpg`, `shard.parquet/17`.
"""

import hashlib
import tarfile
import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from core.errors import UnreachableError, UnreadableImageError
from core.imaging import tars
from core.parallel import leave_to_coordinator
from core.storage import files
from core.storage.entries import Entry, require_small
from core.storage.locations import is_url, parents

if TYPE_CHECKING:
    import pyarrow as pa

CHANGED = "changed since it was added"
_UTF8_FLAG, _UNICODE_NAME = 0x800, b"up"  # a zip entry's flag, and Info-ZIP's extra field


def read_bytes(path: str) -> bytes:
    """The content of a file or of a container's member. `UnreachableError` says nothing about the file."""
    try:
        with suppress(NotADirectoryError, FileNotFoundError):
            return files.read(path)
        if (container := _container(path)) is None:
            leave_to_coordinator()
            raise UnreadableImageError("missing")
        read = {"parquet": _parquet_row, "tar": _tar_member}.get(_suffix(container.location), _zip_member)
        return read(container, Path(path[len(container.location) + 1 :]).as_posix())
    except LookupError:
        raise UnreadableImageError("missing") from None
    except UnreachableError:
        leave_to_coordinator()
        raise
    except OSError as error:
        leave_to_coordinator()
        raise UnreadableImageError(f"cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UnreadableImageError(f"damaged in its archive: {error}") from None


def read_unchanged(path: str, sha256: str | None) -> bytes:
    """The content, so long as it is still the one that the manifest knows by this SHA-256, if any."""
    data = read_bytes(path)
    if sha256 and hashlib.sha256(data).hexdigest() != sha256:
        raise UnreadableImageError(CHANGED)
    return data


def _container(path: str) -> Entry | None:
    """The file that a path leads into. In a bucket, a name can be both an object and a folder."""
    above = (each for each in parents(path) if not is_url(each) or _suffix(each) in ("zip", "parquet"))
    return next(filter(None, map(files.find, above)), None)


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower()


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
def _open_zip(file: Entry) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    archive = zipfile.ZipFile(files.open_file(file) if is_url(file.location) else file.location)
    # Until its next scan, a manifest of format 0001 knows members by the names that `zipfile` gives.
    names = {tars.plain_name(info.filename): info for info in archive.infolist()}
    return archive, names | {member_name(info): info for info in archive.infolist()}


def _zip_member(file: Entry, member: str) -> bytes:
    archive, members = _open_zip(file)
    return read_member(archive, members[member])


def _tar_member(file: Entry, member: str) -> bytes:
    found = tars.members(path := Path(file.location), file.stamp)[member]
    require_small(found.size)
    return tars.read(path, found)


def read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """A zip member's bytes, never more of them than its entry declares."""
    require_small(info.file_size)
    # Only these two are inflated a bounded amount at a time, so a false size cannot fill the memory.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableImageError("compressed by a method other than deflate; unpack the archive first")
    with archive.open(info) as stream:
        return stream.read(info.file_size)


@lru_cache(maxsize=8)
def _row_group_sizes(file: Entry) -> list[int]:
    import pyarrow.parquet as pq

    with files.open_file(file) as stream:
        metadata = pq.read_metadata(stream)
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


@lru_cache(maxsize=2)
def _row_group(file: Entry, group: int) -> "pa.ChunkedArray":
    import pyarrow.parquet as pq

    with files.open_file(file) as stream, pq.ParquetFile(stream) as parquet:
        return parquet.read_row_group(group, columns=[image_column(parquet.schema_arrow)]).column(0)


def _parquet_row(file: Entry, member: str) -> bytes:
    row = int(member)
    for group, size in enumerate(_row_group_sizes(file)):
        if row < size:
            cell = _row_group(file, group)[row].as_py()
            return (cell["bytes"] if isinstance(cell, dict) else cell) or b""
        row -= size
    raise IndexError(member)
