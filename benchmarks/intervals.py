"""How often the 95% intervals cover the truth, and how often the lightness audit finds a trend.

    python -m benchmarks.intervals

Scores are normal with unit variance, so every true value is known. The runs are seeded.
"""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from core.cli.terminal import table
from core.stats.bootstrap import rate_difference
from core.stats.estimate import Array, Difference, Estimate
from core.stats.ranking import auc, auc_difference, recall_at_estimate
from core.stats.rates import confusion, rate
from core.stats.reliability import brier, ece, log_loss
from core.stats.trend import trend

RUNS = 1000
NORMAL = NormalDist()
WEAKER = 0.8  # the second model's distance between the classes, as a share of the first's
# Groups in each class, the true AUC, and the most copies in a group.
CASES = [(n, a, copies) for n, a in ((15, 0.9), (60, 0.7), (60, 0.99), (400, 0.95)) for copies in (1, 6)]


def coverage(per_class: int, true_auc: float, copies: int, metrics: tuple[str, ...] = ()) -> dict[str, float]:
    """The share of runs in which each interval holds its true value. Copies in a group score almost alike."""
    random, gap = np.random.default_rng(0), 2**0.5 * NORMAL.inv_cdf(true_auc)
    accuracy, population = NORMAL.cdf(gap / 2), 1 / (1 + np.exp(-gap * random.normal(gap / 2, 1, 1_000_000)))
    truths = {
        "recall": accuracy,
        "F1": accuracy,
        "AUC": true_auc,
        "recall at 5%": NORMAL.cdf(gap - NORMAL.inv_cdf(0.95)),
        "AUC gap": true_auc - NORMAL.cdf(WEAKER * gap / 2**0.5),
        "accuracy gap": accuracy - NORMAL.cdf(WEAKER * gap / 2),
        "Brier": float(np.mean((1 - population) ** 2)),
        "log loss": float(-np.log(population).mean()),
        "ECE": 0.0,
    }
    covered = dict.fromkeys(metrics or truths, 0)
    for _ in range(RUNS):
        groups = np.repeat(
            np.arange(2 * per_class), np.minimum(random.geometric(0.45, 2 * per_class), copies)
        )
        fake = groups < per_class
        noise = 0.9**0.5 * random.normal(size=(2, 2 * per_class))[:, groups]
        noise += 0.1**0.5 * random.normal(size=noise.shape)
        first, second = (
            noise[0] + gap * (fake - 0.5),
            0.8 * noise[0] + 0.6 * noise[1] + WEAKER * gap * (fake - 0.5),
        )
        measures = _measures(first, second, 1 / (1 + np.exp(-gap * first)), fake, groups)
        for name in covered:
            found = measures[name]()
            covered[name] += found.low <= truths[name] <= found.high
    return {name: count / RUNS for name, count in covered.items()}


def trend_found(darkest: float, lightest: float, reals: int = 10_000) -> float:
    """The share of runs that report a trend in false positives, or in misses, which are flat at 2%."""
    random, found = np.random.default_rng(0), 0
    for _ in range(RUNS):
        band = random.integers(0, 5, reals)
        rates = darkest + (lightest - darkest) * band / 4, 0.02
        alarms, misses = (trend(random.random(reals) < share, band).outcome for share in rates)
        found += alarms == "rises" if lightest > darkest else bool({alarms, misses} & {"rises", "falls"})
    return found / RUNS


def _measures(
    first: Array, second: Array, probability: Array, fake: Array, groups: Array
) -> dict[str, Callable[[], Estimate | Difference]]:
    return {
        "recall": lambda: rate(first > 0, groups, fake),
        "F1": lambda: confusion(first > 0, fake, groups).f1,
        "AUC": lambda: auc(first, fake, groups),
        "recall at 5%": lambda: recall_at_estimate(first, fake, groups, 0.05),
        "AUC gap": lambda: auc_difference(first, second, fake, groups),
        "accuracy gap": lambda: rate_difference((first > 0) == fake, (second > 0) == fake, groups),
        "Brier": lambda: brier(probability, fake, groups),
        "log loss": lambda: log_loss(probability, fake, groups),
        "ECE": lambda: ece(probability, fake, groups),
    }


if __name__ == "__main__":
    results = [coverage(*case) for case in CASES]
    rows = (
        [*case, *(f"{share:.1%}" for share in found.values())]
        for case, found in zip(CASES, results, strict=True)
    )
    print(table(["Groups a class", "AUC", "Most copies", *results[0]], rows))
    print(f"A false-positive rate rising from 1% to 3% is found in {trend_found(0.01, 0.03):.1%} of runs.")
    print(f"With no trend, either rate raises an alarm in {trend_found(0.02, 0.02):.1%} of runs.")
