"""Bringing the index of embeddings up to date. Only pictures that it lacks are read."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from sqlalchemy import Connection, func, select

from core.curation.search import index
from core.curation.search.index import Ids, open_index
from core.errors import UsageError
from core.features.embeddings import WIDTH, Vectors, cached_embeddings, embeddings
from core.features.samples import CAMERA_QUALITY, Sample
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.manifest.pictures import files, first_files
from core.manifest.tables.images import OK, Content, Image
from core.manifest.tables.models import ModelRow
from core.parallel import batched
from core.progress import muted, progress
from core.wording import counted
from core.workspace import Workspace

CHUNK = 256


@dataclass(frozen=True)
class IndexUpdate:
    indexed: int
    """Of the pictures that were asked for, those that the index has now."""
    added: int
    missing: int

    @property
    def sentence(self) -> str:
        unread = f" {counted(self.missing, 'image')} could not be read." if self.missing else ""
        return f"The search index has {counted(self.indexed, 'image')}, {self.added:,} of them new.{unread}"


def usable_pictures(connection: Connection, wanted: ImageFilter | None = None) -> Ids:
    """The pictures of the usable files that match, in ascending order."""
    listed = func.group_concat(Image.picture_id)  # one text is read ten times as fast as a row for each
    query = (wanted or ImageFilter()).checked(connection).select(listed).where(Image.status == OK)
    return np.flatnonzero(np.bincount(np.fromstring(connection.scalar(query) or "", np.int64, sep=",")))


def update_index(workspace: Workspace, pictures: Ids | None = None, *, compute: bool = True) -> IndexUpdate:
    """Index these pictures, or all usable ones. Without `compute`, only cached features are used."""
    with workspace.lock():
        with reading(workspace) as connection:
            pictures = usable_pictures(connection) if pictures is None else pictures
            known = open_index(workspace, connection)
            new = pictures[~known.has(pictures)].tolist()
            quality = _jpeg_pass(connection) if new and compute else None
        if not len(known.pictures):
            index.discard(workspace)
        added = 0
        with progress("Indexing images for search", len(new)) as advance, muted():
            for chunk in batched(new, CHUNK):
                added += _add(workspace, chunk, compute, quality)
                advance(len(chunk))
    return IndexUpdate(len(pictures) - len(new) + added, added, len(new) - added)


def image_embeddings(workspace: Workspace, image_ids: Sequence[int]) -> Vectors:
    """A unit row for each image, NaN where its file cannot be read. What the index lacks is added first."""
    pictures: dict[int, int | None] = {}
    with reading(workspace) as connection:
        for ids in batched(map(int, image_ids), 10_000):
            rows = connection.execute(select(Image.id, Image.picture_id).where(Image.id.in_(ids)))
            pictures.update(rows.all())
        known = open_index(workspace, connection)
    if unknown := [image for image in image_ids if image not in pictures]:
        raise UsageError(f"No image has the id {unknown[0]}.")
    asked = np.array([pictures[image] or 0 for image in image_ids], np.int64)
    if not known.has(asked[asked > 0]).all():
        update_index(workspace, np.unique(asked))
        with reading(workspace) as connection:
            known = open_index(workspace, connection)
    vectors, found = np.full((len(asked), WIDTH), np.nan, np.float32), known.has(asked)
    vectors[found] = known.vectors(asked[found])
    return vectors


def _add(workspace: Workspace, pictures: Sequence[int], compute: bool, quality: int | None) -> int:
    with reading(workspace) as connection:
        rows = connection.execute(first_files().where(Image.picture_id.in_(pictures))).all()
    found = cached_embeddings([row.key for row in rows], workspace.cache_dir)
    if compute and (unread := [row for row in rows if row.key not in found]):
        vectors = embeddings([Sample.from_row(row) for row in unread], quality, workspace.cache_dir)
        found |= {row.key: v for row, v in zip(unread, vectors, strict=True) if not np.isnan(v[0])}
    if rows := [row for row in rows if row.key in found]:
        keys = [row.key for row in rows]
        index.add(workspace, [row.picture_id for row in rows], keys, np.stack([found[key] for key in keys]))
    return len(rows)


def _jpeg_pass(connection: Connection) -> int:
    """The pass that a detector is likely to give lossless files, so that it finds their features cached."""
    champion = select(ModelRow.card["detector", "jpeg_quality"].as_integer()).where(ModelRow.is_champion)
    labelled = files(Content.jpeg_quality).where(Image.label.is_not(None), Content.jpeg_quality > 0)
    quality: int = connection.scalar(champion) or median_low(
        connection.scalars(labelled.where(Image.status == OK)).all() or [CAMERA_QUALITY]
    )
    return quality
