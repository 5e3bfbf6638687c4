"""What stands beside a query: the views that it may use, and the images that its result names."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import inspect
from sqlalchemy.exc import SQLAlchemyError

from core.manifest.database import reading
from core.manifest.filters import ImageRow, images_query
from core.manifest.tables.images import OK, Image
from core.workspace import Workspace


def schema(workspace: Workspace) -> dict[str, list[str]]:
    """The columns of every view, analysts' own included unless they are broken."""
    columns = {}
    with reading(workspace) as connection:
        catalogue = inspect(connection)
        for view in catalogue.get_view_names():
            with suppress(SQLAlchemyError):
                columns[view] = [column["name"] for column in catalogue.get_columns(view)]
    return columns


def images_named(workspace: Workspace, ids: Sequence[int], model: str | None) -> list[ImageRow]:
    """The usable images among a page of ids, in the same order."""
    with reading(workspace) as connection:
        rows = connection.execute(images_query(model).where(Image.id.in_(ids), Image.status == OK))
        return sorted(rows, key=lambda row: ids.index(row.image_id))
