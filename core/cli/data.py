"""Commands that bring images in and split them."""

from typing import Annotated, Literal

import typer

from core.cli.terminal import AsJson, report, workspace
from core.datasets.declared import MEANINGS, ROLES
from core.errors import UsageError
from core.workspace import Workspace

app = typer.Typer()

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Folders, images, zip or tar archives, Parquet files or s3:// URLs. [default: every root]",
    ),
]
Label = Annotated[
    Literal["real", "fake"] | None, typer.Option(case_sensitive=False, help="The label of them all.")
]
Labels = Annotated[
    str | None, typer.Option(metavar="TABLE", help="A CSV, spreadsheet, Parquet or JSON table of labels.")
]
FakeValue = Annotated[str | None, typer.Option(help="The label that means fake, where a table uses numbers.")]
Generator = Annotated[str | None, typer.Option(help="The generator that made the fakes.")]
Source = Annotated[str | None, typer.Option(help="Where the images came from.")]
Rotating = Annotated[
    bool | None,
    typer.Option(help="Files come and go here. The folder may be empty, and reviewed images are copied."),
]
PairScope = Annotated[
    str | None, typer.Option(metavar="NAME", help="Tables added with the same name share their pair ids.")
]
GroupBy = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Images with the same value here share a split.")
]
TimeColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that says when each image arrived.")
]
Column = Annotated[
    list[str] | None,
    typer.Option(metavar="HEADER=ROLE", help=f"What a column holds: {', '.join(ROLES)}. Repeatable."),
]
Means = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=MEANING",
        help=f"What a folder name or a table's value means: {', '.join(MEANINGS)}. Repeatable.",
    ),
]
HoldOut = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A generator or source to keep for testing only. Repeatable."),
]


def mapping(pairs: list[str] | None) -> dict[str, str] | None:
    """The values of a repeated NAME=MEANING option."""
    for pair in pairs or ():
        if "=" not in pair:
            raise UsageError(f"Write {pair!r} as a name, an equals sign and what the name means.")
    parts = (pair.rpartition("=") for pair in pairs or ())
    return {name.strip(): meaning.strip().lower() for name, _, meaning in parts} or None


@app.command()
def ingest(
    paths: Paths = None,
    label: Label = None,
    labels: Labels = None,
    fake_value: FakeValue = None,
    generator: Generator = None,
    source: Source = None,
    split: Annotated[str | None, typer.Option(help="train, val, test or test_<name>, for them all.")] = None,
    rotating: Rotating = None,
    retire: Annotated[
        bool, typer.Option("--retire", help="Stop scanning; the files count as missing.")
    ] = False,
    pair_scope: PairScope = None,
    group_by: GroupBy = None,
    time_column: TimeColumn = None,
    column: Column = None,
    means: Means = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Forget these paths' earlier options and table rows.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add images to the manifest, or rescan for changes.

    Each path remembers its options.

    \b
    fauxlens ingest photos --label real --source phone
    """
    from core.datasets.ingest import ingest
    from core.datasets.roots import RootOptions

    options = RootOptions(
        label,
        labels,
        fake_value,
        generator,
        source,
        split,
        rotating,
        retire or None,
        pair_scope,
        group_by=group_by,
        time_column=time_column,
        columns=mapping(column),
        means=mapping(means),
    )
    result = ingest(Workspace.current(), paths or (), options, reset=reset)
    report(result, as_json, lambda done: "\n".join(done.sentences))


@app.command()
def split(hold_out: HoldOut = None, as_json: AsJson = False) -> None:
    """Assign train, val and test, keeping duplicates and look-alikes together.

    \b
    fauxlens split --hold-out midjourney
    """
    from core.curation.splits.look_alikes import split_with_look_alikes

    result = split_with_look_alikes(workspace(), hold_out or ())
    report(result, as_json, lambda done: "\n".join(done.sentences))


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Build a small demo with planted faults, in a workspace of its own.

    \b
    fauxlens demo && fauxlens ui
    """
    from core.pipeline.demo.build import Demo, build_demo

    def describe(built: Demo) -> str:
        lines = [f"- {finding.sentence}" for finding in built.run.findings]
        closing = f"The demo is in {built.workspace}. Open it with `fauxlens ui`."
        return "\n".join((*lines, built.run.reason, closing))

    report(build_demo(), as_json, describe)
