"""Does `run` give the same manifest from an S3 server as from disk, and on two Dask workers too?

    python -m benchmarks.object_storage DATA/field

With `--latency 0.05` it only times `ingest`, from a server that takes that many seconds for each request.
"""

import argparse
import os
import sqlite3
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.measure import fauxlens
from benchmarks.s3_server import S3Server, s3_server
from core.parallel import SCHEDULER_VARIABLE
from core.workspace import Workspace

TABLES = ("v_images", "images", "pictures", "contents", "thumbnails", "attributes", "edges", "v_predictions")


def manifest(workspace: Workspace, root: str) -> dict[str, list[tuple[Any, ...]]]:
    """Every row, without times and stamps, and with the root taken out of each path."""
    tables = {}
    with closing(sqlite3.connect(workspace.manifest_path)) as connection:
        for table in TABLES:
            names = "SELECT name FROM pragma_table_info(?) WHERE name NOT GLOB '*_at' AND name != 'stamp'"
            columns = ", ".join(name for (name,) in connection.execute(names, [table]))
            tables[table] = [
                tuple(cell.replace(root, "") if isinstance(cell, str) else cell for cell in row)
                for row in connection.execute(f"SELECT {columns} FROM {table} ORDER BY 1, 2")
            ]
    return tables


@contextmanager
def two_dask_workers() -> Iterator[None]:
    from distributed import LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
        ) as cluster,
        patch.dict(os.environ, {SCHEDULER_VARIABLE: cluster.scheduler_address}),
    ):
        yield


def timed(server: S3Server, title: str, workspace: Path, *arguments: str) -> None:
    server.requests.clear()
    seconds = fauxlens(workspace, *arguments).seconds
    requests = dict(Counter(kind for kind, _ in server.requests))
    print(f"{title}: {seconds:.1f} s, with the requests {requests}", flush=True)


def compare(server: S3Server, folder: str, url: str, scratch: Path) -> bool:
    timed(server, "run from disk", scratch / "disk", "run", folder)
    timed(server, "run from S3", scratch / "s3", "run", url)
    with two_dask_workers():
        timed(server, "run from S3 on two Dask workers", scratch / "dask", "run", url)
    expected, same = manifest(Workspace(scratch / "disk"), folder), True
    for name in ("s3", "dask"):
        for table, rows in manifest(Workspace(scratch / name), url).items():
            differing = len(set(rows) ^ set(expected[table]))
            print(f"{name}, {table}: {len(rows):,} rows, {differing:,} differences from disk")
            same &= not differing
    timed(server, "idle retrain from S3", scratch / "s3", "retrain")
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--latency", type=float)
    parser.add_argument("--keep", type=Path, help="a new folder for the workspaces")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    with s3_server() as server, tempfile.TemporaryDirectory() as temporary:
        url, scratch = server.put_folder(folder, f"uploads/{folder.name}"), arguments.keep or Path(temporary)
        if arguments.latency is None:
            sys.exit(not compare(server, folder.as_posix(), url, scratch))
        timed(server, "ingest from disk", scratch / "disk", "ingest", str(folder))
        for server.latency in (0, arguments.latency):
            timed(
                server,
                f"ingest with {server.latency} s a request",
                scratch / f"{server.latency}",
                "ingest",
                url,
            )


if __name__ == "__main__":
    main()
