"""The `dedupe` step: propose pairs cheaply, confirm each on its pixels, and keep the edges.

Pictures whose files have gone take part through their stored thumbnails, so that a later copy joins them.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import case, exists, func, select, update
from sqlalchemy.dialects.sqlite import insert

from core.curation.duplicates.clusters import Duplicates, duplicates, recluster
from core.curation.duplicates.hash_search import RADIUS, Positions, close_pairs
from core.curation.duplicates.poses import Guess, Pose
from core.curation.duplicates.screening import screen
from core.curation.duplicates.thumbnails import describe, thumbnails
from core.manifest.database import reading, writing
from core.manifest.tables.curation import Compared
from core.manifest.tables.images import OK, Image, Picture
from core.parallel import batched
from core.progress import progress
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.curation.duplicates.components import Components

Ids = NDArray[np.int64]

BY_HASH, FOR_EDITS = 1, 2
CHUNK = 500
_HAS_FILE = exists().where(Image.picture_id == Picture.id, Image.status == OK)
# A search on the thumbnail alone is stored below zero, and counts only until a file comes back.
_DEPTH = func.coalesce(case((Compared.depth > 0, Compared.depth), (~_HAS_FILE, -Compared.depth)), 0)


class Searchable(NamedTuple):
    """Every picture that can be compared, in order of id."""

    ids: Ids
    hashes: NDArray[np.uint64]
    depths: NDArray[np.int8]
    has_file: NDArray[np.bool_]


def dedupe(workspace: Workspace, *, hashes_only: bool = False) -> Duplicates:
    """Cluster identical files and copies of one picture. Only pairs with a new picture are compared."""
    with workspace.lock():
        pictures = _searchable(workspace)
        set_aside: set[int] = set()
        if (new := pictures.depths < BY_HASH).any():
            set_aside |= _search_hashes(workspace, pictures, new)
            _mark(workspace, BY_HASH, set_aside)
        if not hashes_only and (new := pictures.depths < FOR_EDITS).any():
            set_aside |= _search_edits(workspace, pictures, set_aside)
            _mark(workspace, FOR_EDITS, set_aside)
        with writing(workspace) as connection:
            recluster(connection)
    return replace(duplicates(workspace), compared=int((new & pictures.has_file).sum()))


def unsearched(workspace: Workspace) -> int:
    """How many usable pictures have not been searched for edited copies."""
    searched = select(Compared.picture_id).where(Compared.depth == FOR_EDITS)
    waiting = select(func.count()).where(Picture.id.not_in(searched), _HAS_FILE, ~Picture.blank)
    with reading(workspace) as connection:
        return connection.scalar(waiting) or 0


def _searchable(workspace: Workspace) -> Searchable:
    query = select(Picture.id, Picture.phash, _DEPTH, _HAS_FILE).outerjoin(Compared)
    with reading(workspace) as connection:
        rows = connection.execute(query.where(~Picture.blank).order_by(Picture.id))
        table = np.fromiter(((id, int(phash, 16), *rest) for id, phash, *rest in rows), "i8,u8,i1,?")
    return Searchable(*(table[f"f{column}"].copy() for column in range(4)))


def _mark(workspace: Workspace, depth: int, set_aside: Collection[int]) -> None:
    """Record the search. A picture without a file was in it as a thumbnail, whether new or not."""
    reached = func.max(_DEPTH, depth)
    signed = case((_HAS_FILE, reached), else_=-reached)
    changed = select(Picture.id, signed).outerjoin(Compared).where(Compared.depth.is_distinct_from(signed))
    marks = insert(Compared).from_select(["picture_id", "depth"], changed)
    with writing(workspace) as connection:
        connection.execute(marks.on_conflict_do_update(set_={"depth": marks.excluded.depth}))
        for ids in batched(set_aside, CHUNK):
            connection.execute(update(Compared).where(Compared.picture_id.in_(ids)).values(depth=-depth))


def _search_hashes(workspace: Workspace, pictures: Searchable, new: NDArray[np.bool_]) -> set[int]:
    """Link pictures whose hashes are close, and return those that were set aside."""
    pairs, crowded = close_pairs(pictures.hashes, new)
    if crowded.any():
        nearest = _nearest_in_crowd(workspace, pictures, new, np.flatnonzero(crowded))
        pairs = np.concatenate([nearest, pairs])
        pairs = pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]
    if not len(pairs):
        return set()
    from core.curation.duplicates.linking import Linker

    chunks = _chunks(pictures.ids[pairs], "Comparing images with close hashes")
    linker = Linker(workspace)
    linker.link("hash", ([(first, second, Pose()) for first, second in chunk.tolist()] for chunk in chunks))
    return linker.set_aside


def _nearest_in_crowd(
    workspace: Workspace, pictures: Searchable, new: NDArray[np.bool_], crowd: Positions
) -> Positions:
    """A thousand photographs in one frame have one hash, so their thumbnails say which may be copies."""
    from core.curation.duplicates.thumbnail_search import nearest_pairs

    chunks = _chunks(pictures.ids[crowd], "")
    vectors = np.concatenate([describe(thumbnails(workspace, chunk)) for chunk in chunks])
    pairs = np.sort(crowd[nearest_pairs(vectors, new[crowd])], axis=1)
    distances = np.bitwise_count(pictures.hashes[pairs[:, 0]] ^ pictures.hashes[pairs[:, 1]])
    return np.asarray(pairs[distances <= RADIUS])


def _search_edits(workspace: Workspace, pictures: Searchable, set_aside: set[int]) -> set[int]:
    """Link edited copies, and return the pictures that were set aside."""
    from core.curation.duplicates.linking import Linker

    linker = Linker(workspace)
    linker.set_aside |= set_aside
    chosen = _representatives(pictures, linker.components)
    linker.link("edit", _edit_guesses(workspace, pictures.ids[chosen], pictures.depths[chosen] < FOR_EDITS))
    return linker.set_aside


def _representatives(pictures: Searchable, components: "Components") -> Positions:
    """One picture for all those of a cluster that share a hash: their edited copies are the same."""
    roots = np.fromiter(map(components.root, pictures.ids.tolist()), np.uint64, len(pictures.ids))
    order = np.lexsort((-pictures.depths, ~pictures.has_file))
    first = np.unique(np.column_stack([roots, pictures.hashes])[order], axis=0, return_index=True)[1]
    return np.sort(order[first])


def _edit_guesses(workspace: Workspace, ids: Ids, new: NDArray[np.bool_]) -> Iterator[list[Guess]]:
    """A new picture may hold any other as a crop, and an old one may hold a new one."""
    from core.curation.duplicates.edit_search import SAMPLE, picture_index

    if not new.any():
        return
    sample = thumbnails(workspace, np.sort(np.random.default_rng(0).permutation(ids)[:SAMPLE]))
    for asking, indexed in ((ids[new], ids), (ids[~new], ids[new])):
        if not len(asking):
            continue
        with picture_index(len(indexed), sample) as index:
            for chunk in _chunks(indexed, "Indexing images"):
                index.add(chunk, thumbnails(workspace, chunk))
            for chunk in _chunks(asking, "Searching for edited copies"):
                guesses = list(index.search(chunk, thumbnails(workspace, chunk)))
                named = np.unique([guess[:2] for guess in guesses])
                yield screen(guesses, dict(zip(named.tolist(), thumbnails(workspace, named), strict=True)))


def _chunks(rows: Ids, title: str) -> Iterator[Ids]:
    with progress(title, len(rows)) as advance:
        for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)):
            yield chunk
            advance(len(chunk))
