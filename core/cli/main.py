"""The entry point: it gathers the commands and turns errors into messages and exit statuses."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from core.cli import (
    audits,
    curate,
    data,
    detect,
    downloads,
    flow,
    manifest,
    models,
    monitor,
    review,
    search,
    servers,
)
from core.cli.local_paths import refuse_urls
from core.cli.terminal import failures_as_json, printable
from core.errors import FauxlensError
from core.workspace import WORKSPACE_VARIABLE

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
audit = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Audit the data, the labels or a model."
)

for module in (
    flow,
    monitor,
    data,
    curate,
    detect,
    audits,
    review,
    search,
    models,
    manifest,
    downloads,
    servers,
):
    app.add_typer(module.app)
for module in (curate, audits, review, search):
    audit.add_typer(module.audit)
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


refuse_urls(app)


def main() -> None:
    atexit.register(gc.freeze)  # Python's last garbage collection would take a quarter of a short command
    # On Windows a redirected stream has a legacy code page, such as cp1252, which lacks most characters.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with failures_as_json(sys.argv[1:]):
            app(prog_name="fauxlens")
    except (FauxlensError, OSError) as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))


if __name__ == "__main__":
    main()
