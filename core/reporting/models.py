"""The words for models, gate results and changes of champion, for the terminal and the Models page."""

from typing import TYPE_CHECKING

from core.models.gate import Judgement
from core.models.history import Details, ModelEntry
from core.reporting.budget import RAISED
from core.stats.estimate import TOO_FEW

if TYPE_CHECKING:
    from core.audits.evaluation.headlines import Headline
    from core.models.adding import AddedModel

CAUSES = {
    "gate": "passed the gate",
    "budget": "new threshold for the budget",
    "promote": "promoted by hand",
    "rollback": "rolled back to, and pinned",
    "release": "released from its pin",
}
HEADLINE_COLUMNS = ("AUC", "recall", "false positives", "images")
_ADDED = {
    "added": "Added {name}.",
    "unchanged": "{name} has not changed, so it keeps its scores.",
    "new threshold": "{name} has a new threshold, and keeps its scores.",
    "replaced": "{name} has changed, so its earlier scores and results were deleted.",
}
_RESULTS = {True: "passed", False: "failed", None: TOO_FEW}


def role(entry: ModelEntry) -> str:
    return "champion, pinned" if entry.pinned else "champion" if entry.is_champion else ""


def headline_cells(headline: "Headline | None") -> tuple[str, ...]:
    """One cell for each of `HEADLINE_COLUMNS`."""
    if headline is None:
        return "", "", "", "not evaluated"
    images = f"{headline.images:,} of {headline.split}{', out of date' * (not headline.current)}"
    return headline.auc.brief, headline.recall.brief, headline.false_positive_rate.brief, images


def added_sentences(added: "AddedModel") -> list[str]:
    """What adding a model did, and what to do next."""
    name = added.model
    sentences = [_ADDED[added.outcome].format(name=name), f"It says fake from {added.threshold:.1%}."]
    if added.is_champion:
        sentences.append("It is the champion.")
    if added.this_process_only:
        sentences.append("Its function has no file, so only the process that added it can score new images.")
    if not added.repeatable:
        sentences.append("It gave different scores for the same images; a network may be in training mode.")
    return [*sentences, f"Run `fauxlens evaluate --model {name}` to measure it."]


def facts(details: Details) -> dict[str, str]:
    """What a model was made from."""
    card, entry = details.card, details.entry
    raised = RAISED * (card.get("policy_threshold") is not None)
    found = {
        "recipe": entry.recipe,
        "settings": ", ".join(f"{name} = {value}" for name, value in card.get("settings", {}).items()),
        "selection": card.get("selection"),
        "created": entry.created_at,
        "images": ", ".join(f"{count:,} {kind}" for kind, count in details.images.items()),
        "threshold": f"{entry.threshold:.3f} ({card.get('policy', 'imported')}{raised})",
        "seed": str(card.get("seed", "")),
        "descends from": ", ".join(details.lineage),
        "started from": card.get("started_from"),
        "sources": "; ".join(f"{name}: {terms}" for name, terms in (card.get("licences") or {}).items()),
        "libraries": ", ".join(f"{name} {number}" for name, number in card.get("versions", {}).items()),
        "notes": card.get("notes"),
    }
    return {name: value for name, value in found.items() if value}


def check_rows(judgement: Judgement) -> list[tuple[str, str, str, str]]:
    """Each of the gate's checks: its name, the difference, the number of images and the result."""
    return [
        (c.name, c.difference.brief, f"{c.difference.count:,}", _RESULTS[c.passed]) for c in judgement.checks
    ]
