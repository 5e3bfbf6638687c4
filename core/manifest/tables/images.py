"""Roots, the files under them, and the pictures that those files hold."""

from typing import Any

from sqlalchemy import Computed, ForeignKey, Index, case, func, text
from sqlalchemy.orm import Mapped, mapped_column
from sqlalchemy.types import UserDefinedType

from core.manifest.tables.base import Base, Id, Json, PictureKey, Timestamp

OK = "ok"
MISSING = "missing"
REPLACED = "replaced"
"""Another picture has taken the file's path."""
FORGOTTEN = "forgotten"
GONE = (MISSING, REPLACED)
LABELS = ("real", "fake")
COPIES_ROOT = 0
"""The id of the root that is the workspace's own folder of copies; see `core.manifest.copies`."""
OPEN_SPLITS = ("train", "val", "test")


def protection(split: str) -> tuple[int, str]:
    """Sorts splits from train, through val and test, to those held out."""
    return (OPEN_SPLITS.index(split) if split in OPEN_SPLITS else len(OPEN_SPLITS)), split


class Root(Base):
    """A folder, archive or file that was added, with the options it was added with."""

    __tablename__ = "roots"
    id: Mapped[Id]
    path: Mapped[str] = mapped_column(unique=True)
    options: Mapped[Json]
    added_at: Mapped[Timestamp]


class Picture(Base):
    """What is displayed. Files that differ only in metadata or lossless encoding are one picture.

    Decisions, splits, predictions and training records hang on it. It outlives its files.
    """

    __tablename__ = "pictures"
    id: Mapped[Id]
    key: Mapped[str]
    """The SHA-256 of its first file. It never changes, so it orders samples and names cached features."""
    phash: Mapped[str]
    blank: Mapped[bool]
    decided: Mapped[str | None]
    """What the standing decisions come to; see `core.manifest.labels`."""
    split: Mapped[str | None]
    """The most protected split that it has ever been in, so that it never moves towards training."""


class Content(Base):
    """One distinct SHA-256: one encoding of a picture."""

    __tablename__ = "contents"
    __table_args__ = (Index("ix_contents_provenance", "id", sqlite_where=text("provenance IS NOT NULL")),)
    id: Mapped[Id]
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"), index=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    pixel_hash: Mapped[str | None] = mapped_column(index=True)
    """Of the displayed pixels. Null for a file of manifest format 0001 that has not been read since."""
    decoder: Mapped[str | None]
    """The versions of the loader and of Pillow that the hashes were made with."""
    width: Mapped[int]
    height: Mapped[int]
    bytes: Mapped[int]
    format: Mapped[str]
    lossless: Mapped[bool]
    jpeg_quality: Mapped[int | None]
    jpeg_tables: Mapped[str | None]
    subsampling: Mapped[str | None]
    has_exif: Mapped[bool]
    provenance: Mapped[Json | None]


class Thumbnail(Base):
    """A picture as 32x32 grey bytes; apart from `pictures` to keep scans of that table short."""

    __tablename__ = "thumbnails"
    picture_id: Mapped[PictureKey]
    pixels: Mapped[bytes]


class Forgotten(Base):
    """A hash, of a file or of its pixels, that ingest must not take in again."""

    __tablename__ = "forgotten"
    sha256: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[Timestamp]


class Image(Base):
    """A path, or a member of a container, while it holds one picture. The row stays when the file goes."""

    __tablename__ = "images"
    __table_args__ = (
        Index(
            "ix_images_path", "root_id", "rel_path", unique=True, sqlite_where=text("status != 'replaced'")
        ),
        Index(
            "ix_images_facets",
            *("split", "label", "generator", "source", "status", "label_state", "left_out", "picture_id"),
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
    loss_accepted: Mapped[bool] = mapped_column(server_default="0")
    """A person has gone on without the file, so its absence no longer stops `retrain`."""
    content_id: Mapped[int | None] = mapped_column(ForeignKey("contents.id"), index=True)
    picture_id: Mapped[int | None] = mapped_column(ForeignKey("pictures.id"), index=True)
    """The last picture that the file held, even if it has gone or cannot be read now."""
    added_at: Mapped[Timestamp]

    declared_label: Mapped[str | None]
    declared_split: Mapped[str | None]
    generator: Mapped[str | None]
    source: Mapped[str | None]
    category: Mapped[str | None]
    pair: Mapped[str | None]
    fold: Mapped[str | None]
    pair_scope: Mapped[str | None]
    """Pair ids are compared only within one scope: the path of their table, or a name from the user."""
    from_table: Mapped[int] = mapped_column(server_default="0")
    """One bit for each column above, set where the value came from a table row. It outlives that row."""

    label: Mapped[str | None]
    """The effective label. Only `core.manifest.labels` writes it and `label_state`."""
    label_state: Mapped[str] = mapped_column(server_default="unlabelled")
    cluster_id: Mapped[int | None]
    group_id: Mapped[int | None]
    """Clusters joined with declared pairs, as of the last split. Files that have gone stay in theirs."""
    assigned: Mapped[str | None]
    """Where the last split put the file."""
    left_out: Mapped[str | None]
    """Why the last split put it nowhere."""
    split: Mapped[str | None] = mapped_column(
        Computed("CASE WHEN status = 'ok' AND label IS NOT NULL THEN assigned END", persisted=True)
    )
    """`assigned`, while the file is usable: losing its label or going missing takes it out at once."""
    arrived_at: Mapped[str | None]
    """From the user's time column."""
    row_digest: Mapped[int | None]
    """Of the own columns in the file's last table row, so that a rescan need not compare every value."""


class AttributeName(Base):
    """One of the user's own columns."""

    __tablename__ = "attribute_names"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)


class AnyValue(UserDefinedType[Any]):
    """SQLite converts nothing in a column that is declared BLOB: a number stays a number, and text, text."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "BLOB"


class Attribute(Base):
    """A file's value in one of the user's own columns. An empty value has no row."""

    __tablename__ = "attributes"
    __table_args__ = (Index("ix_attributes_value", "name_id", "value"), {"sqlite_with_rowid": False})
    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), primary_key=True)
    name_id: Mapped[int] = mapped_column(ForeignKey("attribute_names.id"), primary_key=True)
    value: Mapped[Any] = mapped_column(AnyValue, nullable=False)


IMAGE_PATH = case((Image.rel_path == "", Root.path), else_=Root.path + "/" + Image.rel_path).label("path")
"""An image's absolute path, in a query that joins `Root`."""
ARRIVED = func.coalesce(Image.arrived_at, Image.added_at)
"""When an image arrived: the time in the user's time column, or else when ingest first saw it."""
ARRIVAL_DAY = func.substr(ARRIVED, 1, 10)
ORIGIN = case((Image.label == "fake", Image.generator), else_=Image.source)
"""A fake's generator, or a real image's source."""
OWN_CONTENT = Content.id == Image.content_id
OWN_PICTURE = Picture.id == Image.picture_id
