"""Examining a workspace's images for faces, and sorting the faces into bands of lightness."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import case, func, insert, select, update

from core.audits.lightness import finder, skin
from core.errors import UnreadableImageError
from core.features.samples import Sample
from core.imaging import edits
from core.manifest.database import pages, reading, writing
from core.manifest.pictures import SHORT_SIDE, first_files
from core.manifest.tables.audits import Lightness
from core.manifest.tables.images import OK, Content, Image
from core.parallel import batched, parallel_map
from core.workspace import Workspace

BANDS = 5
ROWS_A_COMMIT = 500
_EXAMINED = select(Lightness.picture_id).where(
    Lightness.picture_id == Image.picture_id, Lightness.face["finder"].as_integer() == finder.VERSION
)
_SEARCH_SHORT_SIDE = finder.SEARCH_SIDE * SHORT_SIDE // func.max(Content.width, Content.height)
_NEW = first_files(_SEARCH_SHORT_SIDE.label("search_side")).where(
    SHORT_SIDE >= finder.SMALLEST_FACE, ~_EXAMINED.exists()
)
PRESENT = select(Image.id).where(Image.picture_id == Lightness.picture_id, Image.status == OK).exists()


@dataclass(frozen=True)
class Face:
    sha256: str
    lightness: float
    box: skin.Box


def examine(workspace: Workspace) -> int:
    """Search each picture that this finder has not seen, and update the bands. Returns how many."""
    with workspace.lock():
        with reading(workspace) as connection:
            total = connection.scalar(select(func.count()).select_from(_NEW.subquery()))
        rows = parallel_map(
            _examine,
            _unexamined(workspace),
            "Looking for faces",
            total=total,
            chunk=16,
            reads=lambda job: job[1].reads(),
        )
        done = 0
        for batch in batched(filter(None, rows), ROWS_A_COMMIT):
            with writing(workspace) as connection:
                connection.execute(insert(Lightness).prefix_with("OR REPLACE"), batch)
            done += len(batch)
        _store_bands(workspace)
        return done


def band_edges(workspace: Workspace) -> list[float]:
    """The four inner edges of the fifths of all faces, real and fake together; none without faces."""
    with reading(workspace) as connection:
        values = np.fromiter(
            connection.scalars(select(Lightness.lightness).where(Lightness.face_found, PRESENT)), float
        )
    return np.quantile(values, np.arange(1, BANDS) / BANDS).tolist() if len(values) else []


def _store_bands(workspace: Workspace) -> None:
    if edges := band_edges(workspace):
        band = case(*((Lightness.lightness < edge, n) for n, edge in enumerate(edges, 1)), else_=BANDS)
        moved = update(Lightness).where(Lightness.face_found, Lightness.band.is_distinct_from(band))
        with writing(workspace) as connection:
            connection.execute(moved.values(band=band))


def example_faces(workspace: Workspace, band: int, label: str, limit: int) -> list[Face]:
    """Some faces of a band, to show which regions were sampled."""
    query = (
        first_files(Lightness.lightness, Lightness.face)
        .join(Lightness, Lightness.picture_id == Image.picture_id)
        .where(Lightness.band == band, Image.label == label)
    )
    with reading(workspace) as connection:
        rows = connection.execute(query.limit(limit))
        return [Face(row.sha256, row.lightness, tuple(row.face["box"])) for row in rows]


def _unexamined(workspace: Workspace) -> Iterator[tuple[int, Sample, int]]:
    for rows in pages(workspace, _NEW, Image.picture_id, 10 * ROWS_A_COMMIT):
        yield from ((row.picture_id, Sample.from_row(row), row.search_side) for row in rows)


def _examine(job: tuple[int, Sample, int]) -> dict[str, Any] | None:
    """None for a file that has gone or changed, which the next ingest records."""
    picture_id, sample, search_side = job
    try:
        image = edits.shrink(sample.load(min_side=search_side).image, finder.SEARCH_SIDE)
    except UnreadableImageError:
        return None
    box = finder.find_face(image)
    return {
        "picture_id": picture_id,
        "face_found": box is not None,
        "lightness": box and skin.lightness(image, box),
        "face": {"box": box, "finder": finder.VERSION},
    }
