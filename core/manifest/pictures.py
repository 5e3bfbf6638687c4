"""From a picture to a file that holds it, and from a SHA-256 to its bytes."""

from contextlib import suppress
from typing import Any

from sqlalchemy import Select, func, select

from core.errors import UnreachableError, UnreadableImageError
from core.imaging.containers import read_unchanged
from core.manifest.database import reading
from core.manifest.tables.images import (
    IMAGE_PATH,
    OK,
    OWN_CONTENT,
    OWN_PICTURE,
    Content,
    Image,
    Picture,
    Root,
)
from core.storage.locations import is_url
from core.workspace import Workspace

SHORT_SIDE = func.min(Content.width, Content.height).label("short_side")


def files(*columns: Any) -> Select[*tuple[Any, ...]]:
    """Select from every file that holds or held a picture, joined to its root, content and picture."""
    return (
        select(*columns).select_from(Image).join(Root).join(Content, OWN_CONTENT).join(Picture, OWN_PICTURE)
    )


def first_files(*columns: Any) -> Select[*tuple[Any, ...]]:
    """One row for each picture: the first of its usable files that meets the conditions added later.

    A row has `image_id`, `picture_id`, what `Sample.from_row` needs, and these columns of that file.
    """
    first = func.min(Image.id).label("image_id")  # SQLite takes the other columns from this row
    own = first, Image.picture_id, IMAGE_PATH, SHORT_SIDE, Content.sha256, Picture.key
    return files(*own, *columns).where(Image.status == OK).group_by(Image.picture_id)


def content_bytes(workspace: Workspace, sha256: str) -> bytes:
    """Read any file that still has this content. A file changed since ingest is never shown in its place."""
    with reading(workspace) as connection:
        paths = connection.scalars(
            files(IMAGE_PATH).where(Content.sha256 == sha256, Image.status == OK)
        ).all()
    failure: Exception = UnreadableImageError("missing or changed since it was added; run `fauxlens ingest`")
    for path in sorted(paths, key=is_url):
        with suppress(UnreadableImageError):
            try:
                return read_unchanged(path, sha256)
            except UnreachableError as error:  # another bucket may have it too
                failure = error
    raise failure
