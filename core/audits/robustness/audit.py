"""How a model's calls hold up when test images of both classes are compressed, resized or filtered."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from core.audits import experiments, store
from core.audits.evaluation.measure import scored_model
from core.audits.robustness.perturbations import ALTERATIONS
from core.errors import FauxlensError, UnreadableImageError, UsageError
from core.features.samples import Sample
from core.imaging.loader import DecodedImage
from core.manifest.audits import digest
from core.manifest.database import reading
from core.manifest.pictures import SHORT_SIDE
from core.manifest.tables.images import IMAGE_PATH, Content, Image, Root
from core.models import bundles, registry
from core.models.evaluation_set import EvaluationSet, load_scored
from core.parallel import batched, parallel_map
from core.stats.bootstrap import rate_difference
from core.stats.estimate import Difference, Estimate
from core.stats.ranking import auc, auc_difference
from core.stats.rates import rate
from core.workspace import Workspace

KIND = "robustness"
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
    """The sample after one alteration at one strength."""

    alteration: str
    strength: str
    trial: str
    auc: Estimate
    recall: Estimate
    false_positive_rate: Estimate
    flipped: Estimate
    changes: dict[str, Difference]
    """Altered minus untouched. Each class is apart, since fewer false alarms would mask fewer catches."""

    @property
    def title(self) -> str:
        return f"{ALTERATIONS[self.alteration].title} {self.strength}" if self.alteration else "Untouched"

    @property
    def loss(self) -> float:
        return -min(change.value or 0 for change in self.changes.values())

    @property
    def hurts(self) -> bool:
        return any(c.sign < 0 and (c.value or 0) <= -NOTABLE_LOSS for c in self.changes.values())


@dataclass(frozen=True)
class Robustness:
    model: str
    revision: str
    untouched: PerturbationResult
    outcomes: list[PerturbationResult]

    @property
    def holds(self) -> bool:
        """Finding no harm reassures only where the sample was large enough to have shown some."""
        changes = [change for o in self.outcomes for change in o.changes.values() if change.value is not None]
        harm = any(outcome.hurts for outcome in self.outcomes)
        return not harm and min((change.low for change in changes), default=-1) > -RULED_OUT_LOSS

    @property
    def sentence(self) -> str:
        harmful, edits = [o for o in self.outcomes if o.hurts], f"{len(self.outcomes)} edits"
        worst = max(harmful or self.outcomes, key=lambda outcome: outcome.loss)
        found = f"Too few images to tell whether any of {edits} hurts the model."
        if harmful or self.holds:
            found = f"Of {edits}, {len(harmful) or 'none'} clearly hurt{'s' * (len(harmful) < 2)} the model."
        rates = (
            ("fakes caught", self.untouched.recall, worst.recall),
            ("reals flagged", self.untouched.false_positive_rate, worst.false_positive_rate),
        )
        moves = [
            f"{name} go from {old.point} to {new.point} ({new.basis})"
            for name, old, new in rates
            if new.count
        ]
        return (
            f"{found} After the worst, “{worst.title}”, {' and '.join(moves)}." if worst.loss > 0 else found
        )


class _File(NamedTuple):
    image: int
    sample: Sample
    pixels: int
    flagged: bool
    edits: list[tuple[str, int, str]]
    """Those not scored yet: the alteration, the place of its strength, and the trial."""


def audit_robustness(
    workspace: Workspace, model: str | None = None, *, limit: int = LIMIT, only: Sequence[str] = ()
) -> Robustness:
    """Alter a balanced sample of test images in every way, or `only` in some. Earlier scores are reused."""
    if unknown := set(only) - ALTERATIONS.keys():
        raise UsageError(f"There is no edit {min(unknown)!r}. Choose from: {', '.join(ALTERATIONS)}.")
    if not 2 <= limit <= MOST_IMAGES:
        raise UsageError(f"The limit is {limit}; it must be from 2 to {MOST_IMAGES:,}.")
    with workspace.lock():
        name = scored_model(workspace, model)
        bundle, revision = registry.folder(workspace, name), store.revision(workspace, name)
        sample = _sample(load_scored(workspace, name).held, limit)
        if not len(sample):
            raise FauxlensError(
                f"There is no test image that {name} has not seen. Add labelled images and split."
            )
        prefix, images = f"edit:{name}:", sample.image_id.tolist()
        plain = ("", 0, f"{prefix}untouched")
        # A file that is replaced keeps its id, but not its untouched score; its edited ones then go too.
        same = experiments.read(workspace, plain[2], images).probability == sample.probability
        experiments.keep_images(workspace, prefix, sample.image_id[same].tolist())
        untouched = zip(images, sample.probability.tolist(), sample.flagged.tolist(), strict=True)
        experiments.record(workspace, ((plain[2], *row, False) for row in untouched))
        edits = [
            (key, place, f"{prefix}{key} {strength}")
            for key, alteration in ALTERATIONS.items()
            if key in (only or ALTERATIONS)
            for place, strength in enumerate(alteration.strengths)
        ]
        batches = list(_batches(_files(workspace, sample, edits)))
        for rows in parallel_map(partial(_score, bundle), batches, "Scoring edited images", local="inline"):
            experiments.record(workspace, rows)
        first, *outcomes = (_outcome(workspace, sample, *edit) for edit in (plain, *edits))
        result = Robustness(name, revision, first, outcomes)
        store.save(workspace, result, KIND, name, digest(revision, limit, sorted(only)))
        return result


def stored_robustness(workspace: Workspace, model: str, *, current: bool = False) -> Robustness | None:
    stored = store.load(workspace, Robustness, KIND, model)
    return None if stored and current and stored.revision != store.revision(workspace, model) else stored


def _sample(held: EvaluationSet, limit: int) -> EvaluationSet:
    """Half of each class where there are enough, drawn by a hash of the id so that it changes little."""
    order = np.argsort(held.picture_id * _SCATTER % 2**32, kind="stable")
    fake = held.fake[order]
    turn = np.where(fake, fake.cumsum(), (~fake).cumsum())
    return held.where(np.sort(order[np.argsort(turn, kind="stable")[:limit]]))


def _files(workspace: Workspace, sample: EvaluationSet, edits: list[tuple[str, int, str]]) -> Iterator[_File]:
    ids = sample.image_id.tolist()
    missing = [np.isnan(experiments.read(workspace, trial, ids).probability) for *_, trial in edits]
    query = (
        select(IMAGE_PATH, SHORT_SIDE, Content.sha256, Content.width * Content.height)
        .select_from(Image)
        .join(Root)
        .join(Content)
    )
    for chunk in batched(range(len(ids)), 10_000):
        with reading(workspace) as connection:
            rows = connection.execute(
                query.where(Image.id.in_(ids[i] for i in chunk)).order_by(Image.id)
            ).all()
        for i, (path, side, sha256, pixels) in zip(chunk, rows, strict=True):
            if todo := [edit for edit, gaps in zip(edits, missing, strict=True) if gaps[i]]:
                yield _File(ids[i], Sample(path, side, sha256), pixels, bool(sample.flagged[i]), todo)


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
        (key, place, trial), due = edit, [(file, image) for file, image in decoded if edit in file.edits]
        alteration = ALTERATIONS[key]
        altered = (alteration.apply(image, alteration.strengths[place]) for _, image in due)
        kind = "JPEG" if alteration.lossy else "PNG"
        scores = _model(bundle).score(
            [Sample.of(DecodedImage(i, kind, *i.size, not alteration.lossy)) for i in altered]
        )
        for (file, _), probability, flagged in zip(due, scores.probability, scores.predicted, strict=True):
            rows.append((trial, file.image, float(probability), bool(flagged), bool(flagged != file.flagged)))
    return rows


def _outcome(
    workspace: Workspace, sample: EvaluationSet, key: str, place: int, trial: str
) -> PerturbationResult:
    scores = experiments.read(workspace, trial, sample.image_id.tolist())
    read = ~np.isnan(scores.probability)
    (probability, flagged, flipped), before = (values[read] for values in scores), sample.where(read)
    fake, groups = before.fake, before.groups
    return PerturbationResult(
        key,
        str(ALTERATIONS[key].strengths[place]) if key else "",
        trial,
        auc(probability, fake, groups),
        rate(flagged, groups, fake),
        rate(flagged, groups, ~fake),
        rate(flipped, groups),
        {
            "auc": auc_difference(probability, before.probability, fake, groups),
            "fakes_caught": rate_difference(flagged[fake], before.flagged[fake], groups[fake]),
            "reals_passed": rate_difference(~flagged[~fake], ~before.flagged[~fake], groups[~fake]),
        },
    )
