"""Two models on the same images: paired differences, and where they disagree."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from core.audits.evaluation.measure import scored_model
from core.errors import UsageError
from core.manifest import inputs
from core.manifest.database import reading
from core.manifest.filters import ALL_TESTS
from core.manifest.results import Stored, StoredResult
from core.manifest.tables.images import Image
from core.models.evaluation_set import EvaluationSet, load_scored
from core.stats.bootstrap import rate_difference
from core.stats.estimate import Difference, Estimate
from core.stats.ranking import auc, auc_difference
from core.stats.rates import Confusion, confusion
from core.workspace import Workspace


@dataclass(frozen=True)
class ComparedModel:
    model: str
    auc: Estimate
    confusion: Confusion
    alone: dict[str, int]
    """By label, the images that this model flags and the other passes."""


@dataclass(frozen=True)
class Comparison:
    """Differences are the first model minus the second."""

    split: str
    first: ComparedModel
    second: ComparedModel
    auc: Difference
    accuracy: Difference
    recall: Difference
    false_positive_rate: Difference


def compare(workspace: Workspace, first: str, second: str, split: str = ALL_TESTS) -> Comparison:
    """Score what either model has not scored, then compare them, unless the stored result is current."""
    names = scored_model(workspace, first), scored_model(workspace, second)
    return _stored(workspace, *names, split).update(lambda: measure_comparison(workspace, *names, split))


def stored_comparison(workspace: Workspace, first: str, second: str, split: str) -> Stored[Comparison] | None:
    return _stored(workspace, first, second, split).read()


def _stored(workspace: Workspace, first: str, second: str, split: str) -> StoredResult[Comparison]:
    kind = f"comparison with {second} on {split}"
    return StoredResult(workspace, Comparison, kind, [inputs.IMAGES], [first, second])


def measure_comparison(workspace: Workspace, first: str, second: str, split: str) -> Comparison:
    """Compare stored predictions on the pictures that are in both evaluation sets. Nothing is written."""
    if first == second:
        raise UsageError(f"Both models are {first}; name another to compare it with.")
    if split not in (valid := splits(workspace)):
        raise UsageError(f"Models cannot be compared on {split!r}. Choose from: {', '.join(valid)}.")
    one, other = (_within(load_scored(workspace, model), split) for model in (first, second))
    _, *shared = np.intersect1d(one.image_id, other.image_id, assume_unique=True, return_indices=True)
    one, other = one.where(shared[0]), other.where(shared[1])
    fake, groups = one.fake, one.groups
    return Comparison(
        split,
        _compared(first, one, other),
        _compared(second, other, one),
        auc_difference(one.probability, other.probability, fake, groups),
        rate_difference(one.flagged == fake, other.flagged == fake, groups),
        *(rate_difference(one.flagged[part], other.flagged[part], groups[part]) for part in (fake, ~fake)),
    )


def splits(workspace: Workspace) -> list[str]:
    """What models can be compared on."""
    with reading(workspace) as connection:
        held = connection.scalars(select(Image.split).where(Image.split.not_in(("train", "val"))).distinct())
        return [ALL_TESTS, "val", *map(str, held)]


def _within(scored: EvaluationSet, split: str) -> EvaluationSet:
    return scored.held if split == ALL_TESTS else scored.where(scored.is_("split", split))


def _compared(model: str, own: EvaluationSet, other: EvaluationSet) -> ComparedModel:
    alone = own.flagged & ~other.flagged
    return ComparedModel(
        model,
        auc(own.probability, own.fake, own.groups),
        confusion(own.flagged, own.fake, own.groups),
        {label: int((alone & own.is_("label", label)).sum()) for label in ("real", "fake")},
    )
