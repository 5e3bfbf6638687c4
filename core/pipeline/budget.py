"""What `run` and `retrain` report about the champion and the false-positive budget."""

from contextlib import suppress
from dataclasses import dataclass

from core.errors import FauxlensError
from core.models import registry
from core.models.budget import budget_limit
from core.models.spot_checks import spot_check_images
from core.pipeline.monitor.settings import MonitorSettings
from core.reporting import budget as wording
from core.stats.estimate import Estimate
from core.workspace import Workspace


@dataclass(frozen=True)
class SpotCheckRate:
    title: str
    false_positive_rate: Estimate
    url: str | None
    """It opens the spot checks in the workbench, the highest score first."""


@dataclass(frozen=True)
class BudgetStatus:
    false_positive_rate: float
    """The budget."""
    threshold: float
    threshold_high_enough: bool
    enough_spot_checks: bool
    sentence: str
    deciding: SpotCheckRate
    test: SpotCheckRate

    @property
    def lines(self) -> list[str]:
        rates = (rate for rate in (self.deciding, self.test) if rate.url)
        return [self.sentence, *(f"{r.title}: {r.false_positive_rate} are flagged. {r.url}" for r in rates)]


def budget_status(workspace: Workspace) -> BudgetStatus | None:
    """None without a champion or a budget."""
    if not (model := registry.champion(workspace)) or not (limit := budget_limit(workspace, model)):
        return None
    card, settings, rates = registry.card(workspace, model), MonitorSettings(), []
    with suppress(FauxlensError):  # the monitor reports that, and it must not fail the run
        settings = workspace.settings("monitor", MonitorSettings)
    for title, sample in wording.samples(limit).items():
        images = spot_check_images(workspace, model, title, sample) if len(sample) else None
        url = settings.link("browse", images.to_params()) if images else None
        rates.append(SpotCheckRate(title, sample.flagged(card.threshold), url))
    sentence = wording.sentence(model, card, limit)
    return BudgetStatus(
        limit.budget, card.threshold, limit.allows(card.threshold), limit.enough, sentence, *rates
    )
