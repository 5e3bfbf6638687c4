"""Duplicate edges, what people said about them, look-alikes, and named selections."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, Id, Json, PictureKey, Timestamp


class Edge(Base):
    """Two pictures that are copies of each other, with the evidence. The smaller id comes first."""

    __tablename__ = "edges"
    first_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), primary_key=True)
    second_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), primary_key=True, index=True)
    method: Mapped[str]
    evidence: Mapped[Json]


class Compared(Base):
    """How far a picture has been searched for duplicates: 1 by hash, 2 for edited copies too.

    The depth is negative where only its thumbnail took part.
    """

    __tablename__ = "compared"
    picture_id: Mapped[PictureKey]
    depth: Mapped[int]


class Separation(Base):
    """A person's "not duplicates": pictures in different parts of one action never share a cluster.

    Human work, so rows are only ever added. An undo repeats the action's rows without a part.
    """

    __tablename__ = "separations"
    id: Mapped[Id]
    action: Mapped[str] = mapped_column(index=True)
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), index=True)
    part: Mapped[int | None]
    reviewer: Mapped[str]
    note: Mapped[str | None]
    created_at: Mapped[Timestamp]


class LookAlike(Base):
    """Two pictures that are no copies, but too alike for different splits. The smaller id comes first."""

    __tablename__ = "look_alikes"
    first_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), primary_key=True)
    second_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), primary_key=True, index=True)
    similarity: Mapped[float]


class LookAlikeSearch(Base):
    """A picture that has been searched for look-alikes."""

    __tablename__ = "look_alike_searches"
    picture_id: Mapped[PictureKey]


class Selection(Base):
    __tablename__ = "selections"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)


class Selected(Base):
    __tablename__ = "selected"
    selection_id: Mapped[int] = mapped_column(ForeignKey("selections.id"), primary_key=True)
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), primary_key=True, index=True)
