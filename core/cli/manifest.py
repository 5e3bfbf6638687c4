"""Commands that query the manifest and look after it."""

import json
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.cli.terminal import AsJson, printable, report, table, workspace
from core.errors import FauxlensError, UsageError
from core.wording import counted
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.maintenance.backups import Backup
    from core.maintenance.check import Checked
    from core.maintenance.forget import Erased

app = typer.Typer()
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")]
TABLE_ROWS, EXPORT_ROWS = 1000, 5_000_000


@app.command()
def sql(
    statement: Annotated[
        str, typer.Argument(metavar="QUERY", help="One SELECT, or - to read it from stdin.")
    ],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
    as_json: AsJson = False,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="The most rows. [default: 1,000 in a table]")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=86_400, help="The most time.")] = 30,
) -> None:
    """Query the manifest, read-only. The views are v_images, v_attributes, v_predictions, v_reviews, v_tags,
    v_lightness and v_models.

    \b
    fauxlens sql "SELECT split, label, count(*) FROM v_images GROUP BY 1, 2"
    """
    from core.manifest.sql import query
    from core.spreadsheet import write_csv

    if as_csv and as_json:
        raise UsageError("Choose --csv or --json, not both.")
    most = limit or (EXPORT_ROWS if as_csv or as_json else TABLE_ROWS)
    with query(workspace(), sys.stdin.read() if statement == "-" else statement, most, seconds) as result:
        if result.truncated and not limit and (as_csv or as_json):
            raise FauxlensError(f"The result has over {most:,} rows. Narrow the query, or raise --limit.")
        if as_csv:
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
            write_csv(sys.stdout, result.columns, result.rows)
        elif as_json:
            print("[", end="")
            for number, row in enumerate(result.rows):
                print(
                    "," if number else "",
                    json.dumps(dict(zip(result.columns, row, strict=True))),
                    sep="\n",
                    end="",
                )
            print("\n]")
        else:
            cells = (
                [None if v is None else " ".join(str(v).splitlines()) for v in row] for row in result.rows
            )
            print(printable(table(result.columns, cells)))
    if result.truncated:
        print(f"Only the first {most:,} rows are shown; --limit shows more.", file=sys.stderr)


@app.command()
def check(
    files: Annotated[bool, typer.Option(help="Read every image and compare it with its SHA-256.")] = True,
    as_json: AsJson = False,
) -> None:
    """Check the manifest, the files, the models and the splits. Exits 1 on a fault.

    \b
    fauxlens check --no-files
    """
    from core.maintenance.check import check

    report(result := check(workspace(), files=files), as_json, _checked)
    raise typer.Exit(0 if result.ok else 1)


@app.command()
def backup(
    folder: Annotated[
        str | None,
        typer.Argument(help="A folder or an s3:// prefix. [default: data/backups in the workspace]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Copy the manifest, models, settings and reviewed copies into a new dated folder, even in use.

    \b
    fauxlens backup /mnt/backups/fauxlens
    """
    from core.maintenance.backups import backup

    report(backup(workspace(), folder), as_json, lambda done: f"Backed up to {_backup(done)}.")


@app.command()
def restore(
    backup: Annotated[str, typer.Argument(help="The dated folder or the s3:// URL that `backup` printed.")],
    as_json: AsJson = False,
) -> None:
    """Make a new workspace from a backup. It replaces nothing.

    \b
    fauxlens --workspace /srv/restored restore /mnt/backups/fauxlens/20270102T031500.000000Z
    """
    from core.maintenance.restore import restore

    report(restore(Workspace.current(), backup), as_json, lambda done: f"Restored {_backup(done)}.")


@app.command()
def relink(old: str, new: str, as_json: AsJson = False) -> None:
    """Follow a folder of images that has moved from OLD to NEW.

    \b
    fauxlens relink /media/usb/photos /srv/photos
    """
    from core.maintenance.relink import relink

    done = relink(workspace(), old, new)
    lines = [f"{before} is now {after}." for before, after in done.roots.items()]
    report(
        done, as_json, lambda _: "\n".join([*lines, f"{done.matched} of {done.sampled} sampled files match."])
    )


@app.command()
def prune(
    cache_gb: Annotated[float | None, typer.Option(help="The cap on caches. [default: 20]")] = None,
    models: Annotated[
        int | None, typer.Option(help="How many of retrain's models to keep. [default: 10]")
    ] = None,
    backups: Annotated[int | None, typer.Option(help="How many backups to keep. [default: 7]")] = None,
    any_model: Annotated[bool, typer.Option("--any-model", help="Models made by hand expire too.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Trim caches, old challengers and old backups. [prune] in fauxlens.toml sets other defaults.

    \b
    fauxlens prune --cache-gb 5 --dry-run
    """
    from core.maintenance.prune import PruneSettings, prune

    asked = {"cache_gb": cache_gb, "models": models, "backups": backups}
    given: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    keep = replace(workspace().settings("prune", PruneSettings), **given)
    done = prune(workspace(), keep, any_model=any_model, dry_run=dry_run)
    report(done, as_json, lambda _: done.sentence + " (A dry run: nothing was changed.)" * dry_run)


@app.command()
def forget(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Paths, image ids or SHA-256s.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first at a terminal.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Erase all that is stored about images, decisions included, and never take them in again.

    \b
    fauxlens forget photos/portrait.jpg
    """
    from core.maintenance.forget import forget

    if sys.stdin.isatty() and not (yes or dry_run):
        print(printable(_erased(forget(workspace(), images, dry_run=True), True)), file=sys.stderr)
        typer.confirm("This cannot be undone. Go on?", abort=True, err=True)
    report(forget(workspace(), images, dry_run=dry_run), as_json, lambda done: _erased(done, dry_run))


def _backup(done: "Backup") -> str:
    return (
        f"{done.path} (images: {done.images:,}; decisions: {done.decisions:,}; models: {len(done.models):,})"
    )


def _checked(result: "Checked") -> str:
    lines = []
    for part in result.parts:
        count = "" if part.name == "manifest" else f" ({part.checked:,} checked)"
        lines.append(f"{part.name}: {f'{part.faults:,} wrong' if part.faults else 'ok'}{count}")
        lines += [f"  {line}" for line in (*part.examples, part.remedy) if part.faults]
    if result.known_missing:
        missing = counted(result.known_missing, "file is", "files are")
        lines.append(f"{missing} on record as missing, and in no split or queue.")
    return "\n".join(lines)


def _erased(done: "Erased", planned: bool) -> str:
    verb = "Would forget" if planned else "Forgot"
    lines = [f"{verb} {counted(len(done.sha256), 'image')} and {counted(done.decisions, 'decision')}."]
    lists: dict[str, list[Any]] = {
        "Files, which stay where they are": done.files,
        "Models that were trained or calibrated on it; retrain, then prune them": done.models,
        "Backups that still hold it; delete them to erase it there": done.backups,
        "Near-duplicates, which are not forgotten": done.similar,
    }
    for title, items in lists.items():
        lines += [f"{title}:", *(f"  {item}" for item in items)] if items else []
    return "\n".join(lines)
