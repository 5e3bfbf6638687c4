"""Hashing known files again, when the loader or Pillow has changed or they have no pixel hash yet."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select, update

from core.datasets.examine import DECODER, Examined, examine
from core.manifest.database import reading, writing
from core.manifest.merging import merge_pictures
from core.manifest.pictures import files
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Picture, Thumbnail
from core.parallel import batched, parallel_map
from core.workspace import Workspace

ROWS_A_COMMIT = 500
# Grey levels by which two thumbnails of one file differ when only one was decoded at reduced size.
SAME_THUMBNAIL = 8


def rehash(workspace: Workspace) -> None:
    """Bring stored hashes up to date. Every file keeps its picture, and so its split and its decisions."""
    outdated = select(Content.id).where(Content.decoder.is_distinct_from(DECODER))
    own = Content.id, Content.picture_id, Content.sha256, Content.pixel_hash, Content.width, Content.height
    query = files(IMAGE_PATH, Picture.key, *own).where(Image.content_id.in_(outdated), Image.status == OK)
    with reading(workspace) as connection:
        rows = connection.execute(query.group_by(Content.id)).all()
    results = parallel_map(examine, [row.path for row in rows], "Hashing known images again", chunk=16)
    for batch in batched(zip(results, rows, strict=True), ROWS_A_COMMIT):
        with writing(workspace) as connection:
            changed = [row.key for examined, row in batch if _store(connection, row, examined)]
        _drop_features(workspace, changed)


def _store(connection: Connection, row: Any, examined: Examined) -> bool:
    """Record one content's new hashes, and say whether its pixels differ from before."""
    picture = connection.execute(select(Content.picture_id).where(Content.id == row.id)).scalar_one()
    if (content := examined.content) is None:
        return False
    if content["sha256"] != row.sha256 and not _saved_again(connection, row, picture, examined):
        return False
    pixel_hash = content["pixel_hash"]
    connection.execute(
        update(Content).where(Content.id == row.id).values(pixel_hash=pixel_hash, decoder=DECODER)
    )
    if changed := row.pixel_hash not in (None, pixel_hash):
        connection.execute(
            update(Picture).where(Picture.id == picture).values(phash=examined.phash, blank=examined.blank)
        )
        connection.execute(
            update(Thumbnail).where(Thumbnail.picture_id == picture).values(pixels=examined.thumbnail)
        )
    twins = select(Content.picture_id).where(Content.pixel_hash == pixel_hash, Content.picture_id != picture)
    if twin := connection.scalar(twins):
        merge_pictures(connection, min(picture, twin), max(picture, twin))
    return changed


def _saved_again(connection: Connection, row: Any, picture: int, examined: Examined) -> bool:
    """Whether a file whose bytes changed before it had a pixel hash still shows what its thumbnail does."""
    content = examined.content or {}
    if row.pixel_hash or (content["width"], content["height"]) != (row.width, row.height):
        return False
    stored = connection.execute(select(Thumbnail.pixels).where(Thumbnail.picture_id == picture)).scalar_one()
    return all(abs(old - new) <= SAME_THUMBNAIL for old, new in zip(stored, examined.thumbnail, strict=True))


def _drop_features(workspace: Workspace, keys: Sequence[str]) -> None:
    if keys:
        from core.features import cache

        cache.erase(workspace.cache_dir, keys)
