"""File properties: what can be known of a file without looking at its picture.

The audit and matching work on one compact table, a row for each labelled picture, which comes from
the manifest or from a metadata table. Its columns are `id`, `key` (a number that stays with the image),
`group`, `fake`, `origin` (generator or source), `split`, `lossless`, and the properties that are known.
The manifest's table also has `image_id`.
"""

from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, func

from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.images import ORIGIN, Content, Image, Picture
from core.workspace import Workspace

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

PROPERTIES = {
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
"""Each property's column, and its name in a sentence."""
UNNAMED = "(unnamed)"
_WORDS = ("origin", "split", "format", "jpeg_tables", "subsampling")
_CHUNK = 50_000

_LABELLED = Image.label.is_not(None) & Image.left_out.is_(None)
_GROUP = func.coalesce(Image.group_id, Image.cluster_id, Image.id)
_ORIGIN = func.coalesce(ORIGIN, UNNAMED)


def manifest_properties(workspace: Workspace, *conditions: ColumnElement[bool]) -> "pd.DataFrame":
    """The table of the labelled pictures that no split has left out, at about 60 bytes a row."""
    import pandas as pd

    columns = (
        *(Picture.id, func.substr(Picture.key, 1, 15).label("key"), _GROUP.label("group")),
        *((Image.label == "fake").label("fake"), _ORIGIN.label("origin"), Image.split),
        *(Content.lossless, Content.format, Content.width, Content.height, Content.bytes),
        *(Content.jpeg_quality, Content.jpeg_tables, Content.subsampling, Content.has_exif),
    )
    query = first_files().where(_LABELLED, ~Picture.blank, *conditions)
    query = query.with_only_columns(query.selected_columns.image_id, *columns)  # paths would fill the memory
    with reading(workspace) as connection:
        chunks = [
            chunk.assign(key=[int(key, 16) for key in chunk["key"]]).astype(
                dict.fromkeys(_WORDS, "str") | {"jpeg_quality": "float32", "fake": "bool", "key": "int64"}
            )
            for chunk in pd.read_sql(query, connection, chunksize=_CHUNK)
        ]
    return completed(pd.concat(chunks, ignore_index=True))


def completed(table: "pd.DataFrame") -> "pd.DataFrame":
    """Add the properties that follow from others, and store words compactly."""
    table = table.astype({name: "category" for name in _WORDS if name in table})
    table["shape"] = table["width"] / table["height"]
    if "bytes" in table:
        table["bytes_per_pixel"] = table.pop("bytes") / (table["width"].astype(float) * table["height"])
    return table


def shuffled(values: "pd.Series[int]", seed: int = 0) -> "NDArray[np.uint64]":
    """A sort key that looks random, yet depends only on each value and the seed."""
    import pandas as pd

    return pd.util.hash_array(pd.util.hash_array(values.to_numpy("uint64")) ^ seed)
