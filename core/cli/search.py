"""Commands that find and explain images: `search`, `index`, `explain` and `audit themes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.terminal import AsJson, ModelName, report, table, workspace
from core.errors import UsageError
from core.progress import say
from core.wording import counted
from core.workspace import Workspace

if TYPE_CHECKING:
    from core.curation.search.query import SearchMatch

app, audit = typer.Typer(), typer.Typer()


@app.command()
def search(
    text: Annotated[str | None, typer.Argument(help="What the images show, in English.")] = None,
    like: Annotated[
        str | None, typer.Option(metavar="IMAGE", help="An example: any image file, or an image's id.")
    ] = None,
    conditions: Annotated[
        list[str] | None,
        typer.Option("--filter", metavar="NAME=VALUE", help="A filter of Browse. Repeat it for several."),
    ] = None,
    limit: Annotated[int, typer.Option(help="How many images to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the images that are nearest to a text or to an example. New images are indexed first.

    \b
    fauxlens search "wedding photo with soft light" --filter label=real
    fauxlens search --like upload.jpg --json
    """
    from core.curation.search import query
    from core.manifest.facets import parse_filter

    params: dict[str, list[str]] = {}
    for condition in conditions or ():
        name, _, value = condition.partition("=")
        if not value:
            raise UsageError(f"Write a filter as NAME=VALUE, such as label=real, not {condition!r}.")
        params.setdefault(name, []).append(value)
    wanted = parse_filter(workspace(), params)
    found = query.search(
        workspace(), text, like=_path_or_id(like) if like else None, wanted=wanted, limit=limit
    )
    if found.unindexed:
        say(
            f"{counted(found.unindexed, 'image was', 'images were')} not searched: the files cannot be read, "
            "or another command is at work and they are not indexed yet."
        )
    report(found.matches, as_json, _describe_matches)


@app.command()
def index(as_json: AsJson = False) -> None:
    """Add new images to the index behind search, the map and error themes.

    Example: fauxlens index
    """
    from core.curation.search.indexing import update_index

    report(update_index(workspace()), as_json, lambda done: done.sentence)


@app.command()
def explain(
    image: Annotated[str, typer.Argument(help="Any image file, or an image's id.")],
    output: Annotated[Path | None, typer.Option(help="An .html file. [default: case-NAME.html]")] = None,
    model: Annotated[
        str | None, typer.Option(help="A model's name. [default: the first champion that scored the image]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one image's case as a single HTML file: its score, evidence, decisions and their limits.

    Example: fauxlens explain upload.jpg --output appeal.html
    """
    from core.reporting.case_file import write_case_file

    path = write_case_file(Workspace.current(), _path_or_id(image), model, output)
    report({"output": path}, as_json, lambda _: f"Wrote {path}")


@audit.command("themes")
def themes(model: ModelName = None, as_json: AsJson = False) -> None:
    """Group a model's false positives and misses by what they show, and measure each group.

    Example: fauxlens audit themes --model auto-1
    """
    from core.audits.themes.audit import audit_themes
    from core.reporting.themes import summary

    report(audit_themes(workspace(), model), as_json, summary)


def _path_or_id(image: str) -> str | int:
    is_id = image.isdecimal() and len(image) <= 18 and not Path(image).exists()
    return int(image) if is_id else image


def _describe_matches(matches: list["SearchMatch"]) -> str:
    rows = [(f"{match.similarity:.3f}", match.label, match.path) for match in matches]
    return table(("similarity", "label", "path"), rows) if rows else "No image matches the filters."
