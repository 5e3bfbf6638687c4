"""Which images look alike to the backbone: a map of a sample, and each image's nearest training images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, func, select

from core.manifest.audits import digest, load_audit, save_audit
from core.manifest.database import reading
from core.manifest.filters import ImageRow, images_query
from core.manifest.pictures import first_files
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


@dataclass(frozen=True)
class Indexed:
    images: int
    on_map: int

    @property
    def sentence(self) -> str:
        if not self.images:
            return f"Nothing was indexed: a map needs at least {MIN_IMAGES} images with embeddings."
        return f"{self.images:,} images are indexed by their looks, and {self.on_map:,} are on the map."


def index_images(workspace: Workspace, *, compute: bool = True) -> Indexed:
    """Lay out the map and index every cached embedding. `compute` embeds the map's sample first."""
    from core.features.embeddings import cached_embeddings, embeddings
    from core.features.samples import Sample

    usable = select(Picture.id, Picture.key).where(
        Picture.id.in_(select(Image.picture_id).filter_by(status=OK))
    )
    with workspace.lock():
        with reading(workspace) as connection:
            sample = dict(connection.execute(usable.order_by(shuffled(Picture.id)).limit(MAP_POINTS)).all())
            sources = (
                connection.execute(first_files().where(Image.picture_id.in_(sample))).all() if compute else []
            )
            totals = usable.with_only_columns(
                func.count(), func.max(Picture.id), func.total(shuffled(Picture.id))
            )
            count, last, checksum = connection.execute(totals).one()
        if sources:
            embeddings([Sample.from_row(row) for row in sources], workspace.cache_dir)
        cached = cached_embeddings(list(sample.values()), workspace.cache_dir)
        mapped = [picture for picture, key in sample.items() if key in cached]
        if len(mapped) < MIN_IMAGES:
            return Indexed(0, 0)
        inputs = digest(count, checksum, sorted(cached))
        if not ((stored := load_audit(workspace, "map", inputs=inputs)) and _path(workspace).exists()):
            vectors = np.stack([cached[sample[picture]] for picture in mapped])
            centre = vectors.mean(axis=0)
            axes = np.linalg.svd(vectors - centre, full_matrices=False)[2][:DIMENSIONS].T
            indexed = 0
            with replacing(_path(workspace)) as draft, reading(workspace) as connection:
                table = np.lib.format.open_memmap(draft, "w+", np.float32, (last + 1, axes.shape[1]))
                for rows in batched(track(connection.execute(usable), "Indexing images", count), 5_000):
                    found = cached_embeddings([row.key for row in rows], workspace.cache_dir)
                    if have := [row for row in rows if row.key in found]:
                        reduced = (np.stack([found[row.key] for row in have]) - centre) @ axes
                        table[[row.id for row in have]] = _unit(reduced)
                        indexed += len(have)
                table.flush()
                del table
            stored = {"indexed": indexed, "contents": mapped, "places": _lay_out((vectors - centre) @ axes)}
            save_audit(workspace, "map", None, inputs, stored)
    return Indexed(stored["indexed"], len(stored["contents"]))


def map_points(workspace: Workspace, model: str | None) -> list[tuple[ImageRow, float, float]]:
    """Each usable file of the map's sample, with its place."""
    stored = load_audit(workspace, "map") or {"contents": [], "places": []}
    places = dict(zip(stored["contents"], stored["places"], strict=True))
    with reading(workspace) as connection:
        rows = connection.execute(images_query(model).where(Image.picture_id.in_(places), Image.status == OK))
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
    for picture, likeness in zip(asked, table[asked] @ table.T, strict=True):
        likeness[picture] = 0
        close = np.argpartition(-likeness, min(_CANDIDATES, len(table) - 1))[:_CANDIDATES]
        rows = connection.execute(
            images_query().where(Image.picture_id.in_(close[likeness[close] > 0].tolist()))
        )
        training = {row.picture_id: row for row in rows if row.split == "train"}
        nearest[picture] = [training[c] for c in sorted(training, key=lambda c: -likeness[c])[:count]]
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
