"""Whether so much labelled data has gone that an unattended run must keep the champion."""

from sqlalchemy import CompoundSelect, func, select, union_all, update
from sqlalchemy.orm import aliased

from core.errors import FauxlensError
from core.manifest.copies import rotating_roots
from core.manifest.database import reading, writing
from core.manifest.tables.curation import Edge
from core.manifest.tables.images import OK, Image
from core.workspace import Workspace

# Tidying a folder removes a few percent of it. Losing one origin of five, or a disk, removes this much.
MOST_LOST = 0.2
SMALLEST_ORIGIN = 5  # images; with fewer, deleting them all is ordinary tidying


def require_no_large_loss(workspace: Workspace) -> None:
    """Refuse if much of the training and validation data, or a whole origin, went since the last promotion.

    A picture is no loss while a near-duplicate remains. Files in rotating roots are expected to go: the gate
    still compares a challenger on those that the champion was validated on.
    """
    with reading(workspace) as connection:
        usable = func.max(Image.status == OK) | Image.picture_id.in_(_with_usable_copy())
        unexpected = func.max(~Image.loss_accepted & Image.root_id.not_in(rotating_roots(connection)))
        pictures = (
            select(Image.label, func.max(func.coalesce(Image.generator, Image.source)).label("origin"))
            .add_columns(usable.label("usable"), unexpected.label("unexpected"))
            .where(Image.label.is_not(None))
            .group_by(Image.picture_id)
            .having(func.max(Image.assigned.in_(("train", "val"))))
            .subquery()
        ).c
        counts = select(pictures.label, pictures.origin, func.count(), func.count().filter(~pictures.usable))
        rows = connection.execute(
            counts.where(pictures.usable | pictures.unexpected).group_by(pictures.label, pictures.origin)
        ).all()
    total, lost = (sum(row[column] for row in rows) for column in (2, 3))
    origins = [origin or label for label, origin, count, gone in rows if count == gone >= SMALLEST_ORIGIN]
    if origins or lost > MOST_LOST * total:
        whole = f", including all those of {', '.join(origins[:10])}" if origins else ""
        raise FauxlensError(
            f"{lost:,} of the {total:,} training and validation images have gone or cannot be read{whole}, "
            "so the champion stays. Put them back, or run `fauxlens run` once to go on without them."
        )


def _with_usable_copy() -> CompoundSelect[int]:
    file = aliased(Image)
    ends = (Edge.first_id, Edge.second_id), (Edge.second_id, Edge.first_id)
    return union_all(
        *(select(own).join(file, file.picture_id == copy).where(file.status == OK) for own, copy in ends)
    )


def accept_losses(workspace: Workspace) -> None:
    """From now on, the files that are unusable today count as gone for good."""
    with writing(workspace) as connection:
        connection.execute(
            update(Image).where(Image.status != OK, ~Image.loss_accepted).values(loss_accepted=True)
        )
