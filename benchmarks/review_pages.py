"""Review in a real Chromium: how soon its pages open, and how soon a key press shows the next image.

python -m benchmarks.review_pages FOLDER [--copies N]

FOLDER is a workspace, which is copied, or images to ingest. Predictions are made up, with about 8% errors,
and one image in six is made unlabelled. `--copies 9` repeats every row nine times, to time a million images.
"""

import argparse
import sqlite3
import statistics
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.server import appear, browser_page, workbench
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.database import create
from core.manifest.migrate import copy_manifest
from core.workspace import Workspace

CARD, TILE = ".labelling:not([data-painted='']) .viewer > *", ".tile"
PAGES = {
    "review?queue=false_positives": CARD,
    "review?queue=false_positives&split=test": CARD,
    "review?queue=flagged": CARD,
    "review?queue=worth_labelling": CARD,
    "review?queue=wrong_labels": CARD,
    "review?queue=filter&label=fake": CARD,
    "browse?": TILE,
    "browse?model=made-up&outcome=false_positive": TILE,
    "browse?search=123": TILE,
    "browse?start=100000": TILE,
    "triage_summary?": "table.linked",
}
KEYS, PAUSE_MS = 100, 200
# From the key going down to the frame that holds the next picture, and to the server's acknowledgement.
TIME_KEY = """root => new Promise((done) => {
  const [before, start, times] = [root.dataset.painted, performance.now(), {}];
  const watcher = new MutationObserver(() => {
    if (root.dataset.painted && root.dataset.painted !== before) times.painted ??= performance.now() - start;
    if (root.dataset.unsaved === "0") times.saved ??= performance.now() - start;
    if (times.painted && times.saved) done(times), watcher.disconnect();
  });
  watcher.observe(root, {attributes: true});
  dispatchEvent(new KeyboardEvent("keydown", {key: "r"}));
})"""
# Opens a page in a workbench that is already loaded, as a link or the menu does.
FOLLOW = "address => { history.pushState({}, '', address); dispatchEvent(new PopStateEvent('popstate')) }"
MADE_UP = """
UPDATE models SET is_champion = 0;
INSERT INTO models (name, recipe, threshold, is_champion, card, created_at)
VALUES ('made-up', 'predictions', 0.5, 1, '{}', '2026-01-01T00:00:00Z');
INSERT INTO predictions (model_id, picture_id, probability, unsure)
SELECT (SELECT max(id) FROM models), picture_id,
       picture_id * 7919 % 100003 / 100003.0 * 0.545 + 0.455 * (max(label) IS 'fake'), 0
FROM images WHERE status = 'ok' GROUP BY picture_id;
UPDATE images SET label = NULL, declared_label = NULL, assigned = NULL, label_state = 'unlabelled'
WHERE picture_id % 6 = 0;
"""


def prepare(folder: Path, workspace: Workspace, copies: int) -> int:
    if Workspace(folder).exists():
        copy_manifest(Workspace(folder), workspace.manifest_path)
    else:
        ingest(create(workspace), [folder])
        split(workspace)
    with closing(sqlite3.connect(workspace.manifest_path)) as manifest:
        manifest.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000")
        (step,) = manifest.execute("SELECT max(id) FROM images").fetchone()
        for copy in range(1, copies):
            shifted = dict.fromkeys(
                ("id", "content_id", "picture_id", "cluster_id", "group_id"), f"+ {copy * step}"
            )
            changes = shifted | dict.fromkeys(("sha256", "key", "rel_path"), f"|| '{copy}'")
            for table in ("pictures", "contents", "images"):
                names = [row[1] for row in manifest.execute(f"PRAGMA table_info({table})")]
                values = ", ".join(f"{name} {changes.get(name, '')}" for name in names)
                rows = f"SELECT {values} FROM {table} WHERE id <= {step}"
                manifest.execute(f"INSERT INTO {table} ({', '.join(names)}) {rows}")
        manifest.executescript(MADE_UP + "PRAGMA journal_mode = WAL")
        return int(manifest.execute("SELECT count(*) FROM images").fetchone()[0])


def measure(url: str) -> None:
    with browser_page() as page:
        page.goto(f"{url}/review")
        page.locator(CARD).first.wait_for()
        print(f"{'page':48} from a link   in a new tab   (seconds, median of 3)")
        for address, ready in PAGES.items():
            linked, fresh = [], []
            for _ in range(3):
                start = time.perf_counter()
                page.goto(f"{url}/{address}", wait_until="commit")
                appear(page, ready)
                fresh.append(time.perf_counter() - start)
                page.evaluate(FOLLOW, "map")
                page.locator(ready).first.wait_for(state="detached")
                page.locator("[data-test-script-state=notRunning]").wait_for()
                start = time.perf_counter()
                page.evaluate(FOLLOW, address)
                appear(page, ready)
                linked.append(time.perf_counter() - start)
            print(
                f"{address:48} {statistics.median(linked):11.2f} {statistics.median(fresh):14.2f}", flush=True
            )

        page.goto(f"{url}/review?queue=filter&label=real")
        page.locator(CARD).first.wait_for()
        times = []
        for _ in range(KEYS):
            times.append(page.locator(".labelling").evaluate(TIME_KEY))
            page.wait_for_timeout(PAUSE_MS)
        for name, words in (("painted", "next image"), ("saved", "acknowledgement")):
            cuts = statistics.quantiles([entry[name] for entry in times], n=20)
            print(f"key press to {words}: median {cuts[9]:.0f} ms, 95th percentile {cuts[18]:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=1)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        count = prepare(arguments.folder.resolve(), Workspace(Path(name).resolve()), arguments.copies)
        print(f"{count:,} images")
        with workbench(Path(name)) as (url, _):
            measure(url)


if __name__ == "__main__":
    main()
