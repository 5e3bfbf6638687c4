"""Running the checks, keeping their alerts, and sending each one once."""

from dataclasses import replace

from filelock import FileLock

from core.manifest.alerts import Alert, Health, HealthCheck, health_result
from core.manifest.tables.base import now
from core.pipeline.monitor.checks import checks
from core.pipeline.monitor.settings import MonitorSettings
from core.pipeline.monitor.webhook import DeliveryError, post
from core.workspace import Workspace


def monitor(workspace: Workspace) -> Health:
    """It works while other commands do. Two monitors take turns, so that they do not both send an alert."""
    settings, result = workspace.settings("monitor", MonitorSettings), health_result(workspace)
    with FileLock(workspace.require().data_dir / "monitor.lock"):
        stored, found = result.read(), list(checks(workspace, settings))
        before = {alert.kind: alert for alert in stored.value.alerts} if stored else {}
        alerts = [_alert(check, before.get(check.kind), settings) for check in found if check.alert]
        # Sent before they are stored, so that a full disk cannot silence them.
        alerts, error = _deliver(str(settings.webhook), alerts) if settings.webhook else (alerts, None)
        return result.replace(lambda: Health(now(), found, alerts, error))


def _deliver(webhook: str, alerts: list[Alert]) -> tuple[list[Alert], str | None]:
    """Send those that have not been sent. It gives the alerts as they are then, and the last error."""
    after, failure = [], None
    for alert in alerts:
        try:
            if not alert.delivered:
                post(webhook, alert)
            after.append(replace(alert, delivered=True))
        except DeliveryError as error:
            after.append(alert)
            failure = str(error)
    return after, failure


def _alert(check: HealthCheck, before: Alert | None, settings: MonitorSettings) -> Alert:
    url = settings.link(check.page, check.params)
    if before:
        return replace(before, sentence=check.sentence, url=url)
    return Alert(check.kind, check.sentence, url, now(), delivered=False)
