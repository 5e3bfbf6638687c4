"""Commands for review: likely wrong labels, the triage summary, decisions as CSV, and the map."""

import getpass
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.terminal import AsJson, ModelName, report, table, workspace
from core.errors import UsageError

if TYPE_CHECKING:
    from core.audits.labels import LabelAudit
    from core.review.summary import TriageSummary

app, audit = typer.Typer(), typer.Typer()
review = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Summarise, export and import decisions."
)
app.add_typer(review, name="review")
Reviewer = Annotated[str | None, typer.Option(help="The name to record. [default: your login name]")]


@audit.command("labels")
def labels(
    model: ModelName = None,
    limit: Annotated[int, typer.Option(min=0, max=100_000, help="How many images to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List likely wrong labels, from out-of-fold scores, conflicting duplicates and provenance.

    Example: fauxlens audit labels --limit 50
    """
    from core.audits.labels import audit_labels

    report(audit_labels(workspace(), model, limit), as_json, _describe_labels)


@review.command()
def summary(model: ModelName = None, as_json: AsJson = False) -> None:
    """Show causes of errors, images by week, and agreement between reviewers.

    Example: fauxlens review summary --json
    """
    from core.models.registry import champion, resolve
    from core.review.summary import triage_summary

    found = workspace()
    report(
        triage_summary(found, resolve(found, model) if model else champion(found)), as_json, _describe_summary
    )


@review.command()
def export(
    output: Annotated[Path | None, typer.Argument(help="A .csv file. [default: standard output]")] = None,
) -> None:
    """Write every decision and undo as CSV.

    Example: fauxlens review export decisions.csv
    """
    from core.review.exporting import export_decisions
    from core.workspace import replacing

    found = workspace()
    if output is None:
        export_decisions(found, sys.stdout)
    elif output.suffix.lower() != ".csv":
        raise UsageError(f"{output} is not a .csv file; give a name that ends in .csv.")
    else:
        with replacing(output) as draft, draft.open("w", encoding="utf-8-sig", newline="") as stream:
            export_decisions(found, stream)


@review.command("import")
def import_(
    source: Annotated[Path, typer.Argument(metavar="TABLE", help="Columns: decision, and path or sha256.")],
    reviewer: Reviewer = None,
    picked: Annotated[
        str,
        typer.Option(
            help="How the images were chosen, for rows that do not say: score (new images only train), "
            "random (they validate and test) or no_score (they are split as usual)."
        ),
    ] = "score",
    as_json: AsJson = False,
) -> None:
    """Add decisions from a table. Rows that are already here are passed over.

    Example: fauxlens review import decisions.csv --reviewer first
    """
    from core.reporting.review import describe_import
    from core.review.importing import import_decisions

    report(import_decisions(workspace(), source, _name(reviewer), picked), as_json, describe_import)


@review.command()
def undo(action: str, reviewer: Reviewer = None, as_json: AsJson = False) -> None:
    """Withdraw the decisions of one action, as an import or an export names it.

    Example: fauxlens review undo import-1f3a9c2e-77b0
    """
    from core.manifest import decisions

    if not (count := decisions.undo(workspace(), action, _name(reviewer))):
        raise UsageError(
            f"No standing decision has the action {action!r}; `fauxlens review export` lists them."
        )
    report({"undone": count}, as_json, lambda _: f"Decisions withdrawn: {count:,}.")


@review.command("map")
def map_(as_json: AsJson = False) -> None:
    """Index images by similarity, for the Map page and the nearest training images.

    Example: fauxlens review map
    """
    from core.reporting.review import describe_index
    from core.review.similarity import index_images

    report(index_images(workspace()), as_json, describe_index)


def _name(reviewer: str | None) -> str:
    return (reviewer or "").strip() or getpass.getuser()


def _describe_labels(result: "LabelAudit") -> str:
    if not result.suspects:
        return result.sentence
    rows = [
        (s.label, None if s.probability is None else f"{s.probability:.1%}", s.reason, s.path)
        for s in result.suspects
    ]
    listing = table(("label", "fake", "why", "path"), rows)
    return (
        f"{result.sentence}\n\n{listing}\n\nCheck them in `fauxlens ui`, under Review: Likely wrong labels."
    )


def _describe_summary(result: "TriageSummary") -> str:
    from core.reporting.review import describe_agreement, describe_summary

    parts = [f"{describe_summary(result)}\n{describe_agreement(result.agreement)}"]
    if result.causes:
        rows = [(row.label, row.origin, row.cause, row.images) for row in result.causes]
        parts.append(table(("label", "source or generator", "cause", "images"), rows))
    weeks = [tuple(vars(week).values()) for week in result.weeks]
    return "\n\n".join([*parts, table(("week of", "arrived", "flagged", "reviewed", "confirmed"), weeks)])
