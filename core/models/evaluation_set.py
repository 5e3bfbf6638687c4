"""A model's predictions on the images that may measure it, as arrays."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import case, func, select

from core.manifest.conditions import COUNTED, measurable_by, predicted_by, seen_by
from core.manifest.database import reading
from core.manifest.tables.audits import Lightness
from core.manifest.tables.images import Content, Image
from core.manifest.tables.models import ModelRow, Prediction
from core.stats.estimate import Array
from core.workspace import Workspace

ROWS_AT_A_TIME = 20_000
# Names are held once each and pointed to; a missing number is NaN.
_COLUMNS: dict[str, tuple[Any, type]] = {
    "image_id": (Image.id, int),
    "picture_id": (Image.picture_id, int),
    "groups": (func.coalesce(Image.group_id, Image.id), int),
    "duplicates": (func.coalesce(Image.cluster_id, -Image.id), int),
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


@dataclass(frozen=True)
class SplitCounts:
    """The labelled pictures of one split, by what becomes of them in a model's evaluation."""

    measured: int
    left_out: int
    """Grouped with one that the model has used."""
    unscored: int


def load_scored(
    workspace: Workspace, model: str, *, split: str | None = None, unlabelled: bool = False
) -> EvaluationSet:
    """The rows that `v_predictions.measured` marks, by image id, of one split or of all.

    `unlabelled` adds the images that lost their label in review.
    """
    query = (
        select(*(column for column, _ in _COLUMNS.values()), Prediction.members)
        .select_from(Image)
        .join(ModelRow, ModelRow.name == model)
        .join(Prediction, (Prediction.model_id == ModelRow.id) & (Prediction.picture_id == Image.picture_id))
        .join(Content, Content.id == Image.content_id)
        .outerjoin(Lightness, Lightness.picture_id == Image.picture_id)
        .where(COUNTED & ~seen_by(model) if unlabelled else measurable_by(model))
        .order_by(Image.id)
    )
    if split:
        query = query.where(Image.assigned == split)
    parts: dict[str, list[Array]] = {name: [np.empty(0, kind)] for name, (_, kind) in _COLUMNS.items()}
    members = defaultdict(list)
    names: dict[Any, Any] = {}
    with reading(workspace) as connection:
        rows = connection.execute(query)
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


def split_counts(workspace: Workspace, model: str) -> dict[str, SplitCounts]:
    """For validation, test and each held-out set that has a labelled image."""
    scored = select(Prediction.picture_id).where(predicted_by(model)).exists()
    state = case((seen_by(model), "left_out"), (scored, "measured"), else_="unscored").label("state")
    query = select(Image.split, state, func.count()).where(Image.split != "train", COUNTED)
    counts: dict[Any, dict[str, int]] = defaultdict(lambda: {"measured": 0, "left_out": 0, "unscored": 0})
    with reading(workspace) as connection:
        for split, name, count in connection.execute(query.group_by(Image.split, "state")):
            counts[split][name] = count
    return {split: SplitCounts(**found) for split, found in counts.items()}
