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


class Overlap(Base):
    """A validation or test image that a model's evaluation leaves out: it is grouped with one it has seen."""

    __tablename__ = "overlaps"
    __table_args__ = ({"sqlite_with_rowid": False},)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), primary_key=True)
    image_id: Mapped[int] = mapped_column(
        ForeignKey("images.id", ondelete="CASCADE"), primary_key=True, index=True
    )


class TrialScore(Base):
    """An image's score in one trial of an audit: after an edit, or from a fit that left its generator out."""

    __tablename__ = "trial_scores"
    __table_args__ = ({"sqlite_with_rowid": False},)
    trial: Mapped[str] = mapped_column(primary_key=True)
    image_id: Mapped[int] = mapped_column(
        ForeignKey("images.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    probability: Mapped[float]
    flagged: Mapped[bool]
    flipped: Mapped[bool]
    """The edit changed the model's call."""


class Lightness(Base):
    """What the search for a face found in a content."""

    __tablename__ = "lightness"
    content_id: Mapped[ContentKey]
    face_found: Mapped[bool]
    lightness: Mapped[float | None]
    band: Mapped[int | None]
    """The fifth of all faces that it falls in, from 1 (darkest) to 5."""
    face: Mapped[Json | None]
    """`box`: left, top, right and bottom, as fractions of the image."""
