"""Which picture a file holds: by its bytes where the manifest knows them, else by its pixels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, insert, select

from core.datasets.examine import Examined
from core.manifest.tables.images import Content, Forgotten, Picture, Thumbnail


class Identity(NamedTuple):
    content_id: int
    picture_id: int


def identify(connection: Connection, files: Sequence[Examined]) -> tuple[dict[str, Identity], set[int]]:
    """Store new contents and pictures. Return each SHA-256's identity, and the pictures known before.

    A forgotten picture gets no identity.
    """
    rows = {file.content["sha256"]: (file.content, file) for file in files if file.content}
    pixel_hashes = {content["pixel_hash"] for content, _ in rows.values()}
    banned = set(
        connection.scalars(select(Forgotten.sha256).where(Forgotten.sha256.in_({*rows, *pixel_hashes})))
    )
    stored = select(Content.sha256, Content.id, Content.picture_id).where(Content.sha256.in_(rows))
    identities = {sha256: Identity(*ids) for sha256, *ids in connection.execute(stored)}
    by_pixels = select(Content.pixel_hash, Content.picture_id).where(Content.pixel_hash.in_(pixel_hashes))
    pictures: dict[Any, int] = dict(connection.execute(by_pixels.order_by(Content.picture_id.desc())).all())
    known = {*pictures.values(), *(identity.picture_id for identity in identities.values())}

    last_content, last_picture = (connection.scalar(select(func.max(t.id))) or 0 for t in (Content, Picture))
    new: dict[Any, list[dict[str, Any]]] = {Picture: [], Thumbnail: [], Content: []}
    for sha256, (content, file) in rows.items():
        if sha256 in identities or banned & {sha256, content["pixel_hash"]}:
            continue
        if (picture := pictures.get(content["pixel_hash"])) is None:
            picture = pictures[content["pixel_hash"]] = last_picture = last_picture + 1
            new[Picture].append({"id": picture, "key": sha256, "phash": file.phash, "blank": file.blank})
            new[Thumbnail].append({"picture_id": picture, "pixels": file.thumbnail})
        identities[sha256] = Identity(last_content := last_content + 1, picture)
        new[Content].append(content | {"id": last_content, "picture_id": picture})
    for table, values in new.items():
        if values:
            connection.execute(insert(table), values)
    return identities, known
