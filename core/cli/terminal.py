"""What all commands share: the workspace, `--json`, and printing."""

import dataclasses
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import takewhile
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from core.workspace import Workspace

if TYPE_CHECKING:
    from core.reporting.blocks import Block

T = TypeVar("T")
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ModelName = Annotated[str | None, typer.Option("--model", help="A model's name. [default: the champion]")]
_HELD_BYTES = 16 << 20  # of JSON output in memory; more goes to a temporary file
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


@contextmanager
def failures_as_json(arguments: Sequence[str]) -> Iterator[None]:
    """With `--json`, a command that fails before it has printed a result prints the error as its result."""
    if "--json" not in (option.partition("=")[0] for option in takewhile("--".__ne__, arguments)):
        yield
        return
    with SpooledTemporaryFile(_HELD_BYTES, "w+", encoding="utf-8") as held:
        try:
            with redirect_stdout(held):
                yield
        except BaseException as error:
            status = error.code if isinstance(error, SystemExit) else getattr(error, "exit_status", 1)
            if status and not held.tell():
                print(json.dumps({"outcome": "failed", "error": _message(error), "exit_status": status}))
            raise
        finally:
            held.seek(0)
            shutil.copyfileobj(held, sys.stdout)


def _message(error: BaseException) -> str:
    """Typer reports a usage error or an interruption itself, and exits while it handles that."""
    cause = error.__context__ if isinstance(error, SystemExit) else error
    if format_message := getattr(cause, "format_message", None):
        return str(format_message())
    return str(cause) if cause is error else "The command was stopped."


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
