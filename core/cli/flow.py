"""The commands that take every step in turn."""

import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.data import (
    Column,
    FakeValue,
    Generator,
    GroupBy,
    HoldOut,
    Label,
    Labels,
    Means,
    PairScope,
    Paths,
    Rotating,
    Source,
    TimeColumn,
    mapping,
)
from core.cli.terminal import AsJson, report, workspace
from core.errors import FauxlensError
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.pipeline.run import RunResult

app = typer.Typer()
HashesOnly = Annotated[
    bool, typer.Option("--hashes-only", help="Find duplicates by hash alone: quicker, but crops are missed.")
]
_HEADINGS = {"problem": "Problems", "warning": "Warnings", "note": "Notes"}


@app.command()
def run(
    paths: Paths = None,
    label: Label = None,
    labels: Labels = None,
    fake_value: FakeValue = None,
    generator: Generator = None,
    source: Source = None,
    rotating: Rotating = None,
    pair_scope: PairScope = None,
    group_by: GroupBy = None,
    time_column: TimeColumn = None,
    column: Column = None,
    means: Means = None,
    hold_out: HoldOut = None,
    recipe: Annotated[str | None, typer.Option(help="[default: the champion's, or auto]")] = None,
    hashes_only: HashesOnly = False,
    as_json: AsJson = False,
) -> None:
    """Take every step from folders to a measured detector, then sum up the findings.

    \b
    fauxlens run images --hold-out midjourney
    """
    from core.datasets.roots import RootOptions
    from core.pipeline.run import run

    options = RootOptions(
        label,
        labels,
        fake_value,
        generator,
        source,
        rotating=rotating,
        pair_scope=pair_scope,
        group_by=group_by,
        time_column=time_column,
        columns=mapping(column),
        means=mapping(means),
    )
    result = run(
        Workspace.current(),
        paths or (),
        options,
        recipe=recipe,
        hold_out=hold_out or (),
        hashes_only=hashes_only,
    )
    _finish(result, as_json, _summary(result))


@app.command()
def retrain(hashes_only: HashesOnly = False, as_json: AsJson = False) -> None:
    """Take in new images and decisions, and challenge the champion. Made for cron.

    \b
    fauxlens --workspace /srv/fauxlens retrain
    """
    with workspace().lock():  # an overlapping run ends here, before the slow imports
        from core.pipeline.run import retrain

        result = retrain(workspace(), hashes_only=hashes_only)
    ending = [] if result.outcome == "failed" else [f"{result.outcome.capitalize()}. {result.reason}"]
    _finish(result, as_json, "\n".join([*(result.budget.lines if result.budget else ()), *ending]))


def _finish(result: "RunResult", as_json: bool, words: str) -> None:
    report(result, as_json, lambda _: words)
    if result.outcome == "failed":
        raise FauxlensError(f"No model was trained. {result.reason}")


def _summary(result: "RunResult") -> str:
    width = min(shutil.get_terminal_size().columns, 110)
    lines = []
    for severity, heading in _HEADINGS.items():
        if sentences := [finding.sentence for finding in result.findings if finding.severity == severity]:
            bullets = (
                textwrap.fill(s, width, initial_indent="  - ", subsequent_indent="    ") for s in sentences
            )
            lines += ["", heading, *bullets]
    if result.outcome != "failed":
        lines += ["", textwrap.fill(result.reason, width)]
    if result.champion:
        lines += ["", textwrap.fill(f"Champion: {result.champion}. {result.verdict}", width)]
    if result.budget:
        lines += ["", *result.budget.lines]
    return "\n".join([*lines, "", "See the images behind each finding with `fauxlens ui`."])
