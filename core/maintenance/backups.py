"""Backups. Each is a whole workspace: its manifest, models, settings and copies of images."""

import os
import re
import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from core.errors import FauxlensError
from core.manifest.migrate import copy_manifest
from core.manifest.read_only import readable_manifest
from core.workspace import Workspace

_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z")


@dataclass(frozen=True)
class Backup:
    path: Path
    images: int
    decisions: int
    models: list[str]


def backup(workspace: Workspace, folder: Path | None = None) -> Backup:
    """Write a backup into `folder`, whole or not at all. Steps and reviewers carry on meanwhile."""
    if not folder and not os.access(workspace.require().data_dir, os.W_OK):
        raise FauxlensError(f"{workspace.root} is read-only for this user. Name a folder for the backup.")
    folder = folder.expanduser().resolve() if folder else workspace.backups_dir
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        copy = Workspace(Path(scratch, "draft"))
        with readable_manifest(workspace) as uri:
            copy_manifest(workspace, copy.manifest_path, uri)
        with closing(sqlite3.connect(copy.manifest_path)) as snapshot:
            if (damage := snapshot.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise FauxlensError(f"{workspace.manifest_path} is damaged ({damage}). Restore a backup.")
            counts = "SELECT (SELECT count(*) FROM images), (SELECT count(*) FROM decisions)"
            images, decisions = snapshot.execute(counts).fetchone()
            names = [name for (name,) in snapshot.execute("SELECT name FROM models ORDER BY id")]
        # A bundle is on disk before its row and never changes, so these match the snapshot.
        models = [name for name in names if (workspace.models_dir / name).is_dir()]
        for name in models:
            _copy_files(workspace.models_dir / name, copy.models_dir / name)
        for kept, place in ((workspace.copies_dir, copy.copies_dir), (workspace.tables_dir, copy.tables_dir)):
            if kept.is_dir():
                _copy_files(kept, place, shutil.ignore_patterns(".*"))
        if workspace.settings_path.exists():
            shutil.copyfile(workspace.settings_path, copy.settings_path)
        copy.root.rename(target)
    return Backup(target, images, decisions, models)


def _copy_files(source: Path, target: Path, ignore: Any = None) -> None:
    """The copy can be written by its owner, even where the source cannot."""
    shutil.copytree(source, target, ignore=ignore)
    for path in (target, *target.rglob("*")):
        path.chmod(path.stat().st_mode | stat.S_IWUSR)


def list_backups(workspace: Workspace) -> list[Path]:
    """Those that `backup` wrote into the workspace's own folder for them, oldest first."""
    return sorted(path for path in workspace.backups_dir.glob("*") if _NAME.fullmatch(path.name))
