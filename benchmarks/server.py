"""A running workbench, for the benchmarks and the browser tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil


@contextmanager
def workbench(workspace: Path, **environment: str) -> Iterator[tuple[str, psutil.Process]]:
    """Start it on a free port, and yield its address and process once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "streamlit", "run", "workbench/Home.py", "--server.headless=true"]
    with psutil.Popen(
        [*command, f"--server.port={port}"],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"FAUXLENS_WORKSPACE": str(workspace.resolve())} | environment,
        stdout=subprocess.DEVNULL,
    ) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"{url}/_stcore/health", trust_env=False)
                    break
                time.sleep(0.1)
            assert server.poll() is None, "the workbench did not start"
            yield url, server
        finally:
            with suppress(psutil.NoSuchProcess):
                server.kill()
