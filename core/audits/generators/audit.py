"""Does a recipe hold on generators that it was not trained on? The train-by-test matrix."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from core.audits import experiments
from core.audits.generators import schemes
from core.audits.generators.schemes import Fit, Scheme
from core.detectors import recipes
from core.detectors.calibration import Calibration
from core.detectors.protocol import CHUNK, Context
from core.errors import FauxlensError, UsageError
from core.manifest.attributes import NONE
from core.manifest.inputs import LABELLED, digest
from core.manifest.results import Stored, StoredResult, kinds
from core.models import fitting
from core.parallel import batched
from core.progress import say
from core.stats.estimate import Array, Estimate
from core.stats.ranking import auc, recall_at_estimate
from core.stats.rates import rate
from core.workspace import Workspace

PREFIX = "generators: "
FALSE_POSITIVE_RATE = 0.05
MOST_SEEDS = 20


@dataclass(frozen=True)
class GeneratorOptions:
    scheme: Scheme = "leave-out"
    recipe: str = "auto"
    as_published: bool = False
    """No JPEG pass on lossless files, no repair of leaks, no calibration, and a threshold of 0.5."""
    seeds: int = 1
    limit: int = 2000
    """Images of each generator or source, in each split."""
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        recipe = " ".join([self.recipe, *(f"{key}={value}" for key, value in sorted(self.settings.items()))])
        return f"{recipe}, {self.scheme}" + ", as published" * self.as_published


@dataclass(frozen=True)
class MatrixCell:
    """One fit's score on one generator's fakes, against the reals that the fit was tested on."""

    trained: str
    tested: str
    seed: int
    unseen: bool
    experiment: str
    auc: Estimate
    recall: Estimate
    false_positive_rate: Estimate

    @property
    def accuracy(self) -> float | None:
        """With the two classes weighed alike, as on the balanced test sets of papers."""
        recall, false_positives = self.recall.value, self.false_positive_rate.value
        return None if recall is None or false_positives is None else (recall + 1 - false_positives) / 2


@dataclass(frozen=True)
class Pooled:
    """One seed's scores on unseen generators, from all of its fits together."""

    seed: int
    auc: Estimate
    recall_at_5_percent: Estimate


@dataclass(frozen=True)
class GeneratorAudit:
    options: GeneratorOptions
    cells: list[MatrixCell]
    pooled: list[Pooled]
    left_out: int
    skipped: list[str]
    """Fits that could not be made, each with the reason."""


def audit_generators(workspace: Workspace, options: GeneratorOptions | None = None) -> GeneratorAudit:
    """Fit the recipe from scratch, once for each row and seed. No model is kept; a stopped audit resumes."""
    options = options or GeneratorOptions()
    if not 1 <= options.seeds <= MOST_SEEDS or options.limit < 1:
        raise UsageError(f"Seeds must be from 1 to {MOST_SEEDS}, and the limit at least 1.")
    recipes.recipe(options.recipe)
    with workspace.lock():
        audit = _stored(workspace, PREFIX + options.title).replace(lambda: _audit(workspace, options))
        experiments.keep_experiments(workspace, _prefix(options), {cell.experiment for cell in audit.cells})
        return audit


def stored_generator_audits(workspace: Workspace) -> list[Stored[GeneratorAudit]]:
    """The last audit of each recipe and hold-out scheme, newest first."""
    return [found for kind in kinds(workspace, PREFIX) if (found := _stored(workspace, kind).read())]


def _stored(workspace: Workspace, kind: str) -> StoredResult[GeneratorAudit]:
    return StoredResult(workspace, GeneratorAudit, kind, [LABELLED])


def _audit(workspace: Workspace, options: GeneratorOptions) -> GeneratorAudit:
    most, repaired = recipes.recipe(options.recipe).max_images, not options.as_published
    items = schemes.pool(workspace, options.limit, repaired=repaired)
    planned = schemes.fits(options.scheme, items, most, repaired=repaired)
    skipped = [f"{fit.name}: {reason}" for fit in planned if (reason := _cannot_fit(fit))]
    if not (planned := [fit for fit in planned if not _cannot_fit(fit)]):
        raise FauxlensError(f"No fit can be made ({skipped[0]}). Add more images or raise the limit.")
    cells, pooled = [], []
    for seed in range(options.seeds):
        unseen = []
        for number, fit in enumerate(planned, seed * len(planned) + 1):
            experiment, images = _experiment_key(options, fit, seed), [item.image for item in fit.test]
            if np.isnan(experiments.read(workspace, experiment, images).probability).any():
                say(f"Fit {number} of {len(planned) * options.seeds}: {fit.name}")
                rows = [(experiment, *row, False) for row in _run(workspace, options, fit, seed)]
                experiments.record(workspace, rows)
            found, for_pool = _measure(fit, seed, experiment, experiments.read(workspace, experiment, images))
            cells += found
            unseen.append(for_pool)
        pooled.append(_pool(seed, *map(np.concatenate, zip(*unseen, strict=True))))
    return GeneratorAudit(options, cells, pooled, sum(fit.left_out for fit in planned), skipped)


def _prefix(options: GeneratorOptions) -> str:
    return f"fit:{digest(options.title)}:"


def _experiment_key(options: GeneratorOptions, fit: Fit, seed: int) -> str:
    """Names a fit by all that decides its scores, so that they can be reused."""
    images = (
        [(image, e.sample.sha256, e.fake, e.origin, e.group) for image, _, _, e in part]
        for part in (fit.train, fit.val, fit.test)
    )
    return _prefix(options) + digest(recipes.recipe(options.recipe), version("fauxlens"), seed, *images)


def _cannot_fit(fit: Fit) -> str:
    for role, items, needed in (
        ("training", fit.train, fitting.MIN_TRAIN),
        ("validation", fit.val, fitting.MIN_VAL),
    ):
        fakes = sum(item.example.fake for item in items)
        if min(fakes, len(items) - fakes) < needed:
            return f"it needs {needed} {role} images of each class"
    return "" if fit.test else "it has no test image"


def _run(
    workspace: Workspace, options: GeneratorOptions, fit: Fit, seed: int
) -> Iterator[tuple[int, float, bool]]:
    context = Context(workspace.cache_dir, seed, normalise=not options.as_published)
    train, val = ([item.example for item in part] for part in (fit.train, fit.val))
    model = fitting.fit(options.recipe, train, val, context, settings=options.settings).model
    # Leaving fakes out shifts a fit's odds against them; fits pool fairly with thresholds at one half.
    own, threshold = model.card.calibration, float(np.clip(model.card.threshold, 1e-9, 1 - 1e-9))
    centred = Calibration(slope=own.slope, intercept=own.intercept - math.log(threshold / (1 - threshold)))
    changes = {"calibration": Calibration() if options.as_published else centred, "threshold": 0.5}
    model = replace(model, card=model.card.model_copy(update=changes))
    for items in batched(fit.test, CHUNK):
        scores = model.score([item.example.sample for item in items], context)
        yield from zip(
            (i.image for i in items), scores.probability.tolist(), scores.predicted.tolist(), strict=True
        )


def _measure(
    fit: Fit, seed: int, experiment: str, scores: experiments.ExperimentScores
) -> tuple[list[MatrixCell], tuple[Array, ...]]:
    """A fit's cells; and the probability, label, group and id of its reals and unseen fakes."""
    read = ~np.isnan(scores.probability)
    items = [item for item, ok in zip(fit.test, read, strict=True) if ok]
    probability, flagged = scores.probability[read], scores.flagged[read]
    generator = np.array([item.generator for item in items], object)
    fake, groups = generator.astype(bool), np.array([item.example.group for item in items], str)
    seen = {item.generator for item in (*fit.train, *fit.val)} | {NONE}
    cells, pooled, false_positives = [], ~fake, rate(flagged, groups, ~fake)
    for name in sorted(set(generator[fake])):
        own = generator == name
        ranking = auc(probability[own | ~fake], fake[own | ~fake], groups[own | ~fake])
        recall = rate(flagged, groups, own)
        cells.append(
            MatrixCell(fit.name, name, seed, name not in seen, experiment, ranking, recall, false_positives)
        )
        pooled = pooled | (own & (name not in seen))
    images = np.array([item.image for item in items], int)
    return cells, tuple(values[pooled] for values in (probability, fake, groups, images))


def _pool(seed: int, probability: Array, fake: Array, groups: Array, images: Array) -> Pooled:
    """An image that several fits scored is one group, and counts once."""
    ranking = replace(auc(probability, fake, groups), count=len(np.unique(images)))
    recall = recall_at_estimate(probability, fake, groups, FALSE_POSITIVE_RATE)
    fakes = len(np.unique(images[fake]))
    return Pooled(seed, ranking, replace(recall, count=fakes, hits=round((recall.value or 0) * fakes)))
