"""The manifest's labelled images, as the examples that recipes are fitted on."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, case, func, select

from core.curation.selections import within
from core.detectors.protocol import Example
from core.features.samples import Sample
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.images import Content, Image
from core.workspace import Workspace


def examples(
    workspace: Workspace, splits: Sequence[str], selection: str | None = None, limit: int | None = None
) -> list[Example]:
    """One example for each distinct content in these splits, ordered by SHA-256.

    Past `limit`, the largest generators and sources are thinned first, and the classes alike.
    """
    rows = labelled(workspace, splits, selection).subquery()
    query = select(rows)
    if limit is not None:
        turn = func.row_number().over(partition_by=(rows.c.label, rows.c.origin), order_by=rows.c.key)
        ranked = select(rows, turn.label("turn")).subquery()
        place = func.row_number().over(partition_by=ranked.c.label, order_by=(ranked.c.turn, ranked.c.key))
        query = select(ranked).order_by(place, ranked.c.label).limit(limit)
    kept = query.subquery()
    with reading(workspace) as connection:
        return [as_example(row) for row in connection.execute(select(kept).order_by(kept.c.key))]


def as_example(row: Any) -> Example:
    """From a row with the columns of `labelled`."""
    sample = Sample.from_row(row)
    return Example(sample, row.label == "fake", row.origin, str(row.group_id), row.jpeg_quality)


def labelled(workspace: Workspace, splits: Sequence[str], selection: str | None) -> Select[*tuple[Any, ...]]:
    """The query behind `examples`. Of identical files, the one added first speaks for the content."""
    origin = case(
        (Image.label == "fake", func.coalesce(Image.generator, "")), else_=func.coalesce(Image.source, "")
    )
    columns = Content.jpeg_quality, Image.label, Image.group_id, origin.label("origin")
    return first_files(*columns).where(Image.split.in_(splits), *within(workspace, selection))
