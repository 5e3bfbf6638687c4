"""Whether new images could be a mix of known real and fake images, with any share of fakes."""

from dataclasses import dataclass

import numpy as np

from core.stats.estimate import Array

DRAWS = 999
_SHARES = np.linspace(0, 1, 51)
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class MixtureTest:
    p_value: float
    contributions: Array
    """For each new row, how far it lies in the direction in which the new rows differ."""


def mixture_test(new: Array, real: Array, fake: Array) -> MixtureTest:
    """Test whether the mean of the new rows is a weighted mean of the real and the fake ones.

    The statistic is the squared distance between the two, and its null distribution comes from a wild
    bootstrap of all three samples. The p-value is the largest over all shares, so it holds for the true one.
    """
    samples, random = (new, real, fake), np.random.default_rng(0)
    weights = np.column_stack([np.ones_like(_SHARES), _SHARES - 1, -_SHARES])
    gaps = weights @ np.stack([rows.mean(axis=0) for rows in samples])
    errors = np.stack([_errors_of_mean(rows, random) for rows in samples], axis=1)
    drawn = np.einsum("si,dij,sj->ds", weights, errors @ errors.transpose(0, 2, 1), weights)
    distances = (gaps**2).sum(axis=1)
    as_far = np.count_nonzero(drawn >= distances - 1e-12, axis=0).max()
    return MixtureTest(float(1 + as_far) / (1 + DRAWS), new @ gaps[distances.argmin()])


def score_ranges(new: Array, real: Array, fake: Array) -> tuple[Array, Array, Array]:
    """Scores as rows that mark each one's range, so that a mean of rows is a histogram.

    The ranges end at quantiles of each known class, which makes them the same on any scale of scores.
    """
    edges = np.unique([np.quantile(known, _QUANTILES) for known in (real, fake)])
    marks = np.eye(len(edges) + 1, dtype=np.float32)
    return marks[np.digitize(new, edges)], marks[np.digitize(real, edges)], marks[np.digitize(fake, edges)]


def _errors_of_mean(rows: Array, random: np.random.Generator) -> Array:
    signs = random.choice(np.array([-1, 1], np.float32), (DRAWS, len(rows)))
    return np.asarray(signs @ (rows - rows.mean(axis=0)) / (len(rows) * (len(rows) - 1)) ** 0.5)
