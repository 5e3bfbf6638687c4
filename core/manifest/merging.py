"""Joining two pictures that turn out to be one."""

from sqlalchemy import Connection, delete, select, update

from core.manifest.labels import apply_decisions
from core.manifest.tables.base import references
from core.manifest.tables.curation import Compared, Edge
from core.manifest.tables.images import Picture, protection
from core.manifest.tables.models import ModelImage


def merge_pictures(connection: Connection, kept: int, merged: int) -> None:
    """Give `kept` the files, decisions and records of `merged`, and the more protected of their splits.

    They stay apart if only one is excluded, since a reviewer who removed a duplicate meant to keep the other.
    """
    both = connection.execute(select(Picture).where(Picture.id.in_((kept, merged)))).all()
    if sum(row.decided == "exclude" for row in both) == 1:
        return
    split = max((row.split for row in both if row.split), key=protection, default=None)
    connection.execute(update(Picture).where(Picture.id == kept).values(split=split))
    # A model that trained on either has trained on the picture.
    trained = select(ModelImage.model_id).where(ModelImage.picture_id == merged, ModelImage.role == "train")
    connection.execute(
        delete(ModelImage).where(ModelImage.picture_id == kept, ModelImage.model_id.in_(trained))
    )
    for column in references(Picture):
        connection.execute(
            update(column.table).prefix_with("OR IGNORE").where(column == merged).values({column: kept})
        )
        connection.execute(delete(column.table).where(column == merged))
    connection.execute(delete(Edge).where(Edge.first_id == kept, Edge.second_id == kept))
    connection.execute(delete(Compared).where(Compared.picture_id == kept))
    connection.execute(delete(Picture).where(Picture.id == merged))
    apply_decisions(connection, [kept])
