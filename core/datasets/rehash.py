"""Reading known files again, when the loader or Pillow has changed or they have no pixel hash yet."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, delete, select, update

from core.datasets.examine import DECODER, Examined, examine
from core.errors import UnreadableImageError
from core.manifest.database import reading, writing
from core.manifest.merging import merge_pictures
from core.manifest.pictures import files
from core.manifest.tables.audits import Lightness
from core.manifest.tables.curation import Compared
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Picture, Thumbnail
from core.manifest.tables.models import ModelRow, Prediction
from core.parallel import batched, parallel_map
from core.workspace import Workspace

ROWS_A_COMMIT = 500
# Before loader 2, a lossless file's JPEG pass was never decoded at reduced size. That begins at four
# times a backbone's input, and the smallest built-in one takes 176 px.
REDUCED_FROM = 704


def rehash(workspace: Workspace) -> None:
    """Bring stored hashes and provenance up to date, and drop what was computed from other pixels.

    Every file keeps its picture, and so its split and its decisions. Later steps compute what is missing.
    """
    outdated = select(Content.id).where(Content.decoder.is_distinct_from(DECODER))
    with reading(workspace) as connection:
        ids = connection.scalars(outdated.join(Image).where(Image.status == OK).distinct()).all()
    results = parallel_map(
        _examine,
        _files(workspace, ids),
        "Hashing known images again",
        total=len(ids),
        chunk=16,
        reads=lambda row: [row.path],
    )
    for batch in batched(results, ROWS_A_COMMIT):
        read = [(row, examined) for row, examined in batch if examined]
        rescored = [row for row, examined in read if _has_other_pixels(row, examined) or _has_other_pass(row)]
        _drop_features(workspace, [row.key for row in rescored])  # first, since a kill must not leave them
        with writing(workspace) as connection:
            _drop_scores(connection, [row.id for row in rescored])
            for row, examined in read:
                _store(connection, row, examined)


def _files(workspace: Workspace, content_ids: Sequence[int]) -> Iterator[Any]:
    own = Content.id, Content.sha256, Content.pixel_hash, Content.decoder
    facts = Content.width, Content.height, Content.lossless
    query = files(IMAGE_PATH, Picture.key, Thumbnail.pixels, *own, *facts).join(
        Thumbnail, Thumbnail.picture_id == Picture.id
    )
    for ids in batched(content_ids, ROWS_A_COMMIT):
        with reading(workspace) as connection:
            rows = connection.execute(
                query.where(Content.id.in_(ids), Image.status == OK).group_by(Content.id)
            ).all()
        yield from rows


def _has_other_pixels(row: Any, examined: Examined) -> bool:
    if row.pixel_hash is None:  # the loader of manifest format 0001 made no corrections
        return examined.corrected
    return bool(row.pixel_hash != (examined.content or {})["pixel_hash"])


def _has_other_pass(row: Any) -> bool:
    before_two = row.decoder is None or row.decoder.startswith("1,")
    return bool(before_two and row.lossless and min(row.width, row.height) >= REDUCED_FROM)


def _drop_scores(connection: Connection, content_ids: Sequence[int]) -> None:
    """Imported scores stay: no model is here to compute them again, and our loader had no part in them."""
    pictures = select(Content.picture_id).where(Content.id.in_(content_ids))
    runnable = [row.id for row in connection.execute(select(ModelRow.id, ModelRow.card)) if row.card]
    connection.execute(
        delete(Prediction).where(Prediction.model_id.in_(runnable), Prediction.picture_id.in_(pictures))
    )


def _store(connection: Connection, row: Any, examined: Examined) -> None:
    picture = connection.execute(select(Content.picture_id).where(Content.id == row.id)).scalar_one()
    content = examined.content or {}
    pixel_hash = content["pixel_hash"]
    names = ["pixel_hash", "decoder"] + ["provenance"] * (content["sha256"] == row.sha256)
    connection.execute(update(Content).where(Content.id == row.id).values({n: content[n] for n in names}))
    if _has_other_pixels(row, examined):
        connection.execute(
            update(Picture).where(Picture.id == picture).values(phash=examined.phash, blank=examined.blank)
        )
        connection.execute(
            update(Thumbnail).where(Thumbnail.picture_id == picture).values(pixels=examined.thumbnail)
        )
        connection.execute(delete(Compared).where(Compared.picture_id == picture))
        connection.execute(delete(Lightness).where(Lightness.picture_id == picture))
    twins = select(Content.picture_id).where(Content.pixel_hash == pixel_hash, Content.picture_id != picture)
    if twin := connection.scalar(twins):
        merge_pictures(connection, min(picture, twin), max(picture, twin))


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
    from core.imaging import containers, hashes, loader

    with suppress(UnreadableImageError):
        stored = loader.decode(containers.read_bytes(row.path), 64, convert_colours=False)
        return bool(hashes.fingerprint(stored.image, reducing_gap=4).thumbnail == row.pixels)
    return False


def _drop_features(workspace: Workspace, keys: Sequence[str]) -> None:
    if keys:
        from core.features import cache

        cache.erase(workspace.cache_dir, keys)
