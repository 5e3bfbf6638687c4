"""Duplicate edges and named selections."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, Json


class Edge(Base):
    """Two contents that show one picture, with the evidence. The smaller id comes first."""

    __tablename__ = "edges"
    first_id: Mapped[int] = mapped_column(ForeignKey("contents.id"), primary_key=True)
    second_id: Mapped[int] = mapped_column(ForeignKey("contents.id"), primary_key=True, index=True)
    method: Mapped[str]
    evidence: Mapped[Json]
