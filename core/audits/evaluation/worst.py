"""The slices where a model errs more than elsewhere, allowing for how many were tried."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.audits.evaluation.slices import FEWEST_IMAGES, Conditions, SliceImages
from core.models.evaluation_set import EvaluationSet
from core.stats.estimate import Estimate
from core.stats.excess import excess_p_values
from core.stats.rates import rate

LEVEL = 0.05
MOST_LISTED = 10


@dataclass(frozen=True)
class WorseSlice:
    facet: str
    name: str
    conditions: Conditions
    label: str
    """The errors are false positives for `real`, and misses for `fake`."""
    error_rate: Estimate
    elsewhere: Estimate
    """The same rate on the split's other images of that label."""
    p_value: float
    """Multiplied by the number of comparisons (Bonferroni)."""


@dataclass(frozen=True)
class WorstSlices:
    tried: int
    """Comparisons: a slice with enough reals and enough fakes gives two."""
    found: list[WorseSlice]
    """The clearest first."""


def worst_slices(scored: EvaluationSet, parts: Sequence[SliceImages]) -> WorstSlices:
    """Where no slice is truly worse, this lists one in at most `LEVEL` of evaluations."""
    wrong = scored.flagged != scored.fake
    tests = []
    for label in ("real", "fake"):
        among = scored.is_("label", label)
        place, total = np.cumsum(among) - 1, np.count_nonzero(among)
        masks = ((part, among[part.positions]) for part in parts)
        tried = [(part, own) for part, own in masks if FEWEST_IMAGES <= np.count_nonzero(own) < total]
        members = [(place[part.positions[own]], part.groups[own]) for part, own in tried]
        p_values = excess_p_values(wrong[among], scored.groups[among], members)
        tests += [(p, label, *test) for p, test in zip(p_values.tolist(), tried, strict=True)]
    found = []
    for p, label, part, own in sorted(tests, key=lambda test: test[0])[:MOST_LISTED]:
        if p * len(tests) < LEVEL:
            others = scored.is_("label", label)
            others[part.positions] = False
            rates = rate(wrong[part.positions], part.groups, own), rate(wrong, scored.groups, others)
            found.append(WorseSlice(part.facet, part.name, part.conditions, label, *rates, p * len(tests)))
    return WorstSlices(len(tests), found)
