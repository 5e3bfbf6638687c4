"""How many images there are of each kind."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from core.manifest.database import reading
from core.manifest.tables.images import Image
from core.workspace import Workspace

FACETS = ("split", "label", "generator", "source", "status", "label_state", "left_out")


@dataclass(frozen=True)
class Summary:
    rows: list[dict[str, Any]]
    """One for each combination of the facets, with its `count`."""

    def by(self, *facets: str, **where: str | None) -> Counter[Any]:
        """Counts by one facet's values, or by tuples of several, among the images that match `where`."""
        counts: Counter[Any] = Counter()
        for row in self.rows:
            if all(row[name] == value for name, value in where.items()):
                counts[row[facets[0]] if len(facets) == 1 else tuple(row[name] for name in facets)] += row[
                    "count"
                ]
        return counts

    def count(self, **where: str | None) -> int:
        return self.by(**where).total()


def summary(workspace: Workspace) -> Summary:
    columns = [getattr(Image, name) for name in FACETS]
    with reading(workspace) as connection:
        rows = connection.execute(select(*columns, func.count().label("count")).group_by(*columns))
        return Summary([dict(row) for row in rows.mappings()])
