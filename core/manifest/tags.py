"""Free tags on pictures. Tagging, untagging and undo all only add rows."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, exists, func, insert, literal, select
from sqlalchemy.orm import aliased

from core.errors import UsageError
from core.manifest.database import writing
from core.manifest.tables.base import now
from core.manifest.tables.decisions import TagChange
from core.manifest.tables.images import Picture
from core.workspace import Workspace

LONGEST = 80
_later = aliased(TagChange)
_SAME = (_later.tag == TagChange.tag) & (_later.picture_id == TagChange.picture_id)
TAGGED = TagChange.added & ~exists().where(_SAME, _later.id > TagChange.id)
"""The condition that a row's tag is on its picture now."""
_HOLDS = (
    TagChange.added == select(_later.added).where(_SAME).order_by(_later.id.desc()).limit(1).scalar_subquery()
)
"""The condition that nobody has reversed a row's change."""
_COLUMNS = ("picture_id", "tag", "added", "reviewer", "action", "created_at")


@dataclass(frozen=True)
class Tagging:
    """An action that put a tag on pictures, or took it off."""

    id: str
    kind: str
    count: int
    created_at: str


def tagged_with(*tags: str) -> Select[int]:
    """The pictures that have any of these tags."""
    return select(TagChange.picture_id).where(TagChange.tag.in_(tags), TAGGED)


def change_tag(
    workspace: Workspace,
    pictures: Collection[int] | Select[Any],
    tag: str,
    reviewer: str,
    action: str,
    *,
    added: bool = True,
) -> int:
    """Put a tag on pictures or take it off, and say how many changed. Repeating an action records nothing."""
    if not 0 < len(tag := " ".join(tag.split())) <= LONGEST:
        raise UsageError(f"A tag has 1 to {LONGEST} characters, and this one has {len(tag):,}.")
    has_it = Picture.id.in_(tagged_with(tag))
    changes = select(Picture.id, *map(literal, (tag, added, reviewer, action, now())))
    changes = changes.where(Picture.id.in_(pictures), ~has_it if added else has_it)
    return _append(workspace, action, changes)


def undo_tagging(workspace: Workspace, action: str, reviewer: str) -> int:
    """Reverse an action's changes, except those that someone has reversed, and say how many."""
    undo = f"undo-{action}"
    changes = select(
        TagChange.picture_id, TagChange.tag, ~TagChange.added, *map(literal, (reviewer, undo, now()))
    )
    return _append(workspace, undo, changes.where(TagChange.action == action, _HOLDS))


def last_taggings(connection: Connection, reviewer: str, limit: int, prefix: str) -> list[Tagging]:
    """The reviewer's latest actions that an undo would reverse. Their ids must begin with `prefix`."""
    mine = select(TagChange.action, TagChange.added, func.count(), TagChange.created_at).where(
        TagChange.reviewer.collate("NOCASE") == reviewer,
        TagChange.action.startswith(prefix, autoescape=True),
        ~TagChange.action.startswith("undo-"),
        ~exists().where(_later.action == "undo-" + TagChange.action),
        _HOLDS,
    )
    rows = connection.execute(
        mine.group_by(TagChange.action).order_by(func.max(TagChange.id).desc()).limit(limit)
    )
    return [Tagging(action, "tag" if added else "untag", count, when) for action, added, count, when in rows]


def tags_of(connection: Connection, pictures: Collection[int]) -> dict[int, list[str]]:
    found = defaultdict(list)
    rows = select(TagChange.picture_id, TagChange.tag).where(TagChange.picture_id.in_(pictures), TAGGED)
    for picture, tag in connection.execute(rows.order_by(TagChange.tag)):
        found[picture].append(tag)
    return found


def tags_in_use(connection: Connection) -> list[str]:
    return list(connection.scalars(select(TagChange.tag).where(TAGGED).distinct().order_by(TagChange.tag)))


def _append(workspace: Workspace, action: str, changes: Select[*tuple[Any, ...]]) -> int:
    with writing(workspace) as connection:
        if connection.scalar(select(exists().where(TagChange.action == action))):
            return 0
        return connection.execute(insert(TagChange).from_select(_COLUMNS, changes)).rowcount
