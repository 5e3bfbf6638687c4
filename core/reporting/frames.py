"""Images and results as DataFrames."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import pandas as pd
from sqlalchemy import Connection, select

from core.datasets.matching import PathIndex
from core.errors import UsageError
from core.manifest.attributes import column_values, own_columns
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, images_query, ordered_ids
from core.manifest.pictures import files
from core.manifest.tables.images import ARRIVED, IMAGE_PATH, OK, Image, Root
from core.parallel import batched
from core.stats.estimate import Difference, Estimate
from core.workspace import Workspace

IDS_AT_A_TIME = 20_000


def images_frame(workspace: Workspace, wanted: ImageFilter, limit: int | None = None) -> pd.DataFrame:
    """The matching images in the filter's order, with the user's own columns after the built-in ones."""
    query = images_query(wanted.model, wanted.score).add_columns(
        Image.category, Image.group_id, ARRIVED.label("arrived_at")
    )
    with reading(workspace) as connection:
        ids = connection.scalars(ordered_ids(connection, wanted).limit(limit)).all()
        rows = {
            row.image_id: tuple(row)
            for batch in batched(ids, IDS_AT_A_TIME)
            for row in connection.execute(query.where(Image.id.in_(batch)))
        }
        frame = pd.DataFrame([rows[image] for image in ids], columns=query.selected_columns.keys())
        numbers = dict.fromkeys(
            ("image_id", "picture_id", "cluster_id", "group_id", "width", "height"), "Int64"
        )
        frame = frame.astype({**numbers, "probability": float}).assign(
            arrived_at=pd.to_datetime(frame["arrived_at"])
        )
        for name, column in own_columns(connection).items():
            values = pd.Series(column_values(connection, column, ids))
            frame[column.key if name in frame else name] = (
                pd.to_datetime(values) if column.kind == "time" else values
            )
    return frame if wanted.model else frame.drop(columns="probability")


def image_ids(workspace: Workspace, images: pd.DataFrame | Iterable[int]) -> list[tuple[int, int | None]]:
    """The images that a DataFrame names by `image_id` or else by `path`, in order, each with its picture."""
    with reading(workspace) as connection:
        if not isinstance(images, pd.DataFrame):
            ids = [int(image) for image in images]
        elif "image_id" in images or images.index.name == "image_id":
            column = images.get("image_id", images.index)
            ids = [int(image) for image in column.dropna()]
        elif "path" in images:
            ids = _by_path(connection, images["path"].astype(str))
        else:
            raise UsageError("The DataFrame needs a column named image_id or path.")
        pictures = {
            image: picture
            for batch in batched(ids, IDS_AT_A_TIME)
            for image, picture in connection.execute(
                select(Image.id, Image.picture_id).where(Image.id.in_(batch))
            )
        }
    if unknown := [image for image in ids if image not in pictures]:
        raise UsageError(f"This workspace has no image with the id {unknown[0]}.")
    return [(image, pictures[image]) for image in ids]


def _by_path(connection: Connection, paths: Iterable[str]) -> list[int]:
    known = {
        row.path: row.id for row in connection.execute(files(IMAGE_PATH, Image.id).where(Image.status == OK))
    }
    index, ids = PathIndex(known, connection.scalars(select(Root.path)).all()), []
    for written in paths:
        if (path := index.find(written)) is None:
            raise UsageError(f"{written} is no usable image of this workspace. Ingest it first.")
        ids.append(known[path])
    return ids


def records_frame(records: Iterable[Any]) -> pd.DataFrame:
    """A row for each dataclass. An estimate gives its value, and the ends of its interval and its count."""
    return pd.DataFrame([dict(_cells(record)) for record in records])


def _cells(record: Any) -> Iterator[tuple[str, object]]:
    for name in (field.name for field in fields(record)):
        value = getattr(record, name)
        if isinstance(value, Estimate | Difference):
            yield name, float("nan") if value.value is None else value.value
            yield from ((f"{name}_{part}", getattr(value, part)) for part in ("low", "high", "count"))
        elif name == "confusion" and is_dataclass(value):
            yield from _cells(value)
        elif isinstance(value, str | int | float):
            yield name, value
