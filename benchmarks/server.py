"""A running workbench and a browser, for the benchmarks and the browser tests."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
