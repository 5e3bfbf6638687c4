"""The stored thumbnails of pictures, as one array."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from core.imaging.hashes import THUMBNAIL_SIDE
from core.manifest.database import reading
from core.manifest.tables.images import Thumbnail
from core.parallel import batched
from core.workspace import Workspace

IDS_A_QUERY = 500


def thumbnails(workspace: Workspace, ascending_ids: NDArray[np.int64]) -> NDArray[np.uint8]:
    query = select(Thumbnail.pixels).order_by(Thumbnail.picture_id)
    with reading(workspace) as connection:
        pixels = b"".join(
            b"".join(connection.scalars(query.where(Thumbnail.picture_id.in_(ids))))
            for ids in batched(ascending_ids.tolist(), IDS_A_QUERY)
        )
    return np.frombuffer(pixels, np.uint8).reshape(len(ascending_ids), THUMBNAIL_SIDE, THUMBNAIL_SIDE)
