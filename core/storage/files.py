"""What every reader of images and tables needs, alike for a local file and an object in a bucket."""

import hashlib
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from core.storage import read_ahead, s3
from core.storage.entries import Entry, require_small
from core.storage.locations import is_url


def read(location: str) -> bytes:
    """A whole file. One that is not there raises `OSError`, and a server that is away `UnreachableError`."""
    if is_url(location):
        return read_ahead.read(location)
    with open(location, "rb") as file:
        require_small(os.fstat(file.fileno()).st_size)
        return file.read()


def find(location: str) -> Entry | None:
    """The file at a location; None for a folder, or for nothing."""
    if is_url(location):
        return s3.find(location)
    with suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISREG((status := os.stat(location)).st_mode):
            return Entry(location, status.st_size, file_stamp(status))
    return None


def open_file(file: Entry) -> BinaryIO:
    """For reading parts of a large file. Of an object, only those parts are downloaded."""
    return s3.open_object(file) if is_url(file.location) else open(file.location, "rb")


def names_in(folder: str) -> list[str]:
    """The names in a folder; none if it is not there or may not be listed. A bucket gives only prefixes."""
    if is_url(folder):
        return s3.prefixes(folder)
    with suppress(OSError):
        return os.listdir(folder)
    return []


def file_stamp(status: os.stat_result) -> int:
    """A number that changes with the file, even if it is replaced with its modification time kept."""
    # On Windows `ctime` is the time of creation, and a replacement inherits it. The file's id is new.
    replaced = status.st_ino if sys.platform == "win32" else status.st_ctime_ns
    return (status.st_mtime_ns * 31 + replaced) % (1 << 62)


def file_sha256(path: Path) -> str:
    """Of a local file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
