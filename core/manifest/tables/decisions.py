"""Human work. Rows are only ever added."""

from sqlalchemy import CheckConstraint, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, Id, Timestamp


class Decision(Base):
    __tablename__ = "decisions"
    __table_args__ = (
        CheckConstraint("decision IN ('real', 'fake', 'cannot_tell', 'exclude', 'undo')", name="decision"),
    )
    id: Mapped[Id]
    content_id: Mapped[int] = mapped_column(ForeignKey("contents.id"), index=True)
    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), index=True)
    """The file that was on screen."""
    reviewer: Mapped[str]
    decision: Mapped[str]
    undoes: Mapped[int | None] = mapped_column(ForeignKey("decisions.id"), unique=True)
    action: Mapped[str] = mapped_column(index=True)
    """Names one key press or click. Its decisions land once and are undone together."""
    queue: Mapped[str]
    second: Mapped[bool]
    """A blind second review: if it differs from the decision before, the image is disputed."""
    picked: Mapped[str | None]
    """`score` or `random`, where a queue chose the image; it limits which split a new image may join."""
    cause: Mapped[str | None]
    note: Mapped[str | None]
    created_at: Mapped[Timestamp]
