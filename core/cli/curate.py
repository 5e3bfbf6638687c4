"""Commands that clean a data set: `dedupe`, `audit shortcuts`, `audit formats`, `match` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from core.cli.terminal import AsJson, ModelName, report, table, words, workspace
from core.errors import UsageError
from core.wording import counted
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.curation.duplicates.clusters import Duplicates
    from core.curation.export import Export
    from core.curation.matching.match import Match
    from core.curation.shortcuts.audit import ShortcutAudit

app = typer.Typer()
audit = typer.Typer()

Selection = Annotated[str | None, typer.Option(metavar="NAME", help="Only a selection that `match` made.")]
Metadata = Annotated[
    Path | None,
    typer.Option(
        metavar="TABLE", exists=True, dir_okay=False, help="Work on a table of images not yet here."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the table if it exists.")]


@app.command()
def dedupe(
    hashes_only: Annotated[
        bool, typer.Option("--hashes-only", help="Skip the search for edited copies.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Cluster identical files and edited copies of one picture.

    Example: fauxlens dedupe --hashes-only
    """
    from core.curation.duplicates.dedupe import dedupe

    def describe(found: "Duplicates") -> str:
        lines = [f"Searched {counted(found.compared, 'new image')}. {found.sentence}"]
        if found.clusters:
            lines.append(
                f"Byte-identical copies: {found.identical_copies:,}. Largest cluster: {found.largest:,}."
            )
        if found.leaking:
            lines.append("Run `fauxlens split` to repair the clusters that cross splits.")
        return "\n".join(lines)

    report(dedupe(workspace(), hashes_only=hashes_only), as_json, describe)


@audit.command()
def shortcuts(selection: Selection = None, metadata: Metadata = None, as_json: AsJson = False) -> None:
    """Measure how well format, size and compression alone predict the label.

    Example: fauxlens audit shortcuts --metadata genimage_metadata.csv
    """
    from core.curation.shortcuts.audit import audit_metadata, audit_shortcuts
    from core.reporting.shortcuts import sentence

    if metadata and selection:
        raise UsageError("Give --selection or --metadata, not both.")
    result = audit_metadata(metadata) if metadata else audit_shortcuts(workspace(), selection)
    words = f"{sentence(result)}\n\n{_aucs({'AUC': result})}"
    report({"sentence": sentence(result), **vars(result)}, as_json, lambda _: words)


@audit.command()
def formats(
    model: ModelName = None,
    limit: Annotated[int, typer.Option(help="How many test images to convert, half of each class.")] = 200,
    as_json: AsJson = False,
) -> None:
    """Score test images again with both classes converted to the same format, and to the same size.

    Example: fauxlens audit formats --limit 400
    """
    from core.audits.robustness.audit import audit_formats
    from core.reporting.formats import overview

    report(audit_formats(workspace(), model, limit=limit), as_json, lambda found: words(overview(found)))


@app.command()
def match(
    name: Annotated[str, typer.Argument(help="The selection's name.")] = "matched",
    min_side: Annotated[int | None, typer.Option(help="Only images with no side under this.")] = None,
    max_side: Annotated[int | None, typer.Option(help="Only images with no side over this.")] = None,
    jpeg_quality: Annotated[int | None, typer.Option(help="Only this quality, and lossless files.")] = None,
    per_generator: Annotated[int | None, typer.Option(help="At most this many of each generator.")] = None,
    seed: Annotated[int | None, typer.Option(help="Draws another selection.")] = None,
    format: Annotated[
        Literal["auto", "same", "any"] | None,
        typer.Option(help="Whether formats must be the same. [default: auto, where enough images remain]"),
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what it would keep; save nothing.")
    ] = False,
    metadata: Metadata = None,
    output: Annotated[Path, typer.Option(help="With --metadata: the plan to write.")] = Path("plan.csv"),
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Select reals and fakes of like format, size and compression, balanced by class and generator.

    Settings are kept in fauxlens.toml under the selection's name; 0 clears one.

    \b
    Examples:
      fauxlens match --preview
      fauxlens match --metadata genimage_metadata.csv --min-side 450 --max-side 550
    """
    from core.curation.matching.match import match, plan
    from core.curation.matching.settings import match_settings

    here = Workspace.current() if metadata else workspace()
    limits = {"min_side": min_side, "max_side": max_side, "jpeg_quality": jpeg_quality}
    settings = match_settings(here, name, per_generator=per_generator, seed=seed, format=format, **limits)
    if metadata:
        result = plan(here, name, settings, metadata, None if preview else _free(output, overwrite))
        ending = f"Wrote {output}."
    else:
        result = match(here, name, settings, preview=preview)
        ending = f"Train on it with `fauxlens train --selection {name}`."
    report(result, as_json, lambda found: f"{_match(found)}\n\n{'Nothing was saved.' if preview else ending}")


@app.command()
def export(
    path: Annotated[Path, typer.Argument(help="A .csv or .parquet file, or a new folder.")] = Path(
        "manifest.csv"
    ),
    selection: Selection = None,
    side: Annotated[
        int | None,
        typer.Option(
            min=8, max=4096, help="Of the images in a folder. [default: their usual side, up to 256]"
        ),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write the manifest as a table, or the splits as a folder of normalised images.

    \b
    Examples:
      fauxlens export manifest.parquet
      fauxlens export ../clean --selection matched
    """
    from core.curation.export import export_images, export_table

    if path.suffix.lower() in (".csv", ".parquet"):
        result = export_table(workspace(), _free(path, overwrite), selection)
    elif path.suffix[1:].isalpha() and not path.is_dir():
        raise UsageError(f"Cannot write {path.suffix} files; name a .csv or .parquet file, or a folder.")
    else:
        result = export_images(workspace(), path, selection, side)
    report(result, as_json, _export)


def _free(path: Path, overwrite: bool) -> Path:
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists already; name another file, or add --overwrite.")
    return path


def _aucs(audits: dict[str, "ShortcutAudit"]) -> str:
    from core.reporting.shortcuts import side_by_side

    return table(["File property", *audits], side_by_side(*audits.values()))


def _match(found: "Match") -> str:
    from core.reporting.shortcuts import match_outcome, match_sentence

    rows = ((o.label, o.origin, o.available, o.kept, o.held_out or None) for o in found.origins)
    origins = table(["Label", "Generator or source", "Available", "Kept", "Held out"], rows)
    aucs = _aucs({"AUC before": found.before, "AUC after": found.after})
    return f"{match_sentence(found)}\n\n{origins}\n\n{aucs}\n\n{match_outcome(found)}"


def _export(done: "Export") -> str:
    if done.side is None:
        return f"Wrote {counted(done.images, 'row')} to {done.path}."
    passed = (
        f" Lossless files first had a JPEG pass at quality {done.jpeg_quality}." if done.jpeg_quality else ""
    )
    return f"Wrote {counted(done.images, 'image')} of {done.side}×{done.side} px to {done.path}.{passed}"
