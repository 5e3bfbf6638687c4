"""The present state of a fixed page of images, for deciding on many at once."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import func

from core.manifest.database import reading
from core.manifest.filters import ImageFilter, images_query
from core.manifest.labels import label_version
from core.manifest.tables.images import Image
from core.review.actions import Step, last_steps
from core.review.sampling import chosen_by_score
from core.workspace import Workspace


@dataclass(frozen=True)
class Grid:
    images: list[dict[str, Any]]
    seen: int
    """The label version that the images show."""
    picked: str | None
    steps: list[Step]


def read_grid(
    workspace: Workspace, wanted: ImageFilter, ids: list[int], reviewer: str, undo_prefix: str = ""
) -> Grid:
    """Whoever selects with scores in view is picking by score, whatever the filter."""
    with reading(workspace) as connection:
        rows = connection.execute(images_query(wanted.model, wanted.score).where(Image.id.in_(ids)))
        found = {row.image_id: row._asdict() for row in rows}
        scored = chosen_by_score(connection, wanted) or any(
            image["probability"] is not None for image in found.values()
        )
        return Grid(
            [found[image] for image in ids if image in found],
            label_version(connection),
            "score" if scored else None,
            last_steps(connection, reviewer, "browse", 10, undo_prefix),
        )


def still_matching(workspace: Workspace, wanted: ImageFilter, ids: list[int]) -> int:
    with reading(workspace) as connection:
        return connection.scalar(wanted.select(func.count()).where(Image.id.in_(ids))) or 0
