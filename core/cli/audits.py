"""`evaluate`, `report`, `import-predictions`, and the audits of a model."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from core.cli.detect import Settings, overrides
from core.cli.terminal import AsJson, ModelName, report, words, workspace
from core.workspace import replacing

if TYPE_CHECKING:
    from core.reporting.blocks import Block

app = typer.Typer()
audit = typer.Typer()


@app.command()
def evaluate(
    model: ModelName = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give the rates for each value of this column.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="One split; `tests` is test and all that is held out.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score the images, and measure a model on validation, test and every held-out set.

    \b
    fauxlens evaluate
    fauxlens evaluate --model auto-2 --json
    fauxlens evaluate --by country --split test
    """
    from core.audits.evaluation import measure as evaluation
    from core.audits.evaluation.by_column import evaluate_by
    from core.reporting import calibration, columns
    from core.reporting import evaluation as view
    from core.reporting.blocks import Text

    def blocks(result: evaluation.Evaluation) -> Iterator["Block"]:
        yield from [Text(view.split_sentence(result.splits[0]))] if split == "val" else view.overview(result)
        for part in result.splits if split else result.tests:
            yield Text(f"{part.split} in detail", "heading")
            yield from view.detail(result.model, part)
        yield from () if split else calibration.overview(result)

    if by:
        report(evaluate_by(workspace(), model, by, split), as_json, lambda r: words(columns.by_column(r)))
    else:
        report(evaluation.evaluate(workspace(), model).only(split), as_json, lambda r: words(blocks(r)))


@app.command("report")
def write_report(
    model: ModelName = None,
    output: Annotated[Path | None, typer.Option(help="[default: report.html in the workspace]")] = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML file with the verdict, the data and model cards and every audit. It opens offline.

    \b
    fauxlens report --output detector.html
    """
    from core.reporting.report import write_report
    from core.reporting.verdict import verdict

    path, found = write_report(workspace(), model, output), verdict(workspace(), model)
    report({"path": path, **vars(found)}, as_json, lambda _: f"{found.headline}\nWrote {path}")


@app.command()
def import_predictions(
    source: Annotated[
        Path, typer.Argument(metavar="TABLE", help="With the columns path and probability (of fake).")
    ],
    name: Annotated[str, typer.Option(help="What to call the detector; use it with --model.")],
    threshold: Annotated[float, typer.Option(help="The probability from which it flags an image.")] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Import another detector's scores, to evaluate, compare and report on like a model's.

    \b
    fauxlens import-predictions scores.csv --name vendor
    """
    from core.models import external

    imported = external.import_predictions(workspace(), source, name, threshold)
    report(imported, as_json, lambda r: f"{r.sentence} Measure them: fauxlens evaluate --model {r.model}")


@audit.command()
def generators(
    scheme: Annotated[
        Literal["leave-out", "folds", "single"],
        typer.Option(
            "--design",
            help="Leave out each generator, or each fold of the label table; or train on a single one.",
        ),
    ] = "leave-out",
    recipe: Annotated[str, typer.Option(help="As for `train`.")] = "auto",
    settings: Settings = None,
    as_published: Annotated[
        bool, typer.Option("--as-published", help="No JPEG pass, no repair of leaks, threshold 0.5.")
    ] = False,
    seeds: Annotated[int, typer.Option(help="How many times to repeat every fit.")] = 1,
    limit: Annotated[int, typer.Option(help="Most images of one generator or source in one split.")] = 2000,
    metric: Annotated[
        Literal["auc", "accuracy", "recall"], typer.Option(help="What the matrix shows.")
    ] = "auc",
    csv: Annotated[Path | None, typer.Option(help="Write every cell, with its intervals.")] = None,
    latex: Annotated[Path | None, typer.Option(help="Write the matrix as a LaTeX table.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a recipe again and again, to see how it does on generators that it has not seen.

    \b
    fauxlens audit generators --design folds
    fauxlens audit generators --design single --as-published --seeds 3 --latex matrix.tex
    """
    from core.audits.generators.audit import GeneratorOptions, audit_generators
    from core.reporting import generators as view

    result = audit_generators(
        workspace(), GeneratorOptions(scheme, recipe, as_published, seeds, limit, overrides(settings))
    )
    for path, text in ((csv, view.as_csv(result)), (latex, view.as_latex(result, metric))):
        if path:
            with replacing(path) as draft:
                draft.write_bytes(text.encode())
    report(result, as_json, lambda _: words(chain(view.overview(result), [view.matrix(result, metric)])))


@audit.command()
def robustness(
    model: ModelName = None,
    limit: Annotated[int, typer.Option(help="How many test images to edit, half of each class.")] = 200,
    edit: Annotated[
        list[str] | None,
        typer.Option(help="Only these: jpeg, webp, resize, blur, noise, crop, colour, screenshot, social."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score test images again after compression, resizing, blur, noise, crops, filters and sharing.

    \b
    fauxlens audit robustness --limit 100 --edit jpeg --edit resize
    """
    from core.audits.robustness.audit import audit_robustness
    from core.reporting.robustness import overview

    report(
        audit_robustness(workspace(), model, limit=limit, only=edit or ()),
        as_json,
        lambda r: words(overview(r)),
    )


@audit.command()
def lightness(model: ModelName = None, as_json: AsJson = False) -> None:
    """Find faces, and test whether errors rise or fall with their apparent lightness.

    \b
    fauxlens audit lightness
    """
    from core.audits.lightness.audit import audit_lightness
    from core.reporting.lightness import overview

    report(audit_lightness(workspace(), model), as_json, lambda result: words(overview(result)))


@audit.command()
def compare(
    first: Annotated[str, typer.Argument(help="A model's name.")],
    second: Annotated[
        str, typer.Argument(help="Another. [default: the champion]", show_default=False)
    ] = "champion",
    split: Annotated[str, typer.Option(help="A split; `tests` is test and all that is held out.")] = "tests",
    as_json: AsJson = False,
) -> None:
    """Compare two models on the same images. To choose between them, use --split val.

    \b
    fauxlens audit compare auto-2 auto-1
    """
    from core.audits.compare import compare
    from core.reporting.compare import overview

    report(compare(workspace(), first, second, split), as_json, lambda result: words(overview(result)))


@audit.command()
def update(model: ModelName = None, as_json: AsJson = False) -> None:
    """Run the audits whose results are out of date, each with the options of its last run.

    \b
    fauxlens audit update
    """
    from core.audits.update import update_results

    updated = update_results(workspace(), model)
    words = f"Updated: {', '.join(updated)}." if updated else "Every result is current."
    report({"updated": updated}, as_json, lambda _: words)
