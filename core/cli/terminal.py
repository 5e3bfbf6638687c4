"""What all commands share: the workspace, `--json`, and printing."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from core.workspace import Workspace

if TYPE_CHECKING:
    from core.reporting.blocks import Block

T = TypeVar("T")
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ModelName = Annotated[str | None, typer.Option("--model", help="A model's name. [default: the champion]")]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def workspace() -> Workspace:
    """The workspace that the command works in, which must exist."""
    return Workspace.current().require()


def report(result: T, as_json: bool, describe: Callable[[T], str]) -> None:
    """Print a library call's result, as JSON or in words."""
    print(
        json.dumps(result, indent=2, default=_plain, allow_nan=False)
        if as_json
        else printable(describe(result))
    )


def printable(text: str) -> str:
    """File names and notes must not be able to send escape sequences to the terminal."""
    return _CONTROL.sub("?", text)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned plain text. Whole numbers get thousands separators, and None is left blank."""
    cells = [list(columns)] + [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def words(blocks: Iterable["Block"]) -> str:
    """What a terminal can show of a view: its sentences and tables."""
    from core.reporting.blocks import KeyFigures, Row, Table, Text

    parts = []
    for block in blocks:
        if isinstance(block, Text):
            parts.append(f"== {block.text}" if block.kind == "heading" else block.text)
        elif isinstance(block, KeyFigures):
            parts.append("\n".join(f"{f.title}: {f.value} ({f.detail})" for f in block.figures))
        elif isinstance(block, Table):
            parts.append(
                table(block.columns, ([c if isinstance(c, str) else c[0] for c in row] for row in block.rows))
            )
        elif isinstance(block, Row):
            parts.append(words(block.blocks))
    return "\n\n".join(filter(None, parts))


def _cell(value: object) -> str:
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return value.tolist() if hasattr(value, "tolist") else str(value)
