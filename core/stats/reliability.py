"""Whether probabilities mean what they say: the reliability diagram, ECE, Brier score and log loss."""

import math
from dataclasses import dataclass

import numpy as np

from core.stats.bootstrap import Statistic, standard_error, weighted_mean
from core.stats.estimate import Array, Estimate, Z, student, unmeasured
from core.stats.rates import effective_size, rate

BINS = 15
_EPSILON = float(np.finfo(float).eps)  # where scikit-learn clips too


@dataclass(frozen=True)
class Bin:
    """The images whose probability is at least `low` and under `high`; the last bin includes 1."""

    low: float
    high: float
    probability: float
    fake: Estimate


def bin_of(probability: Array, bins: int = BINS) -> Array:
    """Each probability's equal-width bin, by the same comparisons that a filter on the edges makes."""
    return np.searchsorted(np.arange(1, bins) / bins, probability, "right")


def diagram(probability: Array, fake: Array, groups: Array | None = None) -> list[Bin]:
    """For each bin that has images: their mean probability, and the share that is fake."""
    bins = bin_of(probability)
    return [
        Bin(b / BINS, (b + 1) / BINS, float(probability[bins == b].mean()), rate(fake, groups, bins == b))
        for b in np.unique(bins).tolist()
    ]


def ece(probability: Array, fake: Array, groups: Array | None = None) -> Estimate:
    """Expected calibration error over 15 bins of the probability of fake.

    Chance alone makes it positive, so the lower bound is also reduced by what chance would give.
    """
    bins, gaps = bin_of(probability), probability - fake

    def statistic(weights: Array) -> Array:
        return np.array([np.abs(np.bincount(bins, row * gaps)).sum() / row.sum() for row in weights])

    found = _estimate(statistic, len(fake), groups, 1.0)
    if found.value is None:
        return found
    noise = np.sqrt(
        2 / np.pi * np.bincount(bins, gaps**2) / len(fake) / effective_size(len(fake), groups)
    ).sum()
    return Estimate(found.value, max(0.0, found.low - float(noise)), found.high, found.count)


def brier(probability: Array, fake: Array, groups: Array | None = None) -> Estimate:
    """The mean squared error of the probabilities."""
    return _estimate(weighted_mean((probability - fake) ** 2), len(fake), groups, 1.0)


def log_loss(probability: Array, fake: Array, groups: Array | None = None) -> Estimate:
    """The mean of minus the log of the probability given to the true label."""
    losses = -np.log(np.where(fake, probability, 1 - probability).clip(_EPSILON, 1 - _EPSILON))
    return _estimate(weighted_mean(losses), len(fake), groups, math.inf)


def _estimate(statistic: Statistic, count: int, groups: Array | None, most: float) -> Estimate:
    """A sample may hold none of the rare large losses, so the upper bound allows for two more."""
    if (size := effective_size(count, groups)) < 2:
        return unmeasured(count)
    value = float(statistic(np.ones((1, count)))[0])
    half = student(Z, size) * standard_error(statistic, count, groups, size)
    return Estimate(value, max(0.0, value - half), min(most, value + half + 2 / size), count)
