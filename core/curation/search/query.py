"""The images that are nearest to a text or to an example, among those of a filter."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from core.curation.search.index import open_index
from core.curation.search.indexing import update_index, usable_pictures
from core.errors import BusyError, UnreadableImageError, UsageError
from core.features.embeddings import Vectors, embeddings
from core.features.samples import Sample
from core.imaging import edits, loader
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, first_matches
from core.manifest.pictures import content_bytes, files
from core.manifest.tables.images import Content, Image
from core.storage.locations import absolute
from core.workspace import Workspace

MOST_MATCHES = 10_000
QueryImage = str | Path | Pillow.Image | int
"""A file, a picture in memory, or the id of an image in the workspace."""


@dataclass(frozen=True)
class SearchMatch:
    path: str
    similarity: float
    """The cosine of the two embeddings. A good match has about 0.3 with a text, and 0.8 with an image."""
    image_id: int
    label: str | None


@dataclass(frozen=True)
class SearchResult:
    matches: list[SearchMatch]
    """The nearest first, with one file of each picture."""
    searched: int
    unindexed: int
    """Pictures of the filter that were not searched, because the index lacks them."""


def search(
    workspace: Workspace,
    text: str | None = None,
    *,
    like: QueryImage | None = None,
    wanted: ImageFilter | None = None,
    limit: int = 20,
    update: bool = True,
) -> SearchResult:
    """Give a text or an example. `update` indexes new images first, unless another step is at work."""
    if not 1 <= limit <= MOST_MATCHES:
        raise UsageError(f"A search gives 1 to {MOST_MATCHES:,} images, not {limit:,}.")
    wanted = wanted or ImageFilter()
    with reading(workspace) as connection:
        pictures, index = usable_pictures(connection, wanted), open_index(workspace, connection)
    query = _query(workspace, (text or "").strip(), like)
    if update and not index.has(pictures).all():
        with suppress(BusyError):
            update_index(workspace, pictures)
    with reading(workspace) as connection:
        index = open_index(workspace, connection)
        searched = pictures[index.has(pictures)]
        [similarity] = index.similarities(query[None])
        nearest = searched[np.argsort(-similarity[searched], kind="stable")[:limit]].tolist()
        rows = {row.picture_id: row for row in first_matches(connection, wanted, nearest)}
    matches = [
        SearchMatch(row.path, min(1.0, round(float(similarity[picture]), 4)), row.image_id, row.label)
        for picture in nearest
        if (row := rows.get(picture))
    ]
    return SearchResult(matches, len(searched), len(pictures) - len(searched))


def _query(workspace: Workspace, text: str, like: QueryImage | None) -> Vectors:
    if bool(text) == (like is not None):
        raise UsageError("Search by a text or by an example image: give one of the two.")
    if like is None:
        from core.features.text import text_embedding

        return text_embedding(text)
    try:
        if isinstance(like, Pillow.Image):
            return _embedding(loader.decode(edits.encode(like, "TIFF")))
        if isinstance(like, str | Path):
            return _embedding(loader.load(absolute(like)))
        return _of_image(workspace, int(like))
    except UnreadableImageError as error:
        raise UsageError(f"Cannot search by the image {like}: {error}.") from None


def _of_image(workspace: Workspace, image_id: int) -> Vectors:
    with reading(workspace) as connection:
        row = connection.execute(files(Image.picture_id, Content.sha256).where(Image.id == image_id)).first()
        index = open_index(workspace, connection)
    if row is None:
        raise UsageError(f"No readable image has the id {image_id}.")
    if index.has(picture := np.array([row.picture_id])).all():
        return np.asarray(index.vectors(picture)[0])
    return _embedding(loader.decode(content_bytes(workspace, row.sha256)))


def _embedding(picture: loader.DecodedImage) -> Vectors:
    return np.asarray(embeddings([Sample.of(picture)], None, None)[0])
