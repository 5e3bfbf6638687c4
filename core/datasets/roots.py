"""Roots and the options they remember. Where roots overlap, a file belongs to the innermost."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, func, literal, select, update
from sqlalchemy.dialects.sqlite import insert

from core.datasets.declared import MEANINGS, ROLES
from core.errors import UsageError
from core.manifest.database import create, reading, writing
from core.manifest.tables.images import COPIES_ROOT, LABELS, Image, Root
from core.storage.locations import absolute, parents
from core.workspace import Workspace

FRAME_SUFFIX = ".dataframe.parquet"


@dataclass(frozen=True)
class RootOptions:
    """None leaves an option as the root remembers it, or as a root around it has it."""

    label: str | None = None
    labels: str | None = None
    """The path of a label table."""
    fake_value: str | None = None
    """The value that means fake, where a table's labels are not words."""
    generator: str | None = None
    source: str | None = None
    split: str | None = None
    rotating: bool | None = None
    """Files come and go, so an empty folder is no sign of a missing disk."""
    retired: bool | None = None
    """No longer scanned: its files count as missing."""
    pair_scope: str | None = None
    """Tables under roots with the same name here share their pair ids. Otherwise each table has its own."""
    group_by: str | None = None
    """A column of the table. Images with the same value in it share a split."""
    time_column: str | None = None
    """The column of the table that says when each image arrived."""
    columns: dict[str, str] | None = None
    """What a table's columns hold, by header: one of `ROLES`."""
    means: dict[str, str] | None = None
    """What folder names, and values in a label or split column, mean: one of `MEANINGS`."""

    def __post_init__(self) -> None:
        for mapping, allowed in ((self.columns, ROLES), (self.means, MEANINGS)):
            for name, meaning in (mapping or {}).items():
                if meaning not in allowed:
                    raise UsageError(f"{name!r} cannot mean {meaning!r}; use one of {', '.join(allowed)}.")
        if self.label and self.label not in LABELS:
            raise UsageError(f"A label is real or fake, not {self.label!r}.")
        if self.split and self.split not in ("train", "val", "test") and not self.split.startswith("test_"):
            raise UsageError(f"A split is train, val, test or test_<name>, not {self.split!r}.")

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


Roots = dict[str, RootOptions]


def list_roots(workspace: Workspace) -> Roots:
    if not workspace.exists():
        return {}
    with reading(workspace) as connection:
        rows = connection.execute(select(Root).where(Root.id != COPIES_ROOT).order_by(Root.path))
        return {row.path: _with_saved_frame(workspace, RootOptions(**row.options)) for row in rows}


def _with_saved_frame(workspace: Workspace, options: RootOptions) -> RootOptions:
    """A DataFrame is saved inside the workspace, so it is found there after the workspace has moved."""
    if options.labels and options.labels.endswith(FRAME_SUFFIX):
        saved = workspace.tables_dir / Path(options.labels).name
        return dataclasses.replace(options, labels=absolute(saved))
    return options


def enclosing(roots: Mapping[str, object], path: str) -> list[str]:
    """The roots around a path, innermost first."""
    return [folder for folder in parents(path) if folder in roots]


def effective(roots: Roots, path: str) -> RootOptions:
    """A root's options over those of the roots around it."""
    chain = [*reversed(enclosing(roots, path)), path]
    return RootOptions(**{name: value for root in chain for name, value in roots[root].given().items()})


def with_paths(roots: Roots, paths: Iterable[str], options: RootOptions, reset: bool = False) -> Roots:
    """The roots once these paths are added. One inside another lasts only while it has options of its own."""
    if options.labels:
        options = dataclasses.replace(options, labels=absolute(options.labels))
    roots = dict(roots)
    for path in paths:
        before = roots[path].given() if path in roots and not reset else {}
        roots[path] = RootOptions(**before | {"retired": None} | options.given())
    return {path: own for path, own in sorted(roots.items()) if own.given() or not enclosing(roots, path)}


def add_root(workspace: Workspace, path: str | Path, options: RootOptions) -> None:
    """Register a root for the next ingest, without scanning it."""
    with create(workspace).lock():
        store_roots(workspace, with_paths(list_roots(workspace), [absolute(path)], options))


def store_roots(workspace: Workspace, roots: Roots) -> dict[str, int]:
    """Make these the roots, handing files over where their innermost root changes. Returns the roots' ids."""
    before = list_roots(workspace)
    with writing(workspace) as connection:
        for path, options in roots.items():
            if before.get(path) != options:
                values = {"options": options.given()}
                connection.execute(
                    insert(Root).values(path=path, **values).on_conflict_do_update(set_=values)
                )
        ids = {row.path: row.id for row in connection.execute(select(Root.path, Root.id))}
        for path in sorted(before.keys() - roots.keys()):
            _hand_over(connection, ids, path, enclosing(roots, path)[0], within=path)
            connection.execute(delete(Root).where(Root.id == ids.pop(path)))
        for path in sorted(roots.keys() - before.keys()):
            if around := enclosing(roots, path):
                _hand_over(connection, ids, around[0], path, within=path)
    return ids


def _hand_over(connection: Connection, ids: Mapping[str, int], old: str, new: str, within: str) -> None:
    full = func.rtrim(literal(old + "/") + Image.rel_path, "/")
    inside = func.substr(full.concat("/"), 1, len(within) + 1) == within + "/"
    moved = update(Image).values(root_id=ids[new], rel_path=func.substr(full, len(new) + 2))
    connection.execute(moved.where(Image.root_id == ids[old], inside))
