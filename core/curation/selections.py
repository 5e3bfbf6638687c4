"""Selections: named sets of contents that training, audits and export can be limited to."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, delete, insert, select

from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.tables.base import Json
from core.manifest.tables.curation import Selected, Selection
from core.manifest.tables.images import Image
from core.parallel import batched
from core.workspace import Workspace


def selection_names(workspace: Workspace) -> list[str]:
    with reading(workspace) as connection:
        return list(connection.scalars(select(Selection.name).order_by(Selection.name)))


def members(workspace: Workspace, name: str) -> Select[int]:
    """A query for the ids of the selection's contents."""
    if name not in (names := selection_names(workspace)):
        remedy = f"choose from {', '.join(names)}" if names else "make one with `fauxlens match`"
        raise UsageError(f"There is no selection named {name!r}; {remedy}.")
    return select(Selected.picture_id).join(Selection).where(Selection.name == name)


def within(workspace: Workspace, name: str | None) -> list[ColumnElement[bool]]:
    """The conditions that limit a query of images to a selection, if one is named."""
    return [] if name is None else [Image.picture_id.in_(members(workspace, name))]


def selection_report(workspace: Workspace, name: str) -> Json | None:
    """What `match` said when it made the selection."""
    with reading(workspace) as connection:
        return connection.scalar(select(Selection.report).where(Selection.name == name))


def save_selection(workspace: Workspace, name: str, picture_ids: Iterable[int], report: Json) -> None:
    """Store a selection in place of any of that name. Models keep their own record of their images."""
    named = Selection.name == name
    with writing(workspace) as connection:
        connection.execute(
            delete(Selected).where(Selected.selection_id.in_(select(Selection.id).where(named)))
        )
        connection.execute(delete(Selection).where(named))
        id = connection.scalar(insert(Selection).values(name=name, report=report).returning(Selection.id))
        for chunk in batched(picture_ids, 10_000):
            connection.execute(insert(Selected), [{"selection_id": id, "picture_id": c} for c in chunk])
