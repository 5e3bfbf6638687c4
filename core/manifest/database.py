"""Connections to a manifest: snapshots for reading, and short exclusive transactions for writing."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, Row, Select, create_engine

from core.manifest.failures import BUSY_SECONDS, explained
from core.manifest.migrate import migrate
from core.workspace import Workspace


def create(workspace: Workspace) -> Workspace:
    """Make the workspace if there is none. Only adding images does this."""
    if not workspace.exists():
        workspace.data_dir.mkdir(parents=True, exist_ok=True)
        migrate(workspace)
    return workspace


def reading(workspace: Workspace) -> AbstractContextManager[Connection]:
    """One consistent, read-only view of the manifest. It never blocks a writer."""
    return _transaction(workspace, "PRAGMA query_only = ON", "BEGIN")


def writing(workspace: Workspace) -> AbstractContextManager[Connection]:
    """A write transaction, durable once the block ends. Compute before it: reviewers wait for it."""
    return _transaction(workspace, "BEGIN IMMEDIATE")


def pages(
    workspace: Workspace, query: Select[*tuple[Any, ...]], key: Any, size: int
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """A long query's rows in the order of `key`, an id that it selects. No snapshot is held between pages."""
    after = 0
    while True:
        with reading(workspace) as connection:
            rows = connection.execute(query.where(key > after).order_by(key).limit(size)).all()
        if not rows:
            return
        yield rows
        after = getattr(rows[-1], key.name)


@contextmanager
def _transaction(workspace: Workspace, *statements: str) -> Iterator[Connection]:
    with explained(workspace.require().manifest_path), _engine(workspace).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
        yield connection


@cache
def _engine(workspace: Workspace) -> Engine:
    migrate(workspace)
    return create_engine("sqlite://", creator=lambda: _connect(workspace.manifest_path), poolclass=NullPool)


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
    # FULL: an acknowledged decision survives a power cut too. The cache is 64 MB.
    connection.executescript(
        "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA cache_size = -65536"
    )
    return connection
