"""Time and peak memory of the steps and of every page, on a generated manifest.

    python -m benchmarks.scale 100000
    python -m benchmarks.scale 1000000 --workspace DIR    keeps it; `--pages-only` then reuses it

Its rows have no files; `benchmarks.real_files` measures the steps that read them.
Each step is a whole `fauxlens` process. A page is timed in Chromium from the click in the menu until its
script has finished; its CPU time and memory are the server's.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks.measure import fauxlens, header, measure, row
from benchmarks.server import workbench

# What is made up first, and the commands that are then timed.
STEPS = {
    "images": ("dedupe --hashes-only", "split --hold-out generator-7", "audit shortcuts"),
    "scores": ("audit lightness", "evaluate", "report"),
}
WATCH = """() => {
    const app = document.querySelector('[data-testid=stApp]');
    const note = () => { window.ended ||= app.dataset.testScriptState === 'notRunning' };
    new MutationObserver(note).observe(app, {attributeFilter: ['data-test-script-state']});
}"""


def steps(workspace: Path, rows: int) -> None:
    header(f"Step, {rows:,} rows", "Seconds", "Peak MB")
    for stage, commands in STEPS.items():
        measure(sys.executable, "-m", "benchmarks.scale_manifest", stage, workspace, rows)
        for command in commands:
            measured = fauxlens(workspace, *command.split())
            row(f"`{command}`", f"{measured.seconds:.1f}", f"{measured.megabytes:,.0f}")


def opening(page: Page, link: Locator, server: psutil.Process) -> tuple[float, float, float]:
    """Seconds, the server's CPU seconds, and its peak megabytes."""
    page.evaluate("window.ended = false")
    cpu, started, peak = sum(server.cpu_times()[:2]), time.perf_counter(), 0
    link.dispatch_event("click")
    while not (peak and page.evaluate("window.ended")):
        peak = max(peak, server.memory_info().rss)
        time.sleep(0.02)
    measured = time.perf_counter() - started, sum(server.cpu_times()[:2]) - cpu, peak / 1e6
    if page.get_by_test_id("stException").count():
        print(f"{link.inner_text()!r} failed: {page.get_by_test_id('stException').first.inner_text()}")
    page.wait_for_timeout(500)  # its pictures must not be counted against the next page
    return measured


def pages(workspace: Path) -> None:
    with workbench(workspace) as (url, server), sync_playwright() as playwright:
        found = shutil.which("chromium") or shutil.which("google-chrome")
        page = playwright.chromium.launch(executable_path=found, args=["--disable-gpu"]).new_page()
        page.set_default_timeout(300_000)
        page.goto(f"{url}/add_images")
        page.get_by_role("heading", name="Add images").wait_for()
        page.wait_for_selector("[data-test-script-state=notRunning]")
        page.evaluate(WATCH)
        links = page.get_by_test_id("stSidebarNavLink").all()
        first = [opening(page, link, server) for link in links]
        header("Page", "First opening, s", "CPU s", "Again, s", "CPU s", "Server's peak MB")
        for link, (seconds, cpu, peak) in zip(links, first, strict=True):
            again, name = opening(page, link, server), link.inner_text().splitlines()[-1]
            times = (f"{value:.2f}" for value in (seconds, cpu, *again[:2]))
            row(name, *times, f"{max(peak, again[2]):,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=int)
    parser.add_argument("--workspace", type=Path, help="a new folder, which is kept")
    parser.add_argument("--pages-only", action="store_true", help="time the pages of a kept workspace")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.workspace or Path(scratch, "workspace")).resolve()
        if folder.exists() != arguments.pages_only:
            parser.error("--workspace must be a new folder, or with --pages-only one that was kept")
        if not arguments.pages_only:
            steps(folder, arguments.rows)
        pages(folder)
