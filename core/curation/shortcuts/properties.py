"""Traits: what can be known of a file without looking at its picture.

The audit and matching work on one compact table, a row for each distinct labelled image, which comes from
the manifest or from a metadata table. Its columns are `id`, `key` (a number that stays with the image),
`group`, `fake`, `origin` (generator or source), `split`, `lossless`, and the traits that are known.
"""

from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, case, func, select

from core.manifest.audits import digest
from core.manifest.database import reading
from core.manifest.tables.images import OK, Content, Image, Picture
from core.workspace import Workspace

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

TRAITS = {
    "format": "format",
    "width": "width",
    "height": "height",
    "shape": "shape",
    "jpeg_quality": "JPEG quality",
    "jpeg_tables": "JPEG tables",
    "subsampling": "chroma subsampling",
    "bytes_per_pixel": "bytes per pixel",
    "has_exif": "EXIF presence",
}
"""Each trait's column, and its name in a sentence."""
UNNAMED = "(unnamed)"
_WORDS = ("origin", "split", "format", "jpeg_tables", "subsampling")
_CHUNK = 50_000
_PRIME = 1_000_003

_LABELLED = (Image.status == OK) & Image.label.is_not(None) & Image.left_out.is_(None)
_GROUP = func.coalesce(Image.group_id, Image.cluster_id, Image.id)
_ORIGIN = func.coalesce(case((Image.label == "fake", Image.generator), else_=Image.source), UNNAMED)


def manifest_traits(workspace: Workspace, *conditions: ColumnElement[bool]) -> "pd.DataFrame":
    """The table of the labelled images that no split has left out, at about 60 bytes a row."""
    import pandas as pd

    query = (
        select(func.min(Image.id).label("image"), Picture.id, func.substr(Picture.key, 1, 15).label("key"))
        .add_columns(_GROUP.label("group"), (Image.label == "fake").label("fake"), _ORIGIN.label("origin"))
        .add_columns(
            Image.split, Content.lossless, Content.format, Content.width, Content.height, Content.bytes
        )
        .add_columns(Content.jpeg_quality, Content.jpeg_tables, Content.subsampling, Content.has_exif)
        .join_from(Image, Content)
        .join(Picture)
        .where(_LABELLED, ~Picture.blank, *conditions)
        .group_by(Image.picture_id)
    )
    with reading(workspace) as connection:
        chunks = [
            chunk.drop(columns="image")
            .assign(key=[int(key, 16) for key in chunk["key"]])
            .astype(
                dict.fromkeys(_WORDS, "str") | {"jpeg_quality": "float32", "fake": "bool", "key": "int64"}
            )
            for chunk in pd.read_sql(query, connection, chunksize=_CHUNK)
        ]
    return completed(pd.concat(chunks, ignore_index=True))


def completed(table: "pd.DataFrame") -> "pd.DataFrame":
    """Add the traits that follow from others, and store words compactly."""
    table = table.astype({name: "category" for name in _WORDS if name in table})
    table["shape"] = table["width"] / table["height"]
    if "bytes" in table:
        table["bytes_per_pixel"] = table.pop("bytes") / (table["width"].astype(float) * table["height"])
    return table


def traits_digest(workspace: Workspace, *conditions: ColumnElement[bool]) -> str:
    """A name for what `manifest_traits` would give, from one pass over an index and one over `images`."""
    own, facets = Image.id * Image.id % _PRIME, (Image.split, Image.label, Image.generator, Image.source)
    queries: list[Any] = [
        select(*facets, func.count(), func.sum(own)).group_by(*facets),
        select(func.sum((own * (3 * Image.picture_id + _GROUP) + Image.size) % _PRIME)),
    ]
    with reading(workspace) as connection:
        return digest(
            *(list(map(tuple, connection.execute(q.where(_LABELLED, *conditions)))) for q in queries)
        )


def shuffled(values: "pd.Series[int]", seed: int = 0) -> "NDArray[np.uint64]":
    """A sort key that looks random, yet depends only on each value and the seed."""
    import pandas as pd

    return pd.util.hash_array(pd.util.hash_array(values.to_numpy("uint64")) ^ seed)
