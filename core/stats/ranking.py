"""How well scores put fakes above reals: AUC, its interval, and the curves."""

import math

import numpy as np

from core.stats.bootstrap import Statistic, difference, standard_error
from core.stats.estimate import Array, Difference, Estimate, Z, student, unmeasured
from core.stats.rates import effective_size, wilson

# With less than this many images' worth of misordered pairs, a bootstrap has too little to resample.
FEW_MISORDERED = 5


def auc_value(scores: Array, fake: Array) -> float:
    """The chance that a fake outscores a real, ties counting half. Both classes must be present."""
    return float(_weighted_auc(scores, fake)(np.ones((1, len(fake))))[0])


def auc(scores: Array, fake: Array, groups: Array | None = None) -> Estimate:
    """AUC with a group-bootstrap interval on the logit scale; unmeasured where a class is missing."""
    fakes, reals = _class_sizes(fake, groups)
    if not (size := min(fakes, reals)):
        return unmeasured(len(fake))
    statistic = _weighted_auc(scores, fake)
    value = float(statistic(np.ones((1, len(fake))))[0])
    low = high = value
    if 0 < value < 1:
        half = student(Z, size) * standard_error(statistic, len(fake), groups, size) / (value * (1 - value))
        low, high = (value / (value + (1 - value) * math.exp(min(shift, 50))) for shift in (half, -half))
    if min(value, 1 - value) * size < FEW_MISORDERED:
        low, high = (
            min(low, _score_bound(value, 0, fakes, reals)),
            max(high, _score_bound(value, 1, fakes, reals)),
        )
    return Estimate(value, low, high, len(fake))


def auc_difference(first: Array, second: Array, fake: Array, groups: Array | None = None) -> Difference:
    """The AUC of the scores `first` minus that of `second`, on the same images."""
    size = min(_class_sizes(fake, groups))
    one, other = _weighted_auc(first, fake), _weighted_auc(second, fake)
    return difference(
        lambda weights: one(weights) - other(weights), len(fake), groups, size, 0.5 / (size + 2)
    )


def sweep(scores: Array, fake: Array) -> tuple[Array, Array, Array]:
    """Each distinct score from the highest, with the fakes and the reals that reach it."""
    thresholds, level = np.unique(-scores, return_inverse=True)
    fakes, reals = (np.bincount(level[rows], minlength=len(thresholds)).cumsum() for rows in (fake, ~fake))
    return -thresholds, fakes, reals


def recall_at(scores: Array, fake: Array, false_positive_rate: float) -> float:
    """The highest recall that any threshold reaches while flagging at most that share of reals."""
    _, fakes, reals = sweep(scores, fake)
    return float(fakes[reals <= false_positive_rate * reals[-1] + 1e-9].max(initial=0) / fakes[-1])


def recall_at_estimate(
    scores: Array, fake: Array, groups: Array | None, false_positive_rate: float
) -> Estimate:
    """`recall_at` with an interval that also allows for the uncertainty about where the threshold lies."""
    fakes, reals = _class_sizes(fake, groups)
    if not min(fakes, reals):
        return unmeasured(len(fake))
    value, count, others = recall_at(scores, fake, false_positive_rate), int(fake.sum()), int((~fake).sum())
    recall = wilson(round(value * count), count, fakes)
    allowed = wilson(round(false_positive_rate * others), others, reals)
    # The true threshold may lie just above one more real, or above them all.
    down = math.hypot(value - recall.low, value - recall_at(scores, fake, allowed.low - 1 / reals))
    up = math.hypot(recall.high - value, recall_at(scores, fake, allowed.high) - value)
    return Estimate(value, max(0.0, value - down), min(1.0, value + up), count, recall.hits)


def _class_sizes(fake: Array, groups: Array | None) -> list[float]:
    return [
        effective_size(int(rows.sum()), None if groups is None else groups[rows]) for rows in (fake, ~fake)
    ]


def _weighted_auc(scores: Array, fake: Array) -> Statistic:
    """Sort once; every draw then costs one running sum."""
    order = np.argsort(scores)
    reals, fakes = order[~fake[order]], order[fake[order]]
    below, through = (np.searchsorted(scores[reals], scores[fakes], side) for side in ("left", "right"))

    def statistic(weights: Array) -> Array:
        running = np.zeros((len(weights), len(reals) + 1))
        np.cumsum(weights.take(reals, axis=1), axis=1, out=running[:, 1:])
        of_fakes = weights.take(fakes, axis=1)
        beaten = running.take(below, axis=1) + running.take(through, axis=1)
        return np.asarray((of_fakes * beaten).sum(axis=1) / (2 * of_fakes.sum(axis=1) * running[:, -1]))

    return statistic


def _score_bound(value: float, end: float, fakes: float, reals: float) -> float:
    """Towards `end`, the last true AUC that could still give `value`: Newcombe's Wilson interval for AUC."""
    inside, outside = value, end
    for _ in range(50):
        truth = (inside + outside) / 2
        shape = 1 + ((fakes + reals) / 2 - 1) * ((1 - truth) / (2 - truth) + truth / (1 + truth))
        plausible = (truth - value) ** 2 <= Z**2 * truth * (1 - truth) * shape / (fakes * reals)
        inside, outside = (truth, outside) if plausible else (inside, truth)
    return inside
