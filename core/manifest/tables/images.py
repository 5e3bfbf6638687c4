"""Roots, the files under them, and the distinct contents of those files."""

from sqlalchemy import Computed, ForeignKey, Index, UniqueConstraint, case, text
from sqlalchemy.orm import Mapped, mapped_column

from core.manifest.tables.base import Base, ContentKey, Id, Json, Timestamp

OK = "ok"
MISSING = "missing"
LABELS = ("real", "fake")


class Root(Base):
    """A folder, archive or file that was added, with the options it was added with."""

    __tablename__ = "roots"
    id: Mapped[Id]
    path: Mapped[str] = mapped_column(unique=True)
    options: Mapped[Json]
    added_at: Mapped[Timestamp]


class Content(Base):
    """One distinct SHA-256. Decisions, features and predictions hang on it, so they survive a move."""

    __tablename__ = "contents"
    __table_args__ = (Index("ix_contents_provenance", "id", sqlite_where=text("provenance IS NOT NULL")),)
    id: Mapped[Id]
    sha256: Mapped[str] = mapped_column(unique=True)
    phash: Mapped[str]
    width: Mapped[int]
    height: Mapped[int]
    bytes: Mapped[int]
    format: Mapped[str]
    lossless: Mapped[bool]
    jpeg_quality: Mapped[int | None]
    jpeg_tables: Mapped[str | None]
    subsampling: Mapped[str | None]
    has_exif: Mapped[bool]
    blank: Mapped[bool]
    provenance: Mapped[Json | None]
    decided: Mapped[str | None]
    """What the standing decisions come to; see `core.manifest.labels`."""
    side: Mapped[str | None]
    """The most protected split that it has ever been in, so that it never moves towards training."""


class Sketch(Base):
    """A content as 32x32 grey bytes; apart from `contents` to keep scans of that table short."""

    __tablename__ = "sketches"
    content_id: Mapped[ContentKey]
    pixels: Mapped[bytes]


class Forgotten(Base):
    """A SHA-256 that ingest must not take in again."""

    __tablename__ = "forgotten"
    sha256: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[Timestamp]


class Image(Base):
    """One file, or one member of a container."""

    __tablename__ = "images"
    __table_args__ = (
        UniqueConstraint("root_id", "rel_path"),
        Index(
            "ix_images_facets",
            *("split", "label", "generator", "source", "status", "label_state", "left_out", "content_id"),
        ),
        Index("ix_images_cluster_id", "cluster_id", sqlite_where=text("cluster_id IS NOT NULL")),
        {"sqlite_autoincrement": True},
    )
    id: Mapped[Id]
    root_id: Mapped[int] = mapped_column(ForeignKey("roots.id"))
    rel_path: Mapped[str]
    """With forward slashes; empty where the root is the file itself."""
    size: Mapped[int]
    stamp: Mapped[int]
    """Changes when the file does: its modification time, or a zip member's CRC. -1 means read it again."""
    status: Mapped[str]
    content_id: Mapped[int | None] = mapped_column(ForeignKey("contents.id"), index=True)
    added_at: Mapped[Timestamp]

    declared_label: Mapped[str | None]
    declared_split: Mapped[str | None]
    generator: Mapped[str | None]
    source: Mapped[str | None]
    category: Mapped[str | None]
    pair: Mapped[str | None]
    fold: Mapped[str | None]

    label: Mapped[str | None]
    """The effective label. Only `core.manifest.labels` writes it and `label_state`."""
    label_state: Mapped[str] = mapped_column(server_default="unlabelled")
    cluster_id: Mapped[int | None]
    group_id: Mapped[int | None]
    """Clusters joined with declared pairs, as of the last split."""
    side: Mapped[str | None]
    """Where the last split put the file."""
    left_out: Mapped[str | None]
    """Why the last split put it nowhere."""
    split: Mapped[str | None] = mapped_column(
        Computed("CASE WHEN status = 'ok' AND label IS NOT NULL THEN side END", persisted=True)
    )
    """`side`, while the file is usable: losing its label or going missing takes it out at once."""


IMAGE_PATH = case((Image.rel_path == "", Root.path), else_=Root.path + "/" + Image.rel_path).label("path")
"""An image's absolute path, in a query that joins `Root`."""
