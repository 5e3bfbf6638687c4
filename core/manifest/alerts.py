"""What the monitor found when it last ran, kept so that pages can show it and no alert is sent twice."""

from dataclasses import dataclass, field
from typing import Literal

from core.manifest.results import StoredResult
from core.workspace import Workspace

HealthKind = Literal["failed_run", "overdue", "drift", "false_positives", "backlog"]


@dataclass(frozen=True)
class HealthCheck:
    kind: HealthKind
    alert: bool
    sentence: str
    """It may leave the machine, so it never names a file or folder."""
    page: str = "models"
    params: dict[str, str] = field(default_factory=dict)
    """The workbench's page and URL parameters that show the images behind it."""


@dataclass(frozen=True)
class Alert:
    """A check that has failed each time since `since`."""

    kind: HealthKind
    sentence: str
    url: str
    since: str
    delivered: bool


@dataclass(frozen=True)
class Health:
    checked_at: str
    checks: list[HealthCheck]
    alerts: list[Alert]
    delivery_error: str | None = None

    @property
    def lines(self) -> list[str]:
        """What needs attention, for a terminal or a log."""
        alerts = [f"Alert: {alert.sentence} {alert.url}" for alert in self.alerts]
        return [*alerts, self.delivery_error] if self.delivery_error else alerts


def health_result(workspace: Workspace) -> StoredResult[Health]:
    return StoredResult(workspace, Health, "monitor", [])
