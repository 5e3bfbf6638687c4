"""Human work, whose rows are only ever added, and the bookkeeping of review queues."""

from sqlalchemy import CheckConstraint, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, Id, Timestamp


class Decision(Base):
    __tablename__ = "decisions"
    __table_args__ = (
        CheckConstraint("decision IN ('real', 'fake', 'cannot_tell', 'exclude', 'undo')", name="decision"),
    )
    id: Mapped[Id]
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), index=True)
    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), index=True)
    content_id: Mapped[int] = mapped_column(ForeignKey("contents.id"), index=True)
    """The file that was on screen, and its bytes."""
    reviewer: Mapped[str]
    decision: Mapped[str]
    undoes: Mapped[int | None] = mapped_column(ForeignKey("decisions.id"), unique=True)
    action: Mapped[str] = mapped_column(index=True)
    """Names one key press or click. Its decisions land once and are undone together."""
    overrules: Mapped[str | None]
    """Earlier actions, space-separated, whose decision on this picture the reviewer knowingly replaced."""
    queue: Mapped[str] = mapped_column(index=True)
    second: Mapped[bool]
    """A blind second review, which counts towards agreement."""
    picked: Mapped[str | None]
    """`score` or `random`, where a queue chose the image; it limits which split a new image may join."""
    cause: Mapped[str | None]
    note: Mapped[str | None]
    created_at: Mapped[Timestamp]


class TagChange(Base):
    """A tag put on a picture or taken off it. The last row for a picture and a tag says whether it is on."""

    __tablename__ = "tag_changes"
    __table_args__ = (Index(None, "tag", "picture_id"),)
    id: Mapped[Id]
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), index=True)
    tag: Mapped[str]
    added: Mapped[bool]
    reviewer: Mapped[str]
    action: Mapped[str] = mapped_column(index=True)
    """Names one click. The rows that undo it have the action `undo-` followed by this."""
    created_at: Mapped[Timestamp]


class SavedView(Base):
    """A named filter. It is stored as a URL's query, so it follows the images as they change."""

    __tablename__ = "saved_views"
    name: Mapped[str] = mapped_column(primary_key=True)
    query: Mapped[str]


class Claim(Base):
    """A picture that one browser tab is about to show, which queues keep from other tabs until it expires."""

    __tablename__ = "claims"
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id", ondelete="CASCADE"), primary_key=True)
    tab: Mapped[str]
    expires: Mapped[float]
    """In seconds since the epoch."""


class Skip(Base):
    """A picture that a reviewer passed over in a queue."""

    __tablename__ = "skips"
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id", ondelete="CASCADE"), primary_key=True)
    reviewer: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str] = mapped_column(primary_key=True)


class Subset(Base):
    """A list of images that no condition describes, such as a query's result, kept so that it has a URL."""

    __tablename__ = "subsets"
    key: Mapped[str] = mapped_column(primary_key=True)
    title: Mapped[str]


class SubsetImage(Base):
    __tablename__ = "subset_images"
    __table_args__ = ({"sqlite_with_rowid": False},)
    subset: Mapped[str] = mapped_column(ForeignKey("subsets.key"), primary_key=True)
    image_id: Mapped[int] = mapped_column(primary_key=True)
    """Image ids are never reused, so one that has been erased simply matches nothing."""
    position: Mapped[int]
