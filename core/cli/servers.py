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
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="[default: 8501, or the next free]")]
Browser = Annotated[bool, typer.Option(help="Open a browser tab.")]
Folders = Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="Images, as for `run`.")]


@app.command()
def start(
    paths: Folders = None, host: Host = "127.0.0.1", port: Port = None, browser: Browser = True
) -> None:
    """Open the workbench at once, while `run` works on the paths in the background.

    With no path and no workspace, it builds the demo instead. Home shows the progress.

    \b
    fauxlens start images
    """
    from core.api.team import team_for
    from core.pipeline.first_run import start_flow

    team_for(Workspace.current(), host)  # refuse before any work starts
    if job := start_flow(Workspace.current(), paths or ()):
        say(f"“{job.title}” is running in the background. Home shows its progress, and can cancel it.")
    ui(host, port, browser)


@app.command()
def ui(host: Host = "127.0.0.1", port: Port = None, browser: Browser = True) -> None:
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
    model: Annotated[
        str | None, typer.Option(help="A model's name or folder. [default: the champion, else the starter]")
    ] = None,
    max_megapixels: Annotated[
        int | None, typer.Option(min=1, max=200, help="Refuse larger images, to bound memory. [default: 70]")
    ] = None,
) -> None:
    """Score images over HTTP with the champion. Off loopback, set FAUXLENS_TOKEN.

    \b
    fauxlens serve
    curl -F file=@photo.jpg http://localhost:8000/predict
    """
    import uvicorn

    from core.api.scorer import MAX_MEGAPIXELS
    from core.api.service import TOKEN_VARIABLE, create_app
    from core.models import loading

    workspace, token = Workspace.current(), os.environ.get(TOKEN_VARIABLE)
    limit = max_megapixels or MAX_MEGAPIXELS
    service = create_app(workspace, host, token, model=model, max_megapixels=limit)
    folder = loading.folder(workspace, model)  # a wrong name stops it here
    if model is None and folder == loading.STARTER_FOLDER:
        say(f"There is no champion in {workspace.root}, or it is the starter. The starter model scores.")
    else:
        say(f"The model in {folder} scores.")
    uvicorn.run(service, host=host, port=port, server_header=False)
