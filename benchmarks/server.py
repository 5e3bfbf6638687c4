"""A running workbench, scoring service or browser, for the benchmarks and the browser tests."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from core.api import launch


@contextmanager
def workbench(workspace: Path, **environment: str) -> Iterator[tuple[str, psutil.Process]]:
    """Yield its address and its process once it answers."""
    with launch.workbench(workspace, **environment) as (url, pid):
        yield url, psutil.Process(pid)


def chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(300_000)
        yield page


def appear(page: Page, selector: str) -> None:
    """Wait by quick polling; Playwright's own waiting backs off to half a second."""
    deadline = time.monotonic() + 120
    while not page.locator(selector).count():
        if time.monotonic() > deadline:
            sys.exit(f"{page.url} never showed {selector}")
        time.sleep(0.02)


@contextmanager
def started(*paths: Path) -> Iterator[str]:
    """Yield the address that `fauxlens start` prints. Its job is left running."""
    command = [sys.executable, "-m", "core.cli.main", "start", "--port=0", "--no-browser", *paths]
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
        finally:
            server.kill()


@contextmanager
def service(
    workspace: Path | str, checkout: str | None = None
) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """Yield a client for `fauxlens serve`, and its process, once its model is loaded."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "core.cli.main", "--workspace", workspace, "serve", f"--port={port}"]
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
        psutil.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/model").raise_for_status()
                    break
                time.sleep(0.1)
            yield client, server
        finally:
            server.terminate()
