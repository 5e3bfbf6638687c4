"""The group bootstrap: how much a statistic varies when whole groups of images are drawn again."""

import math
from collections.abc import Callable

import numpy as np

from core.stats.estimate import Z_ONE_SIDED, Array, Difference, Z, student
from core.stats.rates import effective_size

Statistic = Callable[[Array], Array]
"""From weights of shape [draws, images] to one value a draw."""

# Only the draws' spread is used, which 400 fix to within 4%; percentiles would need thousands.
DRAWS = 400
_BLOCK = 1 << 20  # weights held at a time


def standard_error(statistic: Statistic, count: int, groups: Array | None, size: float) -> float:
    """The spread of `statistic` when each group gets a random weight (Rubin's Bayesian bootstrap).

    Weights are never zero, so no draw loses a class. `size` is the effective size that limits the
    statistic; it corrects the bootstrap's shortfall on small samples. The seed is fixed.
    """
    member = np.arange(count) if groups is None else np.unique(groups, return_inverse=True)[1]
    generator, width, step = np.random.default_rng(0), member.max() + 1, max(1, _BLOCK // count)
    values = [
        statistic(generator.standard_exponential((min(step, DRAWS - done), width)).take(member, axis=1))
        for done in range(0, DRAWS, step)
    ]
    return float(np.concatenate(values).std(ddof=1)) * math.sqrt((size + 1) / max(size - 1, 1))


def difference(
    statistic: Statistic, count: int, groups: Array | None, size: float, step: float
) -> Difference:
    """A paired difference. `step` is what one more disagreement could move it by; adding that to the
    error keeps the interval open where two models happen to agree on every image."""
    if size < 2:
        return Difference(None, -1.0, 1.0, count, -1.0)
    value = float(statistic(np.ones((1, count)))[0])
    error = math.hypot(standard_error(statistic, count, groups, size), step)
    half, one_sided = student(Z, size) * error, student(Z_ONE_SIDED, size) * error
    return Difference(
        value, max(value - half, -1.0), min(value + half, 1.0), count, max(value - one_sided, -1.0)
    )


def weighted_mean(values: Array) -> Statistic:
    return lambda weights: np.asarray(weights @ values / weights.sum(axis=1))


def rate_difference(first: Array, second: Array, groups: Array | None = None) -> Difference:
    """The share of true values in `first` minus that in `second`, both over the same images."""
    size = effective_size(len(first), groups)
    gaps = first.astype(float) - second
    return difference(weighted_mean(gaps), len(gaps), groups, size, math.sqrt(2) / (size + 2))
