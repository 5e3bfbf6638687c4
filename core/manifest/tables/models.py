"""Models, the images behind them, and their predictions."""

from typing import Any

from sqlalchemy import ForeignKey, Index, select, text
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, Id, Json, PictureKey, Timestamp


class ModelRow(Base):
    __tablename__ = "models"
    __table_args__ = (
        Index("ix_models_champion", "is_champion", unique=True, sqlite_where=text("is_champion")),
    )
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    recipe: Mapped[str]
    threshold: Mapped[float]
    is_champion: Mapped[bool] = mapped_column(default=False)
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    fingerprint: Mapped[str | None]
    """Of the images, labels and settings behind it: the same fingerprint needs no new model."""
    card: Mapped[Json]
    created_at: Mapped[Timestamp]


class ModelImage(Base):
    """A picture that a model was trained (`train`) or calibrated (`val`) on, with its label then."""

    __tablename__ = "model_images"
    __table_args__ = ({"sqlite_with_rowid": False},)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    picture_id: Mapped[PictureKey]
    role: Mapped[str]
    label: Mapped[str]
    out_of_fold: Mapped[float | None]


class Prediction(Base):
    __tablename__ = "predictions"
    __table_args__ = (Index(None, "model_id", "probability"), {"sqlite_with_rowid": False})
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    picture_id: Mapped[PictureKey]
    probability: Mapped[float]
    """Calibrated, that the image is fake. At or above the model's threshold it is flagged."""
    logit: Mapped[float | None]
    """Before calibration."""
    unsure: Mapped[bool]
    unfamiliar: Mapped[bool | None]
    """Unlike what the model was validated on: unsure whatever the threshold."""
    out_of_fold: Mapped[float | None]
    """For a training image: its probability from a fit that did not see it."""
    members: Mapped[Json | None]
    """An ensemble's members and their probabilities."""


def model_id(name: str | None) -> Any:
    """A model's id, as an SQL expression; null where there is no such model."""
    return select(ModelRow.id).where(ModelRow.name == name).scalar_subquery()
