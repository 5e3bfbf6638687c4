"""Kill ingest, training, promotion and a migration at random moments, and fill the disk: nothing may be lost.

    python -m benchmarks.faults --kills 100 [--small-disk FOLDER]

A reviewer records decisions throughout. After each fault `check` must pass, every acknowledged decision must
be there, the champion must score, and a rerun must end where an undisturbed run ends. Victims are forked from
this process once it is warm, so that kills land in the work and not in Python's imports. POSIX only.
"""

import argparse
import io
import os
import random
import resource
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import redirect_stderr, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

# Pools of threads do not survive a fork.
os.environ.update(FAUXLENS_WORKERS="1", OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")

import numpy as np
from alembic.script import ScriptDirectory
from PIL import Image

from core.curation.splits.assign import split
from core.datasets import ingest as ingesting
from core.errors import FauxlensError
from core.maintenance.check import check
from core.manifest import migrate as migrating
from core.manifest.database import reading, writing
from core.manifest.decisions import decide
from core.manifest.runs import recorded
from core.models import promotion, registry
from core.models.challenge import challenge
from core.models.training import train
from core.pipeline.challenger import run_challenger
from core.workspace import Workspace

MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{head}"


def upgrade():
    for table in ("contents", "decisions", "models"):
        with op.batch_alter_table(table, recreate="always") as batch:
            batch.add_column(sa.Column("trial", sa.Text))
"""
STATE = (
    "SELECT path, sha256, status, label, split FROM v_images ORDER BY path",
    "SELECT fingerprint, is_champion FROM models ORDER BY id",
    "SELECT * FROM mine",
    "SELECT * FROM alembic_version",
)


def write_images(folder, counts, seed):
    generator = np.random.default_rng(seed)
    for name, count in counts.items():
        for label in ("real", "fake"):
            (folder / name / label).mkdir(parents=True)
            for number in range(count):
                coarse = Image.fromarray(generator.integers(0, 200, (8, 8, 3), np.uint8))
                pixels = np.array(coarse.resize((48, 48), Image.Resampling.BICUBIC)).clip(0, 220)
                pixels[::4] += np.uint8(30 * (label == "fake"))
                Image.fromarray(pixels).save(folder / name / label / f"{number}.jpg", quality=90)
    return folder


def rows(workspace, sql):
    with reading(workspace) as connection:
        return list(map(tuple, connection.exec_driver_sql(sql)))


def stages(scratch):
    """For each kind of work: its name, the workspace that it starts from, and the work."""
    workspace = Workspace(scratch / "start")
    ingesting.ingest(workspace, [write_images(scratch / "old", {"train": 15, "val": 52, "test": 3}, 0)])
    split(workspace)
    first = train(workspace, "forensic").model
    with writing(workspace) as connection:
        connection.exec_driver_sql("CREATE VIEW mine AS SELECT count(*) FROM contents")
    new = write_images(scratch / "new", {"train": 15, "val": 2, "test": 2}, 1)
    ingesting.ROWS_A_COMMIT = 8  # many commits, as in a large ingest

    def take_in(workspace):
        ingesting.ingest(workspace, [new])
        split(workspace)

    def retrain(workspace):
        with recorded(workspace, "retrain") as journal:
            journal.conclude(run_challenger(journal))

    def promote(workspace):
        promotion.rollback(workspace, first)
        promotion.release(workspace)
        assert challenge(workspace, "forensic-2", first)[0]

    yield "ingest", workspace, take_in
    take_in(workspace)
    yield "training", workspace, retrain
    retrain(workspace)
    yield "promotion", workspace, promote
    folder = shutil.copytree(migrating.MIGRATIONS, scratch / "migrations")
    head = ScriptDirectory(str(folder)).get_current_head()
    (folder / "versions" / "9999_trial.py").write_text(MIGRATION.format(head=head))

    def migrate(workspace):
        usual, migrating.MIGRATIONS = migrating.MIGRATIONS, folder
        try:
            migrating.migrate(workspace)
        finally:
            migrating.MIGRATIONS = usual

    yield "migration", workspace, migrate


def fresh(template, folder):
    shutil.rmtree(folder, ignore_errors=True)
    return Workspace(shutil.copytree(template.root, folder))


def victim(workspace, work, delay=None, file_bytes=None):
    """Do the work in a child beside a reviewer. Returns its exit status and the acknowledged decisions."""
    labelled = rows(workspace, "SELECT id, picture_id, label FROM images")
    acknowledgements, acknowledge = os.pipe()

    def review():
        with suppress(FauxlensError):  # on a full disk the reviewer is told, and nothing is acknowledged
            while True:
                image, content, label = random.choice(labelled)
                os.write(
                    acknowledge, f"{decide(workspace, {image: content}, label, 'first', 'all')}\n".encode()
                )
                time.sleep(0.01)

    if not (child := os.fork()):
        try:
            if file_bytes is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
            Thread(target=review, daemon=True).start()
            work(workspace)
            os._exit(0)
        except (FauxlensError, OSError):
            os._exit(1)
        finally:
            traceback.print_exc(file=sys.__stderr__)
            os._exit(2)
    os.close(acknowledge)
    if delay is not None:
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
    with open(acknowledgements) as lines:
        actions = lines.read().split()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), actions


def verify(workspace, work, acknowledged, expected):
    assert (checked := check(workspace)).ok, checked
    assert not set(acknowledged) - {action for (action,) in rows(workspace, "SELECT action FROM decisions")}
    assert registry.champion(workspace)
    registry.verify(workspace, None)
    work(workspace)
    assert [rows(workspace, sql) for sql in STATE] == expected


def fill_disk(template, work, expected, scratch, small_disk):
    """Leave less and less room until the work fails: on a small file system, or else by a limit on files."""
    for room in (150_000, 75_000, 40_000, 0):
        with TemporaryDirectory(dir=small_disk or scratch) as folder:
            workspace, ballast = fresh(template, Path(folder, "full")), Path(folder, "ballast")
            ballast.write_bytes(bytes(shutil.disk_usage(folder).free - room if small_disk else 0))
            status, acknowledged = victim(workspace, work, file_bytes=None if small_disk else room)
            ballast.unlink()
            verify(workspace, work, acknowledged, expected)
        if status:
            break
    assert status == 1, f"a full disk must end in a plain error, not status {status}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument(
        "--small-disk", type=Path, help="a folder on a file system of at most 100 MB, to fill"
    )
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > 100e6:
        parser.error("--small-disk is on a file system of over 100 MB")
    chance, tally = random.Random(0), Counter()
    with TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        scratch = Path(folder)
        for number, (name, template, work) in enumerate(stages(scratch)):
            work(workspace := fresh(template, scratch / "victim"))
            expected, began = [rows(workspace, sql) for sql in STATE], time.perf_counter()
            assert victim(fresh(template, workspace.root), work)[0] == 0
            span = time.perf_counter() - began
            while tally[name] < len(range(number, options.kills, 4)):
                delay = chance.uniform(0, span)
                status, acknowledged = victim(fresh(template, workspace.root), work, delay)
                span = (
                    span * 1.05 if status else delay
                )  # follow the work's length as the machine's load changes
                assert status in (0, -signal.SIGKILL), f"{name} failed by itself"
                if status:  # else it had finished before the signal
                    verify(workspace, work, acknowledged, expected)
                    tally.update({name: 1, "decisions": len(acknowledged)})
            fill_disk(template, work, expected, scratch, options.small_disk)
            print(f"{name}: survived {tally[name]} kills and a full disk", flush=True)
    print(f"{tally['decisions']:,} acknowledged decisions, none lost")


if __name__ == "__main__":
    main()
