"""The record of runs, retrains and background jobs."""

from sqlalchemy.orm import Mapped

from core.manifest.tables.base import Base, Id, Timestamp


class Run(Base):
    __tablename__ = "runs"
    id: Mapped[Id]
    command: Mapped[str]
    outcome: Mapped[str]
    reason: Mapped[str | None]
    started_at: Mapped[Timestamp]
    ended_at: Mapped[str | None]
