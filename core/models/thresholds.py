"""Threshold policies. An image is called fake when its probability reaches the threshold."""

import math
import re

import numpy as np

from core.detectors.protocol import Flags, Floats
from core.errors import FauxlensError, UsageError

_POLICY = re.compile(r"(balanced|f1)|(fpr|recall|fixed):(\d*\.?\d+(?:e-\d+)?)")


def parse(policy: str) -> tuple[str, float]:
    """A policy's kind and its number."""
    match = _POLICY.fullmatch(policy)
    if not match or float(match[3] or 0) > 1:
        raise UsageError(
            f"{policy!r} is not a threshold policy. Use balanced, f1, fpr:0.05, recall:0.9 "
            "or fixed:0.5, with a number from 0 to 1."
        )
    return match[1] or match[2], float(match[3] or 0)


def choose(policy: str, probability: Floats, fake: Flags) -> float:
    """The threshold that `policy` gives on calibrated validation scores."""
    kind, value = parse(policy)
    if kind == "fixed":
        return value
    if fake.all() or not fake.any():
        raise FauxlensError(
            f"The policy {policy} needs real and fake validation images. Use fixed:0.5 or the like."
        )
    if kind == "balanced":
        # Calibrated probabilities weigh the two error rates equally at the share of fakes.
        return float(fake.mean())
    if kind == "f1":
        return _best_f1(probability, fake)
    if kind == "recall":
        needed = max(1, math.ceil(round(value * fake.sum(), 9)))
        return float(np.sort(probability[fake])[-needed])
    reals = np.sort(probability[~fake])[::-1]
    allowed = math.floor(round(value * len(reals), 9))
    return float(np.nextafter(reals[allowed], 1)) if allowed < len(reals) else 0.0


def _best_f1(probability: Floats, fake: Flags) -> float:
    """Synthetic Sight's sweep: 0.05 to 0.95 by 0.01, ties to the value nearest 0.50."""

    def f1(percent: int) -> float:
        flagged = probability >= percent / 100
        return float(2 * (flagged & fake).sum() / (flagged.sum() + fake.sum()))

    return max(range(5, 96), key=lambda percent: (f1(percent), -abs(percent - 50))) / 100
