"""Two models on the same images: paired differences, and where they disagree."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from core.audits import store
from core.errors import UsageError
from core.manifest.database import reading
from core.manifest.filters import ALL_TESTS
from core.manifest.tables.images import Image
from core.models.evaluation_set import EvaluationSet, load_scored
from core.stats.bootstrap import rate_difference
from core.stats.estimate import Difference, Estimate
from core.stats.ranking import auc, auc_difference
from core.stats.rates import Confusion, confusion
from core.workspace import Workspace


@dataclass(frozen=True)
class Side:
    model: str
    auc: Estimate
    confusion: Confusion
    alone: dict[str, int]
    """By label, the images that this model flags and the other passes."""


@dataclass(frozen=True)
class Comparison:
    """Differences are the first model minus the second."""

    split: str
    first: Side
    second: Side
    auc: Difference
    accuracy: Difference
    recall: Difference
    false_positive_rate: Difference

    @property
    def sentence(self) -> str:
        one, other = self.first.model, self.second.model
        where = "test and held-out sets" if self.split == ALL_TESTS else self.split
        name, gap = ("accuracy", self.accuracy) if self.auc.value is None else ("AUC", self.auc)
        if gap.value is None:
            return f"Too few to tell: {gap.count:,} images of {where} are scored by both and seen by neither."
        verdict = {1: f"{one} is better", -1: f"{other} is better", 0: "Neither is shown to be better"}[
            gap.sign
        ]
        differing = sum((*self.first.alone.values(), *self.second.alone.values()))
        return (
            f"{verdict} on {where}: the {name} of {one} minus that of {other} is {gap}. "
            f"They disagree on {differing:,} images."
        )


def compare(workspace: Workspace, first: str, second: str, split: str = ALL_TESTS) -> Comparison:
    """Compare the predictions in the manifest, on the images that both have scored and neither has seen."""
    if first == second:
        raise UsageError(f"Both models are {first}; name another to compare it with.")
    inputs = store.revision(workspace, first, second)
    if stored := store.load(workspace, Comparison, _kind(second, split), first, inputs):
        return stored
    if split not in (valid := splits(workspace)):
        raise UsageError(f"Models cannot be compared on {split!r}. Choose from: {', '.join(valid)}.")
    one, other = (_within(load_scored(workspace, model), split) for model in (first, second))
    _, *shared = np.intersect1d(one.image_id, other.image_id, assume_unique=True, return_indices=True)
    one, other = one.where(shared[0]), other.where(shared[1])
    fake, groups = one.fake, one.groups
    comparison = Comparison(
        split,
        _side(first, one, other),
        _side(second, other, one),
        auc_difference(one.probability, other.probability, fake, groups),
        rate_difference(one.flagged == fake, other.flagged == fake, groups),
        *(rate_difference(one.flagged[part], other.flagged[part], groups[part]) for part in (fake, ~fake)),
    )
    store.save(workspace, comparison, _kind(second, split), first, inputs)
    return comparison


def stored_comparison(
    workspace: Workspace, first: str, second: str, split: str, *, current: bool = False
) -> Comparison | None:
    inputs = store.revision(workspace, first, second) if current else None
    return store.load(workspace, Comparison, _kind(second, split), first, inputs)


def splits(workspace: Workspace) -> list[str]:
    """What models can be compared on."""
    with reading(workspace) as connection:
        held = connection.scalars(select(Image.split).where(Image.split.not_in(("train", "val"))).distinct())
        return [ALL_TESTS, "val", *map(str, held)]


def _kind(second: str, split: str) -> str:
    return f"comparison with {second} on {split}"


def _within(scored: EvaluationSet, split: str) -> EvaluationSet:
    return scored.held if split == ALL_TESTS else scored.where(scored.is_("split", split))


def _side(model: str, own: EvaluationSet, other: EvaluationSet) -> Side:
    alone = own.flagged & ~other.flagged
    return Side(
        model,
        auc(own.probability, own.fake, own.groups),
        confusion(own.flagged, own.fake, own.groups),
        {label: int((alone & own.is_("label", label)).sum()) for label in ("real", "fake")},
    )
