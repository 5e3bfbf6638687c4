"""Rates with Wilson intervals, and the metrics made of them. Fake is the positive class."""

import math
from dataclasses import dataclass, replace

import numpy as np

from core.stats.estimate import Array, Estimate, Z, unmeasured


def effective_size(count: int, groups: Array | None) -> float:
    """How many independent images these are worth if the members of a group always agree (Kish).

    Estimating the agreement instead would fail just where it matters: with few errors or none.
    """
    if groups is None or count == 0:
        return float(count)
    sizes = np.unique(groups, return_counts=True)[1].astype(float)
    return float(count**2 / (sizes @ sizes))


def grouped_variance(residuals: Array, groups: Array) -> float:
    """The variance of a sum of residuals, from the totals of their groups; never quite zero."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
    return float(totals @ totals) + 1e-12


def wilson(hits: int, count: int, size: float | None = None) -> Estimate:
    """A rate from its counts. `size` is the effective sample size, where that is less than `count`."""
    if count == 0:
        return Estimate(None, 0.0, 1.0, 0, 0)
    share, pull = hits / count, Z**2 / (size or count)
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = (centre - half if hits else 0.0), (centre + half if hits < count else 1.0)
    return Estimate(float(share), float(low), float(high), int(count), int(hits))


def rate(hits: Array, groups: Array | None = None, among: Array | None = None) -> Estimate:
    """The share of true values in `hits`, over the images that `among` selects."""
    if among is not None:
        hits, groups = hits[among], None if groups is None else groups[among]
    return wilson(int(np.count_nonzero(hits)), len(hits), rate_size(hits, groups))


def rate_size(hits: Array, groups: Array | None) -> float:
    """How many independent images a rate rests on."""
    count, found = len(hits), int(np.count_nonzero(hits))
    size = effective_size(count, groups)
    if groups is not None and 0 < found < count:
        # Hits that crowd into a few large groups are worth less still.
        size = min(size, found * (count - found) / grouped_variance(hits - found / count, groups))
    return size


@dataclass(frozen=True)
class Confusion:
    """The four cells of a confusion matrix, and the rates that follow from them."""

    true_negative: int
    false_positive: int
    false_negative: int
    true_positive: int
    accuracy: Estimate
    precision: Estimate
    recall: Estimate
    false_positive_rate: Estimate
    f1: Estimate


def confusion(flagged: Array, fake: Array, groups: Array | None = None) -> Confusion:
    """Compare calls with labels. Precision and F1 need both classes, so one class leaves them unmeasured."""
    both = fake.any() and not fake.all()
    cells = np.bincount(2 * fake.astype(int) + flagged, minlength=4).tolist()
    return Confusion(
        true_negative=cells[0],
        false_positive=cells[1],
        false_negative=cells[2],
        true_positive=cells[3],
        accuracy=rate(flagged == fake, groups),
        precision=rate(fake, groups, flagged) if both else unmeasured(len(fake)),
        recall=rate(flagged, groups, fake),
        false_positive_rate=rate(flagged, groups, ~fake),
        f1=_f1(rate(flagged & fake, groups, flagged | fake), len(fake)) if both else unmeasured(len(fake)),
    )


def _f1(overlap: Estimate, count: int) -> Estimate:
    """F1 is 2J / (1 + J) of the rate J = TP / (TP + FP + FN), so J's Wilson interval carries over."""
    value, low, high = (2 * j / (1 + j) for j in (overlap.value or 0.0, overlap.low, overlap.high))
    return Estimate(value, low, high, count)


def kappa(first: Array, second: Array) -> Estimate:
    """Cohen's kappa of two raters' answers, with the Wilson interval of their agreement carried over."""
    first, second = np.asarray(first), np.asarray(second)
    chance = float(sum(np.mean(first == answer) * np.mean(second == answer) for answer in np.unique(first)))
    agreement = rate(first == second)
    if agreement.value is None or chance == 1:
        return replace(unmeasured(len(first)), low=-1.0)
    value, low, high = (
        max(-1.0, (share - chance) / (1 - chance))
        for share in (agreement.value, agreement.low, agreement.high)
    )
    return Estimate(value, low, high, len(first))


def flag_worth(recall: Estimate, false_positive_rate: Estimate, prevalence: float) -> Estimate:
    """The chance that a flagged image is fake, where that share of all images is. The bounds are cautious."""
    count = recall.count + false_positive_rate.count
    if (
        recall.value is None
        or false_positive_rate.value is None
        or not (recall.hits or false_positive_rate.hits)
    ):
        return unmeasured(count)

    def worth(found: float, false_alarms: float) -> float:
        return prevalence * found / (prevalence * found + (1 - prevalence) * false_alarms)

    return Estimate(
        worth(recall.value, false_positive_rate.value),
        worth(recall.low, false_positive_rate.high),
        worth(recall.high, false_positive_rate.low),
        count,
    )
