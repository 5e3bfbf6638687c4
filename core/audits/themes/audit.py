"""The audit of error themes: a model's errors on its evaluation set, grouped by what the images show."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from core.audits.evaluation.measure import scored_model
from core.manifest import inputs
from core.manifest.results import Stored, StoredResult
from core.manifest.subsets import save_subset
from core.manifest.tables.images import LABELS
from core.models.evaluation_set import EvaluationSet, load_scored
from core.stats.estimate import Array, Estimate
from core.stats.rates import rate
from core.workspace import Workspace

MOST_IMAGES = 50_000  # of each class; their embeddings take 100 MB
MOST_ORIGINS = 3


@dataclass(frozen=True)
class ErrorTheme:
    name: str
    label: str
    """`real` for a theme of false positives, and `fake` for one of misses."""
    rate: Estimate
    rest: Estimate
    """The error rates inside and outside the theme, on the half of the class that did not find it."""
    p_value: float
    errors: int
    """In both halves."""
    origins: dict[str, int]
    """Their commonest sources or generators."""
    subset: str
    measured_subset: str
    rest_subset: str
    """The keys of three lists of images: the whole theme, and those behind `rate` and `rest`."""


@dataclass(frozen=True)
class ThemeAudit:
    model: str
    errors: dict[str, Estimate]
    """By label, the error rate on the images that were searched."""
    themes: list[ErrorTheme]


def audit_themes(workspace: Workspace, model: str | None = None) -> ThemeAudit:
    """Score and embed new images, then look for themes among the false positives and among the misses."""
    with workspace.lock():
        name = scored_model(workspace, model)
        return _stored(workspace, name).update(lambda: _measure(workspace, name))


def stored_themes(workspace: Workspace, model: str) -> Stored[ThemeAudit] | None:
    return _stored(workspace, model).read()


def _stored(workspace: Workspace, model: str) -> StoredResult[ThemeAudit]:
    return StoredResult(workspace, ThemeAudit, "themes", [inputs.LABELLED], [model])


def _measure(workspace: Workspace, model: str) -> ThemeAudit:
    from core.audits.themes.discovery import confirmed, propose_regions
    from core.audits.themes.naming import describe

    scored = load_scored(workspace, model)
    classes = {label: _embedded(workspace, scored.where(scored.is_("label", label))) for label in LABELS}
    wrong = {label: images.flagged != images.fake for label, (images, _) in classes.items()}
    regions = {
        label: propose_regions(vectors, wrong[label], images.groups)
        for label, (images, vectors) in classes.items()
    }
    themes = []
    for label, (images, vectors) in classes.items():
        for region in confirmed(regions[label], wrong[label], tests=sum(map(len, regions.values()))):
            errors = wrong[label] & region.inside
            name = describe(vectors, errors)
            inside, outside = region.measured & region.inside, region.measured & ~region.inside
            saved = partial(_save, workspace, images)
            theme = ErrorTheme(
                name,
                label,
                rate(wrong[label], images.groups, inside),
                rate(wrong[label], images.groups, outside),
                region.p_value,
                errors=int(errors.sum()),
                origins=_origins(images.where(errors), label),
                subset=saved(region.inside, f"Theme: {name}"),
                measured_subset=saved(inside, f"Measured half of the theme: {name}"),
                rest_subset=saved(outside, f"Measured half outside the theme: {name}"),
            )
            themes.append(theme)
    rates = {label: rate(wrong[label], images.groups) for label, (images, _) in classes.items()}
    return ThemeAudit(model, rates, sorted(themes, key=lambda theme: theme.p_value))


def _embedded(workspace: Workspace, images: EvaluationSet) -> tuple[EvaluationSet, Array]:
    """A random `MOST_IMAGES` of the images whose files can be read, and their embeddings."""
    from core.curation.search.indexing import image_embeddings

    images = images.where(np.sort(np.random.default_rng(0).permutation(len(images))[:MOST_IMAGES]))
    vectors = image_embeddings(workspace, images.image_id.tolist())
    readable = ~np.isnan(vectors[:, 0])
    return images.where(readable), vectors[readable]


def _origins(errors: EvaluationSet, label: str) -> dict[str, int]:
    names = errors.generator if label == "fake" else errors.source
    return dict(Counter(filter(None, names.tolist())).most_common(MOST_ORIGINS))


def _save(workspace: Workspace, images: EvaluationSet, which: Array, title: str) -> str:
    return str(save_subset(workspace, images.image_id[which], title).subset)
