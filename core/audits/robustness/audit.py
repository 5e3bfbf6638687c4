"""How a model's calls hold up when test images of both classes are compressed, resized or filtered."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from core.audits import experiments
from core.audits.evaluation.measure import scored_model
from core.audits.robustness.perturbations import PERTURBATIONS
from core.errors import FauxlensError, UnreadableImageError, UsageError
from core.features.samples import Sample
from core.imaging.loader import DecodedImage
from core.manifest import inputs
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.results import Stored, StoredResult
from core.manifest.tables.images import Content, Image
from core.models import bundles, registry
from core.models.evaluation_set import EvaluationSet, load_scored
from core.parallel import batched, parallel_map
from core.stats.bootstrap import rate_difference
from core.stats.estimate import Difference, Estimate
from core.stats.ranking import auc, auc_difference
from core.stats.rates import rate
from core.stats.sampling import balanced_sample
from core.workspace import Workspace

LIMIT = 200
MOST_IMAGES = 100_000
# A batch is decoded once and edited many times; this bounds its memory and the work lost to a kill.
BATCH_PIXELS, BATCH_IMAGES = 4_000_000, 256
# A loss counts as a finding when it is surely there and at least this large.
NOTABLE_LOSS = 0.05
RULED_OUT_LOSS = 0.1
_SCATTER = 2_654_435_761  # Knuth's multiplicative hash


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
            f"{PERTURBATIONS[self.perturbation].title} {self.strength}" if self.perturbation else "Untouched"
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

    @property
    def holds(self) -> bool:
        """Finding no harm reassures only where the sample was large enough to have shown some."""
        changes = [change for o in self.outcomes for change in o.changes.values() if change.value is not None]
        harm = any(outcome.hurts for outcome in self.outcomes)
        return not harm and min((change.low for change in changes), default=-1) > -RULED_OUT_LOSS


class _File(NamedTuple):
    image: int
    sample: Sample
    pixels: int
    flagged: bool
    edits: list[tuple[str, int, str]]
    """Those not scored yet: the perturbation, the place of its strength, and the experiment."""


def audit_robustness(
    workspace: Workspace, model: str | None = None, *, limit: int = LIMIT, only: Sequence[str] = ()
) -> Robustness:
    """Edit a balanced sample of test images in every way, or `only` in some. Earlier scores are reused."""
    if unknown := set(only) - PERTURBATIONS.keys():
        raise UsageError(f"There is no edit {min(unknown)!r}. Choose from: {', '.join(PERTURBATIONS)}.")
    if not 2 <= limit <= MOST_IMAGES:
        raise UsageError(f"The limit is {limit}; it must be from 2 to {MOST_IMAGES:,}.")
    with workspace.lock():
        name = scored_model(workspace, model)
        audit = _stored(workspace, name).replace(lambda: _measure(workspace, name, limit, only))
        experiments.keep_experiments(
            workspace, f"edit:{name}:", [o.experiment for o in (audit.untouched, *audit.outcomes)]
        )
        return audit


def stored_robustness(workspace: Workspace, model: str) -> Stored[Robustness] | None:
    return _stored(workspace, model).read()


def _stored(workspace: Workspace, model: str) -> StoredResult[Robustness]:
    return StoredResult(workspace, Robustness, "robustness", [inputs.IMAGES], [model])


def _measure(workspace: Workspace, name: str, limit: int, only: Sequence[str]) -> Robustness:
    bundle, sample = registry.folder(workspace, name), _sample(load_scored(workspace, name).held, limit)
    if not len(sample):
        raise FauxlensError(
            f"There is no test image that {name} has not seen. Add labelled images and split."
        )
    # Another sample has other experiments, so the stored result keeps its images until it is replaced.
    images = sample.image_id.tolist()
    prefix = f"edit:{name}:{inputs.digest(images, sample.probability.tolist())}:"
    plain = ("", 0, f"{prefix}untouched")
    _reuse_scores(workspace, name, sample, prefix)
    untouched = zip(images, sample.probability.tolist(), sample.flagged.tolist(), strict=True)
    experiments.record(workspace, ((plain[2], *row, False) for row in untouched))
    edits = [
        (key, place, f"{prefix}{key} {strength}")
        for key, perturbation in PERTURBATIONS.items()
        if key in (only or PERTURBATIONS)
        for place, strength in enumerate(perturbation.strengths)
    ]
    batches = list(_batches(_files(workspace, sample, edits)))
    for rows in parallel_map(partial(_score, bundle), batches, "Scoring edited images", local="inline"):
        experiments.record(workspace, rows)
    first, *outcomes = (_outcome(workspace, sample, *edit) for edit in (plain, *edits))
    return Robustness(name, first, outcomes, limit)


def _reuse_scores(workspace: Workspace, name: str, sample: EvaluationSet, prefix: str) -> None:
    """Copy the last audit's scores, except for images whose untouched score has changed since."""
    if last := stored_robustness(workspace, name):
        before = experiments.read(workspace, last.value.untouched.experiment, sample.image_id.tolist())
        same = sample.image_id[before.probability == sample.probability].tolist()
        for edit in last.value.outcomes:
            scores = (column.tolist() for column in experiments.read(workspace, edit.experiment, same))
            experiment = f"{prefix}{edit.perturbation} {edit.strength}"
            experiments.record(workspace, ((experiment, *row) for row in zip(same, *scores, strict=True)))


def _sample(held: EvaluationSet, limit: int) -> EvaluationSet:
    """Half of each class where there are enough, drawn by a hash of the id so that it changes little."""
    order = np.argsort(held.picture_id * _SCATTER % 2**32, kind="stable")
    return held.where(np.sort(order[balanced_sample(held.fake[order], limit)]))


def _files(workspace: Workspace, sample: EvaluationSet, edits: list[tuple[str, int, str]]) -> Iterator[_File]:
    ids = sample.image_id.tolist()
    missing = [np.isnan(experiments.read(workspace, experiment, ids).probability) for *_, experiment in edits]
    query = first_files((Content.width * Content.height).label("pixels")).order_by("image_id")
    for chunk in batched(range(len(ids)), 10_000):
        with reading(workspace) as connection:
            rows = connection.execute(query.where(Image.id.in_(ids[i] for i in chunk))).all()
        for i, row in zip(chunk, rows, strict=True):
            if todo := [edit for edit, gaps in zip(edits, missing, strict=True) if gaps[i]]:
                yield _File(ids[i], Sample.from_row(row), row.pixels, bool(sample.flagged[i]), todo)


def _batches(files: Iterator[_File]) -> Iterator[list[_File]]:
    batch: list[_File] = []
    for file in files:
        batch.append(file)
        if len(batch) == BATCH_IMAGES or sum(member.pixels for member in batch) >= BATCH_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch


_model = lru_cache(1)(bundles.read)


def _score(bundle: Path, files: list[_File]) -> list[tuple[str, int, float, bool, bool]]:
    decoded = []
    for file in files:
        with suppress(UnreadableImageError):
            decoded.append((file, file.sample.load().image))
    rows = []
    for edit in dict.fromkeys(edit for file, _ in decoded for edit in file.edits):
        (key, place, experiment), due = edit, [(file, image) for file, image in decoded if edit in file.edits]
        perturbation = PERTURBATIONS[key]
        edited = (perturbation.apply(image, perturbation.strengths[place]) for _, image in due)
        kind = "JPEG" if perturbation.lossy else "PNG"
        scores = _model(bundle).score(
            [Sample.of(DecodedImage(i, kind, *i.size, not perturbation.lossy)) for i in edited]
        )
        for (file, _), probability, flagged in zip(due, scores.probability, scores.predicted, strict=True):
            rows.append(
                (experiment, file.image, float(probability), bool(flagged), bool(flagged != file.flagged))
            )
    return rows


def _outcome(
    workspace: Workspace, sample: EvaluationSet, key: str, place: int, experiment: str
) -> PerturbationResult:
    scores = experiments.read(workspace, experiment, sample.image_id.tolist())
    read = ~np.isnan(scores.probability)
    (probability, flagged, flipped), before = (values[read] for values in scores), sample.where(read)
    fake, groups = before.fake, before.groups
    return PerturbationResult(
        key,
        str(PERTURBATIONS[key].strengths[place]) if key else "",
        experiment,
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
