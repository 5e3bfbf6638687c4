"""Finding regions of embedding space that are rich in errors. Arrays in, arrays out.

A search of many regions always finds one, even among random errors. So each half of the images proposes
regions, and only the other half measures and tests them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr
from scipy.stats import hypergeom

from core.features.embeddings import unit
from core.stats.estimate import Array

MOST_PROPOSED = 4  # by each half
COMPONENTS = 32
SEEDS = 100  # errors that a region may grow from
MOST_SEARCHED = 10_000  # images of a half
MIN_ERRORS = 3
MIN_EVIDENCE = 4.0  # a log-likelihood ratio; weaker proposals would only raise the bar for the others
ALPHA = 0.01  # the most that the chance of any theme may be when errors are random
SAME_THEME = 0.5  # the share of a region's errors that earlier themes hold


@dataclass(frozen=True)
class Region:
    inside: Array
    measured: Array
    """The half that had no part in finding it."""
    p_value: float


def propose_regions(vectors: Array, wrong: Array, groups: Array) -> list[Region]:
    """Regions among the images of one class. A group stays in one half, and counts as one image."""
    if not wrong.any():
        return []
    random = np.random.default_rng(0)
    order = random.permutation(len(groups))
    _, first, group = np.unique(groups[order], return_index=True, return_inverse=True)
    independent = order[first]
    # Groups are assigned to the halves in turn, errors first, so that both get as many errors.
    half = np.empty(len(groups), bool)
    half[order] = (np.argsort(np.lexsort((first, wrong[independent]))) % 2 == 0)[group]
    reduced, regions = _reduced(vectors), []
    for measured in (half, ~half):
        searched = random.permutation(independent[~measured[independent]])[:MOST_SEARCHED]
        tested = independent[measured[independent]]
        for direction, least in _search(reduced[searched], wrong[searched]):
            inside = reduced @ direction >= least
            regions.append(Region(inside, measured, _fisher(inside[tested], wrong[tested])))
    return regions


def confirmed(regions: list[Region], wrong: Array, tests: int) -> list[Region]:
    """The significant regions after Bonferroni's correction for `tests`, the surest first, each once."""
    kept, explained = [], np.zeros(len(wrong), bool)
    for region in sorted(regions, key=lambda region: region.p_value):
        if region.p_value * tests <= ALPHA and explained[region.inside & wrong].mean() < SAME_THEME:
            kept.append(region)
            explained |= region.inside
    return kept


def _reduced(vectors: Array) -> Array:
    """Unit vectors of the main components, in which a few errors give a steadier direction."""
    centred = vectors - vectors.mean(axis=0)
    return unit(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -COMPONENTS:])


def _search(vectors: Array, wrong: Array) -> Iterator[tuple[Array, float]]:
    """The best region, as a direction and the least projection on it; then the best among the rest."""
    for _ in range(MOST_PROPOSED):
        if wrong.sum() < MIN_ERRORS or wrong.all():
            return
        evidence, direction, least, members = max(_candidates(vectors, wrong), key=lambda found: found[0])
        if evidence < MIN_EVIDENCE:
            return
        yield direction, least
        vectors, wrong = vectors[~members], wrong[~members]


def _candidates(vectors: Array, wrong: Array) -> Iterator[tuple[float, Array, float, Array]]:
    """For each size, the best direction that is the mean of an error and its nearest errors."""
    errors = np.flatnonzero(wrong)
    nearest = errors[np.argsort(-vectors[errors[:SEEDS]] @ vectors[errors].T, axis=1)]
    squares = np.square(vectors).sum(axis=1)
    for size in np.unique(np.geomspace(MIN_ERRORS, len(errors), 6).round().astype(int)).tolist():
        used = np.zeros((len(nearest), len(vectors)), np.float32)
        np.put_along_axis(used, nearest[:, :size], 1, axis=1)
        sums = used @ vectors
        # An error is left out of the mean that it is projected on, or it would seem nearer than a new image.
        projections = (sums @ vectors.T - used * squares) / (size - used)
        order = np.argsort(-projections, axis=1)
        evidence = _evidence(wrong[order])
        seed, last = np.unravel_index(evidence.argmax(), evidence.shape)
        least = float(projections[seed, order[seed, last : last + 2]].mean())
        yield float(evidence[seed, last]), sums[seed] / size, least, projections[seed] >= least


def _evidence(ranked: Array) -> Array:
    """For each row's first 1, 2, ... images: the log-likelihood ratio that they have a higher error rate."""
    total, errors = ranked.shape[1], ranked[0].sum()
    size = np.arange(1, total // 2 + 1)  # a theme is the smaller part
    hits, share = ranked[:, : len(size)].cumsum(axis=1), errors / total
    cells = (
        (hits, size * share),
        (size - hits, size * (1 - share)),
        (errors - hits, (total - size) * share),
        (total - size - errors + hits, (total - size) * (1 - share)),
    )
    return np.asarray(sum(rel_entr(found, expected) for found, expected in cells) * (hits > size * share))


def _fisher(inside: Array, wrong: Array) -> float:
    """Fisher's exact test, one-sided."""
    hits = (inside & wrong).sum()
    return float(hypergeom.sf(hits - 1, len(wrong), wrong.sum(), inside.sum())) if hits else 1.0
