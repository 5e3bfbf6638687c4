"""A bundle lists its images by hash. Here those hashes meet the manifest's pictures, by file or by pixels."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, bindparam, literal, select
from sqlalchemy.dialects.sqlite import insert

from core.manifest.database import reading
from core.manifest.tables.images import Content, Picture
from core.manifest.tables.models import ModelImage
from core.models import bundles
from core.models.bundles import FittedImage
from core.parallel import batched
from core.workspace import Workspace

BATCH = 10_000  # two hashes each; SQLite takes about 32,000 values in a statement


def with_pixel_hashes(workspace: Workspace, images: Iterable[FittedImage]) -> Iterator[FittedImage]:
    """Add each image's pixel hash, so that the record finds the picture in any encoding and workspace."""
    for batch in batched(images, BATCH):
        wanted = Content.sha256.in_([image.sha256 for image in batch])
        with reading(workspace) as connection:
            hashes = dict(connection.execute(select(Content.sha256, Content.pixel_hash).where(wanted)).all())
        yield from (
            image._replace(pixel_hash=image.pixel_hash or hashes.get(image.sha256)) for image in batch
        )


def link_images(connection: Connection, model_id: int, folder: Path) -> None:
    """Write a bundle's pictures to `model_images`, so that none of them is measured as unseen."""
    fields = "role", "label", "out_of_fold"
    same = (Content.sha256 == bindparam("sha256")) | (Content.pixel_hash == bindparam("pixel_hash"))
    known: Any = select(literal(model_id), Content.picture_id, *map(bindparam, fields)).where(same)
    rows = insert(ModelImage).from_select(["model_id", "picture_id", *fields], known)
    # Two files on the record may be one picture. Having been trained on then counts for more.
    statement = rows.on_conflict_do_update(
        set_={field: rows.excluded[field] for field in fields},
        where=(rows.excluded.role == "train") & (ModelImage.role != "train"),
    )
    for images in batched(bundles.read_images(folder), BATCH):
        connection.execute(statement, [_as_linked(image)._asdict() for image in images])


def _as_linked(image: FittedImage) -> FittedImage:
    """A model that began as the starter has learned from the starter's images too."""
    return image._replace(role="train") if image.role == "starter" else image


def recorded_pictures(workspace: Workspace, folder: Path) -> set[tuple[str | None, str, str]]:
    """The key, role and label of each picture on a bundle's record.

    The key is None for a picture that the manifest has forgotten or never held.
    """
    found = set()
    for batch in batched(bundles.read_images(folder), BATCH):
        wanted = Content.sha256.in_([image.sha256 for image in batch]) | Content.pixel_hash.in_(
            [image.pixel_hash for image in batch if image.pixel_hash]
        )
        query = select(Picture.key, Content.sha256, Content.pixel_hash).join(Content).where(wanted)
        with reading(workspace) as connection:
            keys = {name: key for key, *names in connection.execute(query) for name in names if name}
        found |= {(keys.get(i.sha256) or keys.get(i.pixel_hash or ""), i.role, i.label) for i in batch}
    return found
