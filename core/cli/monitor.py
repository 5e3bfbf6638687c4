"""The command that checks an unattended workspace."""

from typing import TYPE_CHECKING

import typer

from core.cli.terminal import AsJson, report, workspace

if TYPE_CHECKING:
    from core.manifest.alerts import Health

app = typer.Typer()
ALERT_STATUS = 3


@app.command()
def monitor(as_json: AsJson = False) -> None:
    """Check runs, drift, false positives and the review backlog. The exit status is 3 for an alert.

    \b
    fauxlens --workspace /srv/fauxlens monitor
    """
    from core.pipeline.monitor.alerts import monitor

    health = monitor(workspace())
    report(health, as_json, _summary)
    raise typer.Exit(ALERT_STATUS if health.alerts else 0)


def _summary(health: "Health") -> str:
    return "\n".join([*(c.sentence for c in health.checks if not c.alert), *(health.lines or ["No alerts."])])
