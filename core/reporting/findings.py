"""What a person should know about a workspace, from stored results alone. Home and `run` both show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core.audits.labels import audit_labels
from core.curation.duplicates.clusters import duplicates
from core.curation.shortcuts.audit import stored_shortcuts
from core.manifest.alerts import health_result
from core.manifest.filters import ImageFilter
from core.manifest.runs import FAILED, INTERRUPTED, recent_runs
from core.manifest.summary import summary
from core.manifest.tables.images import FORGOTTEN, GONE, MISSING, OK
from core.models.history import judgements
from core.models.promotion import champion
from core.reporting import shortcuts
from core.reporting.verdict import verdict
from core.wording import counted
from core.workspace import Workspace

Severity = Literal["problem", "warning", "note"]
_TONES: dict[str, Severity] = {"bad": "problem", "caution": "warning", "good": "note", "unknown": "note"}


@dataclass(frozen=True)
class Finding:
    severity: Severity
    sentence: str
    page: str
    """The workbench's page that shows more."""
    images: ImageFilter | None = None
    queue: str | None = None
    current: bool = True
    """False where it comes from a result that is out of date. The sentence says so too."""


def findings(workspace: Workspace) -> list[Finding]:
    """The worst first."""
    found = [
        *_operations(workspace),
        *_alerts(workspace),
        *_files(workspace),
        *_curation(workspace),
        *_model(workspace),
    ]
    return sorted(found, key=lambda finding: list(_TONES.values()).index(finding.severity))


def _dated(severity: Severity, title: str, sentence: str, page: str, current: bool) -> Finding:
    return Finding(
        severity, f"{title}{'' if current else ' (out of date)'}: {sentence}", page, current=current
    )


def _files(workspace: Workspace) -> Iterator[Finding]:
    counts = summary(workspace)
    statuses, states = counts.by("status"), counts.by("label_state", status=OK)
    unreadable = {status: n for status, n in statuses.most_common() if status not in (OK, *GONE, FORGOTTEN)}
    if unreadable:
        causes = "; ".join(f"{n:,} {status}" for status, n in list(unreadable.items())[:3])
        wanted = ImageFilter(status="unusable" if len(unreadable) > 1 else next(iter(unreadable)))
        total = sum(unreadable.values())
        sentence = f"{counted(total, 'file')} cannot be read: {causes}."
        yield Finding("warning", sentence, "browse", wanted)
    if gone := statuses[MISSING]:
        sentence = f"{counted(gone, 'file is', 'files are')} missing, and so in no split or queue."
        yield Finding("note", sentence, "browse", ImageFilter(status=MISSING))
    waiting: dict[str, tuple[Severity, str]] = {
        "conflict": ("problem", "the same picture as a file with the other label"),
        "disputed": ("warning", "reviewers who disagree"),
        "unlabelled": ("note", "no label yet"),
    }
    for state, (severity, what) in waiting.items():
        if n := states[state]:
            sentence = f"{counted(n, 'image has', 'images have')} {what}."
            yield Finding(severity, sentence, "browse", ImageFilter(label_state=state))


def _curation(workspace: Workspace) -> Iterator[Finding]:
    found = duplicates(workspace)
    if found.leaking:
        yield Finding("problem", f"{found.sentence} Run `fauxlens split` to repair the leak.", "clusters")
    elif found.clusters:
        repaired = " The splits in use keep each cluster in one split." if found.across_splits else ""
        severity: Severity = "warning" if found.conflicting or found.across_splits else "note"
        yield Finding(severity, found.sentence + repaired, "clusters")
    if audit := stored_shortcuts(workspace):
        severity = "problem" if audit.value.shortcut else "warning" if audit.value.found_columns else "note"
        yield _dated(severity, "File properties", shortcuts.sentence(audit.value), "shortcuts", audit.current)
    if (labels := audit_labels(workspace, limit=0)).likely_wrong:
        yield Finding("warning", labels.sentence, "review", queue="wrong_labels")


def _model(workspace: Workspace) -> Iterator[Finding]:
    if (name := champion(workspace).model) is None:
        return
    for check in verdict(workspace, name).checks:
        yield _dated(_TONES[check.tone], check.title, check.sentence, check.page, check.current)
    for gate in judgements(workspace, name):
        if gate.judgement.outcome == "worse":
            sentence = (
                f"{name} is clearly worse than the starter: {gate.judgement.reason}. Label more images, or "
                "use the starter meanwhile: `fauxlens models promote starter`."
            )
            yield Finding("problem", sentence, "models")


def _alerts(workspace: Workspace) -> Iterator[Finding]:
    """As the monitor last found them. A failed run is told from its own record, which is never behind."""
    if not (stored := health_result(workspace).read()):
        return
    health = stored.value
    ran_since = any(last.started_at > health.checked_at for last in recent_runs(workspace, 1))
    for check in health.checks:
        if check.alert and check.kind != "failed_run" and not (check.kind == "overdue" and ran_since):
            sentence = f"Alert at the last check ({health.checked_at}): {check.sentence}"
            images = ImageFilter.from_params(check.params)
            yield Finding("problem", sentence, check.page, images, check.params.get("queue"))
    if health.delivery_error:
        yield Finding("warning", health.delivery_error, "models")


def _operations(workspace: Workspace) -> Iterator[Finding]:
    if (current := champion(workspace)).pinned:
        yield Finding("note", f"A rollback has pinned {current.model}: no challenger replaces it.", "models")
    for last in recent_runs(workspace, 1):
        if last.command == "retrain" and last.outcome in (FAILED, INTERRUPTED):
            yield Finding(
                "problem", f"The last retrain did not finish its work. {last.reason or ''}", "models"
            )
