"""`fauxlens models`: the life of a workspace's models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.add_model import add
from core.cli.export_model import export
from core.cli.terminal import AsJson, report, table, workspace
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.audits.evaluation.headlines import MeasuredModel
    from core.models.history import Details
    from core.models.promotion import Champion

app = typer.Typer()
models = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(models, name="models", help="List, add, inspect, promote, export and delete models.")
models.command()(add)
models.command()(export)
Name = Annotated[str | None, typer.Argument(metavar="[MODEL]", help="[default: the champion]")]


@models.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the models, the newest first, with the test figures of their last evaluation.

    \b
    fauxlens models list
    """
    from core.audits.evaluation.headlines import measured_models

    report(measured_models(workspace()), as_json, _list)


@models.command()
def show(name: Name = None, as_json: AsJson = False) -> None:
    """Show how a model was made, its lineage and what the gate found.

    \b
    fauxlens models show auto-1
    """
    from core.models.history import details
    from core.models.registry import resolve

    report(details(workspace(), resolve(workspace(), name)), as_json, _details)


@models.command()
def promote(name: Annotated[str, typer.Argument(metavar="MODEL")], as_json: AsJson = False) -> None:
    """Make a model champion, whatever the gate says.

    \b
    fauxlens models promote auto-2
    """
    from core.models.promotion import promote

    report(promote(workspace(), name), as_json, _champion)


@models.command()
def rollback(
    name: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="[default: the champion before]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Go back to an earlier champion, and pin it until it is released.

    \b
    fauxlens models rollback
    """
    from core.models.promotion import rollback

    report(rollback(workspace(), name), as_json, _champion)


@models.command()
def release(as_json: AsJson = False) -> None:
    """Let challengers replace a pinned champion again.

    \b
    fauxlens models release
    """
    from core.models.promotion import release

    report(release(workspace()), as_json, _champion)


@models.command()
def verify(name: Name = None, as_json: AsJson = False) -> None:
    """Check a model's checksums, label order, architecture and preprocessing. MODEL may be a folder.

    \b
    fauxlens models verify models/auto-1
    """
    from core.models import registry

    card, folder = (ask(Workspace.current(), name) for ask in (registry.verify, registry.folder))
    report({"path": folder, "ok": True, "card": card}, as_json, lambda _: f"The model in {folder} is sound.")


@models.command()
def calibrate(
    name: Name = None,
    threshold: Annotated[
        str, typer.Option(metavar="POLICY", help="balanced, f1, fpr:0.05, recall:0.9 or fixed:0.5.")
    ] = "balanced",
    as_json: AsJson = False,
) -> None:
    """Make a version of a model with a threshold from validation. One from elsewhere is calibrated first.

    \b
    fauxlens models calibrate production --threshold fpr:0.05
    """
    from core.audits.evaluation.measure import scored_model
    from core.models import registry, thresholds

    thresholds.parse(threshold)
    made = registry.with_threshold(workspace(), scored_model(workspace(), name), threshold, calibrated=True)
    value = registry.card(workspace(), made).threshold
    sentence = f"{made} says fake from {value:.1%}. Run `fauxlens evaluate --model {made}` to measure it."
    report({"model": made, "threshold": value}, as_json, lambda _: sentence)


@models.command()
def delete(name: Annotated[str, typer.Argument(metavar="MODEL")], as_json: AsJson = False) -> None:
    """Delete a model with its scores and results. The champion and all decisions stay.

    \b
    fauxlens models delete auto-1
    """
    from core.models.deletion import delete_model
    from core.models.registry import resolve

    name = resolve(workspace(), name)
    delete_model(workspace(), name)
    report({"deleted": name}, as_json, lambda _: f"Deleted {name}, with its scores and results.")


@models.command("import")
def import_(
    checkpoint: Annotated[Path, typer.Argument(help="A Synthetic Sight or Community Forensics checkpoint.")],
    as_json: AsJson = False,
) -> None:
    """Import a detector that was trained elsewhere. Nothing in the file is run.

    \b
    fauxlens models import best_model.pt
    """
    from core.models.importing import import_model

    name = import_model(workspace(), checkpoint)
    report(
        {"model": name},
        as_json,
        lambda _: f"Imported {name}. Measure it: `fauxlens evaluate --model {name}`.",
    )


def _list(entries: list["MeasuredModel"]) -> str:
    from core.reporting.models import HEADLINE_COLUMNS, headline_cells, role

    rows = [
        (
            *(e.model, role(e), e.recipe, e.created_at[:10], f"{e.threshold:.3f}", e.parent, e.gate),
            *headline_cells(e.headline),
        )
        for e in entries
    ]
    columns = ("model", "role", "recipe", "created", "threshold", "parent", "gate", *HEADLINE_COLUMNS)
    return table(columns, rows) if rows else "There is no model yet. Run `fauxlens train`."


def _champion(champion: "Champion") -> str:
    pin = ", pinned until `fauxlens models release`" if champion.pinned else ""
    return f"{champion.model} is champion{pin}." if champion.model else "There is no champion yet."


def _details(found: "Details") -> str:
    from core.reporting.models import check_rows, facts, role

    parts = [table((found.entry.model, role(found.entry)), facts(found).items())]
    for gate in found.gates:
        judgement = gate.judgement
        parts.append(f"Against {gate.rival}, {gate.created_at}: {judgement.outcome}; {judgement.reason}.")
        if rows := check_rows(judgement):
            parts.append(table(("measure", f"minus {gate.rival}", "images", ""), rows))
    if history := found.card.get("history"):
        columns = list(dict.fromkeys(name for row in history for name in row))
        parts.append(
            table(columns, ([f"{row[c]:.4g}" if c in row else "" for c in columns] for row in history))
        )
    return "\n\n".join(parts)
