"""Selections: named sets of pictures that training, audits and export can be limited to."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, delete, insert, select

from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.tables.curation import Selected, Selection
from core.manifest.tables.images import Image
from core.parallel import batched
from core.workspace import Workspace


def selection_names(workspace: Workspace) -> list[str]:
    with reading(workspace) as connection:
        return list(connection.scalars(select(Selection.name).order_by(Selection.name)))


def members(workspace: Workspace, name: str) -> Select[int]:
    """A query for the ids of the selection's pictures."""
    if name not in (names := selection_names(workspace)):
        remedy = f"choose from {', '.join(names)}" if names else "make one with `fauxlens match`"
        raise UsageError(f"There is no selection named {name!r}; {remedy}.")
    return select(Selected.picture_id).join(Selection).where(Selection.name == name)


def within(workspace: Workspace, name: str | None) -> list[ColumnElement[bool]]:
    """The conditions that limit a query of images to a selection, if one is named."""
    return [] if name is None else [Image.picture_id.in_(members(workspace, name))]


def save_selection(workspace: Workspace, name: str, picture_ids: Iterable[int]) -> None:
    """Store a selection in place of any of that name, writing only what differs."""
    wanted = set(picture_ids)
    with writing(workspace) as connection:
        connection.execute(insert(Selection).prefix_with("OR IGNORE").values(name=name))
        number = connection.scalar(select(Selection.id).where(Selection.name == name))
        own = Selected.selection_id == number
        stored = set(connection.scalars(select(Selected.picture_id).where(own)))
        for batch in batched(stored - wanted, 10_000):
            connection.execute(delete(Selected).where(own, Selected.picture_id.in_(batch)))
        for batch in batched(wanted - stored, 10_000):
            connection.execute(insert(Selected), [{"selection_id": number, "picture_id": p} for p in batch])
