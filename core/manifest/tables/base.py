"""What all tables share."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from sqlalchemy import JSON, Column, ForeignKey, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, mapped_column


def now() -> str:
    """UTC in ISO 8601, which sorts as text and which SQLite's date functions read."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


Id = Annotated[int, mapped_column(primary_key=True)]
Timestamp = Annotated[str, mapped_column(default=now)]
PictureKey = Annotated[int, mapped_column(ForeignKey("pictures.id"), primary_key=True)]
Json = dict[str, Any]


class Base(DeclarativeBase):
    # Named constraints are what lets a later migration alter them in SQLite.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {str: Text, Json: JSON(none_as_null=True)}


def references(parent: type[Base]) -> list[Column[Any]]:
    """Every column that is a foreign key to a table."""
    keys = (key for table in Base.metadata.tables.values() for key in table.foreign_keys)
    return [key.parent for key in keys if key.column.table is parent.__table__]
