"""Writing what ingest found. Each function leaves the manifest whole, so a killed ingest simply goes on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from core.datasets.declared import Declared, Remembered, label_word, redeclare
from core.datasets.examine import Examined
from core.datasets.identity import Identity, identify
from core.datasets.scan import Found
from core.manifest.labels import refresh_labels
from core.manifest.tables.images import COPIES_ROOT, FORGOTTEN, GONE, MISSING, OK, REPLACED, Image

STORED = select(
    *(Image.id, Image.root_id, Image.rel_path, Image.size, Image.stamp, Image.status),
    *(Image.content_id, Image.picture_id, Image.loss_accepted, Image.from_table),
    *(getattr(Image, name) for name in Declared._fields),
)
"""What ingest needs to know of a file that the manifest has already."""
LABEL_AND_ORIGIN = sum(
    1 << Declared._fields.index(name) for name in ("declared_label", "generator", "source")
)


class Pending(NamedTuple):
    """A file that has to be read."""

    root_id: int
    rel_path: str
    found: Found
    place: Declared
    row: Declared
    stored: Any = None
    """The row of `STORED` for its path, if there is one."""
    reset: bool = False


def remembered(stored: Any) -> Remembered:
    """From a row of `STORED`."""
    return Remembered(Declared._make(stored[10:]), stored[9])


def update_images(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """Set the same columns on several images, each named by `image`, and refresh their labels."""
    if rows:
        connection.execute(update(Image).where(Image.id == bindparam("image")), rows)
        ids = [row["image"] for row in rows]
        refresh_labels(
            connection,
            filter(None, connection.scalars(select(Image.picture_id).where(Image.id.in_(ids))).all()),
        )


def store_files(
    connection: Connection, batch: Sequence[tuple[Pending, Examined]], added_at: str
) -> Counter[str]:
    """Store files that were read, and count them as added, moved or changed.

    A row follows its picture: it stays through a new encoding, moves with the file, and never shows another.
    """
    identities, known = identify(connection, [examined for _, examined in batch])
    counts = Counter[str]()
    same, replaced, arrivals = [], [], []
    for file, examined in batch:
        identity = identities.get(examined.content["sha256"]) if examined.content else None
        status, stored = examined.problem or (OK if identity else FORGOTTEN), file.stored
        if stored and examined.problem:  # a damaged file still stands for the picture that it held
            identity = Identity(stored.content_id, stored.picture_id)
        columns = _columns(file, status, identity)
        if stored and not _holds_another(stored, columns):
            counts["changed"] += stored.content_id != columns["content_id"]
            same.append(columns | _declared(file, stored) | {"image": stored.id})
            continue
        if stored:
            replaced.append({"image": stored.id, "status": REPLACED})
        arrivals.append((file, columns))
    update_images(connection, same)
    update_images(connection, replaced)

    vacated = _vacated(connection, known)
    moved, added = [], []
    for file, columns in arrivals:
        if earlier := vacated.get(columns["picture_id"]):
            stored = earlier.pop()
            moved.append(columns | _declared(file, stored) | {"image": stored.id})
            counts["moved"] += 1
        else:
            added.append(columns | _declared(file, None) | {"added_at": added_at})
            counts["changed" if file.stored and file.stored.status != MISSING else "added"] += 1
    update_images(connection, moved)
    _insert_images(connection, added, known)
    refresh_labels(connection, known)
    return counts


def _columns(file: Pending, status: str, identity: Identity | None) -> dict[str, Any]:
    passing = status.startswith("cannot be read") or status == MISSING  # worth another try next time
    content, picture = identity or (None, None)
    columns = {
        "root_id": file.root_id,
        "rel_path": file.rel_path,
        "size": file.found.size,
        "stamp": -1 if passing else file.found.stamp,
    }
    accepted = status != OK and bool(file.stored and file.stored.loss_accepted)
    return columns | {
        "status": status,
        "loss_accepted": accepted,
        "content_id": content,
        "picture_id": picture,
    }


def _holds_another(stored: Any, columns: dict[str, Any]) -> bool:
    if stored.picture_id is None:
        return bool(stored.status == FORGOTTEN and columns["status"] == OK)
    return bool(stored.picture_id != columns["picture_id"])


def _declared(file: Pending, stored: Any) -> dict[str, object]:
    """Moving a file to a folder or root with another label is a correction, and outweighs an old table."""
    before = Remembered() if stored is None or file.reset else remembered(stored)
    if stored and file.place.declared_label not in (None, before.declared.declared_label):
        old, new = ((row.root_id, _label_folders(row.rel_path)) for row in (stored, file))
        if old != new and stored.root_id != COPIES_ROOT:
            before = before._replace(from_table=before.from_table & ~LABEL_AND_ORIGIN)
    return redeclare(before, file.place, file.row).columns()


def _label_folders(path: str) -> list[str]:
    return list(filter(None, map(label_word, path.split("/")[:-1])))


def _vacated(connection: Connection, pictures: Collection[int]) -> dict[int | None, list[Any]]:
    """For each picture, the rows whose own files have gone, the oldest last."""
    free = Image.status.in_(GONE) | (Image.root_id == COPIES_ROOT)
    rows = defaultdict(list)
    for row in connection.execute(
        STORED.where(Image.picture_id.in_(pictures), free).order_by(Image.id.desc())
    ):
        rows[row.picture_id].append(row)
    return rows


def _insert_images(connection: Connection, rows: list[dict[str, Any]], known: set[int]) -> None:
    """A file with a new picture of its own has its declared label; only the others need working out."""
    copies = Counter(row["picture_id"] for row in rows)
    for row in rows:
        label = row["declared_label"] if row["picture_id"] else None
        row.update(label=label, label_state="declared" if label else "unlabelled")
    if rows:
        connection.execute(insert(Image), rows)
    refresh_labels(connection, (p for p, count in copies.items() if p and count > 1 and p not in known))
