"""Which images look alike: a map of them, and each image's nearest training images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from core.curation.search.index import EmbeddingIndex, Ids, open_index
from core.curation.search.indexing import update_index, usable_pictures
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, ImageRow, first_matches, images_query
from core.manifest.results import StoredResult
from core.manifest.tables.images import Image
from core.progress import say
from core.review.sampling import shuffled
from core.stats.estimate import Array
from core.workspace import Workspace

MAP_POINTS = 3_000  # t-SNE lays these out in seconds, and a browser draws them at once
MIN_IMAGES = 10
OUTGROWN = 2  # times the pictures of a layout; so all earlier layouts together cost less than the last one
_COMPONENTS = 64  # principal components that t-SNE is given
_CANDIDATES = 100  # nearest images of any split, among which the training ones are sought
_GUIDES = 3  # pictures of the layout that place another
_TEMPERATURE = 0.02  # a guide that is less similar by this much has a third of the weight


@dataclass(frozen=True)
class Indexed:
    images: int
    on_map: int


@dataclass(frozen=True)
class MapLayout:
    """Where t-SNE put a sample. Any other picture is placed beside the nearest ones of the sample."""

    pictures: list[int]
    places: list[list[float]]
    """The x and y of each of `pictures`."""


@dataclass(frozen=True)
class MapView:
    points: list[tuple[ImageRow, float, float]]
    """One file of each picture that is shown, with its place."""
    matching: int
    """The filter's pictures."""
    unindexed: int
    """Those of them that cannot be placed, because the index lacks them."""


def map_result(workspace: Workspace) -> StoredResult[MapLayout]:
    return StoredResult(workspace, MapLayout, "map", [])


def index_images(workspace: Workspace, *, compute: bool = True) -> Indexed:
    """Index every cached embedding and lay out the map afresh. `compute` embeds the map's sample first."""
    with workspace.lock():
        with reading(workspace) as connection:
            usable = usable_pictures(connection)
        if compute:
            update_index(workspace, _sample(usable))
        indexed = update_index(workspace, usable, compute=False).indexed
        with reading(workspace) as connection:
            index = open_index(workspace, connection)
        sample = _sample(usable[index.has(usable)]).tolist()
        if len(sample) < MIN_IMAGES:
            return Indexed(indexed, 0)
        stored = map_result(workspace).read()
        if not (stored and stored.value.pictures == sample):
            map_result(workspace).replace(
                lambda: MapLayout(sample, _lay_out(index.vectors(np.array(sample))))
            )
    return Indexed(indexed, len(sample))


def extend_map(workspace: Workspace) -> None:
    """Lay out a map only if there is none, or if it has been outgrown. `map_view` places other pictures."""
    with reading(workspace) as connection:
        usable, index = usable_pictures(connection), open_index(workspace, connection)
    stored = map_result(workspace).read()
    guides = int(index.has(np.array(stored.value.pictures, np.int64)).sum()) if stored else 0
    if OUTGROWN * guides < min(MAP_POINTS, int(index.has(usable).sum())):
        index_images(workspace, compute=False)


def map_view(workspace: Workspace, layout: MapLayout, wanted: ImageFilter) -> MapView:
    """The filter's pictures as they are now, or a random `MAP_POINTS` of them, with their places."""
    with reading(workspace) as connection:
        matching, index = usable_pictures(connection, wanted), open_index(workspace, connection)
        places = dict(zip(layout.pictures, layout.places, strict=True))
        guides = np.intersect1d(layout.pictures, index.pictures)
        placeable = np.union1d(layout.pictures, index.pictures if len(guides) else guides)
        shown = _sample(available := np.intersect1d(matching, placeable))
        if len(others := np.setdiff1d(shown, layout.pictures)):
            guide_places = np.array([places[guide] for guide in guides.tolist()])
            places |= zip(others.tolist(), _place(index, others, guides, guide_places).tolist(), strict=True)
        rows = first_matches(connection, wanted, shown.tolist())
        points = [(row, places[row.picture_id][0], places[row.picture_id][1]) for row in rows]
    return MapView(points, len(matching), len(matching) - len(available))


def nearest_in_training(
    workspace: Workspace, connection: Connection, pictures: Sequence[int], count: int
) -> dict[int, list[ImageRow]]:
    """For each picture, the training images most like it; none where it has not been indexed."""
    nearest: dict[int, list[ImageRow]] = {picture: [] for picture in pictures}
    index = open_index(workspace, connection)
    if not len(asked := np.array(pictures, np.int64)[index.has(np.array(pictures, np.int64))]):
        return nearest
    for picture, similarity in zip(asked.tolist(), index.similarities(index.vectors(asked)), strict=True):
        similarity[picture] = 0
        close = np.argpartition(-similarity, min(_CANDIDATES, len(similarity) - 1))[:_CANDIDATES]
        rows = connection.execute(
            images_query().where(Image.picture_id.in_(close[similarity[close] > 0].tolist()))
        )
        training = {row.picture_id: row for row in rows if row.split == "train"}
        nearest[picture] = [training[c] for c in sorted(training, key=lambda c: -similarity[c])[:count]]
    return nearest


def _sample(pictures: Ids) -> Ids:
    return np.sort(pictures[np.argsort(shuffled(pictures))[:MAP_POINTS]])


def _place(index: EmbeddingIndex, pictures: Ids, guides: Ids, places: Array) -> Array:
    """A weighted mean of the nearest guides' places, moved a little so that no point hides another."""
    similarity = index.vectors(pictures) @ index.vectors(guides).T
    count = min(_GUIDES, len(guides))
    nearest = np.argpartition(-similarity, count - 1, axis=1)[:, :count]
    weights = np.exp((np.take_along_axis(similarity, nearest, axis=1).astype(float) - 1) / _TEMPERATURE)
    mean = (weights[..., None] * places[nearest]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    offset = np.column_stack([np.cos(pictures), np.sin(pictures)]) * np.ptp(places, axis=0) / 200
    return np.asarray((mean + offset).round(2))


def _lay_out(vectors: Array) -> list[list[float]]:
    from sklearn.manifold import TSNE

    say(f"Laying out the map ({len(vectors):,})")
    centred = vectors - vectors.mean(axis=0)
    reduced = centred @ np.linalg.svd(centred, full_matrices=False)[2][:_COMPONENTS].T
    tsne = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, angle=0.7, random_state=0)
    return [[round(x, 2), round(y, 2)] for x, y in tsne.fit_transform(reduced).tolist()]
