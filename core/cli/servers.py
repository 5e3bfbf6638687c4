"""The commands that listen: the workbench and the scoring service."""

import os
import runpy
import sys
from importlib.resources import files
from typing import Annotated

import typer

from core.progress import say
from core.workspace import Workspace

app = typer.Typer()
Host = Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs sign-in set up.")]


@app.command()
def ui(
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="[default: 8501, or the next free]")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser tab.")] = True,
) -> None:
    """Open the workbench.

    \b
    fauxlens ui
    """
    from core.api.team import team_for

    team_for(Workspace.current(), host)  # refuse before any socket is open
    sys.argv = ["streamlit", "run", str(files("workbench") / "Home.py"), f"--server.address={host}"]
    sys.argv += [] if port is None else [f"--server.port={port}"]
    sys.argv += [] if browser else ["--server.headless=true"]
    runpy.run_module("streamlit", run_name="__main__")


@app.command()
def serve(
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Score images over HTTP with the champion. Off loopback, set FAUXLENS_TOKEN.

    \b
    fauxlens serve
    curl -F file=@photo.jpg http://localhost:8000/predict
    """
    import uvicorn

    from core.api.service import TOKEN_VARIABLE, create_app

    service = create_app(workspace := Workspace.current(), host, os.environ.get(TOKEN_VARIABLE))
    if not workspace.exists():
        say(f"There is no workspace at {workspace.root}, so the starter model scores.")
    uvicorn.run(service, host=host, port=port, server_header=False)
