"""The words for where a model stands against the false-positive budget."""

from core.models.budget import BudgetLimit, within_budget
from core.models.model import Card
from core.models.spot_checks import RealScores
from core.models.thresholds import CONFIDENCE
from core.wording import counted

RAISED = ", raised for the false-positive budget"
NO_BUDGET = (
    "No false-positive budget is set. To set one, give `false_positive_rate` in the `[budget]` section of "
    "`fauxlens.toml`."
)


def samples(limit: BudgetLimit) -> dict[str, RealScores]:
    """The two kinds of spot check, by title."""
    return {
        "Spot checks that set the threshold": limit.deciding,
        "Spot checks in the test set, which decide nothing": limit.test,
    }


def sentence(model: str, card: Card, limit: BudgetLimit) -> str:
    """Whether the model keeps the budget, on what evidence, and what that did to its threshold."""
    budget, kept = f"the false-positive budget of {100 * limit.budget:g}%", limit.allows(card.threshold)
    if limit.enough:
        finding = (
            f"The spot checks {'show' if kept else 'do not show'}, with one-sided {CONFIDENCE:.0%} "
            f"confidence, that {model} keeps {budget}."
        )
    else:
        have, worth = len(limit.deciding), limit.deciding.independent
        grouped = f", which count as {worth:,} because some are grouped" * (worth < have)
        finding = (
            f"There are too few spot checks to show that {model} keeps {budget}. It takes "
            f"{counted(limit.needed, 'real one')} outside the test set, and the workspace has "
            f"{have:,}{grouped}. Until then, the threshold must pass all of them, and the real validation "
            "images stand in for your traffic. Reviewing a queue of new images adds spot checks."
        )
    return f"{finding} {_threshold(card, limit)}"


def _threshold(card: Card, limit: BudgetLimit) -> str:
    if not limit.allows(1.0):
        return "No threshold is high enough: some real images have the highest possible score. Review them."
    if not limit.allows(card.threshold):
        needed = within_budget(card, limit).threshold
        return f"Its threshold is {card.threshold:.4f}, and the budget requires {needed:.4f}."
    if card.policy_threshold is None:
        return f"Its own threshold, {card.threshold:.4f}, is high enough."
    return f"The budget has raised its threshold from {card.policy_threshold:.4f} to {card.threshold:.4f}."
