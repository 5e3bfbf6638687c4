"""The feature cache: one SQLite file, keyed by `Sample.key` and by everything that shaped the vector."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core.errors import FauxlensError

Vector = NDArray[np.float16]
FILE_NAME = "features.db"
# The `jpeg` column: the quality of the pass that a lossless file was given, or one of these.
# A lossy file gets no pass, so its features outlive a change in the training set's typical quality.
LOSSY, NO_PASS = 0, -1

# The `sha256` column holds the picture's key.
_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS features (
    sha256 TEXT, extractor TEXT, jpeg INTEGER, vector BLOB NOT NULL, PRIMARY KEY (sha256, extractor, jpeg)
)"""


def read(
    cache_dir: Path, extractor: str, keys: Iterable[str], jpeg: int | None
) -> Iterator[tuple[str, Vector]]:
    """The vectors that are there. With `jpeg` None, any pass will do."""
    query = """SELECT vector FROM features
               WHERE sha256 = ? AND extractor = ? AND jpeg IN (?, coalesce(?, jpeg)) ORDER BY rowid"""
    with _opened(cache_dir) as cache:
        for key in keys:
            if row := cache.execute(query, (key, extractor, LOSSY, jpeg)).fetchone():
                yield key, np.frombuffer(row[0], np.float16)


def write(cache_dir: Path, extractor: str, rows: Collection[tuple[str, int, Vector]]) -> None:
    """Keep (key, jpeg, vector) rows."""
    values = [(key, extractor, jpeg, vector.tobytes()) for key, jpeg, vector in rows]
    with _opened(cache_dir) as cache:
        cache.executemany("INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?)", values)


def erase(cache_dir: Path, keys: Iterable[str]) -> None:
    """Overwrite and remove every vector of these pictures."""
    with _opened(cache_dir) as cache:
        cache.executemany("DELETE FROM features WHERE sha256 = ?", ((key,) for key in keys))


def trim(cache_dir: Path, max_bytes: int) -> None:
    """Drop the oldest vectors until the file is about this size."""
    # Beside its vector, a row takes its key twice over and the slack at the end of its pages.
    surplus = """SELECT id FROM (
        SELECT rowid AS id, sum(length(vector) * 1.4 + 256) OVER (ORDER BY rowid DESC) AS bytes FROM features
    ) WHERE bytes > ?"""
    with _opened(cache_dir) as cache:
        if (cache_dir / FILE_NAME).stat().st_size > max_bytes:
            cache.execute(f"DELETE FROM features WHERE rowid IN ({surplus})", (max_bytes,))
            cache.executescript("VACUUM")


@contextmanager
def _opened(cache_dir: Path) -> Iterator[sqlite3.Connection]:
    path = cache_dir / FILE_NAME
    cache_dir.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as cache, cache:
            cache.executescript(_SCHEMA)
            yield cache
    except sqlite3.DatabaseError as error:
        raise FauxlensError(
            f"Cannot use the feature cache {path}: {error}. It is safe to delete; it will be computed again."
        ) from error
