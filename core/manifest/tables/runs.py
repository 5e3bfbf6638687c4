"""The record of runs, of what the gate found, and of who was champion when."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, Id, Json, Timestamp


class Run(Base):
    """One `run` or `retrain`."""

    __tablename__ = "runs"
    id: Mapped[Id]
    command: Mapped[str]
    outcome: Mapped[str]
    reason: Mapped[str | None]
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    log: Mapped[str | None]
    settled: Mapped[str | None]
    """Identifies the state of the workspace that it left nothing more to do in."""
    started_at: Mapped[Timestamp]
    ended_at: Mapped[str | None]


class Gate(Base):
    """The comparison of a challenger with the champion of its day, or of a first model with the starter."""

    __tablename__ = "gates"
    id: Mapped[Id]
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), index=True)
    rival_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    result: Mapped[Json]
    created_at: Mapped[Timestamp]


class Promotion(Base):
    """A change of champion, or of its pin. The last row says whether it is pinned now."""

    __tablename__ = "promotions"
    id: Mapped[Id]
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    previous_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    cause: Mapped[str]
    """`gate`, `budget`, `promote`, `rollback` or `release`."""
    created_at: Mapped[Timestamp]
