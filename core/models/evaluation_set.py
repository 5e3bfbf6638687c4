"""A model's predictions on the images that may measure it, as arrays."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, delete, func, insert, or_, select
from sqlalchemy.orm import aliased

from core.manifest.database import reading, writing
from core.manifest.tables.audits import Lightness
from core.manifest.tables.curation import Edge
from core.manifest.tables.images import OK, Content, Image
from core.manifest.tables.models import ModelImage, ModelRow, Overlap, Prediction, model_id
from core.parallel import batched
from core.stats.estimate import Array
from core.workspace import Workspace

ROWS_AT_A_TIME = 20_000
# Names are held once each and pointed to; a missing number is NaN.
_COLUMNS: dict[str, tuple[Any, type]] = {
    "image_id": (Image.id, int),
    "picture_id": (Image.picture_id, int),
    "groups": (func.coalesce(Image.group_id, Image.id), int),
    "split": (Image.assigned, object),
    "label": (Image.label, object),
    "generator": (Image.generator, object),
    "source": (Image.source, object),
    "category": (Image.category, object),
    "format": (Content.format, object),
    "side": (func.min(Content.width, Content.height), float),
    "quality": (Content.jpeg_quality, float),
    "face_found": (Lightness.face_found, float),
    "band": (Lightness.band, float),
    "probability": (Prediction.probability, float),
    "flagged": (Prediction.probability >= ModelRow.threshold, bool),
    "logit": (Prediction.logit, float),
    "unsure": (Prediction.unsure, bool),
}


@dataclass(frozen=True)
class EvaluationSet:
    """Columns with one entry an image, read as attributes: `scored.probability`, `scored.fake`."""

    columns: dict[str, Array]
    members: dict[str, Array]
    """The probabilities from each member of an ensemble."""

    def __getattr__(self, name: str) -> Array:
        if name not in self.columns:
            raise AttributeError(name)
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.fake)

    def where(self, which: Array) -> "EvaluationSet":
        """The images that a mask, or an array of positions, selects."""
        return EvaluationSet(
            *({name: a[which] for name, a in part.items()} for part in (self.columns, self.members))
        )

    def is_(self, column: str, value: object) -> Array:
        return np.asarray(self.columns[column] == value)

    def by(self, column: str) -> dict[Any, Array]:
        """The positions of the images with each value of a column."""
        positions = defaultdict(list)
        for position, value in enumerate(self.columns[column].tolist()):
            positions[value].append(position)
        return {value: np.array(found) for value, found in positions.items()}

    @property
    def held(self) -> "EvaluationSet":
        """The images of `test` and of every held-out set."""
        return self.where(~self.is_("split", "val"))


def load_scored(workspace: Workspace, model: str, *, unlabelled: bool = False) -> EvaluationSet:
    """Validation and test images by id, without those grouped with any that the model has seen.

    Those are first recorded in `overlaps`, so that a filter can tell the same two sets apart.
    `unlabelled` adds the images that lost their label in review.
    """
    _record_overlaps(workspace, model)
    query = (
        select(*(column for column, _ in _COLUMNS.values()), Prediction.members)
        .select_from(Image)
        .join(ModelRow, ModelRow.name == model)
        .join(Prediction, (Prediction.model_id == ModelRow.id) & (Prediction.picture_id == Image.picture_id))
        .join(Content, Content.id == Image.content_id)
        .outerjoin(Lightness, Lightness.picture_id == Image.picture_id)
        .where(Image.assigned != "train", Image.status == OK, Image.id.not_in(_overlapping(model)))
        .order_by(Image.id)
    )
    parts: dict[str, list[Array]] = {name: [np.empty(0, kind)] for name, (_, kind) in _COLUMNS.items()}
    members = defaultdict(list)
    names: dict[Any, Any] = {}
    with reading(workspace) as connection:
        rows = connection.execute(query if unlabelled else query.where(Image.label.is_not(None)))
        for chunk in rows.partitions(ROWS_AT_A_TIME):
            *columns, scores = zip(*chunk, strict=True)
            for (name, (_, kind)), values in zip(_COLUMNS.items(), columns, strict=True):
                shared = [names.setdefault(v, v) for v in values] if kind is object else values
                parts[name].append(np.array(shared, kind))
            for name in scores[0] or ():
                members[name].append(np.array([score[name] for score in scores], float))
    joined = {name: np.concatenate(chunks) for name, chunks in parts.items()}
    joined["fake"] = joined["label"] == "fake"
    return EvaluationSet(joined, {name: np.concatenate(chunks) for name, chunks in members.items()})


def left_out(workspace: Workspace, model: str) -> dict[str, int]:
    """How many labelled images of each split `load_scored` last left out."""
    query = select(Image.split, func.count()).where(Image.id.in_(_overlapping(model))).group_by(Image.split)
    with reading(workspace) as connection:
        return {split: count for split, count in connection.execute(query) if split}


def _overlapping(model: str) -> Any:
    return select(Overlap.image_id).where(Overlap.model_id == model_id(model))


def _record_overlaps(workspace: Workspace, model: str) -> None:
    """Validation data may have set the calibration and threshold; test data may not have done even that."""
    query = select(Image.id).where(
        Image.assigned != "train",
        Image.status == OK,
        or_(*_grouped_with(model, "train"), (Image.assigned != "val") & or_(*_grouped_with(model, "val"))),
    )
    with reading(workspace) as connection:
        found = set(connection.scalars(query))
        known = set(connection.scalars(_overlapping(model)))
        number = connection.scalar(select(model_id(model)))
    if found != known:
        with writing(workspace) as connection:
            connection.execute(delete(Overlap).where(Overlap.model_id == number))
            for images in batched(found, ROWS_AT_A_TIME):
                connection.execute(insert(Overlap), [{"model_id": number, "image_id": i} for i in images])


def _grouped_with(model: str, role: str) -> Iterator[ColumnElement[bool]]:
    seen = select(ModelImage.picture_id).where(
        ModelImage.model_id == model_id(model), ModelImage.role == role
    )
    file = aliased(Image)
    yield Image.picture_id.in_(seen)
    for own, theirs in ((Image.group_id, file.group_id), (Image.cluster_id, file.cluster_id)):
        yield own.in_(select(theirs).where(file.picture_id.in_(seen), theirs.is_not(None)))
    # A deleted file is in no group any more, but its edges still tell which images are its copies.
    for near, far in ((Edge.first_id, Edge.second_id), (Edge.second_id, Edge.first_id)):
        present = select(file.id).where(file.picture_id == far, file.status == OK).exists()
        yield Image.picture_id.in_(select(near).where(~present, far.in_(seen)))
