"""Starting the workbench beside another program, on a free loopback port."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import httpx

from core.errors import FauxlensError
from core.workspace import WORKSPACE_VARIABLE

START_SECONDS = 120


@contextmanager
def workbench(workspace: Path, **environment: str) -> Iterator[tuple[str, int]]:
    """Yield the workbench's address and process id once it answers, and stop it at the end of the block."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + START_SECONDS
    script = str(files("workbench") / "Home.py")
    command = [
        sys.executable,
        "-P",
        "-m",
        "streamlit",
        "run",
        script,
        "--server.headless=true",
        f"--server.port={port}",
    ]
    variables = os.environ | {WORKSPACE_VARIABLE: str(workspace.resolve())} | environment
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as server:
        try:
            while not _answers(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise FauxlensError("The workbench did not start. Run `fauxlens ui` to see why.")
                time.sleep(0.1)
            yield url, server.pid
        finally:
            server.kill()


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return bool(httpx.get(f"{url}/_stcore/health", trust_env=False))
    return False
