"""How a model's calls hold up when test images of both classes are edited, or converted to one format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from core.audits import experiments
from core.audits.evaluation.measure import scored_model
from core.audits.robustness.perturbations import ALL_PERTURBATIONS, PERTURBATIONS
from core.audits.robustness.scoring import Edit, score_edits
from core.datasets.examine import DECODER
from core.errors import FauxlensError, UsageError
from core.manifest import inputs
from core.manifest.results import Stored, StoredResult
from core.models import registry
from core.models.evaluation_set import EvaluationSet, load_scored
from core.stats.bootstrap import rate_difference
from core.stats.estimate import Difference, Estimate
from core.stats.ranking import auc, auc_difference
from core.stats.rates import rate
from core.stats.sampling import balanced_sample, shuffle_key
from core.workspace import Workspace

LIMIT = 200
MOST_IMAGES = 100_000
QUALITY_WITHOUT_JPEGS = 90
# A loss counts as a finding when it is surely there and at least this large.
NOTABLE_LOSS = 0.05
RULED_OUT_LOSS = 0.1
Kind = Literal["robustness", "formats"]
ChooseEdits = Callable[[EvaluationSet], list[tuple[str, Any]]]
"""From the sample to the perturbations and their strengths."""


@dataclass(frozen=True)
class PerturbationResult:
    """The sample after one perturbation at one strength."""

    perturbation: str
    strength: str
    experiment: str
    auc: Estimate
    recall: Estimate
    false_positive_rate: Estimate
    flipped: Estimate
    changes: dict[str, Difference]
    """Edited minus untouched. Each class is apart, since fewer false positives would hide a lower recall."""

    @property
    def title(self) -> str:
        return (
            f"{ALL_PERTURBATIONS[self.perturbation].title} {self.strength}"
            if self.perturbation
            else "Untouched"
        )

    @property
    def loss(self) -> float:
        return -min(change.value or 0 for change in self.changes.values())

    @property
    def hurts(self) -> bool:
        return any(c.sign < 0 and (c.value or 0) <= -NOTABLE_LOSS for c in self.changes.values())


@dataclass(frozen=True)
class Robustness:
    model: str
    untouched: PerturbationResult
    outcomes: list[PerturbationResult]
    limit: int = LIMIT
    decoder: str = ""
    """The version of the loader that the edited images went through."""

    @property
    def holds(self) -> bool:
        """Finding no harm reassures only where the sample was large enough to have shown some."""
        changes = [change for o in self.outcomes for change in o.changes.values() if change.value is not None]
        harm = any(outcome.hurts for outcome in self.outcomes)
        return not harm and min((change.low for change in changes), default=-1) > -RULED_OUT_LOSS


def audit_robustness(
    workspace: Workspace, model: str | None = None, *, limit: int = LIMIT, only: Sequence[str] = ()
) -> Robustness:
    """Edit a balanced sample of test images in every way, or `only` in some. Earlier scores are reused."""
    if unknown := set(only) - PERTURBATIONS.keys():
        raise UsageError(f"There is no edit {min(unknown)!r}. Choose from: {', '.join(PERTURBATIONS)}.")
    edits = [
        (key, strength)
        for key, perturbation in PERTURBATIONS.items()
        if key in (only or PERTURBATIONS)
        for strength in perturbation.strengths
    ]
    return _audit(workspace, "robustness", model, limit, lambda _: edits)


def audit_formats(workspace: Workspace, model: str | None = None, *, limit: int = LIMIT) -> Robustness:
    """Score the same sample with both classes converted alike, so that format and size tell nothing."""

    def conversions(sample: EvaluationSet) -> list[tuple[str, Any]]:
        qualities = sample.quality[~np.isnan(sample.quality)]
        quality = int(np.median(qualities)) if len(qualities) else QUALITY_WITHOUT_JPEGS
        return [("as-png", "PNG"), ("as-jpeg", quality), ("as-square", int(np.median(sample.side)))]

    return _audit(workspace, "formats", model, limit, conversions)


def stored_robustness(workspace: Workspace, model: str) -> Stored[Robustness] | None:
    return _stored(workspace, "robustness", model).read()


def stored_formats(workspace: Workspace, model: str) -> Stored[Robustness] | None:
    return _stored(workspace, "formats", model).read()


def _stored(workspace: Workspace, kind: Kind, model: str) -> StoredResult[Robustness]:
    return StoredResult(workspace, Robustness, kind, [inputs.IMAGES], [model])


def _audit(
    workspace: Workspace, kind: Kind, model: str | None, limit: int, choose: ChooseEdits
) -> Robustness:
    if not 2 <= limit <= MOST_IMAGES:
        raise UsageError(f"The limit is {limit}; it must be from 2 to {MOST_IMAGES:,}.")
    with workspace.lock():
        name = scored_model(workspace, model)
        audit = _stored(workspace, kind, name).replace(lambda: _measure(workspace, kind, name, limit, choose))
        results = (
            stored.value for each in get_args(Kind) if (stored := _stored(workspace, each, name).read())
        )
        linked = [o.experiment for result in results for o in (result.untouched, *result.outcomes)]
        experiments.keep_experiments(workspace, f"edit:{name}:", linked)
        return audit


def _measure(workspace: Workspace, kind: Kind, name: str, limit: int, choose: ChooseEdits) -> Robustness:
    registry.folder(workspace, name)  # refuses a table of imported scores
    if not len(sample := _sample(load_scored(workspace, name).held, limit)):
        raise FauxlensError(
            f"There is no test image that {name} has not seen. Add labelled images and split."
        )
    # Another sample has other experiments, so the stored result keeps its images until it is replaced.
    images, probabilities = sample.image_id.tolist(), sample.probability.tolist()
    prefix = f"edit:{name}:{inputs.digest(images, probabilities, DECODER)}:"
    if (last := _stored(workspace, kind, name).read()) and last.value.decoder == DECODER:
        _reuse_scores(workspace, last.value, sample, prefix)
    plain = Edit("", "", f"{prefix}untouched")
    untouched = zip(images, probabilities, sample.flagged.tolist(), strict=True)
    experiments.record(workspace, ((plain.experiment, *row, False) for row in untouched))
    edits = [Edit(key, strength, f"{prefix}{key} {strength}") for key, strength in choose(sample)]
    score_edits(workspace, name, sample, edits)
    first, *outcomes = (_outcome(workspace, sample, edit) for edit in (plain, *edits))
    return Robustness(name, first, outcomes, limit, DECODER)


def _reuse_scores(workspace: Workspace, last: Robustness, sample: EvaluationSet, prefix: str) -> None:
    """Copy the last audit's scores, except for images whose untouched score has changed since."""
    before = experiments.read(workspace, last.untouched.experiment, sample.image_id.tolist())
    same = sample.image_id[before.probability == sample.probability].tolist()
    for edit in last.outcomes:
        scores = experiments.read(workspace, edit.experiment, same)
        names = [f"{prefix}{edit.perturbation} {edit.strength}"] * len(same)
        columns = scores.probability.tolist(), scores.flagged.tolist(), scores.flipped.tolist()
        experiments.record(workspace, zip(names, same, *columns, strict=True))


def _sample(held: EvaluationSet, limit: int) -> EvaluationSet:
    """Half of each class where there are enough, drawn by a hash of the id so that it changes little."""
    order = np.argsort(shuffle_key(held.picture_id), kind="stable")
    return held.where(np.sort(order[balanced_sample(held.fake[order], limit)]))


def _outcome(workspace: Workspace, sample: EvaluationSet, edit: Edit) -> PerturbationResult:
    scores = experiments.read(workspace, edit.experiment, sample.image_id.tolist())
    read = ~np.isnan(scores.probability)
    if not read.any():
        raise FauxlensError("None of the test images could be read. Check that their folders are in place.")
    (probability, flagged, flipped), before = (values[read] for values in scores), sample.where(read)
    fake, groups = before.fake, before.groups
    return PerturbationResult(
        edit.perturbation,
        str(edit.strength),
        edit.experiment,
        auc(probability, fake, groups),
        rate(flagged, groups, fake),
        rate(flagged, groups, ~fake),
        rate(flipped, groups),
        {
            "auc": auc_difference(probability, before.probability, fake, groups),
            "recall": rate_difference(flagged[fake], before.flagged[fake], groups[fake]),
            "specificity": rate_difference(~flagged[~fake], ~before.flagged[~fake], groups[~fake]),
        },
    )
