"""Stored results of audits."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, Id, Json, PictureKey, Timestamp


class Audit(Base):
    __tablename__ = "audits"
    id: Mapped[Id]
    kind: Mapped[str] = mapped_column(index=True)
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    inputs: Mapped[str]
    """The fingerprint of what it was computed from; see `core.manifest.results`."""
    result: Mapped[Json]
    created_at: Mapped[Timestamp]


class InputVersion(Base):
    """How often one input of the stored results has changed. See `core.manifest.inputs`."""

    __tablename__ = "input_versions"
    __table_args__ = ({"sqlite_with_rowid": False},)
    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]


class ExperimentScore(Base):
    """An image's score in one experiment: after an edit, or from a fit that left its generator out."""

    __tablename__ = "experiment_scores"
    __table_args__ = ({"sqlite_with_rowid": False},)
    experiment: Mapped[str] = mapped_column(primary_key=True)
    image_id: Mapped[int] = mapped_column(
        ForeignKey("images.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    probability: Mapped[float]
    flagged: Mapped[bool]
    flipped: Mapped[bool]
    """The edit changed the model's call."""


class Lightness(Base):
    """What the search for a face found in a picture."""

    __tablename__ = "lightness"
    picture_id: Mapped[PictureKey]
    face_found: Mapped[bool]
    lightness: Mapped[float | None]
    band: Mapped[int | None]
    """The fifth of all faces that it falls in, from 1 (darkest) to 5."""
    face: Mapped[Json | None]
    """`box` is left, top, right and bottom as fractions of the image, or null. `finder` is a version."""
