"""From a SHA-256 to the bytes that have it."""

from contextlib import suppress

from sqlalchemy import select

from core.errors import UnreadableImageError
from core.imaging.containers import read_unchanged
from core.manifest.database import reading
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.workspace import Workspace


def content_bytes(workspace: Workspace, sha256: str) -> bytes:
    """Read any file that still has this content. A file changed since ingest is never shown in its place."""
    query = select(IMAGE_PATH).select_from(Image).join(Root).join(Content)
    with reading(workspace) as connection:
        paths = connection.scalars(query.where(Content.sha256 == sha256, Image.status == OK)).all()
    for path in paths:
        with suppress(UnreadableImageError):
            return read_unchanged(path, sha256)
    raise UnreadableImageError("missing or changed since it was added; run `fauxlens ingest`")
