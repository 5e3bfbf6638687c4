"""Search and the search for look-alikes, on a generated manifest with random embeddings.

    python -m benchmarks.search ROWS

Both compare every embedding, so their time does not depend on what the images show.
"""

import argparse
import itertools
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import scale_manifest
from benchmarks.measure import fauxlens, header, row
from benchmarks.server import appear, browser_page, workbench
from core.curation.search.index import open_index
from core.curation.search.query import search
from core.curation.splits.look_alikes import look_alike_pairs
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.workspace import Workspace


def timed(title: str, call: Callable[[], object], repeats: int = 5) -> None:
    """The medians, after one call that is not timed."""
    call()
    seconds = []
    for _ in range(repeats):
        wall, processor = time.perf_counter(), time.process_time()
        call()
        seconds.append((time.perf_counter() - wall, time.process_time() - processor))
    row(title, *_medians(seconds))


def in_browse(workspace: Workspace, texts: Iterator[str]) -> None:
    """From the Enter key until the tiles of the result are on the page."""
    with workbench(workspace.root) as (url, server), browser_page() as page:
        page.goto(f"{url}/browse")
        appear(page, ".tile")
        times = []
        for text in itertools.islice(texts, 6):
            appear(page, "[data-test-script-state=notRunning]")
            page.wait_for_timeout(2000)
            page.get_by_role("textbox", name="Search by what images show").fill(text)
            page.locator(".tile").evaluate_all("tiles => tiles.forEach(tile => tile.dataset.old = '')")
            wall, processor = time.perf_counter(), sum(server.cpu_times()[:2])
            page.keyboard.press("Enter")
            appear(page, ".tile:not([data-old])")
            times.append((time.perf_counter() - wall, sum(server.cpu_times()[:2]) - processor))
    row("in Browse, the server's first search", *(f"{seconds:.2f}" for seconds in times[0]))
    row("in Browse, later searches", *_medians(times[1:]))


def _medians(times: list[tuple[float, float]]) -> list[str]:
    return [f"{statistics.median(column):.2f}" for column in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("--workspace", type=Path, help="a new folder in which to keep the workspace")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(options.workspace or Path(scratch))
        scale_manifest.seed(workspace)
        with closing(sqlite3.connect(workspace.manifest_path)) as database:
            scale_manifest.pad(database, options.rows)
        scale_manifest.index(workspace, options.rows)
        with reading(workspace) as connection:
            index = open_index(workspace, connection)
        texts = (f"a wedding photo with {number} guests" for number in itertools.count())
        reals, new = ImageFilter(label="real", min_side=64), index.pictures[-1000:]

        header(f"Search, {options.rows:,} rows", "Seconds", "Processor seconds")
        timed("by text", lambda: search(workspace, next(texts)))
        timed("by text, with a filter", lambda: search(workspace, next(texts), wanted=reals))
        timed("by example", lambda: search(workspace, like=1))
        timed(
            "look-alikes of 1,000 new images", lambda: list(look_alike_pairs(index, new, index.pictures)), 1
        )
        row("`fauxlens search TEXT`", f"{fauxlens(workspace.root, 'search', next(texts)).seconds:.2f}", "")
        in_browse(workspace, texts)


if __name__ == "__main__":
    main()
