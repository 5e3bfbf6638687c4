"""Threshold policies. An image is called fake when its probability reaches the threshold."""

import math
import re

import numpy as np

from core.detectors.protocol import Flags, Floats
from core.errors import FauxlensError, UsageError
from core.stats.estimate import Array
from core.stats.rates import effective_size

CONFIDENCE = 0.95
"""That the false-positive rate of an `fpr` policy stays within its budget on new images of the same kind."""
_POLICY = re.compile(r"(balanced|f1)|(fpr|recall|fixed):(\d*\.?\d+(?:e-\d+)?)")


class BudgetError(FauxlensError):
    """The validation images cannot show that a false-positive budget holds."""


def parse(policy: str) -> tuple[str, float]:
    """A policy's kind and its number."""
    match = _POLICY.fullmatch(policy)
    if not match or float(match[3] or 0) > 1:
        raise UsageError(
            f"{policy!r} is not a threshold policy. Use balanced, f1, fpr:0.05, recall:0.9 "
            "or fixed:0.5, with a number from 0 to 1."
        )
    return match[1] or match[2], float(match[3] or 0)


def check(policy: str, fake: Flags, groups: Array | None = None) -> None:
    """Refuse a policy that these validation images cannot support. It needs no scores, so it runs first."""
    kind, budget = parse(policy)
    if kind != "fixed" and (fake.all() or not fake.any()):
        raise FauxlensError(
            f"The policy {policy} needs real and fake validation images. Use fixed:0.5 or the like."
        )
    if kind != "fpr":
        return
    if budget == 0:
        raise BudgetError(f"No number of images can show that {policy} holds. Use a budget above 0.")
    reals, independent = int((~fake).sum()), _independent_reals(fake, groups)
    if independent < (needed := reals_needed(policy)):
        grouped = f", which count as {independent:,} because some are grouped" * (independent < reals)
        smallest = math.ceil(1000 * (1 - (1 - CONFIDENCE) ** (1 / independent))) / 1000
        raise BudgetError(
            f"The policy {policy} takes {needed:,} real validation images to keep false positives within "
            f"{100 * budget:g}% with {CONFIDENCE:.0%} confidence. There are {reals:,}{grouped}. "
            f"Add real images, or use fpr:{smallest:g} or more."
        )


def reals_needed(policy: str) -> int:
    """The fewest independent real images for an `fpr` policy, when the threshold lies above them all."""
    kind, budget = parse(policy)
    return fewest_reals(budget) if kind == "fpr" and 0 < budget < 1 else 0


def fewest_reals(budget: float) -> int:
    """That many independent real images, none of them flagged, show that the budget holds."""
    return math.ceil(math.log1p(-CONFIDENCE) / math.log1p(-budget))


def choose(policy: str, probability: Floats, fake: Flags, groups: Array | None = None) -> float:
    """The threshold that `policy` gives on calibrated validation scores, one for each picture."""
    check(policy, fake, groups)
    kind, value = parse(policy)
    if kind == "fixed":
        return value
    if kind == "balanced":
        # Calibrated probabilities weigh the two error rates equally at the share of fakes.
        return float(fake.mean())
    if kind == "f1":
        return _best_f1(probability, fake)
    if kind == "recall":
        needed = max(1, math.ceil(round(value * fake.sum(), 9)))
        return float(np.sort(probability[fake])[-needed])
    return _within_budget(value, probability[~fake], _independent_reals(fake, groups))


def _independent_reals(fake: Flags, groups: Array | None) -> int:
    return math.floor(effective_size(int((~fake).sum()), None if groups is None else groups[~fake]))


def highest_passed(budget: float, reals: Floats, independent: int) -> float:
    """A threshold above this score keeps the true false-positive rate within `budget`, with `CONFIDENCE`.

    A threshold just above all but k of n scores exceeds the budget with the probability that a binomial
    (n, budget) count is at most k, whatever the distribution of the scores. With too few, k is 0.
    """
    from scipy.special import bdtr

    most = np.count_nonzero(bdtr(np.arange(independent), independent, budget) <= 1 - CONFIDENCE + 1e-12) - 1
    return float(np.sort(reals)[::-1][max(int(most), 0) * len(reals) // independent])


def _within_budget(budget: float, reals: Floats, independent: int) -> float:
    if budget == 1:
        return 0.0
    if (score := highest_passed(budget, reals, independent)) >= 1:
        raise BudgetError(
            f"No threshold keeps false positives within {100 * budget:g}%: {np.count_nonzero(reals >= 1):,} "
            "real validation images have the highest possible score. Review their labels."
        )
    return math.nextafter(score, 1)


def _best_f1(probability: Floats, fake: Flags) -> float:
    """Synthetic Sight's sweep: 0.05 to 0.95 by 0.01, ties to the value nearest 0.50."""

    def f1(percent: int) -> float:
        flagged = probability >= percent / 100
        return float(2 * (flagged & fake).sum() / (flagged.sum() + fake.sum()))

    return max(range(5, 96), key=lambda percent: (f1(percent), -abs(percent - 50))) / 100
