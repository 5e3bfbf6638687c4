"""The whole flow: `run` for a person, and `retrain` for a scheduler."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.audits.evaluation.measure import evaluate
from core.audits.lightness.audit import audit_lightness
from core.audits.settings import optional_steps
from core.curation.duplicates.dedupe import dedupe
from core.curation.search.indexing import update_index
from core.curation.shortcuts.audit import audit_shortcuts
from core.curation.splits.assign import split
from core.curation.splits.look_alikes import find_look_alikes
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.detectors import recipes
from core.errors import FauxlensError
from core.maintenance.prune import prune
from core.manifest.runs import FAILED, Journal, RunOutcome, recorded
from core.models import registry
from core.models.prediction import predict
from core.pipeline.budget import BudgetStatus, budget_status
from core.pipeline.challenger import run_challenger
from core.pipeline.losses import accept_losses, require_no_large_loss
from core.pipeline.monitor.alerts import monitor
from core.progress import say, stage
from core.reporting import shortcuts
from core.reporting.findings import Finding, findings
from core.reporting.verdict import verdict
from core.review.similarity import extend_map
from core.wording import counted
from core.workspace import Workspace

STEPS = ("Reading images", "Finding duplicates", "Splitting", "Auditing shortcuts", "Training", "Evaluating")


@dataclass(frozen=True)
class RunResult:
    outcome: str
    """`promoted`, `kept`, `unchanged`, or `failed` where no model could be trained."""
    reason: str
    champion: str | None
    challenger: str | None
    scored: int
    """New images that the champion scored."""
    verdict: str | None
    """Whether the champion can be trusted, in a sentence."""
    findings: list[Finding]
    budget: BudgetStatus | None
    """Where the champion stands against the false-positive budget, if one is set."""


def run(
    workspace: Workspace,
    paths: Sequence[str | Path] = (),
    options: RootOptions | None = None,
    *,
    recipe: str | None = None,
    hold_out: Iterable[str] = (),
    hashes_only: bool = False,
) -> RunResult:
    """From folders to a measured champion. Where no model can be trained, the data is still audited."""
    if recipe:
        recipes.recipe(recipe)
    _begin("Reading images")
    # Only ingest creates a workspace, and until then there is nowhere to keep a record.
    first = None if workspace.exists() else ingest(workspace, paths, options)
    with recorded(workspace, "run") as journal:
        journal.note(*(first or ingest(workspace, paths, options)).sentences)
        accept_losses(workspace)  # a person is here, and has been told what is missing
        outcome, scored = _flow(journal, recipe, hold_out, hashes_only)
        return _result(workspace, outcome, scored)


def retrain(workspace: Workspace, *, hashes_only: bool = False) -> RunResult:
    """Take in what is new, challenge the champion if the labelled data changed, prune, and monitor."""
    with workspace.lock():
        try:
            with recorded(workspace, "retrain") as journal:
                _begin("Reading images")
                journal.note(*ingest(workspace).sentences)
                outcome, scored = _flow(journal, None, (), hashes_only)
                journal.note(prune(workspace).sentence)
        finally:
            _monitor(workspace)
        return _result(workspace, outcome, scored)


def _monitor(workspace: Workspace) -> None:
    """Neither an alert nor a fault in the monitor changes how the retrain ends."""
    try:
        lines = monitor(workspace).lines
    except Exception as error:
        lines = [f"The monitor could not run. {error}"]
    for line in lines:
        say(line)


def _flow(
    journal: Journal, recipe: str | None, hold_out: Iterable[str], hashes_only: bool
) -> tuple[RunOutcome, int]:
    workspace, scored = journal.workspace, 0
    _begin("Finding duplicates")
    journal.note(dedupe(workspace, hashes_only=hashes_only).sentence)
    _begin("Splitting")
    journal.note(*find_look_alikes(workspace).sentences, *split(workspace, hold_out).sentences)
    _begin("Auditing shortcuts")
    journal.note(shortcuts.sentence(audit_shortcuts(workspace)))
    _begin("Training")
    try:
        if champion := registry.champion(workspace):
            scored = predict(workspace, champion)
            journal.note(f"{champion} scored {counted(scored, 'new image')}.")
            require_no_large_loss(workspace)
        outcome = run_challenger(journal, recipe)
    except FauxlensError as error:
        outcome = RunOutcome(FAILED, str(error))
    journal.conclude(outcome)
    _begin("Evaluating")
    try:
        _audit(workspace)
    except FauxlensError:
        if outcome.outcome != FAILED:  # else it is the same trouble again
            raise
    return outcome, scored


def _result(workspace: Workspace, outcome: RunOutcome, scored: int) -> RunResult:
    champion = registry.champion(workspace)
    headline = champion and verdict(workspace, champion).headline
    ending = outcome.outcome, outcome.reason, champion, outcome.challenger
    return RunResult(*ending, scored, headline, findings(workspace), budget_status(workspace))


def _begin(step: str) -> None:
    stage(STEPS.index(step) + 1, len(STEPS), step)


def _audit(workspace: Workspace) -> None:
    """Bring the pages up to date. With no champion, the starter's scores order the review queues."""
    steps = optional_steps(workspace)
    predict(workspace)
    if registry.champion(workspace):
        evaluate(workspace)
        if steps.faces:
            audit_lightness(workspace)
    update_index(workspace, compute=False)
    if steps.map:
        extend_map(workspace)
