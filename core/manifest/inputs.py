"""What results are computed from, and the triggers that count every change to it.

The counts make a fingerprint that takes no time to read, and that no writer can forget to update. A write
that leaves a row as it was is not counted. To add an input, add a line to `WATCHED` and a revision.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select

from core.manifest.tables.audits import InputVersion
from core.manifest.tables.models import ModelRow

FILES = "files"
"""Which files are usable, and which picture each one holds."""
IMAGES = "images"
"""Every file's label, split, group, origin, category and file properties."""
LABELLED = "labelled images"
"""The same for labelled files only, so that unlabelled arrivals do not change it."""
COLUMNS = "own columns"
"""The values of labelled files in the user's own columns."""
DECISIONS = "decisions"
FACES = "faces"
SELECTIONS = "selections"
MODELS = "models"
"""The list of models, and which one is the champion."""

_EVENTS = {"INSERT": ("new",), "DELETE": ("old",), "UPDATE": ("old", "new")}
_BOOKKEEPING = (
    *("root_id", "rel_path", "size", "stamp", "loss_accepted", "from_table", "row_digest"),
    *("added_at", "arrived_at"),
)


@dataclass(frozen=True)
class Watch:
    """A table whose changes count for an input. A column that is added later counts too."""

    input: str
    table: str
    ignored: Collection[str] = ()
    only: Collection[str] = ()
    rows: str = "true"
    """An SQL condition on `{row}`."""
    events: Collection[str] = tuple(_EVENTS)
    model_column: str | None = None
    """Where this is set, each model has its own count."""


WATCHED = (
    Watch(FILES, "images", only=("status", "picture_id")),
    Watch(IMAGES, "images", _BOOKKEEPING),
    Watch(IMAGES, "edges", ("method", "evidence")),
    Watch(LABELLED, "images", _BOOKKEEPING, rows="{row}.label IS NOT NULL"),
    # A new row of these two tables matters only once a file points to it.
    *(Watch(name, "contents", ("pixel_hash", "decoder"), events=["UPDATE"]) for name in (IMAGES, LABELLED)),
    *(Watch(name, "pictures", only=("key", "blank"), events=["UPDATE"]) for name in (IMAGES, LABELLED)),
    Watch(IMAGES, "pictures", only=["split"], events=["UPDATE"]),
    Watch(COLUMNS, "attributes", rows="(SELECT label FROM images WHERE id = {row}.image_id) IS NOT NULL"),
    Watch(DECISIONS, "decisions"),
    Watch(FACES, "lightness"),
    Watch(SELECTIONS, "selected"),
    Watch(MODELS, "models"),
    Watch("model", "models", ["is_champion"], model_column="id"),
    Watch("model", "model_images", model_column="model_id"),
    Watch("model", "predictions", model_column="model_id"),
)


def digest(*values: object) -> str:
    """A short, stable name for plain values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def fingerprint(connection: Connection, inputs: Iterable[str] | None, models: Iterable[str] = ()) -> str:
    """Changes when one of the inputs does, or a score, threshold or training record of one of the models.

    With None for `inputs`, it changes when anything that is watched does.
    """
    query = select(InputVersion.name, InputVersion.version).order_by(InputVersion.name)
    if inputs is not None:
        ids = connection.scalars(select(ModelRow.id).where(ModelRow.name.in_(models)))
        query = query.where(InputVersion.name.in_([*inputs, *(f"model {number}" for number in ids)]))
    return digest(*map(tuple, connection.execute(query)))


def drop_triggers(connection: Connection) -> None:
    """Before a migration, since a trigger stops its table's columns from being changed."""
    found = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'watch_*'"
    for (name,) in connection.exec_driver_sql(found).all():
        connection.exec_driver_sql(f"DROP TRIGGER {name}")


def create_triggers(connection: Connection) -> None:
    """After a migration. It may have changed anything unwatched, so every input counts as changed."""
    if not _columns(connection, InputVersion.__tablename__):
        return  # the migration stopped at an earlier revision
    drop_triggers(connection)
    connection.exec_driver_sql("UPDATE input_versions SET version = version + 1")
    for number, watch in enumerate(WATCHED):
        for trigger in _triggers(f"watch_{number}", watch, _columns(connection, watch.table)):
            connection.exec_driver_sql(trigger)


def _columns(connection: Connection, table: str) -> list[str]:
    return [row.name for row in connection.exec_driver_sql(f"PRAGMA table_info({table})")]


def _triggers(name: str, watch: Watch, columns: list[str]) -> Iterator[str]:
    watched = [column for column in columns if column in (watch.only or columns)]
    watched = [column for column in watched if column not in watch.ignored]
    old, new = (", ".join(f'{row}."{column}"' for column in watched) for row in ("old", "new"))
    for event in watch.events if watched else ():
        rows = _EVENTS[event]
        condition = " OR ".join(watch.rows.format(row=row) for row in rows)
        differs = f"({old}) IS NOT ({new})" if event == "UPDATE" else "true"
        suffix = f" || ' ' || {rows[0]}.{watch.model_column}" if watch.model_column else ""
        yield f"""
            CREATE TRIGGER {name}_{event.lower()} AFTER {event} ON {watch.table}
            WHEN ({condition}) AND {differs} BEGIN
                INSERT INTO input_versions VALUES ('{watch.input}'{suffix}, 1)
                ON CONFLICT (name) DO UPDATE SET version = version + 1;
            END"""
