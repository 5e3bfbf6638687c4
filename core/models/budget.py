"""The false-positive budget on the user's own traffic, and the threshold that it takes to keep it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from core.models import thresholds
from core.models.model import Card, scaled_odds
from core.models.spot_checks import DAYS, RealScores, Scorer, spot_checks, validation_reals
from core.workspace import Workspace

# The sample goes further back than `DAYS` until it has this many times the fewest images that can show the
# budget. The fewest must all pass, which spends about a third of the budget; these spend nearly half of it.
AMPLE = 3
# The threshold's odds lie this factor above the highest score that must pass, since scoring an image again in
# another batch can change the last digits.
MARGIN = 1.01


@dataclass(frozen=True)
class BudgetSettings:
    """The `[budget]` section of `fauxlens.toml`."""

    false_positive_rate: Annotated[float, Field(gt=0, lt=1)] | None = None


@dataclass(frozen=True)
class BudgetLimit:
    """What a budget requires of one model's threshold."""

    budget: float
    deciding: RealScores
    """The recent spot checks in validation and training."""
    test: RealScores
    """The spot checks of the same period in test sets. They decide nothing."""
    highest_passed: float
    """The threshold must be above this score."""

    @property
    def needed(self) -> int:
        return thresholds.fewest_reals(self.budget)

    @property
    def enough(self) -> bool:
        return self.deciding.independent >= self.needed

    def allows(self, threshold: float) -> bool:
        return threshold > self.highest_passed


def configured_budget(workspace: Workspace) -> float | None:
    return workspace.settings("budget", BudgetSettings).false_positive_rate


def budget_limit(workspace: Workspace, scorer: Scorer) -> BudgetLimit | None:
    """None where no budget is set."""
    if (budget := configured_budget(workspace)) is None:
        return None
    return find_limit(budget, spot_checks(workspace, scorer), lambda: validation_reals(workspace, scorer))


def find_limit(budget: float, checks: RealScores, validation: Callable[[], RealScores]) -> BudgetLimit:
    """With too few spot checks, all of them must pass, and the budget must also hold on validation."""
    needed = thresholds.fewest_reals(budget)
    deciding = checks.where(np.isin(checks.split, ("train", "val")))
    test = checks.where(np.array([str(split).startswith("test") for split in checks.split], bool))
    if len(deciding) > AMPLE * needed:
        times = deciding.reviewed_at
        since = min(times[-1] - np.timedelta64(DAYS, "D"), times[-AMPLE * needed])
        if (recent := deciding.where(times >= since)).independent >= needed:
            deciding, test = recent, test.where(test.reviewed_at >= since)
    samples = [deciding] if deciding.independent >= needed else [deciding, validation()]
    scores = [thresholds.highest_passed(budget, s.probability, s.independent) for s in samples if len(s)]
    return BudgetLimit(budget, deciding, test, max(scores, default=-math.inf))


def within_budget(card: Card, limit: BudgetLimit | None) -> Card:
    """The card with its policy's threshold, raised as far as the budget requires and no further.

    The same card comes back if it has that threshold already, or if no threshold can keep the budget.
    """
    own = card.threshold if card.policy_threshold is None else card.policy_threshold
    if limit is None or limit.allows(own):
        return card.model_copy(update={"threshold": own, "policy_threshold": None})
    if not limit.allows(1.0):
        return card
    score = limit.highest_passed
    if score < card.threshold <= scaled_odds(score, MARGIN**2):
        return card
    threshold = max(scaled_odds(score, MARGIN), math.nextafter(score, 1))
    return card.model_copy(update={"threshold": threshold, "policy_threshold": own})
