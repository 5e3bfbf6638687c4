"""Each model with its headline figures, as they are stored. Nothing is measured here."""

from dataclasses import dataclass

from core.audits.evaluation.measure import stored_evaluation
from core.models.history import ModelEntry, list_models
from core.stats.estimate import Estimate
from core.workspace import Workspace


@dataclass(frozen=True)
class Headline:
    split: str
    images: int
    auc: Estimate
    recall: Estimate
    false_positive_rate: Estimate
    current: bool
    """False once images, labels or scores have changed since the evaluation."""


@dataclass(frozen=True)
class MeasuredModel(ModelEntry):
    headline: Headline | None
    """None if it has not been evaluated on any test image."""


def measured_models(workspace: Workspace) -> list[MeasuredModel]:
    """The newest first."""
    return [MeasuredModel(**vars(e), headline=_headline(workspace, e.model)) for e in list_models(workspace)]


def _headline(workspace: Workspace, model: str) -> Headline | None:
    if not (stored := stored_evaluation(workspace, model)) or not (test := stored.value.headline):
        return None
    rates = test.confusion.recall, test.confusion.false_positive_rate
    return Headline(test.split, test.images, test.auc, *rates, stored.current)
