"""`fauxlens download`."""

from pathlib import Path
from typing import Annotated

import typer

from core.cli import terminal
from core.cli.terminal import AsJson, report
from core.errors import UsageError
from core.workspace import Workspace

app = typer.Typer()


@app.command()
def download(
    name: Annotated[str | None, typer.Argument(help="The set. Leave it out to list them.")] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Fetch at most N images, as many real as fake.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For genimage, the selection; for raise, its CSV.")
    ] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder. [default: data/downloads/NAME]")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check an earlier download; fetch nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Download a public data set and add it to the workspace.

    Run it again to resume after an interruption, or with a higher limit to add images.

    \b
    fauxlens download tiny-genimage --limit 2000
    fauxlens download coco --limit 500
    fauxlens run
    """
    from core.datasets.downloads import download as library
    from core.datasets.downloads.catalogue import SETS

    if name is None:
        if limit is not None or table or to or verify:
            raise UsageError(f"Name a set: {', '.join(SETS)}.")
        columns = ("name", "role", "size", "terms")
        rows = [{"name": key} | {c: getattr(entry, c) for c in columns[1:]} for key, entry in SETS.items()]
        report(rows, as_json, lambda rows: terminal.table(columns, [list(row.values()) for row in rows]))
    elif verify:
        checked = library.verify(Workspace.current(), name, to=to)
        report(checked, as_json, lambda result: "\n".join(result.sentences))
        raise typer.Exit(1 if checked.damaged else 0)
    else:
        fetched = library.download(Workspace.current(), name, limit=limit, table=table, to=to)
        report(fetched, as_json, lambda result: "\n".join(result.sentences))
        raise typer.Exit(1 if fetched.problems else 0)
