"""`train` and `score`."""

import json
import sys
from contextlib import suppress
from dataclasses import astuple, fields
from io import TextIOWrapper
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from core.cli.terminal import AsJson, report, table, workspace
from core.errors import FauxlensError, UsageError
from core.spreadsheet import write_csv
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.models.scoring import ScoredFile
    from core.models.training import TrainResult

app = typer.Typer()
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a recipe's setting.")
]


@app.command()
def train(
    recipe: Annotated[
        str,
        typer.Option(
            help="auto, dinov2, resnet18, resnet50, forensic, ensemble, thumbnails, tiny or tiny-probe."
        ),
    ] = "auto",
    settings: Settings = None,
    selection: Annotated[str | None, typer.Option(help="Train on a selection made by `match`.")] = None,
    threshold: Annotated[
        str | None, typer.Option(metavar="POLICY", help="balanced, f1, fpr:0.05, recall:0.9 or fixed:0.5.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    evaluate: Annotated[bool, typer.Option("--evaluate", help="Measure the model afterwards.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train a detector on the training split and calibrate it on validation.

    \b
    fauxlens train
    fauxlens train --recipe resnet18 --set epochs=4 --threshold fpr:0.05
    """
    from core.curation.splits.look_alikes import split_with_look_alikes
    from core.models import training

    split_with_look_alikes(workspace())  # or new labels would be passed over, and new duplicates would leak
    result = training.train(
        workspace(), recipe, settings=overrides(settings), selection=selection, policy=threshold, seed=seed
    )
    if evaluate:
        from core.audits.evaluation import measure

        measure.evaluate(workspace(), result.model)
    report(result, as_json, _describe_training)


@app.command()
def score(
    paths: Annotated[list[str], typer.Argument(help="Images, folders, zip archives or s3:// URLs.")],
    model: Annotated[
        str | None, typer.Option(help="A model's name or folder. [default: the champion, else the starter]")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score images without adding them. It needs no workspace.

    \b
    fauxlens score photo.jpg downloads/ --json
    """
    from core.models import loading
    from core.models.scoring import ScoredFile, score_paths

    if as_csv and as_json:
        raise UsageError("Give either --csv or --json.")
    loaded = loading.load(Workspace.current(), model)
    rows = list(score_paths(loaded, paths))
    if not rows:
        raise FauxlensError(f"There are no images in {', '.join(paths)}.")
    if as_csv:
        cast(TextIOWrapper, sys.stdout).reconfigure(newline="")
        write_csv(sys.stdout, [field.name for field in fields(ScoredFile)], map(astuple, rows))
    else:
        report(rows, as_json, lambda rows: _describe_scores(rows, loaded.card.threshold))
    if all(row.probability is None for row in rows):
        raise FauxlensError(f"No image could be read. {rows[0].path}: {rows[0].reason}.")


def overrides(settings: list[str] | None) -> dict[str, Any]:
    """The values of `--set`: JSON where they parse as that, else text."""
    return dict(map(_setting, settings or ()))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE, such as epochs=4, not {text!r}.")
    with suppress(ValueError):
        return key, json.loads(value)
    return key, value


def _describe_training(result: "TrainResult") -> str:
    images = f"{result.train:,} training and {result.val:,} validation images"
    if not result.created:
        return f"Nothing is new: {result.model} was made from the same {images} and settings."
    role = (
        "It is the champion."
        if result.champion
        else f"To use it, run `fauxlens models promote {result.model}`."
    )
    scores = f"For its scores, run `fauxlens evaluate --model {result.model}`."
    return "\n".join([*result.notes, f"Trained {result.model} on {images}. {role} {scores}"])


def _describe_scores(rows: "list[ScoredFile]", threshold: float) -> str:
    def cells(row: "ScoredFile") -> tuple[str, ...]:
        if row.probability is None:
            return "", "unreadable", row.path, row.reason
        # Rounding to 0% or 100% would claim a certainty that no calibration gives.
        chance = f"{min(max(row.probability, 0.001), 0.999):.1%}"
        return chance, f"{row.predicted}{', unsure' * row.unsure}", row.path, row.reason

    scores = table(("P(fake)", "Verdict", "Image", "Note"), map(cells, rows))
    who = f"Scored by {rows[0].model}, which says fake from {threshold:.1%}."
    return f"{scores}\n\n{who} A score supports a review; it proves nothing."
