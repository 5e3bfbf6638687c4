"""Stored results of audits."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, ContentKey, Id, Json, Timestamp


class Audit(Base):
    __tablename__ = "audits"
    id: Mapped[Id]
    kind: Mapped[str] = mapped_column(index=True)
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    inputs: Mapped[str]
    """Identifies what it was computed from, so that it is not computed again."""
    result: Mapped[Json]
    created_at: Mapped[Timestamp]


class Lightness(Base):
    __tablename__ = "lightness"
    content_id: Mapped[ContentKey]
    face_found: Mapped[bool]
    lightness: Mapped[float | None]
    band: Mapped[int | None]
    face: Mapped[Json | None]
