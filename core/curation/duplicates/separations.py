"""A person's "not duplicates", which holds through every later `dedupe`. Undoing it adds rows too."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, insert, select

from core.curation.duplicates.clusters import STANDING, recluster, search_neighbours_again
from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.pictures import files
from core.manifest.tables.curation import Separation
from core.manifest.tables.images import OK, Content, Image
from core.workspace import Workspace


@dataclass(frozen=True)
class Separated:
    action: str
    reviewer: str
    created_at: str
    pictures: int
    sha256s: list[str]
    """Of one file of each picture that still has one."""


def separate(
    workspace: Workspace,
    different: Collection[int],
    rest: Collection[int],
    reviewer: str,
    action: str,
    note: str | None = None,
) -> None:
    """Record that each `different` picture duplicates neither another of them nor any of the `rest`.

    Repeating an action records nothing.
    """
    parts = dict.fromkeys(rest, 0) | {picture: part for part, picture in enumerate(different, 1)}
    if len(set(parts.values())) < 2:
        raise UsageError("Only different pictures can be told apart; identical pixels are always duplicates.")
    if not reviewer.strip():
        raise UsageError("A decision needs the reviewer's name.")
    common = {"action": action, "reviewer": reviewer.strip(), "note": note or None}
    with writing(workspace) as connection:
        if not connection.scalar(select(Separation.id).where(Separation.action == action).limit(1)):
            connection.execute(
                insert(Separation), [{"picture_id": p, "part": n, **common} for p, n in parts.items()]
            )
            if rest:
                search_neighbours_again(connection, different)
            recluster(connection)


def rejoin(workspace: Workspace, action: str, reviewer: str) -> None:
    """Undo a separation."""
    standing = select(Separation.picture_id).where(Separation.action == action, STANDING)
    with writing(workspace) as connection:
        if rows := [
            {"picture_id": p, "action": action, "reviewer": reviewer} for p in connection.scalars(standing)
        ]:
            connection.execute(insert(Separation), rows)
            recluster(connection)


def separations(workspace: Workspace, offset: int, limit: int) -> list[Separated]:
    """A page of the standing separations, newest first."""
    file = files(Content.sha256).where(Image.picture_id == Separation.picture_id, Image.status == OK).limit(1)
    sha256s = func.coalesce(func.group_concat(file.scalar_subquery(), " "), "")
    query = (
        select(Separation.action, Separation.reviewer, Separation.created_at, func.count(), sha256s)
        .where(STANDING)
        .group_by(Separation.action)
        .order_by(func.max(Separation.id).desc())
    )
    with reading(workspace) as connection:
        rows = connection.execute(query.offset(offset).limit(limit))
        return [
            Separated(action, by, at, pictures, shown.split()) for action, by, at, pictures, shown in rows
        ]


def count(workspace: Workspace) -> int:
    with reading(workspace) as connection:
        return connection.scalar(select(func.count(Separation.action.distinct())).where(STANDING)) or 0
