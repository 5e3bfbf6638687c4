"""Drift: how newly added images compare with a model's validation images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, Select, case, distinct, exists, func, literal, select

from core.audits.shift import MIN_KNOWN, MIN_NEW, Observed, shift
from core.curation.search.index import EmbeddingIndex, open_index
from core.features.embeddings import WIDTH
from core.manifest.conditions import ARRIVAL, FAIR_SCORE, model_value
from core.manifest.database import reading
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import ARRIVAL_DAY, LABELS, OK, OWN_PICTURE, Image, Picture
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.stats.estimate import Estimate
from core.stats.rates import wilson
from core.wording import counted
from core.workspace import Workspace

DAYS = 30
VALIDATION = "validation"
SAMPLE = 500  # images of each kind that are compared; more would find differences too small to matter
_GROUP = func.coalesce(Image.cluster_id, -Image.picture_id)  # duplicates count once
_FLAGGED = Prediction.probability >= ModelRow.threshold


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


@dataclass(frozen=True)
class NewestArrivals:
    sentence: str
    drifting: bool
    images: list[int]
    """The ids of those that were compared, the most unusual first."""


def drift(workspace: Workspace, model: str) -> Drift:
    """The model's calls on each day's new images, and whether the newest differ from validation."""
    counts = [func.count(distinct(case((hit, _GROUP)))) for hit in (_FLAGGED, Prediction.unsure.is_(True))]
    base = _scored(model, func.count(distinct(_GROUP)), *counts)
    by_day = (
        base.add_columns(ARRIVAL_DAY)
        .where(_new())
        .group_by(ARRIVAL_DAY)
        .order_by(ARRIVAL_DAY.desc())
        .limit(DAYS)
    )
    with reading(workspace) as connection:
        rows = [connection.execute(base.add_columns(literal(VALIDATION)).where(_validation(model))).one()]
        rows += reversed(connection.execute(by_day).all())
    batches = [Batch(name, wilson(flagged, n), wilson(unsure, n)) for n, flagged, unsure, name in rows]
    if len(batches) == 1:
        return Drift(f"{model} has scored no image that is newer than its training data.", False, batches)
    before, now = batches[0], batches[-1]
    newest = newest_arrivals(workspace, model)
    sentence = (
        f"{newest.sentence} Of the images that arrived on {now.name}, {model} "
        f"is unsure about {now.unsure}, against {before.unsure.brief} of its validation images. "
        f"It flags {now.flagged.brief}."
    )
    return Drift(sentence, newest.drifting, batches)


def newest_arrivals(workspace: Workspace, model: str) -> NewestArrivals:
    """Compare the last scan that added scored images, and earlier ones while too few, with validation."""
    pooled = func.sum(func.count()).over(order_by=Image.added_at.desc()).label("pooled")
    scans = _scored(model, Image.added_at, pooled).where(_compared()).group_by(Image.added_at)
    sample = _scored(
        model, Image.id, Image.picture_id, FAIR_SCORE.label("probability"), func.min(Picture.key)
    )
    sample = sample.join(Picture, OWN_PICTURE).group_by(_GROUP).order_by(func.min(Picture.key)).limit(SAMPLE)
    with reading(workspace) as connection:
        new: Sequence[Row[*tuple[Any, ...]]] = []
        latest = connection.execute(scans.order_by(Image.added_at.desc()).limit(MIN_NEW)).all()
        for since in (scan.added_at for scan in latest if scan.pooled >= MIN_NEW):
            if (
                len(new := connection.execute(sample.where(_compared(), Image.added_at >= since)).all())
                >= MIN_NEW
            ):
                break  # else duplicates made them too few
        known = [connection.execute(sample.where(_validation(model, label=x))).all() for x in LABELS]
        index = open_index(workspace, connection)
    found = shift(*(_observed(rows, index) for rows in (new, *known)))
    images, validation = counted(len(new), "new image"), f"the validation images of {model}"
    if found.differing:
        sentence = (
            f"New images are drifting. The {' and '.join(found.differing)} of {images} differ from "
            f"{validation}, by more than another share of fakes explains."
        )
    elif found.p_values:
        sentence = f"The {' and '.join(found.p_values)} of {images} show no drift from {validation}."
    else:
        sentence = (
            f"There are too few images to tell drift. It takes {MIN_NEW} new ones that {model} has scored, "
            f"and {MIN_KNOWN} validation images of each class."
        )
    return NewestArrivals(sentence, bool(found.differing), [new[place].id for place in found.order])


def _observed(rows: Sequence[Row[*tuple[Any, ...]]], index: EmbeddingIndex) -> Observed:
    pictures = np.array([row.picture_id for row in rows], np.int64)
    embeddings, stored = np.full((len(rows), WIDTH), np.nan, np.float32), index.has(pictures)
    embeddings[stored] = index.vectors(pictures[stored])
    return Observed(np.array([row.probability for row in rows]), embeddings)


def batch_images(workspace: Workspace, model: str, name: str, limit: int) -> Iterator[int]:
    """The ids behind a batch, those that the model is unsure about first."""
    query = _scored(model, Image.id).where(
        _validation(model) if name == VALIDATION else _new() & (name == ARRIVAL_DAY)
    )
    with reading(workspace) as connection:
        order = Prediction.unsure.desc(), Prediction.probability.desc()
        yield from connection.scalars(query.order_by(*order).limit(limit)).all()


def _scored(model: str, *columns: Any) -> Select[*tuple[Any, ...]]:
    query = select(*columns).select_from(ModelRow).join(Prediction, Prediction.model_id == ModelRow.id)
    return query.join(Image, Image.picture_id == Prediction.picture_id).where(
        ModelRow.name == model, Image.status == OK
    )


def _validation(model: str, **having: str) -> ColumnElement[bool]:
    pictures = select(ModelImage.picture_id).filter_by(model_id=model_value(ModelRow.id, model), role="val")
    return Prediction.picture_id.in_(pictures.filter_by(**having))


def _compared() -> ColumnElement[bool]:
    """Review sends a scan's high scores to training. Without them, the rest would look shifted."""
    by_score = Image.picture_id.in_(select(Decision.picture_id).filter_by(picked="score"))
    return _new() | (Prediction.out_of_fold.is_not(None) & by_score & ARRIVAL)


def _new() -> ColumnElement[bool]:
    """Unlabelled images count whenever they came: a model retrained nightly would otherwise have none."""
    behind = exists().where(ModelImage.model_id == ModelRow.id, ModelImage.picture_id == Image.picture_id)
    return ~behind & (Image.label.is_(None) | (Image.added_at > ModelRow.created_at))
