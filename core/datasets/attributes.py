"""Storing the own columns of tables. A value stays until a row gives another, as a label does."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, bindparam, delete, exists, func, select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import aliased

from core.manifest.attributes import NONE, own_columns, plain_name, role_names
from core.manifest.cells import STORED_TIME, plain_number
from core.manifest.database import reading, writing
from core.manifest.inputs import digest
from core.manifest.tables.images import FORGOTTEN, GONE, IMAGE_PATH, OK, Attribute, AttributeName, Image, Root
from core.parallel import batched
from core.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from core.datasets.own_columns import OwnColumns

VALUES_A_COMMIT = 20_000  # about a tenth of a second of holding the write lock
# Through the driver, since a million rows have ten million values.
_STORE = """INSERT INTO attributes VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET value = excluded.value WHERE value IS NOT excluded.value"""
_BY_ID = update(Image).where(Image.id == bindparam("image"))


def clear_attributes(workspace: Workspace, image_ids: Collection[int]) -> None:
    for ids in batched(image_ids, VALUES_A_COMMIT // 10):
        with writing(workspace) as connection:
            connection.execute(delete(Attribute).where(Attribute.image_id.in_(ids)))
            described = Image.id.in_(ids) & Image.row_digest.is_not(None)
            connection.execute(update(Image).where(described).values(arrived_at=None, row_digest=None))


def store_attributes(workspace: Workspace, tables: Sequence["OwnColumns"], root_ids: Collection[int]) -> None:
    """Store the rows that differ from those of the last ingest. A later table wins."""
    tables = [table for table in tables if table.values.size]
    with reading(workspace) as connection:
        named = role_names(connection, "time_column")
        times = [table.time_column or _time_column(table.values, named) for table in tables]
        digests = _digests(tables, times)
        present = select(IMAGE_PATH, Image.id, Image.row_digest).join_from(Image, Root)
        present = present.where(Image.status.not_in((*GONE, FORGOTTEN)))
        changed = {
            path: image
            for ids in batched(root_ids if tables else (), 10_000)
            for path, image, stored in connection.execute(present.where(Image.root_id.in_(ids)))
            if digests.get(path, stored) != stored
        }
    for table, time_column in zip(tables if changed else (), times, strict=False):
        rows = table.values[[path in changed for path in table.values.index.tolist()]]
        step = max(1, VALUES_A_COMMIT // len(rows.columns))
        for start in range(0, len(rows), step):
            _store_rows(workspace, rows.iloc[start : start + step], changed, time_column)
    # The digests come last, so that a killed ingest stores these rows again.
    for paths in batched(changed, VALUES_A_COMMIT // 2):
        with writing(workspace) as connection:
            connection.execute(_BY_ID, [{"image": changed[p], "row_digest": digests[p]} for p in paths])
    _pass_on(workspace)


def about_columns(workspace: Workspace, tables: Sequence["OwnColumns"]) -> Iterator[str]:
    headers = {header for table in tables for header in table.values.columns}
    with reading(workspace) as connection:
        kinds = [f"{name} ({c.kind})" for name, c in own_columns(connection).items() if name in headers]
    if kinds:
        yield f"Your columns: {', '.join(kinds[:20])}" + (
            f", and {len(kinds) - 20:,} more." if kinds[20:] else "."
        )


def _time_column(values: "pd.DataFrame", named: Collection[str]) -> str | None:
    """A column that another root names as its time column is one here too, if it holds times."""
    headers = (header for header in values.columns if plain_name(header) in named)
    return next(
        (h for h in headers if values[h].dropna().astype("str").str.fullmatch(STORED_TIME.pattern).all()),
        None,
    )


def _digests(tables: Sequence["OwnColumns"], times: Sequence[str | None]) -> dict[str, int]:
    """For each path, a number that changes when its rows do."""
    digests = Counter[str]()
    for table, time_column in zip(tables, times, strict=True):
        import pandas as pd

        header = int(digest(list(table.values.columns), list(table.values.dtypes), time_column), 16)
        rows = pd.util.hash_pandas_object(table.values, index=False).tolist()
        for path, row in zip(table.values.index.tolist(), rows, strict=True):
            digests[path] = (digests[path] * 31 + (row ^ header)) % 2**63
    return digests


def _store_rows(
    workspace: Workspace, rows: "pd.DataFrame", image_ids: Mapping[str, int], time_column: str | None
) -> None:
    cells: dict[str, list[tuple[int, Any]]] = {}
    for header in rows.columns:
        column = rows[header].dropna()
        values = (plain_number(v) if isinstance(v, float) else v for v in column.tolist())
        pairs = zip(column.index.tolist(), values, strict=True)
        cells[header] = [(image_ids[path], value) for path, value in pairs if value not in (None, NONE)]
    with writing(workspace) as connection:
        names = _name_ids(connection, list(cells))
        if found := [(image, names[header], value) for header in cells for image, value in cells[header]]:
            connection.exec_driver_sql(_STORE, found)
        if time_column and cells[time_column]:
            connection.execute(_BY_ID, [{"image": i, "arrived_at": time} for i, time in cells[time_column]])


def _name_ids(connection: Connection, names: Sequence[str]) -> dict[str, int]:
    connection.execute(insert(AttributeName).on_conflict_do_nothing(), [{"name": name} for name in names])
    return dict(connection.execute(select(AttributeName.name, AttributeName.id)).all())


def _pass_on(workspace: Workspace) -> None:
    """A file that has gone leaves its values to a copy that no table describes, such as a converted file."""
    gone = aliased(Image)
    heirs = (
        select(Image.id, func.min(gone.id), gone.arrived_at)
        .join_from(gone, Image, Image.picture_id == gone.picture_id)
        .where(gone.status.in_(GONE), gone.row_digest.is_not(None), Image.status == OK)
        .where(Image.row_digest.is_(None))
        .group_by(Image.id)
    )
    with reading(workspace) as connection:
        rows = connection.execute(heirs).all() if connection.scalar(select(exists(Attribute))) else []
    for batch in batched(rows, VALUES_A_COMMIT // 10):
        with writing(workspace) as connection:
            copy = (
                "INSERT OR IGNORE INTO attributes SELECT ?, name_id, value FROM attributes WHERE image_id = ?"
            )
            connection.exec_driver_sql(copy, [(heir, source) for heir, source, _ in batch])
            connection.execute(
                _BY_ID, [{"image": i, "arrived_at": time, "row_digest": 0} for i, _, time in batch]
            )
