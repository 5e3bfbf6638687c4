"""An argument of the type `Path` is local. Given a URL, a command would write to a folder named `s3:`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from core.errors import UsageError
from core.storage.locations import looks_like_url


def refuse_urls(app: typer.Typer) -> None:
    """Make every command check its paths before it runs."""
    for command in (*app.registered_commands, app.registered_callback):
        if command and command.callback:
            command.callback = _checked(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_urls(group.typer_instance)


def _checked(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def run(**arguments: Any) -> Any:
        for name, value in arguments.items():
            if isinstance(value, Path) and looks_like_url(value):
                raise UsageError(
                    f"The {name} must be local. Only images, label tables and backups can be in a bucket."
                )
        return command(**arguments)

    return run
