"""Bring a manifest to this release's format, or leave it untouched."""

import sqlite3
from contextlib import closing
from pathlib import Path

from core.errors import FauxlensError
from core.manifest.failures import BUSY_SECONDS, explained
from core.manifest.views import VIEWS
from core.workspace import Workspace, replacing

MIGRATIONS = Path(__file__).parents[2] / "migrations"


def migrate(workspace: Workspace) -> None:
    """Create or upgrade the manifest. Alembic is slow to import, so it loads only when there is work."""
    known = sorted(script.name.split("_")[0] for script in (MIGRATIONS / "versions").glob("[0-9]*.py"))
    found = _revision(workspace.manifest_path)
    if found == known[-1]:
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


def copy_manifest(workspace: Workspace, target: Path) -> None:
    """Write a consistent copy of the manifest, even while others use it."""
    with replacing(target) as draft, explained(workspace.manifest_path):
        with closing(sqlite3.connect(workspace.manifest_path, timeout=BUSY_SECONDS)) as source:
            source.execute("VACUUM INTO ?", (str(draft),))
        with closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")  # or readers would block writers once it is restored


def upgrade(workspace: Workspace) -> None:
    """Run Alembic's pending migrations as one transaction. `migrations/env.py` calls this.

    A backup comes first. Views, analysts' own included, are set aside while tables are rebuilt, and foreign
    keys are checked afterwards rather than enforced, since rebuilding a table would otherwise cascade.
    """
    from alembic import context
    from sqlalchemy import NullPool, create_engine

    from core.manifest.tables.base import Base

    path = workspace.manifest_path
    path.parent.mkdir(parents=True, exist_ok=True)
    if (found := _revision(path)) and found != context.get_head_revision():
        copy_manifest(workspace, workspace.backups_dir / f"before-migration-{found}.db")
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
        context.configure(connection, target_metadata=Base.metadata, render_as_batch=True)
        context.run_migrations()
        for sql in (
            views | {name: f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()}
        ).values():
            run(sql)
        if broken := run("PRAGMA foreign_key_check").first():
            raise FauxlensError(f"Migrating {path} would orphan rows of {broken[0]}; it was not changed.")


def _revision(path: Path) -> str | None:
    if not path.exists():
        return None
    with explained(path), closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if "alembic_version" in tables:
            return str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])
    if tables:
        raise FauxlensError(f"{path} is another program's database. Choose another folder for the workspace.")
    return None
