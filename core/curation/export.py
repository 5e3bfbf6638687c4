"""The `export` step: the manifest as a table, or the splits as a tree of normalised images."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PIL import ImageOps
from PIL.Image import Resampling
from sqlalchemy import ColumnElement, Connection, CursorResult, column, exists, func, select, table

from core.curation.selections import within
from core.errors import FauxlensError, UnreadableImageError, UsageError
from core.features.samples import equalised
from core.imaging import edits
from core.imaging.containers import CHANGED, read_unchanged
from core.imaging.loader import decode
from core.manifest.attributes import OwnColumn, own_columns, plain_name
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.images import Attribute, Content, Image, Root
from core.parallel import parallel_map
from core.progress import say
from core.spreadsheet import write_csv
from core.workspace import Workspace, replacing

LARGEST_DEFAULT_SIDE = 256
_LABEL_COLUMNS = ("path", "label", "split", "generator", "source", "category", "pair", "original")


@dataclass(frozen=True)
class Export:
    path: str
    images: int
    side: int | None = None
    jpeg_quality: int | None = None
    """Of the one JPEG pass that lossless files were given."""
    set_aside: Sequence[str] = ()
    """Files that could not be read, and are not in the folder."""


def export_table(workspace: Workspace, path: Path, selection: str | None = None) -> Export:
    """Write `v_images` and the user's own columns as CSV or Parquet, by the file's ending."""
    chosen = select(Image.id).where(*within(workspace, selection))
    with reading(workspace) as connection, replacing(path) as draft:
        types = {row.name: row.type for row in connection.exec_driver_sql("PRAGMA table_info(v_images)")}
        view = table("v_images", *map(column, types))
        own = _own_columns(connection, types)
        query = select(view, *(each.of_image for each in own.values()))
        query = query.join_from(view, Image, Image.id == view.c.image_id).order_by(Image.id)
        rows = connection.execute(query.where(*within(workspace, selection)))
        if path.suffix.lower() == ".parquet":
            _write_parquet(draft, rows, types | {name: _type(connection, c) for name, c in own.items()})
        else:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                write_csv(stream, [*types, *own], rows)
        return Export(str(path), connection.scalar(select(func.count()).select_from(chosen.subquery())) or 0)


def export_images(
    workspace: Workspace, folder: Path, selection: str | None = None, side: int | None = None
) -> Export:
    """Write `<split>/<label>/<hash>.png` and `labels.csv`, with both classes treated alike.

    PNG, because saving as JPEG after resizing would lay a fresh grid over what a detector looks for.
    """
    folder = folder.resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists already; name a new or empty folder.")
    set_aside: list[str] = []
    usable = [Image.split.is_not(None), *within(workspace, selection)]
    facts = Image.label, Image.split, Image.generator, Image.source, Image.category, Image.group_id
    with reading(workspace) as connection:
        own = _own_columns(connection, _LABEL_COLUMNS)
        files = first_files(*facts).where(*usable)
        for root in connection.scalars(select(Root.path)):
            if folder.is_relative_to(root):
                raise UsageError(
                    f"{folder} is inside {root}, so ingest would add the copies; export elsewhere."
                )
        if not (count := connection.scalar(select(func.count()).select_from(files.subquery()))):
            raise FauxlensError("No image is in a split yet; run `fauxlens split` first.")
        training = [*usable, Image.split == "train"]
        quality = _median(connection, Content.jpeg_quality, training)
        usual = _median(connection, func.min(Content.width, Content.height), training) or LARGEST_DEFAULT_SIDE
        side = side or min(usual, LARGEST_DEFAULT_SIDE)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "tree")
            draft.mkdir()
            rows = connection.execute(files.add_columns(*(each.of_image for each in own.values())))
            render = partial(_normalised, side=side, quality=quality)
            images = parallel_map(
                render, map(tuple, rows), "Exporting", total=count, chunk=16, reads=lambda row: [row[2]]
            )
            with (draft / "labels.csv").open("w", encoding="utf-8", newline="") as stream:
                write_csv(stream, [*_LABEL_COLUMNS, *own], _saved(draft, images, set_aside))
            if len(set_aside) == count:
                raise FauxlensError(f"No image could be read, such as {set_aside[0]}. Nothing was exported.")
            if folder.exists():
                folder.rmdir()
            draft.rename(folder)
    return Export(str(folder), count - len(set_aside), side, quality, set_aside)


def _own_columns(connection: Connection, taken: Iterable[str]) -> dict[str, OwnColumn]:
    """The user's columns by header. One whose name is taken is written as `column.NAME`."""
    plain = set(map(plain_name, taken))
    return {c.key if plain_name(name) in plain else name: c for name, c in own_columns(connection).items()}


def _type(connection: Connection, own: OwnColumn) -> str:
    fractions = exists().where(Attribute.name_id == own.id, func.typeof(Attribute.value) == "real")
    return "TEXT" if own.kind != "number" else "REAL" if connection.scalar(select(fractions)) else "INTEGER"


def _median(connection: Connection, value: Any, conditions: list[ColumnElement[bool]]) -> int | None:
    values = select(value).join_from(Image, Content).where(value.is_not(None), *conditions)
    count = connection.scalar(select(func.count()).select_from(values.subquery())) or 1
    return connection.scalar(values.order_by(value).offset((count - 1) // 2).limit(1))


def _normalised(row: tuple[Any, ...], side: int, quality: int | None) -> tuple[tuple[Any, ...], bytes | str]:
    """The row with its PNG, or with the reason why its file cannot be read."""
    path, sha256 = row[2], row[4]
    try:
        image = equalised(decode(read_unchanged(path, sha256)), quality)
    except UnreadableImageError as error:
        return row, str(error)
    return row, edits.encode(ImageOps.fit(image, (side, side), Resampling.LANCZOS), "PNG", compress_level=1)


def _saved(
    folder: Path, images: Iterator[tuple[tuple[Any, ...], bytes | str]], set_aside: list[str]
) -> Iterator[Sequence[object]]:
    """Write each image and yield its row. Groups become pairs, so that the copy keeps them together too."""
    for (_, _, original, _, sha256, _, label, split, *facts), data in images:
        if data == CHANGED:  # other pixels, and perhaps another label
            raise FauxlensError(f"Cannot export {original}: {CHANGED}. Run `fauxlens ingest` first.")
        if isinstance(data, str):
            say(f"Set aside {original}: {data}.")
            set_aside.append(original)
            continue
        name = "/".join((re.sub(r"[^\w.-]", "_", split), label, f"{sha256[:20]}.png"))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        yield name, label, split, *facts[:4], original, *facts[4:]


def _write_parquet(path: Path, rows: CursorResult[Any], declared: dict[str, str]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"INTEGER": pa.int64(), "BOOLEAN": pa.int8(), "REAL": pa.float64()}
    schema = pa.schema([(name, types.get(kind, pa.string())) for name, kind in declared.items()])
    with pq.ParquetWriter(path, schema) as writer:
        for chunk in rows.partitions(50_000):
            writer.write_table(pa.table(list(zip(*chunk, strict=True)), schema=schema))
