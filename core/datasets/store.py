"""Writing what ingest found. Each function leaves the manifest whole, so a killed ingest simply goes on."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from core.datasets.declared import Declared
from core.datasets.examine import Examined
from core.datasets.identity import Identity, identify
from core.datasets.scan import Found
from core.manifest.labels import refresh_labels
from core.manifest.tables.base import now
from core.manifest.tables.images import FORGOTTEN, GONE, MISSING, OK, REPLACED, Image


class Pending(NamedTuple):
    """A file that has to be read. It has an id if the manifest knows its path."""

    root_id: int
    rel_path: str
    found: Found
    declared: Declared
    image_id: int | None = None
    picture_id: int | None = None


def update_images(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """Set the same columns on several images, each named by `image`, and refresh their labels."""
    if rows:
        connection.execute(update(Image).where(Image.id == bindparam("image")), rows)
        ids = [row["image"] for row in rows]
        refresh_labels(
            connection,
            filter(None, connection.scalars(select(Image.picture_id).where(Image.id.in_(ids))).all()),
        )


def store_files(connection: Connection, batch: Sequence[tuple[Pending, Examined]]) -> Counter[str]:
    """Store files that were read, and count them as added, moved or changed."""
    identities, known = identify(connection, [examined for _, examined in batch], {})
    counts, stamp = Counter[str](), now()
    arrivals: list[dict[str, Any]] = []
    same, replaced = [], []
    for pending, examined in batch:
        identity = identities.get(examined.content["sha256"]) if examined.content else None
        status = examined.problem or (OK if identity else FORGOTTEN)
        passing = status.startswith("cannot be read") or status == MISSING  # worth another try next time
        row: dict[str, Any] = (
            pending.declared._asdict()
            | {
                "root_id": pending.root_id,
                "rel_path": pending.rel_path,
                "size": pending.found.size,
                "stamp": -1 if passing else pending.found.stamp,
                "status": status,
            }
            | dict(zip(Identity._fields, identity or (None, None), strict=True))
        )
        if pending.image_id is None:
            arrivals.append(row)
        elif pending.picture_id in (None, row["picture_id"]):
            same.append(row | {"image": pending.image_id})
        else:
            counts["changed"] += 1
            replaced.append({"image": pending.image_id, "status": REPLACED})
            arrivals.append(row)
    update_images(connection, same)
    update_images(connection, replaced)
    gone = select(Image.picture_id, Image.id).where(Image.picture_id.in_(known), Image.status.in_(GONE))
    vacated: dict[int | None, list[int]] = {}
    for picture, image in connection.execute(gone):
        vacated.setdefault(picture, []).append(image)
    moved, added = [], []
    for row in arrivals:
        if vacated.get(row["picture_id"]):
            moved.append(row | {"image": vacated[row["picture_id"]].pop(0)})
        else:
            added.append(row | {"added_at": stamp})
    counts.update(moved=len(moved), added=len(added) - len(replaced))
    update_images(connection, moved)
    _insert_images(connection, added, known)
    refresh_labels(connection, known)
    return counts


def _insert_images(connection: Connection, rows: list[dict[str, Any]], known: set[int]) -> None:
    """A file with a new picture of its own has its declared label; only the others need working out."""
    copies = Counter(row["picture_id"] for row in rows)
    for row in rows:
        label = row["declared_label"] if row["picture_id"] else None
        row.update(label=label, label_state="declared" if label else "unlabelled")
    if rows:
        connection.execute(insert(Image), rows)
    refresh_labels(connection, (p for p, count in copies.items() if p and count > 1 and p not in known))
