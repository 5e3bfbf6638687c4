"""Reading the manifest of a workspace that this user may not change, such as a snapshot or a colleague's."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from core.errors import BusyError
from core.manifest.migrate import follow_workspace, known_revisions, migrate
from core.storage.files import file_stamp
from core.workspace import Workspace


@contextmanager
def readable_manifest(workspace: Workspace) -> Iterator[str]:
    """A SQLite URI that opens the manifest for reading, in this release's format."""
    path = workspace.require().manifest_path
    log = Path(f"{path}-wal")
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        migrate(workspace)
        yield f"{path.as_uri()}?mode=ro"
    elif log.exists() and _is_current(uri := f"{path.as_uri()}?mode=ro", workspace):
        yield uri  # its owner has it open, so the files that SQLite locks are there
    elif not log.exists() and _is_current(uri := f"{path.as_uri()}?mode=ro&immutable=1", workspace):
        with _unchanged(path):  # SQLite cannot create those files, so it reads without a lock
            yield uri
    else:
        with TemporaryDirectory() as folder:
            copy = Workspace(Path(folder))
            copy.data_dir.mkdir()
            with _unchanged(path):
                for file in filter(Path.exists, (path, log)):
                    shutil.copyfile(file, copy.data_dir / file.name)
            migrate(copy)
            follow_workspace(copy.manifest_path, workspace)
            yield f"{copy.manifest_path.as_uri()}?mode=ro"


def _is_current(uri: str, workspace: Workspace) -> bool:
    """Whether the manifest opens, and `migrate` would not change it."""
    current = """SELECT max(version_num) = ? AND NOT EXISTS (SELECT 1 FROM roots WHERE id = 0 AND path != ?)
                 FROM alembic_version"""
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        place = workspace.copies_dir.as_posix()
        return bool(connection.execute(current, (known_revisions()[-1], place)).fetchone()[0])
    return False


@contextmanager
def _unchanged(path: Path) -> Iterator[None]:
    before = file_stamp(path.stat())
    try:
        yield
    finally:
        if file_stamp(path.stat()) != before:
            raise BusyError(f"Another user changed {path} while it was being read; run the command again.")
