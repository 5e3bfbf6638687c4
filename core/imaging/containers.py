"""The bytes behind a path, which may lead into a zip archive or to a row of a Parquet file.

A member is addressed as if its container were a folder: `set.zip/real/1.jpg`, `shard.parquet/17`.
"""

import hashlib
import os
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from core.errors import UnreadableImageError
from core.parallel import leave_to_coordinator

if TYPE_CHECKING:
    import pyarrow as pa

MAX_FILE_BYTES = 1 << 30  # a 200-megapixel uncompressed RGBA TIFF is 0.8 GB
CHANGED = "changed since it was added"
TOO_BIG = "over the limit of 1 GB a file"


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
        read = _parquet_row if container.suffix.lower() == ".parquet" else _zip_member
        return read(container, container.stat().st_mtime_ns, member)
    except LookupError:
        raise UnreadableImageError("missing") from None
    except OSError as error:
        leave_to_coordinator()
        raise UnreadableImageError(f"cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UnreadableImageError(f"damaged in its archive: {error}") from None


def read_unchanged(path: str, sha256: str) -> bytes:
    """The content, so long as it is still the one that the manifest knows by this SHA-256."""
    data = read_bytes(path)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnreadableImageError(CHANGED)
    return data


def member_name(info: zipfile.ZipInfo) -> str:
    """A zip member's name with plain forward slashes, whichever system wrote it."""
    return "/".join(part for part in info.filename.replace("\\", "/").split("/") if part not in ("", "."))


def image_column(schema: "pa.Schema") -> str | None:
    """The Parquet column that embeds images: binary, or a struct with `bytes` as Hugging Face writes it."""
    import pyarrow as pa

    for field in schema:
        struct = pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0
        if struct or field.type in (pa.binary(), pa.large_binary()):
            return str(field.name)
    return None


@lru_cache(maxsize=8)
def _open_zip(path: Path, _mtime: int) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    archive = zipfile.ZipFile(path)
    return archive, {member_name(info): info for info in archive.infolist()}


def _zip_member(path: Path, mtime: int, member: str) -> bytes:
    archive, members = _open_zip(path, mtime)
    return read_member(archive, members[member])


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
def _row_group_sizes(path: Path, _mtime: int) -> list[int]:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


@lru_cache(maxsize=2)
def _row_group(path: Path, _mtime: int, group: int) -> "pa.ChunkedArray":
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return file.read_row_group(group, columns=[image_column(file.schema_arrow)]).column(0)


def _parquet_row(path: Path, mtime: int, member: str) -> bytes:
    row = int(member)
    for group, size in enumerate(_row_group_sizes(path, mtime)):
        if row < size:
            cell = _row_group(path, mtime, group)[row].as_py()
            return (cell["bytes"] if isinstance(cell, dict) else cell) or b""
        row -= size
    raise IndexError(member)
