"""Named filters. Each is stored as a query, so it shows the images that match now."""

from urllib.parse import parse_qsl, urlencode

from sqlalchemy import delete, insert, select

from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.tables.decisions import SavedView
from core.workspace import Workspace


def save_view(workspace: Workspace, name: str, params: dict[str, str]) -> None:
    """Store a URL's parameters under a new name."""
    if not (name := " ".join(name.split())):
        raise UsageError("A view needs a name.")
    with writing(workspace) as connection:
        if connection.scalar(select(SavedView.name).filter_by(name=name)):
            raise UsageError(f"There is already a view named {name!r}. Delete it, or choose another name.")
        connection.execute(insert(SavedView).values(name=name, query=urlencode(params)))


def saved_views(workspace: Workspace) -> dict[str, dict[str, str]]:
    """Each view's URL parameters, by name."""
    with reading(workspace) as connection:
        rows = connection.execute(select(SavedView).order_by(SavedView.name))
        return {row.name: dict(parse_qsl(row.query)) for row in rows}


def delete_view(workspace: Workspace, name: str) -> None:
    with writing(workspace) as connection:
        connection.execute(delete(SavedView).filter_by(name=name))
