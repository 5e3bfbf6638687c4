"""The monitor's checks. Each reads the manifest and says what it found in a sentence."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import case, distinct, func, select

from core.audits.drift import newest_arrivals
from core.errors import BusyError
from core.manifest.alerts import HealthCheck, HealthKind
from core.manifest.cells import utc
from core.manifest.database import reading
from core.manifest.decisions import STANDING
from core.manifest.filters import ImageFilter
from core.manifest.runs import FAILED, INTERRUPTED, RUNNING, Recorded, recent_runs
from core.manifest.subsets import save_subset
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import ARRIVED, Image
from core.manifest.tables.models import ModelRow
from core.models.budget import configured_budget
from core.models.promotion import champion
from core.models.spot_checks import DAYS, spot_check_images, spot_checks
from core.pipeline.monitor.settings import MonitorSettings
from core.progress import say
from core.wording import counted
from core.workspace import Workspace

BUDGET_LEVEL = 0.01  # the chance of an alert when the true rate is exactly the budget
BACKLOG_DAYS = 7  # a whole week, so that weekends do not count as growth


def checks(workspace: Workspace, settings: MonitorSettings) -> Iterator[HealthCheck]:
    for last in recent_runs(workspace, 1):
        yield _failed_run(workspace, last)
        yield _overdue(last, settings.overdue_hours)
    if model := champion(workspace).model:
        yield _attempt("drift", lambda: _drift(workspace, model))
        yield _attempt("false_positives", lambda: _false_positives(workspace, model))
        yield _attempt("backlog", lambda: _backlog(workspace, model, settings.backlog_growth))


def _attempt(kind: HealthKind, check: Callable[[], HealthCheck]) -> HealthCheck:
    """A check that cannot run is an alert, and the others are still sent. Its error may name files."""
    try:
        return check()
    except Exception as error:
        say(f"The check `{kind}` could not run. {error}")
        return HealthCheck(kind, True, f"The check `{kind}` could not run. `fauxlens monitor` says why.")


def _failed_run(workspace: Workspace, last: Recorded) -> HealthCheck:
    """The run's reason is left out, because it may name files."""
    subject = f"The last {last.command}, started at {last.started_at},"
    if last.outcome == RUNNING and _is_busy(workspace):
        return HealthCheck("failed_run", False, f"{subject} is still working.")
    if last.outcome in (FAILED, INTERRUPTED, RUNNING):
        end = "failed" if last.outcome == FAILED else "was stopped before its end"
        return HealthCheck("failed_run", True, f"{subject} {end}. The Models page has its log.")
    return HealthCheck("failed_run", False, f"{subject} ended normally.")


def _is_busy(workspace: Workspace) -> bool:
    try:
        with workspace.lock():
            return False
    except BusyError:
        return True


def _overdue(last: Recorded, limit: float) -> HealthCheck:
    hours = (datetime.now(UTC) - datetime.fromisoformat(last.started_at)) / timedelta(hours=1)
    age = counted(round(hours), "hour") if hours >= 1 else "less than an hour"
    sentence = f"The last run started {age} ago, and the limit is {limit:g} hours."
    return HealthCheck("overdue", hours > limit, "A retrain is overdue. " * (hours > limit) + sentence)


def _drift(workspace: Workspace, model: str) -> HealthCheck:
    found = newest_arrivals(workspace, model)
    if not found.drifting:
        return HealthCheck("drift", False, found.sentence)
    images = save_subset(workspace, found.images, "New images that drift, the most unusual first")
    return HealthCheck("drift", True, found.sentence, "browse", replace(images, model=model).to_params())


def _false_positives(workspace: Workspace, model: str) -> HealthCheck:
    """It changes no model, so the spot checks in the test set count too."""
    budget, rows = configured_budget(workspace), spot_checks(workspace, model)
    rows = rows.where(rows.reviewed_at >= np.datetime64(_ago(DAYS).removesuffix("Z")))
    with reading(workspace) as connection:
        threshold = connection.execute(select(ModelRow.threshold).filter_by(name=model)).scalar_one()
    flagged = rows.where(rows.probability >= threshold)
    sentence = (
        f"In the spot checks of the last {DAYS} days, the false-positive rate of {model} is "
        f"{rows.flagged(threshold)}. "
    )
    if budget is None:
        return HealthCheck("false_positives", False, f"{sentence}No budget is set.")
    if not over_budget(len(flagged), len(rows), budget):
        return HealthCheck("false_positives", False, f"{sentence}The budget is {100 * budget:g}%.")
    images = spot_check_images(workspace, model, "False positives among the spot checks", flagged)
    sentence += f"That is over the budget of {100 * budget:g}%."
    return HealthCheck("false_positives", True, sentence, "browse", images.to_params())


def over_budget(flagged: int, reals: int, budget: float) -> bool:
    """Whether that many false positives are more than chance explains (a one-sided binomial test)."""
    from scipy.special import bdtrc

    return bool(flagged and bdtrc(flagged - 1, reals, budget) <= BUDGET_LEVEL)


def _backlog(workspace: Workspace, model: str, limit: int) -> HealthCheck:
    """The newest scan is left out of the growth, since nobody has had time to review it."""
    start, waits = _ago(BACKLOG_DAYS), Image.label_state == "unlabelled"
    newest = select(func.max(Image.added_at)).correlate(None).scalar_subquery()
    decided = select(Decision.picture_id).where(STANDING).group_by(Decision.picture_id)
    reviewed = Image.picture_id.in_(decided.having(func.min(Decision.created_at) >= start))
    parts = waits, waits & (start <= ARRIVED) & (Image.added_at < newest), reviewed & (start > ARRIVED)
    flagged = ImageFilter(arrival=1, model=model, outcome="flagged", out_of_fold=1)
    counts = flagged.select(*(func.count(distinct(case((part, Image.picture_id)))) for part in parts))
    with reading(workspace) as connection:
        waiting, joined, cleared = connection.execute(counts).one()
    sentence = f"{counted(waiting, 'flagged image waits', 'flagged images wait')} for review."
    if growing := joined - cleared >= limit:
        sentence = f"The review backlog has grown by {joined - cleared:,} in {BACKLOG_DAYS} days. {sentence}"
    return HealthCheck("backlog", growing, sentence, "review", {"queue": "flagged"})


def _ago(days: int) -> str:
    return utc(datetime.now(UTC) - timedelta(days))
