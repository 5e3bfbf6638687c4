"""Writing what ingest found. Each function leaves the manifest whole, so a killed ingest simply goes on."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select, update

from core.datasets.declared import Declared
from core.datasets.examine import Examined
from core.datasets.scan import Found
from core.manifest.labels import refresh_labels
from core.manifest.tables.base import now
from core.manifest.tables.images import MISSING, OK, Content, Forgotten, Image, Sketch

FORGOTTEN = "forgotten"
_NO_CONTENT = {"label": None, "label_state": "unlabelled", "side": None, "left_out": None, "cluster_id": None}


class Pending(NamedTuple):
    """A file that has to be read. It has an id if the manifest knows its path."""

    root_id: int
    rel_path: str
    found: Found
    declared: Declared
    image_id: int | None = None
    content_id: int | None = None


def update_images(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """Set the same columns on several images, each named by `image`, and refresh their labels."""
    if rows:
        connection.execute(update(Image).where(Image.id == bindparam("image")), rows)
        ids = [row["image"] for row in rows]
        refresh_labels(
            connection,
            filter(None, connection.scalars(select(Image.content_id).where(Image.id.in_(ids))).all()),
        )


def store_files(connection: Connection, batch: Sequence[tuple[Pending, Examined]]) -> Counter[str]:
    """Store files that were read, and count them as added, moved or changed."""
    contents, known = _store_contents(connection, [examined for _, examined in batch])
    gone = select(Image.content_id, Image.id).where(Image.content_id.in_(known), Image.status == MISSING)
    vacated: dict[int | None, list[int]] = {}
    returning = {pending.image_id for pending, _ in batch}
    for content, image in connection.execute(gone):
        if image not in returning:
            vacated.setdefault(content, []).append(image)

    counts, stamp = Counter[str](), now()
    added, same, replaced = [], [], []
    for pending, examined in batch:
        content_id = contents.get(examined.content["sha256"]) if examined.content else None
        status = examined.problem or (OK if content_id else FORGOTTEN)
        passing = status.startswith("cannot be read") or status == MISSING  # worth another try next time
        row = pending.declared._asdict() | {
            "root_id": pending.root_id,
            "rel_path": pending.rel_path,
            "size": pending.found.size,
            "stamp": -1 if passing else pending.found.stamp,
            "status": status,
            "content_id": content_id,
        }
        if pending.image_id is None and vacated.get(content_id):
            counts["moved"] += 1
            same.append(row | {"image": vacated[content_id].pop(0)})
        elif pending.image_id is None:
            counts["added"] += 1
            added.append(row | {"added_at": stamp})
        elif content_id == pending.content_id:
            same.append(row | {"image": pending.image_id})
        else:
            counts["changed"] += 1
            replaced.append(row | _NO_CONTENT | {"image": pending.image_id, "group_id": None})
    update_images(connection, same)
    update_images(connection, replaced)
    _insert_images(connection, added, known)
    refresh_labels(connection, {*known, *(pending.content_id for pending, _ in batch if pending.content_id)})
    return counts


def _insert_images(connection: Connection, rows: list[dict[str, Any]], known: set[int]) -> None:
    """A file with new content of its own simply has its declared label; only the others need working out."""
    copies = Counter(row["content_id"] for row in rows)
    for row in rows:
        label = row["declared_label"] if row["content_id"] else None
        row.update(label=label, label_state="declared" if label else "unlabelled")
    if rows:
        connection.execute(insert(Image), rows)
    refresh_labels(connection, (c for c, count in copies.items() if c and count > 1 and c not in known))


def _store_contents(connection: Connection, files: Sequence[Examined]) -> tuple[dict[str, int], set[int]]:
    """The id of each SHA-256 that is not forgotten, and which of those ids are not new."""
    by_hash = {file.content["sha256"]: (file.content, file.sketch) for file in files if file.content}
    for sha256 in connection.scalars(select(Forgotten.sha256).where(Forgotten.sha256.in_(by_hash))).all():
        del by_hash[sha256]
    stored = connection.execute(select(Content.sha256, Content.id).where(Content.sha256.in_(by_hash)))
    ids = {row.sha256: row.id for row in stored}
    known = set(ids.values())
    first = (connection.scalar(select(func.max(Content.id))) or 0) + 1
    new = {sha256: id for id, sha256 in enumerate((sha for sha in by_hash if sha not in ids), first)}
    if new:
        connection.execute(insert(Content), [by_hash[sha][0] | {"id": id} for sha, id in new.items()])
        connection.execute(
            insert(Sketch), [{"content_id": id, "pixels": by_hash[sha][1]} for sha, id in new.items()]
        )
    return ids | new, known
