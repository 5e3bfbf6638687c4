"""The entry point: it gathers the commands and turns errors into messages and exit statuses."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from core.cli.terminal import printable
from core.errors import FauxlensError
from core.workspace import WORKSPACE_VARIABLE

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
audit = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Audit the data, the labels or a model."
)

for _name in (
    "flow",
    "data",
    "curate",
    "detect",
    "audits",
    "review",
    "models",
    "manifest",
    "downloads",
    "servers",
):
    try:  # until every command module has landed
        _module = import_module(f"core.cli.{_name}")
    except ModuleNotFoundError:
        continue
    for _group, _part in ((app, "app"), (audit, "audit")):
        if hasattr(_module, _part):
            _group.add_typer(getattr(_module, _part))
app.add_typer(audit, name="audit")


@app.callback()
def options(
    workspace: Annotated[
        Path | None,
        typer.Option(envvar=WORKSPACE_VARIABLE, metavar="DIR", help="The workspace. [default: this folder]"),
    ] = None,
) -> None:
    """A labelling and audit workbench for AI-image detection.

    Start with `fauxlens demo`, or `fauxlens run FOLDER` and then `fauxlens ui`.
    """
    if workspace:
        os.environ[WORKSPACE_VARIABLE] = str(workspace.expanduser().resolve())


def main() -> None:
    try:
        app(prog_name="fauxlens")
    except (FauxlensError, OSError) as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))


if __name__ == "__main__":
    main()
