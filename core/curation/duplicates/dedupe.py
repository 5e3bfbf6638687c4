"""The `dedupe` step: propose pairs cheaply, confirm each on its pixels, and keep the edges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, exists, func, literal, select
from sqlalchemy.dialects.sqlite import insert

from core.curation.duplicates.clusters import Duplicates, duplicates, recluster
from core.curation.duplicates.hash_search import close_pairs
from core.curation.duplicates.poses import Pose
from core.imaging.hashes import THUMBNAIL_SIDE
from core.manifest.database import reading, writing
from core.manifest.tables.curation import Compared, Edge
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Picture, Root, Thumbnail
from core.parallel import batched, parallel_map
from core.progress import progress
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.curation.duplicates.confirmation import Pair

Ids = NDArray[np.int64]
Guess = tuple[int, int, Pose]

BY_HASH, FOR_EDITS = 1, 2
CHUNK = 500
_HAS_FILE = exists().where(Image.picture_id == Picture.id, Image.status == OK)


def dedupe(workspace: Workspace, *, hashes_only: bool = False) -> Duplicates:
    """Cluster identical files and copies of one picture. Only pairs with a new image are compared."""
    with workspace.lock():
        ids, hashes, depths = _contents(workspace)
        if (new := depths < BY_HASH).any():
            pairs = ids[close_pairs(hashes, new)]
            if len(pairs):
                _keep_confirmed(workspace, "hash", _hash_guesses(pairs))
            _mark(workspace, BY_HASH)
        if not hashes_only and (new := depths < FOR_EDITS).any():
            _keep_confirmed(workspace, "edit", _edit_guesses(workspace, ids, new))
            _mark(workspace, FOR_EDITS)
        with writing(workspace) as connection:
            recluster(connection)
    return replace(duplicates(workspace), compared=int(new.sum()))


def unsearched(workspace: Workspace) -> int:
    """How many contents have not been searched for edited copies."""
    searched = select(Compared.picture_id).where(Compared.depth == FOR_EDITS)
    with reading(workspace) as connection:
        return (
            connection.scalar(
                select(func.count()).where(Picture.id.not_in(searched), _HAS_FILE, ~Picture.blank)
            )
            or 0
        )


def _contents(workspace: Workspace) -> tuple[Ids, NDArray[np.uint64], NDArray[np.int8]]:
    """The id, hash and depth of search so far of every content that can be compared."""
    query = select(Picture.id, Picture.phash, func.coalesce(Compared.depth, 0)).outerjoin(Compared)
    with reading(workspace) as connection:
        rows = connection.execute(query.where(_HAS_FILE, ~Picture.blank).order_by(Picture.id))
        table = np.fromiter(((id, int(phash, 16), depth) for id, phash, depth in rows), "i8,u8,i1")
    return table["f0"].copy(), table["f1"].copy(), table["f2"].copy()


def _mark(workspace: Workspace, depth: int) -> None:
    """Contents without a file have missed this search, so they count as new if they come back."""
    done = insert(Compared).from_select(
        ["picture_id", "depth"], select(Picture.id, literal(depth)).where(_HAS_FILE)
    )
    with writing(workspace) as connection:
        connection.execute(
            delete(Compared).where(Compared.picture_id.in_(select(Picture.id).where(~_HAS_FILE)))
        )
        connection.execute(done.on_conflict_do_update(set_={"depth": depth}, where=Compared.depth < depth))


def _hash_guesses(pairs: Ids) -> Iterator[list[Guess]]:
    for chunk in _chunks(pairs, "Comparing images with close hashes"):
        yield [(first, second, Pose()) for first, second in chunk.tolist()]


def _edit_guesses(workspace: Workspace, ids: Ids, new: NDArray[np.bool_]) -> Iterator[list[Guess]]:
    """A new image may hold any other as a crop, and an old one may hold a new one."""
    from core.curation.duplicates.edit_search import SAMPLE, PictureIndex

    sample = _thumbnails(workspace, np.sort(np.random.default_rng(0).permutation(ids)[:SAMPLE]))
    for asking, indexed in ((ids[new], ids), (ids[~new], ids[new])):
        if len(asking):
            index = PictureIndex(len(indexed), sample)
            for chunk in _chunks(indexed, "Indexing images"):
                index.add(chunk, _thumbnails(workspace, chunk))
            for chunk in _chunks(asking, "Searching for edited copies"):
                yield list(index.search(chunk, _thumbnails(workspace, chunk)))


def _chunks(rows: Ids, title: str) -> Iterator[Ids]:
    with progress(title, len(rows)) as advance:
        for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)):
            yield chunk
            advance(len(chunk))


def _thumbnails(workspace: Workspace, ascending: Ids) -> NDArray[np.uint8]:
    query = select(Thumbnail.pixels).order_by(Thumbnail.picture_id)
    with reading(workspace) as connection:
        pixels = b"".join(
            b"".join(connection.scalars(query.where(Thumbnail.picture_id.in_(ids))))
            for ids in batched(ascending.tolist(), CHUNK)
        )
    return np.frombuffer(pixels, np.uint8).reshape(len(ascending), THUMBNAIL_SIDE, THUMBNAIL_SIDE)


def _keep_confirmed(workspace: Workspace, method: str, guesses: Iterable[list[Guess]]) -> None:
    from core.curation.duplicates.confirmation import confirm

    pairs = (pair for chunk in guesses for pair in _unlinked_pairs(workspace, chunk))
    for found in batched(filter(None, parallel_map(confirm, pairs, chunk=100)), CHUNK):
        rows = [
            {
                "first_id": min(whole, part),
                "second_id": max(whole, part),
                "method": method,
                "evidence": {
                    "similarity": round(alignment.similarity, 3),
                    "relation": alignment.pose.describe(),
                    "whole": "first" if whole < part else "second",
                    **asdict(alignment.pose),
                },
            }
            for whole, part, alignment in found
        ]
        with writing(workspace) as connection:
            connection.execute(insert(Edge).on_conflict_do_nothing(), rows)


def _unlinked_pairs(workspace: Workspace, guesses: list[Guess]) -> list["Pair"]:
    """The guesses by pair, with their files, less the pairs that have an edge already."""
    from core.curation.duplicates.confirmation import Candidate

    poses = defaultdict(list)
    for whole, part, pose in guesses:
        poses[whole, part].append(pose)
    ids = list({id for pair in poses for id in pair})
    files = (
        select(Picture.id, Content.sha256, IMAGE_PATH, Thumbnail.pixels)
        .select_from(Picture)
        .join(Thumbnail)
        .join(Image, Image.picture_id == Picture.id)
        .join(Content, Content.id == Image.content_id)
        .join(Root)
        .where(Picture.id.in_(ids), Image.status == OK)
        .group_by(Picture.id)
    )
    edges = select(Edge.first_id, Edge.second_id).where(Edge.first_id.in_(ids))
    with reading(workspace) as connection:
        candidates = {row.id: Candidate(*row) for row in connection.execute(files)}
        linked = {tuple(edge) for edge in connection.execute(edges)}
    return [
        (candidates[whole], candidates[part], guessed)
        for (whole, part), guessed in poses.items()
        if (min(whole, part), max(whole, part)) not in linked
    ]
