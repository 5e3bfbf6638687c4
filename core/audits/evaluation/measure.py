"""A model measured on validation, test and every held-out set."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sqlalchemy import select

from core.audits import store
from core.audits.evaluation import curves
from core.audits.evaluation.corrections import Corrections, corrections
from core.audits.evaluation.slices import Slice, slices
from core.curation.shortcuts.audit import shortcut_baseline
from core.manifest.database import reading
from core.manifest.filters import predicted_by
from core.manifest.labels import label_version
from core.manifest.summary import summary
from core.manifest.tables.images import Image
from core.manifest.tables.models import ModelRow, Prediction
from core.models import registry
from core.models.evaluation_set import EvaluationSet, left_out, load_scored
from core.models.external import EXTERNAL
from core.models.prediction import predict
from core.stats.estimate import Estimate
from core.stats.ranking import auc
from core.stats.rates import Confusion, confusion, rate
from core.stats.reliability import BINS, bin_of
from core.workspace import Workspace

KIND = "evaluation"
Role = Literal["validation", "in distribution", "held-out generator", "wild set", "real-only set"]


@dataclass(frozen=True)
class MemberResult:
    name: str
    auc: Estimate
    f1: Estimate

    @property
    def chance(self) -> bool:
        """Whether it is not shown to beat a coin."""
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
    """The AUC of file traits alone, without the pixels."""
    members: list[MemberResult]
    histogram: dict[str, list[int]]
    curve: curves.Curve | None
    calibrated: curves.Reliability | None
    uncalibrated: curves.Reliability | None

    @property
    def sentence(self) -> str:
        recall, alarms = self.confusion.recall, self.confusion.false_positive_rate
        where = f"On {self.split} ({self.role})"
        reasons = {"grouped with images it has seen": self.left_out, "without a score": self.unscored}
        dropped = " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        dropped = f" Left out: {dropped}." if dropped else ""
        if not self.images:
            return f"{where} nothing can be measured.{dropped}"
        parts = ("catches", recall, "fakes"), ("flags", alarms, "reals")
        rates = [f"{verb} {estimate.of(things)}" for verb, estimate, things in parts if estimate.count]
        if self.auc.value is None:
            ranking = f"There are no {'reals' if recall.count else 'fakes'}, so there is no AUC."
        else:
            against = " against the reals of test" if self.against_test_reals else ""
            traits = f"; file traits alone reach {self.baseline.brief}" if self.baseline else ""
            ranking = f"AUC{against} is {self.auc}{traits}."
        return f"{where} it {' and '.join(rates)}. {ranking}{dropped}"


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

    @property
    def sentences(self) -> list[str]:
        return [result.sentence for result in self.tests] or [
            f"{self.model} has scored no labelled test image. Add labelled images, then run `fauxlens split`."
        ]

    @property
    def sentence(self) -> str:
        return self.headline.sentence if self.headline else self.sentences[0]


def evaluate(workspace: Workspace, model: str | None = None) -> Evaluation:
    """Score what the model has not scored, then measure it. The result is kept until the data changes."""
    return measure(workspace, scored_model(workspace, model))


def scored_model(workspace: Workspace, model: str | None) -> str:
    """The model's name, once it has scored every image that it can."""
    name = registry.resolve(workspace, model)
    predict(workspace, name)
    return name


def is_outside(workspace: Workspace, model: str) -> bool:
    with reading(workspace) as connection:
        return connection.scalar(select(ModelRow.recipe).where(ModelRow.name == model)) == EXTERNAL


def has_scores(workspace: Workspace, model: str) -> bool:
    """Whether measuring would find all that the model can give, without running it."""
    scored = select(Prediction.picture_id).where(predicted_by(model)).exists()
    with reading(workspace) as connection:
        missing = connection.scalar(select(Image.id).where(Image.split != "train", ~scored).limit(1))
    return missing is None or is_outside(workspace, model)


def stored_evaluation(workspace: Workspace, model: str, *, current: bool = False) -> Evaluation | None:
    """The last evaluation; with `current`, only if no label, split or prediction has changed since."""
    return store.load(
        workspace, Evaluation, KIND, model, store.revision(workspace, model) if current else None
    )


def measure(workspace: Workspace, model: str) -> Evaluation:
    """Measure the predictions that the manifest holds. No model runs and no lock is taken."""
    inputs = store.revision(workspace, model)
    if stored := store.load(workspace, Evaluation, KIND, model, inputs):
        return stored
    with reading(workspace) as connection:
        threshold = connection.execute(select(ModelRow.threshold).where(ModelRow.name == model)).scalar_one()
        version = label_version(connection)
    scored = load_scored(workspace, model, unlabelled=True)
    before_review = corrections(workspace, scored)
    scored = scored.where(scored.label.astype(bool))
    sizes, dropped, seen = (
        summary(workspace).by("split"),
        left_out(workspace, model),
        _origins(workspace, model),
    )
    results = [
        _split(workspace, scored, name, sizes[name], dropped.get(name, 0), seen, threshold)
        for name in sorted(sizes.keys() - {None, "train"}, key=lambda name: (name != "val", name))
    ]
    points = curves.operating_points(scored.where(scored.is_("split", "val")))
    evaluation = Evaluation(model, threshold, version, results, before_review, points)
    store.save(workspace, evaluation, KIND, model, inputs)
    return evaluation


def _split(
    workspace: Workspace,
    scored: EvaluationSet,
    name: str,
    size: int,
    dropped: int,
    seen: dict[str, Collection[str]],
    threshold: float,
) -> SplitResult:
    within = scored.is_("split", name)
    own, test_reals = scored.where(within), scored.is_("split", "test") & ~scored.fake
    borrows = bool(name != "val" and len(own) and own.fake.all() and test_reals.any())
    ranked = scored.where(within | test_reals) if borrows else own
    fake, groups, bins = ranked.fake, ranked.groups, bin_of(ranked.probability)
    both = fake.any() and not fake.all()
    raw = np.exp(-np.logaddexp(0, -ranked.logit)) if both and not np.isnan(ranked.logit).any() else None
    return SplitResult(
        name,
        _role(name, own),
        len(own),
        dropped,
        size - dropped - len(own),
        confusion(own.flagged, own.fake, own.groups),
        rate(own.unsure, own.groups),
        slices(own, seen),
        borrows,
        auc(ranked.probability, fake, groups),
        shortcut_baseline(workspace, name) if both else None,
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
    )


def _role(name: str, own: EvaluationSet) -> Role:
    if name in ("val", "test"):
        return "validation" if name == "val" else "in distribution"
    if len(own) and not own.fake.any():
        return "real-only set"
    return "held-out generator" if own.is_("generator", name.removeprefix("test_")).any() else "wild set"


def _origins(workspace: Workspace, model: str) -> dict[str, Collection[str]]:
    """The generators and sources on the model's own record. An empty name stands for ones not known."""
    if is_outside(workspace, model):
        return {"generator": {""}, "source": {""}}
    card = registry.card(workspace, model)
    record = {"generator": card.generators, "source": card.sources}
    return {facet: {name.casefold() for name in names or [""]} for facet, names in record.items()}
