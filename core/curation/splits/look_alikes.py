"""Look-alikes: pictures that are no copies but would leak across splits, such as one prompt's outputs.

Two pictures are look-alikes when their embeddings are close, and much closer than either is to the rest of
its neighbours. Faces and one shop's products are all close to each other, so few pairs of them stand out.
docs/figures.md has the measurements behind the constants.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import delete, insert, select

from core.curation.search.index import EmbeddingIndex, Ids, blocks, open_index
from core.curation.search.indexing import update_index, usable_pictures
from core.curation.splits.assign import Split, split
from core.errors import FauxlensError, UnreachableError
from core.features.embeddings import Vectors
from core.manifest.database import reading, writing
from core.manifest.filters import ImageFilter
from core.manifest.tables.curation import LookAlike, LookAlikeSearch
from core.manifest.tables.images import LABELS, Picture
from core.progress import progress, say
from core.wording import counted
from core.workspace import Workspace

MIN_SIMILARITY = 0.85
NEIGHBOURS, FEWEST_NEIGHBOURS = 16, 4
MAX_RATIO = 0.6  # of a pair's cosine distance to each picture's distance from its 16th nearest neighbour
MIN_SIDE = 128  # pixels; CLIP finds smaller pictures alike for their blur
_QUERIES, _CANDIDATES = 2048, 4096


@dataclass(frozen=True)
class LookAlikeSettings:
    """The `[look_alikes]` section of `fauxlens.toml`."""

    enabled: bool = True


@dataclass(frozen=True)
class LookAlikesFound:
    searched: int
    pairs: int
    problem: str = ""
    """Why the new pictures could not be embedded."""

    @property
    def sentences(self) -> list[str]:
        found = (
            f"Searched {counted(self.searched, 'new image')} for look-alikes, which share a split, "
            f"and found {counted(self.pairs, 'pair')}."
        )
        skipped = f"New images were not searched for look-alikes; the next split tries again. {self.problem}"
        return [found] * bool(self.searched) + [skipped] * bool(self.problem)


def find_look_alikes(workspace: Workspace) -> LookAlikesFound:
    """Link newly labelled pictures to their look-alikes. Without the backbone, it says so and links none.

    Unlabelled pictures are in no split, and must not join the groups of those that are.
    """
    with workspace.lock():
        if not workspace.settings("look_alikes", LookAlikeSettings).enabled:
            with writing(workspace) as connection:
                connection.execute(delete(LookAlike))
                connection.execute(delete(LookAlikeSearch))
            return LookAlikesFound(0, 0)
        with reading(workspace) as connection:
            done = np.fromiter(connection.scalars(select(LookAlikeSearch.picture_id)), np.int64)
            blank = np.fromiter(connection.scalars(select(Picture.id).where(Picture.blank)), np.int64)
            large = usable_pictures(connection, ImageFilter(label=LABELS, min_side=MIN_SIDE))
        if not len(new := np.setdiff1d(large, np.concatenate([done, blank]))):
            return LookAlikesFound(0, 0)
        try:
            update_index(workspace, large)
        except UnreachableError:
            raise  # the storage may be back soon, and a split that is given now is permanent
        except FauxlensError as error:
            return LookAlikesFound(0, 0, str(error))
        with reading(workspace) as connection:
            index = open_index(workspace, connection)
        new, among = new[index.has(new)], np.intersect1d(np.union1d(done, new), index.pictures)
        links = sorted(set(look_alike_pairs(index, new, among)), key=lambda link: (-link[2], link))
        with writing(workspace) as connection:
            if links:
                rows = [
                    dict(zip(("first_id", "second_id", "similarity"), link, strict=True)) for link in links
                ]
                connection.execute(insert(LookAlike).prefix_with("OR IGNORE"), rows)
            if len(new):
                connection.execute(insert(LookAlikeSearch), [{"picture_id": each} for each in new.tolist()])
    return LookAlikesFound(len(new), len({link[:2] for link in links}))


def split_with_look_alikes(workspace: Workspace, hold_out: Iterable[str] = ()) -> Split:
    """The whole `split` step. A split is permanent, so look-alikes are linked before any is given."""
    for sentence in find_look_alikes(workspace).sentences:
        say(sentence)
    return split(workspace, hold_out)


def look_alike_pairs(index: EmbeddingIndex, new: Ids, among: Ids) -> Iterator[tuple[int, int, float]]:
    """The smaller id, the larger id and the similarity of each pair with a picture of `new`."""
    # In a small set, the 16th neighbour is a different subject, and every subject would stand out.
    count = min(NEIGHBOURS, max(FEWEST_NEIGHBOURS, len(among) // 10), len(among) - 1)
    if count < 1 or not len(new):
        return
    reach = np.zeros(len(index.records), np.float32)  # the distance within which a picture has look-alikes
    neighbours, distances = _nearest(index, new, among, count, "Searching for look-alikes")
    reach[new] = _reach(distances)
    rows, columns = np.nonzero(distances <= reach[new, None])
    first, second, distance = new[rows], neighbours[rows, columns], distances[rows, columns]
    old = np.setdiff1d(second, new)
    reach[old] = _reach(_nearest(index, old, among, count, "")[1])
    for pair in np.flatnonzero(distance <= reach[second]):
        low, high = sorted((int(first[pair]), int(second[pair])))
        yield low, high, round(1 - float(distance[pair]), 3)


def _reach(distances: Vectors) -> Vectors:
    return np.asarray(np.minimum(MAX_RATIO * distances.max(axis=1), 1 - MIN_SIMILARITY))


def _nearest(index: EmbeddingIndex, asked: Ids, among: Ids, count: int, title: str) -> tuple[Ids, Vectors]:
    """For each asked picture, the `count` nearest others and their cosine distances, in no order."""
    neighbours = np.zeros((len(asked), count), np.int64)
    distances = np.full((len(asked), count), np.inf, np.float32)
    with progress(title if len(asked) > _QUERIES else "", len(asked)) as advance:
        for rows in blocks(len(asked), _QUERIES):
            queries = index.vectors(asked[rows])
            for columns in blocks(len(among), _CANDIDATES):
                found = 1 - queries @ index.vectors(among[columns]).T
                found[asked[rows, None] == among[columns]] = np.inf
                found = np.hstack([distances[rows], found])
                best = np.argpartition(found, count - 1, axis=1)[:, :count]
                earlier = np.take_along_axis(neighbours[rows], np.minimum(best, count - 1), axis=1)
                neighbours[rows] = np.where(
                    best < count, earlier, among[columns][np.maximum(best - count, 0)]
                )
                distances[rows] = np.take_along_axis(found, best, axis=1)
            advance(len(queries))
    return neighbours, distances
