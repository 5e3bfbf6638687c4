"""Bring a manifest to this release's format, or leave it untouched."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from core.errors import FauxlensError
from core.manifest.failures import BUSY_SECONDS, explained
from core.manifest.views import VIEWS
from core.workspace import Workspace, replacing

MIGRATIONS = Path(__file__).parents[2] / "migrations"
OLDEST_SQLITE = 3, 35  # the first with RETURNING and DROP COLUMN


def known_revisions() -> list[str]:
    return sorted(script.name.split("_")[0] for script in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(workspace: Workspace) -> None:
    """Create or upgrade the manifest. Alembic is slow to import, so it loads only when there is work."""
    _require_sqlite()
    known = known_revisions()
    found = _revision(workspace.manifest_path)
    if found == known[-1]:
        follow_workspace(workspace.manifest_path, workspace)
        return
    if found is not None and found not in known:
        raise FauxlensError(
            f"{workspace.manifest_path} has format {found}, from a newer Fauxlens; this one reads up to "
            f"{known[-1]}. Upgrade Fauxlens. The manifest was not changed."
        )
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"workspace": workspace})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with explained(workspace.manifest_path):
        command.upgrade(config, "head")
    follow_workspace(workspace.manifest_path, workspace)


def copy_manifest(workspace: Workspace, target: Path, uri: str | None = None) -> None:
    """Write a consistent copy of the manifest, even while others use it. `uri` says how to open it."""
    with replacing(target) as draft, explained(workspace.manifest_path):
        with _connect(uri or workspace.manifest_path) as source:
            source.execute("VACUUM INTO ?", (str(draft),))
        with closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")  # or readers would block writers once it is restored


def upgrade(workspace: Workspace) -> None:
    """Run Alembic's pending migrations as one transaction. `migrations/env.py` calls this.

    A backup comes first. Views, analysts' own included, are set aside while tables are rebuilt, and foreign
    keys are checked afterwards rather than enforced, since rebuilding a table would otherwise cascade.
    """
    from alembic import context
    from filelock import FileLock

    path = workspace.manifest_path
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.data_dir / "migration.lock"):
        if (found := _revision(path)) is None:
            with replacing(path) as draft:  # a killed command must not leave an empty manifest
                _run_migrations(draft)
            return
        if found != context.get_head_revision():
            copy_manifest(workspace, workspace.backups_dir / f"before-migration-{found}.db")
        _run_migrations(path)


def _run_migrations(path: Path) -> None:
    from alembic import context
    from sqlalchemy import NullPool, create_engine

    from core.manifest.inputs import create_triggers, drop_triggers
    from core.manifest.tables.base import Base

    engine = create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None),
        poolclass=NullPool,
    )
    with engine.begin() as connection:
        run = connection.exec_driver_sql
        run("PRAGMA journal_mode = WAL")
        run("BEGIN IMMEDIATE")
        views = {row.name: row.sql for row in run("SELECT name, sql FROM sqlite_master WHERE type = 'view'")}
        for name in views:
            run(f"DROP VIEW {connection.dialect.identifier_preparer.quote_identifier(name)}")
        drop_triggers(connection)
        context.configure(connection, target_metadata=Base.metadata, render_as_batch=True)
        context.run_migrations()
        for sql in (
            views | {name: f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()}
        ).values():
            run(sql)
        create_triggers(connection)
        if broken := run("PRAGMA foreign_key_check").first():
            raise FauxlensError(f"Migrating {path} would orphan rows of {broken[0]}; it was not changed.")


def _revision(path: Path) -> str | None:
    if not path.exists():
        return None
    tables = set()
    if path.stat().st_size:  # SQLite would take an empty file for a new database, and drop its log
        with explained(path), _connect(path) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if "alembic_version" in tables:
                return str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])
    if tables:
        raise FauxlensError(f"{path} is another program's database. Choose another folder for the workspace.")
    raise FauxlensError(
        f"{path} is empty, so its records are lost. Restore a backup, or delete it to start again."
    )


def follow_workspace(manifest: Path, workspace: Workspace) -> None:
    """The copies of reviewed images are inside the workspace, which may have been moved or restored."""
    place = (workspace.copies_dir.as_posix(),)
    with explained(manifest), _connect(manifest) as connection:
        if connection.execute("SELECT 1 FROM roots WHERE id = 0 AND path != ?", place).fetchone():
            connection.execute("UPDATE roots SET path = ? WHERE id = 0", place)


def _require_sqlite() -> None:
    """Some builds before 3.38 also lack the JSON functions."""
    with closing(sqlite3.connect(":memory:")) as connection, suppress(sqlite3.OperationalError):
        if sqlite3.sqlite_version_info >= OLDEST_SQLITE and connection.execute("SELECT json('1')"):
            return
    raise FauxlensError(
        f"Fauxlens needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later with its JSON functions, and "
        f"this Python has {sqlite3.sqlite_version}. Install a Python that brings its own, from uv or conda."
    )


def _connect(path_or_uri: Path | str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path_or_uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True))
