"""Whether a rate rises or falls across ordered bands, or whether there are too few images to tell."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from core.stats.estimate import Array
from core.stats.rates import effective_size, grouped_variance

# An audit tests two rates, false positives and misses; this keeps its false alarms at 5% in all.
ALPHA = 0.025
POWER = 0.8
# With fewer errors than this, the test's normal approximation raises too many false alarms.
FEWEST_ERRORS = 10


@dataclass(frozen=True)
class Trend:
    outcome: Literal["rises", "falls", "none", "too few"]
    p_value: float | None
    count: int
    needed: int
    """The images that it takes to see, four times in five, a rate that triples from one end to the other."""


def trend(errors: Array, band: Array, groups: Array | None = None, bands: int = 5) -> Trend:
    """The Cochran-Armitage test, two-sided, with its variance widened for groups."""
    count, hits = len(errors), int(errors.sum())
    inflation = count / effective_size(count, groups) if count else 1.0
    needed = _needed((hits + 1) / (count + 2) if count else 0.02, bands, inflation)
    spread = float(band.var()) if count else 0.0
    if min(hits, count - hits) < FEWEST_ERRORS * inflation or not spread:
        return Trend("too few", None, count, needed)
    scores = (errors - hits / count) * (band - band.mean())
    variance = hits * (1 - hits / count) * spread * inflation
    if groups is not None and inflation > 1:  # errors that crowd into a few groups are little evidence
        variance = max(variance, grouped_variance(scores, groups))
    z = float(scores.sum()) / math.sqrt(variance)
    p_value = math.erfc(abs(z) / math.sqrt(2))
    if p_value < ALPHA:
        return Trend("rises" if z > 0 else "falls", p_value, count, needed)
    # Images crowded into few bands say less about a trend than as many spread over all.
    enough = count * spread / np.arange(bands).var() >= needed
    return Trend("none" if enough else "too few", p_value, count, needed)


def _needed(share: float, bands: int, inflation: float) -> int:
    """For a rate that runs from half its mean to one and a half times it; rounded up to two digits."""
    rare = min(share, 1 - share)
    z = NormalDist().inv_cdf(1 - ALPHA / 2) + NormalDist().inv_cdf(POWER)
    size = inflation * z**2 * rare * (1 - rare) / ((rare / (bands - 1)) ** 2 * np.arange(bands).var())
    unit = 10 ** (int(math.log10(size)) - 1)
    return int(math.ceil(size / unit) * unit)
