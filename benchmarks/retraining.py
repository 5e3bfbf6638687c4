"""What `retrain` does with nothing new, with 1% new images, and with half the training labels flipped.

    python -m benchmarks.retraining WORKSPACE NEW_IMAGES

WORKSPACE has been through `run` and is copied, not changed. NEW_IMAGES has `real/` and `fake/` folders.
"""

import argparse
import hashlib
import io
import json
import os
import shutil
import sqlite3
from contextlib import closing, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.measure import fauxlens, header, row
from core.datasets.roots import RootOptions, add_root
from core.features import cache
from core.imaging import loader
from core.manifest.decisions import decide
from core.pipeline.run import retrain
from core.workspace import Workspace


def rows(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def one_percent(workspace, source):
    """Retrain in this process, to see which files reach the decoder and the feature cache."""
    known = {sha256 for (sha256,) in rows(workspace.manifest_path, "SELECT sha256 FROM contents")}
    for label in ("real", "fake"):
        (folder := workspace.root / "new" / label).mkdir(parents=True)
        for path in sorted((source / label).rglob("*.*"))[: round(len(known) / 200)]:
            shutil.copy(path, folder)
    add_root(workspace, workspace.root / "new", RootOptions())
    features, decoded, decode = workspace.cache_dir / cache.FILE_NAME, set(), loader._decode
    before = set(rows(features, "SELECT sha256, extractor, jpeg FROM features"))

    def counted(data, *arguments):
        decoded.add(hashlib.sha256(data).hexdigest())
        return decode(data, *arguments)

    with patch.dict(os.environ, FAUXLENS_WORKERS="1"), patch.object(loader, "_decode", counted):
        result = retrain(workspace)
    embedded = {
        key[0] for key in set(rows(features, "SELECT sha256, extractor, jpeg FROM features")) - before
    }
    counts = [f"{len(seen - known)} new and {len(seen & known)} old" for seen in (decoded, embedded)]
    row("1% new images", f"decoded {counts[0]}; embedded {counts[1]}", f"{result.outcome}: {result.reason}")


def flipped(workspace):
    training = "SELECT id, picture_id, label FROM images WHERE split = 'train' ORDER BY id"
    half = rows(workspace.manifest_path, training)[::2]
    for label, other in (("real", "fake"), ("fake", "real")):
        decide(
            workspace, {image: content for image, content, was in half if was == label}, other, "first", "all"
        )
    timed(workspace, "half the training labels flipped")


def timed(workspace, title):
    done = fauxlens(workspace.root, "retrain", "--json")
    row(
        title,
        f"{done.seconds:.1f} s, {done.megabytes:.0f} MB",
        "{outcome}: {reason}".format(**json.loads(done.output)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("new_images", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        copy = Workspace(shutil.copytree(options.workspace, Path(scratch, "workspace")))
        fauxlens(copy.root, "retrain")
        header("Retrain with", "Cost", "Outcome")
        timed(copy, "nothing new")
        one_percent(copy, options.new_images)
        flipped(copy)
