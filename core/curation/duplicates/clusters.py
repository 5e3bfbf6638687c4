"""Clusters: files joined by identical pixels or by edges. Assigning and counting them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import Connection, Integer, bindparam, delete, distinct, func, or_, select, union, update

from core.curation.duplicates.components import Components
from core.manifest.database import reading
from core.manifest.tables.curation import Compared, Edge, Separation
from core.manifest.tables.images import OK, Image
from core.parallel import batched
from core.wording import counted
from core.workspace import Workspace

STANDING = Separation.action.not_in(select(Separation.action).where(Separation.part.is_(None)))
"""The condition that a separation has not been undone."""
SIMILARITY = Edge.evidence["similarity"].as_float()

CLUSTERS = (
    select(
        Image.cluster_id.label("id"),
        func.count().label("files"),
        func.count(distinct(Image.content_id)).label("contents"),
        func.count(distinct(Image.picture_id)).label("pictures"),
        func.count(distinct(Image.picture_id)).filter(Image.label_state != "exclude").label("kept"),
        (func.count(distinct(Image.split)) > 1).label("leaking"),
        or_(func.count(distinct(Image.split)) > 1, func.count(distinct(Image.declared_split)) > 1).label(
            "across"
        ),
        or_(func.count(distinct(Image.label)) > 1, func.max(Image.label_state == "conflict")).label(
            "conflicting"
        ),
    )
    .where(Image.cluster_id.is_not(None), Image.status == OK)
    .group_by(Image.cluster_id)
    .having(func.count() > 1)
    .subquery()
)


@dataclass(frozen=True)
class Duplicates:
    clusters: int
    clustered_images: int
    identical_copies: int
    """Files that repeat another byte for byte."""
    largest: int
    conflicting: int
    """Clusters whose members have different labels."""
    across_splits: int
    """Clusters in more than one split, now or as the set itself declares."""
    leaking: int
    """Those of them that `split` has not repaired yet."""
    compared: int = 0
    """New pictures that this run searched."""
    sentence: str = field(init=False)

    def __post_init__(self) -> None:
        found = (
            f"{self.clustered_images:,} images are in {counted(self.clusters, 'duplicate cluster')} "
            f"({self.across_splits:,} across splits, {self.conflicting:,} with conflicting labels)."
        )
        object.__setattr__(self, "sentence", found if self.clusters else "No duplicates were found.")


def picture_components(connection: Connection) -> Components:
    edges = select(Edge.first_id, Edge.second_id)
    strongest = edges.order_by(SIMILARITY.desc(), Edge.first_id, Edge.second_id)
    apart = select(Separation.action, Separation.picture_id, Separation.part.cast(Integer)).where(STANDING)
    return Components(connection.execute(strongest), connection.execute(apart))


def linked_pictures(connection: Connection) -> dict[int, int]:
    """Map each picture that has an edge to one picture of its cluster. Pictures that have gone take part."""
    return picture_components(connection).roots()


def search_neighbours_again(connection: Connection, picture_ids: Collection[int]) -> None:
    """Call before these pictures stop linking others. Not every pair of a cluster has been compared, so
    the next `dedupe` looks for the edges that hold the rest together."""
    for ids in batched(picture_ids, 10_000):
        neighbours = union(
            select(Edge.first_id).where(Edge.second_id.in_(ids)),
            select(Edge.second_id).where(Edge.first_id.in_(ids)),
        )
        connection.execute(delete(Compared).where(Compared.picture_id.in_(neighbours)))


def recluster(connection: Connection) -> None:
    """Set `cluster_id` to the smallest image id of each cluster, writing only what has changed."""
    roots = linked_pictures(connection)
    repeated = select(Image.picture_id).group_by(Image.picture_id).having(func.count() > 1)
    related = Image.picture_id.in_(repeated.union(select(Edge.first_id), select(Edge.second_id)))
    files: dict[int, list[int]] = defaultdict(list)
    for image, picture in connection.execute(
        select(Image.id, Image.picture_id.cast(Integer)).where(related, Image.status == OK)
    ):
        files[roots.get(picture, picture)].append(image)
    wanted = {image: ids[0] for ids in map(sorted, files.values()) if len(ids) > 1 for image in ids}
    clustered = select(Image.id, Image.cluster_id).where(Image.cluster_id.is_not(None))
    current = dict(connection.execute(clustered).all())
    changes = [
        {"image": image, "cluster_id": wanted.get(image)}
        for image in wanted.keys() | current.keys()
        if wanted.get(image) != current.get(image)
    ]
    if changes:
        connection.execute(update(Image).where(Image.id == bindparam("image")), changes)


def duplicates(workspace: Workspace) -> Duplicates:
    """Counts of the clusters as they stand."""
    c = CLUSTERS.c
    totals = select(
        func.count(),
        func.sum(c.files),
        func.sum(c.files - c.contents),
        func.max(c.files),
        *(func.count().filter(flag) for flag in (c.conflicting, c.across, c.leaking)),
    )
    with reading(workspace) as connection:
        return Duplicates(*(total or 0 for total in connection.execute(totals).one()))
