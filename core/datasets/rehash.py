"""Hashing known files again, when the loader or Pillow has changed or they have no pixel hash yet."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, delete, select, update

from core.datasets.examine import DECODER, Examined, examine
from core.errors import UnreadableImageError
from core.manifest.database import reading, writing
from core.manifest.merging import merge_pictures
from core.manifest.pictures import files
from core.manifest.tables.curation import Compared
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Picture, Thumbnail
from core.parallel import batched, parallel_map
from core.workspace import Workspace

ROWS_A_COMMIT = 500


def rehash(workspace: Workspace) -> None:
    """Bring stored hashes up to date. Every file keeps its picture, and so its split and its decisions."""
    outdated = select(Content.id).where(Content.decoder.is_distinct_from(DECODER))
    with reading(workspace) as connection:
        ids = connection.scalars(outdated.join(Image).where(Image.status == OK).distinct()).all()
    results = parallel_map(
        _examine, _files(workspace, ids), "Hashing known images again", total=len(ids), chunk=16
    )
    for batch in batched(results, ROWS_A_COMMIT):
        with writing(workspace) as connection:
            changed = [row.key for row, examined in batch if examined and _store(connection, row, examined)]
        _drop_features(workspace, changed)


def _files(workspace: Workspace, content_ids: Sequence[int]) -> Iterator[Any]:
    own = Content.id, Content.sha256, Content.pixel_hash, Content.width, Content.height
    query = files(IMAGE_PATH, Picture.key, Thumbnail.pixels, *own).join(
        Thumbnail, Thumbnail.picture_id == Picture.id
    )
    for ids in batched(content_ids, ROWS_A_COMMIT):
        with reading(workspace) as connection:
            rows = connection.execute(
                query.where(Content.id.in_(ids), Image.status == OK).group_by(Content.id)
            ).all()
        yield from rows


def _store(connection: Connection, row: Any, examined: Examined) -> bool:
    """Record one content's new hashes, and say whether its pixels differ from before."""
    picture = connection.execute(select(Content.picture_id).where(Content.id == row.id)).scalar_one()
    pixel_hash = (examined.content or {})["pixel_hash"]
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
        connection.execute(delete(Compared).where(Compared.picture_id == picture))
    twins = select(Content.picture_id).where(Content.pixel_hash == pixel_hash, Content.picture_id != picture)
    if twin := connection.scalar(twins):
        merge_pictures(connection, min(picture, twin), max(picture, twin))
    return changed


def _examine(row: Any) -> tuple[Any, Examined | None]:
    """The row with its file's hashes; None if the file cannot be read, or holds another picture by now."""
    examined = examine(row.path)
    if (content := examined.content) is None:
        return row, None
    same_size = (content["width"], content["height"]) == (row.width, row.height)
    same = content["sha256"] == row.sha256 or (same_size and not row.pixel_hash and _has_thumbnail(row))
    return row, examined if same else None


def _has_thumbnail(row: Any) -> bool:
    """Manifest format 0001 knew a picture only by a thumbnail, which it made in this way."""
    from core.imaging import hashes, loader

    with suppress(UnreadableImageError):
        return bool(
            hashes.fingerprint(loader.load(row.path, 64).image, reducing_gap=4).thumbnail == row.pixels
        )
    return False


def _drop_features(workspace: Workspace, keys: Sequence[str]) -> None:
    if keys:
        from core.features import cache

        cache.erase(workspace.cache_dir, keys)
