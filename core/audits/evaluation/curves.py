"""What is drawn of a set of scores: ROC and precision-recall curves, reliability, and operating points."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from core.models import thresholds
from core.models.evaluation_set import EvaluationSet
from core.stats import reliability
from core.stats.estimate import Array, Estimate
from core.stats.ranking import sweep
from core.stats.rates import rate

CURVE_POINTS = 200
POLICIES = (
    "balanced",
    "f1",
    *(f"fpr:{share}" for share in (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)),
    *(f"recall:{share}" for share in (0.5, 0.8, 0.9, 0.95, 0.99)),
    *(f"fixed:{percent / 100}" for percent in range(1, 100)),
)


@dataclass(frozen=True)
class Curve:
    """At each of some thresholds, from the highest."""

    threshold: list[float]
    recall: list[float]
    false_positive_rate: list[float]
    precision: list[float]


@dataclass(frozen=True)
class Reliability:
    bins: list[reliability.Bin]
    ece: Estimate
    brier: Estimate
    log_loss: Estimate


@dataclass(frozen=True)
class OperatingPoint:
    """What a threshold policy gives on validation data."""

    policy: str
    threshold: float
    recall: Estimate
    false_positive_rate: Estimate


def curve(scored: EvaluationSet) -> Curve:
    """Points along the ROC curve, closer together towards its corner, where good models differ."""
    threshold, true_positives, false_positives = sweep(scored.probability, scored.fake)
    recall, false_positive_rate = true_positives / true_positives[-1], false_positives / false_positives[-1]
    precision = true_positives / (true_positives + false_positives)
    along = np.cbrt(false_positive_rate) - np.cbrt(1 - recall) + recall + false_positive_rate
    kept = np.unique(np.searchsorted(along, np.linspace(along[0], along[-1], CURVE_POINTS)))
    rates = (values[kept].round(5).tolist() for values in (recall, false_positive_rate, precision))
    return Curve(threshold[kept].tolist(), *rates)


def measure_reliability(probability: Array, scored: EvaluationSet) -> Reliability:
    data = probability, scored.fake, scored.groups
    return Reliability(
        reliability.diagram(*data),
        reliability.ece(*data),
        reliability.brier(*data),
        reliability.log_loss(*data),
    )


def operating_points(validation: EvaluationSet) -> list[OperatingPoint]:
    """Each of POLICIES that these validation images can support. Test data has no say in a threshold."""
    fake, probability = validation.fake, validation.probability
    if fake.all() or not fake.any():
        return []
    points = []
    for policy in POLICIES:
        with suppress(thresholds.BudgetError):
            threshold = thresholds.choose(policy, probability, fake, validation.groups)
            rates = (rate(probability >= threshold, validation.groups, among) for among in (fake, ~fake))
            points.append(OperatingPoint(policy, threshold, *rates))
    return points
