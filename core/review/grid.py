"""The present state of a fixed page of images, for deciding on many at once."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from core.errors import UsageError
from core.manifest.attributes import own_values
from core.manifest.conditions import ARRIVAL, HINT
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, ImageRow, images_query
from core.manifest.labels import LABEL_STATES, History, histories, in_force, label_version
from core.manifest.subsets import MAX_SUBSET, save_subset
from core.manifest.tables.images import ARRIVED, OK, Content, Image
from core.manifest.tables.models import ModelRow
from core.manifest.tags import Tagging, last_taggings, tags_in_use, tags_of
from core.review.actions import Step, last_steps
from core.review.sampling import chosen_by_score
from core.workspace import Workspace

UNDOABLE = 10
_TILE = ("image_id", "picture_id", "sha256", "path", "status", "label", "label_state", "width")
_MORE = (Image.declared_label, Image.left_out, Image.category, Image.pair, Image.fold, Content.bytes)


@dataclass(frozen=True)
class Grid:
    images: list[dict[str, Any]]
    matching: int
    """How many of them the filter still holds."""
    model: str | None
    """Whose scores the images show."""
    seen: int
    """The label version that the images show."""
    picked: str | None
    steps: list[Step | Tagging]
    tags: list[str]


@dataclass(frozen=True)
class AllMatching:
    """The usable images that a filter held at one moment. Images that match later are not among them."""

    subset: str
    count: int
    seen: int


def read_grid(
    workspace: Workspace, wanted: ImageFilter, ids: list[int], reviewer: str, undo_prefix: str = ""
) -> Grid:
    """The images with the scores of the filter's model, or else of the champion.

    Whoever selects with scores in view is picking by score, and a new image that is picked by score can only
    train. So a new image shows a score only where the filter names a model.
    """
    with reading(workspace) as connection:
        model = wanted.model or connection.scalar(select(ModelRow.name).where(ModelRow.is_champion))
        query = images_query(model, wanted.score).add_columns(*_MORE, Content.jpeg_quality, Content.has_exif)
        query = query.add_columns(ARRIVAL.label("new"), ARRIVED.label("arrived"), HINT.label("hint"))
        rows = {row.image_id: row for row in connection.execute(query.where(Image.id.in_(ids)))}
        pictures = [row.picture_id for row in rows.values() if row.picture_id]
        tags, history = tags_of(connection, pictures), histories(connection, pictures)
        own = own_values(connection, rows)
        matching = set(connection.scalars(wanted.select(Image.id).where(Image.id.in_(ids))))
        images = [
            {name: getattr(row, name) for name in _TILE}
            | {
                "probability": None if row.new and not wanted.model else row.probability,
                "origin": " · ".join(filter(None, (row.generator or row.source, row.split))),
                "matches": row.image_id in matching,
                "tags": tags[row.picture_id],
                "fields": [*_fields(row, history.get(row.picture_id, ())), *own[row.image_id].items()],
            }
            for image in ids
            if (row := rows.get(image))
        ]
        steps: list[Step | Tagging] = [
            *last_steps(connection, reviewer, "browse", UNDOABLE, undo_prefix),
            *last_taggings(connection, reviewer, UNDOABLE, undo_prefix),
        ]
        return Grid(
            images,
            len(matching),
            model,
            label_version(connection),
            "score" if wanted.model or chosen_by_score(connection, wanted) else None,
            sorted(steps, key=_when)[-UNDOABLE:],
            tags_in_use(connection),
        )


def all_matching(workspace: Workspace, wanted: ImageFilter) -> AllMatching:
    with reading(workspace) as connection:
        usable = wanted.select(Image.id).where(Image.status == OK)
        ids, seen = connection.scalars(usable.limit(MAX_SUBSET + 1)).all(), label_version(connection)
    if len(ids) > MAX_SUBSET:
        raise UsageError(f"At most {MAX_SUBSET:,} images can be selected at once. Narrow the filter.")
    return AllMatching(
        str(save_subset(workspace, sorted(ids), "A selection in Browse").subset), len(ids), seen
    )


def _when(step: Step | Tagging) -> tuple[str, int, str]:
    """Times are whole seconds. Within one, a tab's actions are named `tab/9`, `tab/10` and so on."""
    return step.created_at, len(step.id), step.id


def _fields(row: ImageRow, history: History) -> list[tuple[str, object]]:
    decisions = (
        " · ".join(filter(None, (f"{d.reviewer}: {d.decision.replace('_', ' ')}", d.cause, d.note)))
        for d in in_force(history)
    )
    fields = {
        "Label": row.label,
        "State": LABEL_STATES[row.label_state],
        "Declared label": row.declared_label if row.declared_label != row.label else None,
        "Decisions": "\n".join(decisions),
        "Split": row.split,
        "Left out": row.left_out,
        "Generator": row.generator,
        "Source": row.source,
        "Category": row.category,
        "Pair": row.pair,
        "Fold": row.fold,
        "Cluster": row.cluster_id,
        "Size": row.sha256 and f"{row.width}×{row.height}, {row.bytes:,} bytes",
        "Format": row.format,
        "JPEG quality": row.jpeg_quality,
        "EXIF": row.sha256 and ("yes" if row.has_exif else "no"),
        "Provenance": row.hint and f"says {row.hint}",
        "Arrived": row.arrived,
        "Image id": row.image_id,
        "SHA-256": row.sha256,
    }
    return [(name, value) for name, value in fields.items() if value]
