"""How far a cluster reaches. Each edge joins two copies, but the ends of a long chain may be unalike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select

from core.curation.duplicates.clusters import SIMILARITY
from core.curation.duplicates.poses import TURNS, turned
from core.curation.duplicates.thumbnails import describe, thumbnails
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.curation import Edge
from core.manifest.tables.images import Image
from core.workspace import Workspace

SAMPLE = 1000  # pictures of a larger cluster among which the ends are sought
ALIKE = 0.8  # the thumbnails of re-encoded copies correlate above 0.95


@dataclass(frozen=True)
class Spread:
    weakest_link: float
    """The least similarity of any edge."""
    ends: tuple[str, str]
    """The SHA-256 of a file of each of two pictures that are far apart."""
    correlation: float
    """Of the ends' thumbnails, turned and mirrored to fit best. It is 1 for copies."""

    @property
    def is_chain(self) -> bool:
        return self.correlation < ALIKE


def spread(workspace: Workspace, cluster_id: int) -> Spread:
    """The spread of a cluster of two pictures or more."""
    inside = select(Image.picture_id).where(Image.cluster_id == cluster_id)
    weakest = select(func.min(SIMILARITY)).where(Edge.first_id.in_(inside) | Edge.second_id.in_(inside))
    members = first_files().where(Image.cluster_id == cluster_id).order_by(Image.picture_id)
    with reading(workspace) as connection:
        weakest_link, rows = connection.execute(weakest).scalar_one(), connection.execute(members).all()
    rows = rows[:: len(rows) // SAMPLE + 1]
    first, second, correlation = _ends(thumbnails(workspace, np.array([row.picture_id for row in rows])))
    return Spread(weakest_link, (rows[first].sha256, rows[second].sha256), correlation)


def _ends(pictures: NDArray[np.uint8]) -> tuple[int, int, float]:
    """The positions of the two least alike thumbnails, and their correlation."""
    vectors = describe(pictures)
    correlations = np.max(
        [describe(turned(pictures, turn)) @ vectors.T for turn in range(len(TURNS))], axis=0
    )
    np.fill_diagonal(correlations, np.inf)
    first, second = divmod(int(correlations.argmin()), len(pictures))
    return first, second, float(correlations[first, second])
