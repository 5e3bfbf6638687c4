"""The stored thumbnails of pictures, as one array and as vectors to compare."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from core.imaging.hashes import THUMBNAIL_SIDE
from core.manifest.database import reading
from core.manifest.tables.images import Thumbnail
from core.parallel import batched
from core.workspace import Workspace

IDS_A_QUERY = 500
SIDE = 16  # of a vector; a photograph that takes a tenth of each side of its frame still shows


def thumbnails(workspace: Workspace, ascending_ids: NDArray[np.int64]) -> NDArray[np.uint8]:
    query = select(Thumbnail.pixels).order_by(Thumbnail.picture_id)
    with reading(workspace) as connection:
        pixels = b"".join(
            b"".join(connection.scalars(query.where(Thumbnail.picture_id.in_(ids))))
            for ids in batched(ascending_ids.tolist(), IDS_A_QUERY)
        )
    return np.frombuffer(pixels, np.uint8).reshape(len(ascending_ids), THUMBNAIL_SIDE, THUMBNAIL_SIDE)


def describe(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Each thumbnail at SIDE pixels, with its brightness and contrast taken out."""
    step = thumbnails.shape[1] // SIDE
    pixels = thumbnails.reshape(-1, SIDE, step, SIDE, step).mean(axis=(2, 4), dtype=np.float32)
    vectors = (pixels - pixels.mean(axis=(1, 2), keepdims=True)).reshape(-1, SIDE * SIDE)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1))
