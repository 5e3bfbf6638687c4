"""The manifest's labelled images, as the examples that recipes are trained on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Select, func, select

from core.curation.selections import within
from core.detectors.protocol import Example
from core.features.samples import Sample
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.images import ORIGIN, Content, Image
from core.stats.sampling import balanced_sample
from core.workspace import Workspace


def examples(
    workspace: Workspace, splits: Sequence[str], selection: str | None = None, limit: int | None = None
) -> list[Example]:
    """One example for each picture in these splits, ordered by key.

    Past `limit`, the largest generators and sources are thinned first, and the classes alike.
    """
    rows = labelled(workspace, splits, selection).subquery()
    query = select(rows).order_by(rows.c.key)
    with reading(workspace) as connection:
        if limit is None:
            return list(map(as_example, connection.execute(query)))
        # Sampling reads two short columns, so that a million paths are never held at once.
        origin = func.dense_rank().over(order_by=rows.c.origin)
        brief = connection.execute(query.with_only_columns(rows.c.label == "fake", origin))
        fake, origins = np.fromiter(map(tuple, brief), (int, 2)).T
        kept = set(balanced_sample(fake > 0, limit, origins).tolist())
        return [as_example(row) for place, row in enumerate(connection.execute(query)) if place in kept]


def as_example(row: Any) -> Example:
    """From a row with the columns of `labelled`."""
    sample = Sample.from_row(row)
    return Example(sample, row.label == "fake", row.origin, str(row.group_id), row.jpeg_quality)


def labelled(workspace: Workspace, splits: Sequence[str], selection: str | None) -> Select[*tuple[Any, ...]]:
    """The query behind `examples`. Of a picture's files, the one added first gives its origin."""
    columns = Content.jpeg_quality, Image.label, Image.group_id, func.coalesce(ORIGIN, "").label("origin")
    return first_files(*columns).where(Image.split.in_(splits), *within(workspace, selection))
