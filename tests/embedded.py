"""Made-up embeddings, for tests that need an index but not the backbone."""

import numpy as np
from sqlalchemy import select

from core.curation.search import index
from core.features.embeddings import WIDTH, unit
from core.manifest.database import reading
from core.manifest.tables.images import Picture
from tests.review.made_up import images


def direction(name):
    """The same random unit vector for the same name."""
    return unit(np.random.default_rng(list(str(name).encode())).standard_normal(WIDTH, np.float32))


def by_origin(image):
    return direction(image.generator or image.source) + 0.8 * direction(image.sha256)


def embed(workspace, vector=by_origin, rows=None):
    """Index `vector(image)` for these rows of `images`, or for all."""
    rows = images(workspace) if rows is None else rows
    with reading(workspace) as connection:
        keys = dict(connection.execute(select(Picture.id, Picture.key)).all())
    pictures = [row.picture_id for row in rows]
    index.add(workspace, pictures, [keys[p] for p in pictures], np.stack([vector(row) for row in rows]))
