"""Own columns at scale: storing ten of them, and filtering, counting and sorting by them.

    python -m benchmarks.own_columns 1000000

The images are made-up rows without files. Times are processor seconds.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import header, row
from core.datasets.attributes import store_attributes
from core.datasets.own_columns import OwnColumns
from core.manifest.database import create, writing
from core.manifest.facets import count_by, parse_filter
from core.manifest.filters import ImageFilter, count_images, list_images
from core.workspace import Workspace

FILTERS: dict[str, dict[str, object]] = {
    "one seller": {"seller": "seller-7"},
    "one country of 20": {"country": "C3"},
    "three countries, real images": {"country": ["C1", "C2", "C3"], "label": "real"},
    "half of the prices": {"min_price": 500},
    "nearly all prices": {"min_price": 1},
    "one week": {"min_uploaded": "2026-03-02", "max_uploaded": "2026-03-09"},
    "empty (a third)": {"note": "(none)"},
    "three wide conditions": {"app": ["ios", "web"], "min_price": 200, "max_views": 8000},
    "all ten columns": {
        "app": ["ios", "web"],
        "min_price": 100,
        "max_views": 9000,
        "min_uploaded": "2026-02-01",
        "country": ["C1", "C2", "C3"],
        "note": "checked",
        "verified": "true",
        "min_age": 2,
        "seller": [f"seller-{n}" for n in range(500)],
        "min_upload_id": 10,
    },
}


def made_up(workspace: Workspace, rows: int) -> OwnColumns:
    with writing(workspace) as connection:
        connection.exec_driver_sql("INSERT INTO roots VALUES (1, '/images', '{}', '2026-01-01T00:00:00Z')")
        connection.exec_driver_sql(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ?)"
            " INSERT INTO images (root_id, rel_path, size, stamp, status, added_at, label)"
            " SELECT 1, i || '.jpg', 1, 0, 'ok', '2026-01-01T00:00:00Z', iif(i % 2, 'fake', 'real') FROM n",
            (rows,),
        )
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(0, 365 * 86_400, rows))
    values = {
        "upload_id": np.arange(rows),
        "seller": np.char.add("seller-", random.integers(0, rows // 20, rows).astype(str)),
        "country": np.char.add("C", random.integers(0, 20, rows).astype(str)),
        "app": random.choice(["ios", "android", "web"], rows),
        "verified": random.choice(["true", "false"], rows),
        "note": random.choice(np.array(["checked", "reported", None]), rows),
        "price": random.uniform(0, 1000, rows).round(2),
        "views": random.integers(0, 10_000, rows),
        "age": random.integers(0, 10, rows),
        "uploaded": np.datetime_as_string(np.datetime64("2026-01-01", "s") + seconds, timezone="UTC"),
    }
    return OwnColumns("table", pd.DataFrame(values, [f"/images/{n}.jpg" for n in range(rows)]))


def seconds(work: Callable[[], object]) -> str:
    started = time.process_time()
    work()
    return f"{time.process_time() - started:.2f}"


def store(workspace: Workspace, rows: int) -> None:
    table = made_up(workspace, rows)
    header(f"Ten columns, {rows:,} rows", "Seconds")
    for title in ("storing them", "a rescan with nothing new"):
        row(title, seconds(partial(store_attributes, workspace, [table], [1])))
    row("manifest, MB", workspace.manifest_path.stat().st_size // 10**6)


def query(workspace: Workspace) -> None:
    header("Filter", "Images", "Count, s", "First page, s")
    for title, conditions in FILTERS.items():
        wanted = parse_filter(workspace, conditions)
        calls = partial(count_images, workspace, wanted), partial(list_images, workspace, wanted, 60)
        row(title, f"{count_images(workspace, wanted):,}", *map(seconds, calls))
    header("All images", "Seconds")
    row("counts by country", seconds(partial(count_by, workspace, ImageFilter(), "column.country")))
    row("counts by seller", seconds(partial(count_by, workspace, ImageFilter(), "column.seller")))
    row(
        "first page by price", seconds(partial(list_images, workspace, ImageFilter(sort="-column.price"), 60))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=int)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        workspace = create(Workspace(Path(scratch)))
        store(workspace, rows)
        query(workspace)
