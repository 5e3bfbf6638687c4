"""A model measured on validation, test and every held-out set."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from sqlalchemy import select

from core.audits.evaluation import curves
from core.audits.evaluation.corrections import Corrections, corrections
from core.audits.evaluation.slices import Slice, all_slices, measure_slices
from core.audits.evaluation.worst import WorstSlices, worst_slices
from core.curation.shortcuts.audit import MetadataBaseline, metadata_baseline
from core.errors import UsageError
from core.manifest import inputs
from core.manifest.conditions import predicted_by
from core.manifest.database import reading
from core.manifest.filters import ALL_TESTS
from core.manifest.labels import label_version
from core.manifest.results import Stored, StoredResult
from core.manifest.tables.images import Image
from core.manifest.tables.models import ModelRow, Prediction
from core.models import registry
from core.models.evaluation_set import EvaluationSet, SplitCounts, load_scored, split_counts
from core.models.external import EXTERNAL
from core.models.prediction import predict
from core.stats.estimate import Estimate
from core.stats.ranking import auc
from core.stats.rates import Confusion, confusion, rate
from core.stats.reliability import BINS, bin_of
from core.workspace import Workspace

Role = Literal["validation", "in distribution", "held-out generator", "wild set", "real-only set"]


@dataclass(frozen=True)
class MemberResult:
    name: str
    auc: Estimate
    f1: Estimate

    @property
    def chance(self) -> bool:
        """Whether it is not shown to beat chance."""
        return self.auc.low <= 0.5


@dataclass(frozen=True)
class SplitResult:
    split: str
    role: Role
    images: int
    left_out: int
    """Labelled images not measured, since they are grouped with one that the model has seen."""
    unscored: int
    """Labelled images that the model has no score for."""
    confusion: Confusion
    unsure: Estimate
    slices: list[Slice]
    against_test_reals: bool
    """It has only fakes, so everything below sets them against the reals of `test`."""
    auc: Estimate
    baseline: Estimate | None
    """The AUC of file properties alone, without the pixels, on the same pictures."""
    members: list[MemberResult]
    histogram: dict[str, list[int]]
    curve: curves.Curve | None
    calibrated: curves.Reliability | None
    uncalibrated: curves.Reliability | None
    worst_slices: WorstSlices = field(default_factory=lambda: WorstSlices(0, []))


@dataclass(frozen=True)
class Evaluation:
    model: str
    threshold: float
    label_version: int
    splits: list[SplitResult]
    corrections: list[Corrections]
    operating_points: list[curves.OperatingPoint]

    @property
    def tests(self) -> list[SplitResult]:
        return [result for result in self.splits if result.split != "val"]

    @property
    def headline(self) -> SplitResult | None:
        """`test`, else the first held-out set. Never validation, which set the threshold."""
        return next((result for result in self.tests if result.images), None)

    def only(self, split: str | None) -> "Evaluation":
        """The results of one split, or of `tests`; with None, of all."""
        if not split:
            return self
        names = chosen_splits([result.split for result in self.splits], split)
        splits = [result for result in self.splits if result.split in names]
        return replace(self, splits=splits, corrections=[c for c in self.corrections if c.split in names])


def chosen_splits(measurable: Collection[str], split: str) -> list[str]:
    """The splits that a name stands for. One that a model cannot be measured on raises."""
    if split == ALL_TESTS:
        return [name for name in measurable if name != "val"]
    if split not in measurable:
        valid = ", ".join((*sorted(measurable), ALL_TESTS))
        raise UsageError(f"A model is not measured on the split {split!r}; choose from {valid}.")
    return [split]


def evaluate(workspace: Workspace, model: str | None = None) -> Evaluation:
    """Score what the model has not scored, then measure it, unless the stored result is current."""
    name = scored_model(workspace, model)
    return _stored(workspace, name).update(lambda: measure(workspace, name))


def stored_evaluation(workspace: Workspace, model: str) -> Stored[Evaluation] | None:
    return _stored(workspace, model).read()


def _stored(workspace: Workspace, model: str) -> StoredResult[Evaluation]:
    return StoredResult(
        workspace, Evaluation, "evaluation", [inputs.IMAGES, inputs.COLUMNS, inputs.DECISIONS], [model]
    )


def scored_model(workspace: Workspace, model: str | None) -> str:
    """The model's name, once it has scored every image that it can."""
    name = registry.resolve(workspace, model)
    predict(workspace, name)
    return name


def is_external(workspace: Workspace, model: str) -> bool:
    with reading(workspace) as connection:
        return connection.scalar(select(ModelRow.recipe).where(ModelRow.name == model)) == EXTERNAL


def has_scores(workspace: Workspace, model: str) -> bool:
    """Whether measuring would find all that the model can give, without running it."""
    scored = select(Prediction.picture_id).where(predicted_by(model)).exists()
    with reading(workspace) as connection:
        missing = connection.scalar(select(Image.id).where(Image.split != "train", ~scored).limit(1))
    return missing is None or is_external(workspace, model)


def measure(workspace: Workspace, model: str) -> Evaluation:
    """Measure the predictions that the manifest holds. No model runs and nothing is written."""
    with reading(workspace) as connection:
        threshold = connection.execute(select(ModelRow.threshold).where(ModelRow.name == model)).scalar_one()
        version = label_version(connection)
    scored = load_scored(workspace, model, unlabelled=True)
    before_review = corrections(workspace, scored)
    scored = scored.where(scored.label.astype(bool))
    counts, seen = split_counts(workspace, model), _origins(workspace, model)
    baseline = metadata_baseline(workspace)
    results = [
        _split(workspace, scored, name, counts[name], seen, threshold, baseline)
        for name in sorted(counts, key=lambda name: (name != "val", name))
    ]
    points = curves.operating_points(scored.where(scored.is_("split", "val")))
    return Evaluation(model, threshold, version, results, before_review, points)


def _split(
    workspace: Workspace,
    scored: EvaluationSet,
    name: str,
    counts: SplitCounts,
    seen: dict[str, Collection[str]],
    threshold: float,
    baseline: MetadataBaseline,
) -> SplitResult:
    within = scored.is_("split", name)
    own, test_reals = scored.where(within), scored.is_("split", "test") & ~scored.fake
    borrows = bool(name != "val" and len(own) and own.fake.all() and test_reals.any())
    ranked = scored.where(within | test_reals) if borrows else own
    fake, groups, bins = ranked.fake, ranked.groups, bin_of(ranked.probability)
    both = fake.any() and not fake.all()
    raw = np.exp(-np.logaddexp(0, -ranked.logit)) if both and not np.isnan(ranked.logit).any() else None
    raw = None if raw is None or np.allclose(raw, ranked.probability) else raw  # it was never calibrated
    facets = all_slices(workspace, own)
    return SplitResult(
        name,
        _role(name, own),
        len(own),
        counts.left_out,
        counts.unscored,
        confusion(own.flagged, own.fake, own.groups),
        rate(own.unsure, own.groups),
        measure_slices(own, facets, seen),
        borrows,
        auc(ranked.probability, fake, groups),
        baseline(ranked.picture_id),
        [
            MemberResult(member, auc(scores, fake, groups), confusion(scores >= threshold, fake, groups).f1)
            for member, scores in ranked.members.items()
            if both
        ],
        {
            label: np.bincount(bins[ranked.is_("label", label)], minlength=BINS).tolist()
            for label in ("real", "fake")
        },
        curves.curve(ranked) if both else None,
        curves.measure_reliability(ranked.probability, ranked) if both else None,
        None if raw is None else curves.measure_reliability(raw, ranked),
        worst_slices(own, [part for parts in facets for part in parts]),
    )


def _role(name: str, own: EvaluationSet) -> Role:
    if name in ("val", "test"):
        return "validation" if name == "val" else "in distribution"
    if len(own) and not own.fake.any():
        return "real-only set"
    return "held-out generator" if own.is_("generator", name.removeprefix("test_")).any() else "wild set"


def _origins(workspace: Workspace, model: str) -> dict[str, Collection[str]]:
    """The generators and sources on the model's own record. An empty name stands for ones not known."""
    if is_external(workspace, model):
        return {"generator": {""}, "source": {""}}
    card = registry.card(workspace, model)
    record = {"generator": card.generators, "source": card.sources}
    return {facet: {name.casefold() for name in names or [""]} for facet, names in record.items()}
