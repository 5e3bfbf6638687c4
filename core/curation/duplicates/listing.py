"""Clusters and their members, a page at a time, for the person who reviews them."""

from dataclasses import dataclass
from itertools import starmap

from sqlalchemy import distinct, func, or_, select

from core.curation.duplicates.clusters import CLUSTERS, SIMILARITY
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.curation import Edge
from core.manifest.tables.images import Content, Image
from core.workspace import Workspace

KINDS = {
    "all": CLUSTERS.c.files > 1,
    "across splits": CLUSTERS.c.across,
    "conflicting labels": CLUSTERS.c.conflicting,
    "edited copies": CLUSTERS.c.pictures > 1,
}


@dataclass(frozen=True)
class Cluster:
    id: int
    files: int
    pictures: int
    leaking: bool
    across: bool
    conflicting: bool
    handled: bool
    """People have excluded all of its pictures, or all but one."""


@dataclass(frozen=True)
class ClusterMember:
    """One picture of a cluster, shown through its first file."""

    image_id: int
    picture_id: int
    sha256: str
    path: str
    width: int
    height: int
    label: str | None
    label_state: str
    files: int
    formats: str
    splits: str | None
    declared_splits: str | None
    left_out: str | None
    evidence: str


def count(workspace: Workspace, kind: str) -> int:
    with reading(workspace) as connection:
        return connection.scalar(select(func.count()).select_from(CLUSTERS).where(KINDS[kind])) or 0


def by_harm(workspace: Workspace, kind: str, offset: int, limit: int) -> list[Cluster]:
    """A page of the clusters of one of KINDS, worst first."""
    c = CLUSTERS.c
    handled = (c.kept <= 1) & (c.kept < c.pictures) & ~c.leaking
    worst = c.leaking.desc(), handled, c.across.desc(), c.conflicting.desc(), c.files.desc(), c.id
    page = select(c.id, c.files, c.pictures, c.leaking, c.across, c.conflicting, handled).where(KINDS[kind])
    with reading(workspace) as connection:
        return list(starmap(Cluster, connection.execute(page.order_by(*worst).offset(offset).limit(limit))))


def members(workspace: Workspace, cluster_id: int, offset: int, limit: int) -> list[ClusterMember]:
    """A page of a cluster's pictures, each with its strongest edge. Splits and labels take turns."""
    largest = (Content.width * Content.height).desc(), Image.picture_id.asc()
    evidence = (
        select(func.printf("%s (%.2f)", Edge.evidence["relation"].as_string(), SIMILARITY))
        .where(or_(Edge.first_id == Image.picture_id, Edge.second_id == Image.picture_id))
        .order_by(SIMILARITY.desc())
        .limit(1)
    )
    listed = Content.format, Image.split, Image.declared_split, Image.left_out
    query = (
        first_files(Content.width, Content.height, Image.label, Image.label_state)
        .add_columns(func.count(), *(func.group_concat(distinct(column)) for column in listed))
        .add_columns(func.coalesce(evidence.scalar_subquery(), ""))
        .where(Image.cluster_id == cluster_id)
        .order_by(func.row_number().over(partition_by=(Image.split, Image.label), order_by=largest), *largest)
    )
    with reading(workspace) as connection:
        rows = connection.execute(query.offset(offset).limit(limit))
        own = len(first_files().selected_columns)
        return [ClusterMember(row.image_id, row.picture_id, row.sha256, row.path, *row[own:]) for row in rows]
