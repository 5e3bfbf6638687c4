"""Which images look alike to the backbone: a map of a sample, and each image's nearest training images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, func, select

from core.manifest import inputs
from core.manifest.database import reading
from core.manifest.filters import ImageRow, images_query
from core.manifest.pictures import first_files
from core.manifest.results import StoredResult
from core.manifest.tables.images import OK, Image, Picture
from core.parallel import batched
from core.progress import say, track
from core.review.sampling import shuffled
from core.stats.estimate import Array
from core.workspace import Workspace, replacing

MAP_POINTS = 3_000  # t-SNE lays these out in seconds, and a browser draws them at once
DIMENSIONS = 64  # principal components kept of each embedding: 256 MB for a million images
MIN_IMAGES = 10
_CANDIDATES = 100  # nearest images of any split, among which the training ones are sought
_USABLE = select(Picture.id, Picture.key).where(Picture.id.in_(select(Image.picture_id).filter_by(status=OK)))


@dataclass(frozen=True)
class Indexed:
    images: int
    on_map: int


@dataclass(frozen=True)
class MapLayout:
    indexed: int
    pictures: list[int]
    places: list[list[float]]
    """The x and y of each of `pictures`."""


def map_result(workspace: Workspace) -> StoredResult[MapLayout]:
    return StoredResult(workspace, MapLayout, "map", [inputs.FILES])


def index_images(workspace: Workspace, *, compute: bool = True) -> Indexed:
    """Lay out the map and index every cached embedding. `compute` embeds the map's sample first."""
    from core.features.embeddings import cached_embeddings, embeddings
    from core.features.samples import Sample

    with workspace.lock():
        with reading(workspace) as connection:
            chosen = _USABLE.with_only_columns(Picture.id).order_by(shuffled(Picture.id)).limit(MAP_POINTS)
            ids = connection.scalars(chosen).all()
            sample = connection.execute(first_files().where(Image.picture_id.in_(ids))).all()
        if compute and sample:
            embeddings([Sample.from_row(row) for row in sample], workspace.cache_dir)
        cached = cached_embeddings([row.key for row in sample], workspace.cache_dir)
        vectors = {row.picture_id: cached[row.key] for row in sample if row.key in cached}
        if len(vectors) < MIN_IMAGES:
            return Indexed(0, 0)
        stored = map_result(workspace).read()
        if stored and stored.current and stored.value.pictures == list(vectors) and _path(workspace).exists():
            layout = stored.value
        else:
            layout = map_result(workspace).replace(lambda: _index_and_lay_out(workspace, vectors))
    return Indexed(layout.indexed, len(layout.pictures))


def _index_and_lay_out(workspace: Workspace, sample: dict[int, Array]) -> MapLayout:
    from core.features.embeddings import cached_embeddings

    vectors = np.stack(list(sample.values()))
    centre = vectors.mean(axis=0)
    axes = np.linalg.svd(vectors - centre, full_matrices=False)[2][:DIMENSIONS].T
    indexed = 0
    with replacing(_path(workspace)) as draft, reading(workspace) as connection:
        count, last = connection.execute(_USABLE.with_only_columns(func.count(), func.max(Picture.id))).one()
        table = np.lib.format.open_memmap(draft, "w+", np.float32, (last + 1, axes.shape[1]))
        for rows in batched(track(connection.execute(_USABLE), "Indexing images", count), 5_000):
            found = cached_embeddings([row.key for row in rows], workspace.cache_dir)
            if have := [row for row in rows if row.key in found]:
                reduced = (np.stack([found[row.key] for row in have]) - centre) @ axes
                table[[row.id for row in have]] = _unit(reduced)
                indexed += len(have)
        table.flush()
        del table
    return MapLayout(indexed, list(sample), _lay_out((vectors - centre) @ axes))


def map_points(
    workspace: Workspace, layout: MapLayout, model: str | None
) -> list[tuple[ImageRow, float, float]]:
    """One usable file for each picture of the map, with its place."""
    places = dict(zip(layout.pictures, layout.places, strict=True))
    first = first_files().where(Image.picture_id.in_(places)).subquery()
    with reading(workspace) as connection:
        rows = connection.execute(images_query(model).where(Image.id.in_(select(first.c.image_id))))
        return [(row, places[row.picture_id][0], places[row.picture_id][1]) for row in rows]


def nearest_in_training(
    workspace: Workspace, connection: Connection, pictures: Sequence[int], count: int
) -> dict[int, list[ImageRow]]:
    """For each picture, the training images most like it; none where it has not been indexed."""
    nearest: dict[int, list[ImageRow]] = {picture: [] for picture in pictures}
    if not _path(workspace).exists():
        return nearest
    table = np.load(_path(workspace), mmap_mode="r")
    asked = [picture for picture in pictures if picture < len(table) and table[picture].any()]
    for picture, similarity in zip(asked, table[asked] @ table.T, strict=True):
        similarity[picture] = 0
        close = np.argpartition(-similarity, min(_CANDIDATES, len(table) - 1))[:_CANDIDATES]
        rows = connection.execute(
            images_query().where(Image.picture_id.in_(close[similarity[close] > 0].tolist()))
        )
        training = {row.picture_id: row for row in rows if row.split == "train"}
        nearest[picture] = [training[c] for c in sorted(training, key=lambda c: -similarity[c])[:count]]
    return nearest


def _path(workspace: Workspace) -> Path:
    """A row of unit length for each picture id, zero where it has no embedding."""
    return workspace.cache_dir / "similarity.npy"


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))


def _lay_out(vectors: Array) -> list[list[float]]:
    from sklearn.manifold import TSNE

    say(f"Laying out the map ({len(vectors):,})")
    tsne = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, angle=0.7, random_state=0)
    return [[round(x, 2), round(y, 2)] for x, y in tsne.fit_transform(vectors).tolist()]
