"""Score drift: how a model's calls on newly added images compare with its calls on validation images."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, case, distinct, exists, func, literal, select

from core.manifest.database import reading
from core.manifest.filters import model_value
from core.manifest.tables.images import ARRIVED, OK, Image
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.stats.estimate import Estimate
from core.stats.rates import wilson
from core.workspace import Workspace

DAYS = 30
VALIDATION = "validation"
_FLAGGED = Prediction.probability >= ModelRow.threshold
_DAY = func.substr(ARRIVED, 1, 10)


@dataclass(frozen=True)
class Batch:
    name: str
    """`validation`, or the day (UTC) on which its images arrived."""
    flagged: Estimate
    unsure: Estimate


@dataclass(frozen=True)
class Drift:
    sentence: str
    drifting: bool
    batches: list[Batch]
    """The validation images, then the latest days in order."""


def drift(workspace: Workspace, model: str) -> Drift:
    """The share flagged also moves with the share of fakes, so only a rise in `unsure` counts as drift."""
    group = func.coalesce(Image.cluster_id, Image.id)  # duplicates count once
    counts = [func.count(distinct(case((hit, group)))) for hit in (_FLAGGED, Prediction.unsure.is_(True))]
    base = _scored(model, func.count(distinct(group)), *counts)
    by_day = base.add_columns(_DAY).where(_new()).group_by(_DAY).order_by(_DAY.desc()).limit(DAYS)
    with reading(workspace) as connection:
        rows = [connection.execute(base.add_columns(literal(VALIDATION)).where(_validation(model))).one()]
        rows += reversed(connection.execute(by_day).all())
    batches = [Batch(name, wilson(flagged, n), wilson(unsure, n)) for n, flagged, unsure, name in rows]
    if len(batches) == 1:
        return Drift(f"{model} has scored no image that is newer than its training data.", False, batches)
    before, now = batches[0], batches[-1]
    drifting = now.unsure.low > before.unsure.high
    sentence = (
        f"{'New images are drifting. ' if drifting else ''}Of the images that arrived on {now.name}, {model} "
        f"is unsure about {now.unsure}, against {before.unsure.brief} of its validation images. "
        f"It flags {now.flagged.brief}."
    )
    return Drift(sentence, drifting, batches)


def batch_images(workspace: Workspace, model: str, name: str, limit: int) -> Iterator[int]:
    """The ids behind a batch, those that the model is unsure about first."""
    query = _scored(model, Image.id).where(
        _validation(model) if name == VALIDATION else _new() & (name == _DAY)
    )
    with reading(workspace) as connection:
        order = Prediction.unsure.desc(), Prediction.probability.desc()
        yield from connection.scalars(query.order_by(*order).limit(limit)).all()


def _scored(model: str, *columns: Any) -> Select[*tuple[Any, ...]]:
    query = select(*columns).select_from(ModelRow).join(Prediction, Prediction.model_id == ModelRow.id)
    return query.join(Image, Image.picture_id == Prediction.picture_id).where(
        ModelRow.name == model, Image.status == OK
    )


def _validation(model: str) -> ColumnElement[bool]:
    model_id = model_value(ModelRow.id, model)
    return Prediction.picture_id.in_(select(ModelImage.picture_id).filter_by(model_id=model_id, role="val"))


def _new() -> ColumnElement[bool]:
    """Unlabelled images count whenever they came: a model retrained nightly would otherwise have none."""
    behind = exists().where(ModelImage.model_id == ModelRow.id, ModelImage.picture_id == Image.picture_id)
    return ~behind & (Image.label.is_(None) | (Image.added_at > ModelRow.created_at))
