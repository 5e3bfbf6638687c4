"""Backups. Each is a whole workspace: its manifest, models, settings and copies of images."""

import os
import re
import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from core.errors import FauxlensError
from core.manifest.failures import explained
from core.manifest.migrate import copy_manifest
from core.manifest.read_only import readable_manifest
from core.storage import s3
from core.storage.locations import absolute, is_url
from core.workspace import Workspace

OBJECT_SUFFIX = ".backup"  # not `.zip`, which a scan of the bucket would search for images
_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z")


@dataclass(frozen=True)
class Backup:
    path: Path | str
    """A folder, or the URL of an object."""
    images: int
    decisions: int
    models: list[str]


def backup(workspace: Workspace, folder: str | Path | None = None) -> Backup:
    """Write a backup into `folder`, whole or not at all. Steps and reviewers carry on meanwhile.

    In a bucket it is one zip file, since only a single object can appear all at once.
    """
    if not folder and not os.access(workspace.require().data_dir, os.W_OK):
        raise FauxlensError(f"{workspace.root} is read-only for this user. Name a folder for the backup.")
    place = absolute(folder or workspace.backups_dir)
    name = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    if is_url(place):
        with TemporaryDirectory() as scratch:
            copy = Workspace(Path(scratch, "draft"))
            written = _write(workspace, copy, url := f"{place}/{name}{OBJECT_SUFFIX}")
            s3.upload(Path(shutil.make_archive(str(copy.root), "zip", copy.root)), url)
    else:
        os.makedirs(place, exist_ok=True)
        with TemporaryDirectory(dir=place, prefix=".") as scratch:
            copy = Workspace(Path(scratch, "draft"))
            written = _write(workspace, copy, Path(place, name))
            copy.root.rename(written.path)
    return written


def _write(workspace: Workspace, copy: Workspace, path: Path | str) -> Backup:
    with readable_manifest(workspace) as uri:
        copy_manifest(workspace, copy.manifest_path, uri)
    snapshot = describe(copy, str(workspace.manifest_path), workspace.models_dir)
    # A bundle is on disk before its row and never changes, so these match the snapshot.
    for name in snapshot.models:
        copy_files(workspace.models_dir / name, copy.models_dir / name)
    for kept, place in ((workspace.copies_dir, copy.copies_dir), (workspace.tables_dir, copy.tables_dir)):
        if kept.is_dir():
            copy_files(kept, place, shutil.ignore_patterns(".*"))
    if workspace.settings_path.exists():
        shutil.copyfile(workspace.settings_path, copy.settings_path)
    return replace(snapshot, path=path)


def describe(copy: Workspace, origin: str, models_dir: Path) -> Backup:
    """What the copy of a manifest holds, and which of its models have a folder. A damaged copy is refused."""
    with explained(origin), closing(sqlite3.connect(copy.manifest_path)) as snapshot:
        if (damage := snapshot.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise FauxlensError(f"{origin} is damaged ({damage}). Restore an earlier backup.")
        counts = "SELECT (SELECT count(*) FROM images), (SELECT count(*) FROM decisions)"
        images, decisions = snapshot.execute(counts).fetchone()
        models = [name for (name,) in snapshot.execute("SELECT name FROM models ORDER BY id")]
    return Backup(origin, images, decisions, [name for name in models if (models_dir / name).is_dir()])


def copy_files(source: Path, target: Path, ignore: Any = None) -> None:
    """The copy can be written by its owner, even where the source cannot."""
    shutil.copytree(source, target, ignore=ignore)
    for path in (target, *target.rglob("*")):
        path.chmod(path.stat().st_mode | stat.S_IWUSR)


def list_backups(workspace: Workspace) -> list[Path]:
    """Those that `backup` wrote into the workspace's own folder for them, oldest first."""
    return sorted(path for path in workspace.backups_dir.glob("*") if _NAME.fullmatch(path.name))
