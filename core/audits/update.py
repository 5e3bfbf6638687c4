"""Bringing the stored results about a workspace and one of its models up to date."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import select

from core.audits.compare import compare, stored_comparison
from core.audits.evaluation.measure import evaluate, stored_evaluation
from core.audits.generators.audit import audit_generators, stored_generator_audits
from core.audits.lightness.audit import audit_lightness, stored_lightness
from core.audits.robustness.audit import audit_formats, audit_robustness, stored_formats, stored_robustness
from core.audits.settings import optional_steps
from core.audits.themes.audit import audit_themes, stored_themes
from core.curation.shortcuts.audit import audit_shortcuts, stored_shortcuts
from core.errors import FauxlensError
from core.manifest.database import reading
from core.manifest.filters import ALL_TESTS
from core.manifest.results import Stored
from core.manifest.tables.images import Image
from core.models import registry
from core.workspace import Workspace

SMALL = 5000  # images, which take about a second to measure
Due = dict[str, Callable[[], object]]
"""By name, the audits whose results are not current, each as the call that runs it."""


def is_small(workspace: Workspace) -> bool:
    """Whether measuring is quick enough to do while someone waits at a page."""
    with reading(workspace) as connection:
        return connection.scalar(select(Image.id).offset(SMALL).limit(1)) is None


def quick_audits_due(workspace: Workspace, model: str | None) -> Due:
    """Those that every report holds, where their result is missing or out of date."""
    audits: dict[str, tuple[Stored[Any] | None, Callable[[], object]]] = {
        "shortcuts": (stored_shortcuts(workspace), partial(audit_shortcuts, workspace))
    }
    if model:
        audits["evaluation"] = stored_evaluation(workspace, model), partial(evaluate, workspace, model)
    if model and optional_steps(workspace).faces:
        audits["lightness"] = stored_lightness(workspace, model), partial(audit_lightness, workspace, model)
    if model and (champion := registry.champion(workspace)) and champion != model:
        arguments = workspace, model, champion, ALL_TESTS
        audits["comparison"] = stored_comparison(*arguments), partial(compare, *arguments)
    return {name: run for name, (stored, run) in audits.items() if not (stored and stored.current)}


def slow_audits_due(workspace: Workspace, model: str | None) -> Due:
    """Those that someone has run, with the options of that run, where their result is out of date."""
    due: Due = {}
    if model and (robustness := stored_robustness(workspace, model)) and not robustness.current:
        only = [outcome.perturbation for outcome in robustness.value.outcomes]
        due["robustness"] = partial(
            audit_robustness, workspace, model, limit=robustness.value.limit, only=only
        )
    if model and (formats := stored_formats(workspace, model)) and not formats.current:
        due["formats"] = partial(audit_formats, workspace, model, limit=formats.value.limit)
    if model and (themes := stored_themes(workspace, model)) and not themes.current:
        due["themes"] = partial(audit_themes, workspace, model)
    for stored in reversed(stored_generator_audits(workspace)):
        if not stored.current:
            options = stored.value.options
            due[f"generators ({options.title})"] = partial(audit_generators, workspace, options)
    return due


def update_results(workspace: Workspace, model: str | None = None) -> list[str]:
    """Run every audit that is due, and name them. One that fails does not stop the others."""
    name = registry.resolve(workspace, model) if model else registry.champion(workspace)
    updated, failures = [], []
    with workspace.lock():
        for find in (quick_audits_due, slow_audits_due):  # new scores put the slow audits out of date
            for audit, run in find(workspace, name).items():
                try:
                    run()
                    updated.append(audit)
                except FauxlensError as error:
                    failures.append(f"The result of {audit} was not updated. {error}")
    if failures:
        raise FauxlensError(" ".join(failures))
    return updated
