"""The index of embeddings: one file in the cache, with a record for each picture id.

A record is written in place, so adding pictures costs nothing for those that are there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from core.features.embeddings import WIDTH, Vectors
from core.features.presets import AUTO
from core.manifest.tables.images import Picture
from core.workspace import Workspace

Ids = NDArray[np.int64]
# `key` is the start of the picture's key. `vector` times `scale` has unit length; the scale of a gap is 0.
RECORD = np.dtype([("key", "S12"), ("scale", "<f4"), ("vector", "i1", WIDTH)])
BLOCK = 256  # records that are turned into floats at a time, which stay in the processor's cache
_CHECKED = 32  # records whose keys show that the file belongs to this manifest


@dataclass(frozen=True)
class EmbeddingIndex:
    records: NDArray[np.void]
    pictures: Ids
    """Those that have an embedding, in ascending order."""

    def has(self, pictures: Ids) -> NDArray[np.bool_]:
        return np.isin(pictures, self.pictures)

    def vectors(self, pictures: Ids) -> Vectors:
        """The embeddings of pictures that the index has."""
        records: Any = self.records[pictures]
        return np.asarray(records["vector"] * records["scale"][:, None])

    def similarities(self, queries: Vectors) -> Vectors:
        """Each query's cosine with every picture, shaped [query, picture id]. It is 0 for a gap."""
        found = np.empty((len(self.records), len(queries)), np.float32)
        vectors = self.records["vector"]
        for block in blocks(len(found), BLOCK):
            np.matmul(vectors[block].astype(np.float32), queries.T, out=found[block])
        return np.asarray(found.T * self.records["scale"])


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def index_path(workspace: Workspace) -> Path:
    return workspace.cache_dir / f"embeddings-{AUTO.key}.bin"


def open_index(workspace: Workspace, connection: Connection) -> EmbeddingIndex:
    """The index as it is now. One that another manifest left, such as before a restore, counts as empty."""
    records = _records(workspace)
    pictures = np.flatnonzero(records["scale"])
    checked = pictures[:: -(len(pictures) // _CHECKED + 1)].tolist()
    keys = dict(connection.execute(select(Picture.id, Picture.key).where(Picture.id.in_(checked))).all())
    belongs = all(keys.get(picture, "").encode().startswith(records["key"][picture]) for picture in checked)
    return EmbeddingIndex(records, pictures) if belongs else EmbeddingIndex(records[:0], pictures[:0])


def add(workspace: Workspace, pictures: Sequence[int], keys: Sequence[str], vectors: Vectors) -> None:
    """Store embeddings, with the workspace's lock held. Eight bits change a cosine by about 0.001."""
    records = np.zeros(len(pictures), RECORD)
    steps = np.rint(vectors * 127 / np.abs(vectors).max(axis=1, keepdims=True))
    records["key"], records["scale"], records["vector"] = keys, 1 / np.linalg.norm(steps, axis=1), steps
    _write(workspace, pictures, records)


def erase(workspace: Workspace, keys: Sequence[str]) -> None:
    """Overwrite the records of the pictures with these keys, and keep the others."""
    if pictures := np.flatnonzero(
        np.isin(_records(workspace)["key"], np.array(keys, RECORD["key"]))
    ).tolist():
        _write(workspace, pictures, np.zeros(len(pictures), RECORD))


def discard(workspace: Workspace) -> None:
    """Delete every index in the cache, whichever release wrote it."""
    for path in (*workspace.cache_dir.glob("embeddings-*.bin"), workspace.cache_dir / "similarity.npy"):
        path.unlink(missing_ok=True)


def _records(workspace: Workspace) -> NDArray[np.void]:
    path = index_path(workspace)
    count = path.stat().st_size // RECORD.itemsize if path.exists() else 0
    return np.asarray(np.memmap(path, RECORD, "r", shape=count)) if count else np.zeros(0, RECORD)


def _write(workspace: Workspace, pictures: Sequence[int], records: NDArray[np.void]) -> None:
    workspace.cache_dir.mkdir(parents=True, exist_ok=True)
    index_path(workspace).touch()
    with index_path(workspace).open("r+b") as file:
        for picture, record in zip(pictures, records, strict=True):
            file.seek(picture * RECORD.itemsize)
            file.write(record.tobytes())
