"""Examining a workspace's images for faces, and sorting the faces into bands of lightness."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import case, func, insert, select, update

from core.audits.lightness import skin
from core.errors import UnreadableImageError
from core.features.samples import Sample
from core.imaging import edits
from core.manifest.database import reading, writing
from core.manifest.tables.audits import Lightness
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.parallel import batched, parallel_map
from core.workspace import Workspace

BANDS = 5
ROWS_A_COMMIT = 500
_SIDES = Content.width, Content.height
_NEW = (
    select(
        Content.picture_id,
        func.min(IMAGE_PATH),
        Content.sha256,
        skin.SEARCH_SIDE * func.min(*_SIDES) // func.max(*_SIDES),
    )
    .select_from(Content)
    .join(Image)
    .join(Root)
    .where(Image.status == OK, func.min(*_SIDES) >= skin.SMALLEST_FACE)
    .where(Content.picture_id.not_in(select(Lightness.picture_id)))
    .group_by(Content.picture_id)
    .order_by(Content.picture_id)
)
_PRESENT = select(Image.id).where(Image.picture_id == Lightness.picture_id, Image.status == OK).exists()


@dataclass(frozen=True)
class Face:
    sha256: str
    lightness: float
    box: skin.Box


def examine(workspace: Workspace) -> int:
    """Look for a face in each image not yet examined that is large enough for one; return how many."""
    with workspace.lock():
        with reading(workspace) as connection:
            total = connection.scalar(select(func.count()).select_from(_NEW.subquery()))
        rows = parallel_map(_examine, _unexamined(workspace), "Looking for faces", total=total, chunk=16)
        done = 0
        for batch in batched(filter(None, rows), ROWS_A_COMMIT):
            with writing(workspace) as connection:
                connection.execute(insert(Lightness), batch)
            done += len(batch)
        return done


def assign_bands(workspace: Workspace) -> list[float]:
    """Put each face in its fifth of all faces, real and fake together. Returns the four inner edges."""
    with reading(workspace) as connection:
        values = np.fromiter(
            connection.scalars(select(Lightness.lightness).where(Lightness.face_found, _PRESENT)), float
        )
    if not len(values):
        return []
    edges: list[float] = np.quantile(values, np.arange(1, BANDS) / BANDS).tolist()
    band = case(*((Lightness.lightness < edge, n) for n, edge in enumerate(edges, 1)), else_=BANDS)
    moved = update(Lightness).where(Lightness.face_found, Lightness.band.is_distinct_from(band))
    with writing(workspace) as connection:
        connection.execute(moved.values(band=band))
    return edges


def example_faces(workspace: Workspace, band: int, label: str, limit: int) -> list[Face]:
    """Some faces of a band, to show which regions were sampled."""
    labelled = _PRESENT.where(Image.label == label)
    query = select(Content.sha256, Lightness.lightness, Lightness.face).join_from(
        Lightness, Content, Content.picture_id == Lightness.picture_id
    )
    with reading(workspace) as connection:
        rows: Any = connection.execute(query.where(Lightness.band == band, labelled).limit(limit))
        return [Face(sha256, value, tuple(face["box"])) for sha256, value, face in rows]


def _unexamined(workspace: Workspace) -> Iterator[tuple[Any, ...]]:
    after = 0
    while True:
        with reading(workspace) as connection:
            rows = connection.execute(_NEW.where(Content.picture_id > after).limit(10 * ROWS_A_COMMIT)).all()
        if not rows:
            return
        yield from map(tuple, rows)
        after = rows[-1][0]


def _examine(job: tuple[Any, ...]) -> dict[str, Any] | None:
    """None for a file that has gone or changed, which the next ingest records."""
    content, path, sha256, side = job
    try:
        image = edits.shrink(Sample(path, side, sha256).load(min_side=side).image, skin.SEARCH_SIDE)
    except UnreadableImageError:
        return None
    box = skin.find_face(image)
    return {
        "picture_id": content,
        "face_found": box is not None,
        "lightness": box and skin.lightness(image, box),
        "face": box and {"box": box},
    }
