"""Copies of reviewed images from rotating roots. A decision is human work, and it needs its image."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Select, func, select, update
from sqlalchemy.dialects.sqlite import insert

from core.errors import UnreachableError, UnreadableImageError, UsageError
from core.imaging.containers import read_unchanged
from core.manifest.database import reading, writing
from core.manifest.labels import refresh_labels
from core.manifest.pictures import files, first_files
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import COPIES_ROOT, IMAGE_PATH, MISSING, OK, Content, Image, Root
from core.parallel import batched
from core.progress import say
from core.storage.locations import parents
from core.workspace import Workspace, replacing

LONGEST_DAYS = 36_500


@dataclass(frozen=True)
class RetentionSettings:
    """The `[retention]` section of `fauxlens.toml`."""

    reviewed_days: int = LONGEST_DAYS
    """How long a copy is kept after the last decision on it. With 0, none is made."""

    def __post_init__(self) -> None:
        if not 0 <= self.reviewed_days <= LONGEST_DAYS:
            raise UsageError(
                f"In [retention] of fauxlens.toml, reviewed_days must be from 0 to {LONGEST_DAYS}."
            )


def keep_copies(workspace: Workspace, picture_ids: Collection[int] | None = None) -> None:
    """Copy these reviewed pictures, or all, if they are in a rotating root and have no copy yet."""
    with reading(workspace) as connection:
        if not (roots := rotating_roots(connection)):
            return
        due = first_files().where(Image.root_id.in_(roots))
        chosen = [None] if picture_ids is None else batched(picture_ids, 10_000)
        rows = [
            row
            for ids in chosen
            for row in connection.execute(due.where(Image.picture_id.in_(_retained(workspace, ids))))
        ]
    for row in rows:
        if _copy_of(workspace, row.sha256) is None:
            try:
                with suppress(UnreadableImageError):  # the next ingest records what became of the file
                    data = read_unchanged(row.path, row.sha256)
                    with replacing(workspace.copies_dir / row.sha256 / Path(row.path).name) as draft:
                        draft.write_bytes(data)
            except OSError as error:  # the decision is stored already, and the next ingest tries again
                say(f"No copy of {row.path} could be kept in {workspace.copies_dir}: {error.strerror}.")
            except UnreachableError as error:
                say(f"The next ingest will copy the reviewed images. {error}")
                return


def use_copies(workspace: Workspace) -> int:
    """Point reviewed pictures whose files have all gone to their copies, and say how many there were."""
    if not workspace.copies_dir.is_dir():
        return 0
    _mark_deleted(workspace)
    usable = select(Image.picture_id).where(Image.status == OK, Image.picture_id.in_(_retained(workspace)))
    with reading(workspace) as connection:
        lost = (
            select(Image.id, Image.picture_id, Content.id, Content.sha256)
            .join(Content, Content.picture_id == Image.picture_id)
            .where(Image.picture_id.in_(_retained(workspace).except_(usable.correlate(None))))
            .where(Image.root_id.in_([COPIES_ROOT, *rotating_roots(connection)]))
        )
        # The last row of a picture wins: one that stood for the copy before, else its first file.
        rows: Any = connection.execute(lost.order_by(Image.root_id == COPIES_ROOT, Image.id.desc())).all()
    found = {
        picture: (image, content, copy.relative_to(workspace.copies_dir).as_posix())
        for image, picture, content, sha256 in rows
        if (copy := _copy_of(workspace, sha256))
    }
    if found:
        root = insert(Root).values(id=COPIES_ROOT, path=workspace.copies_dir.as_posix(), options={})
        with writing(workspace) as connection:
            connection.execute(root.on_conflict_do_nothing())
            for image, content, rel_path in found.values():
                place = {"root_id": COPIES_ROOT, "rel_path": rel_path, "content_id": content, "status": OK}
                connection.execute(update(Image).where(Image.id == image).values(place))
            refresh_labels(connection, found)
    return len(found)


def expire_copies(workspace: Workspace, *, dry_run: bool = False) -> int:
    """Delete the copies that are older than the retention setting allows, and say how many there were."""
    with reading(workspace) as connection:
        reviewed = select(Content.sha256).where(Content.picture_id.in_(select(Decision.picture_id)))
        old = connection.scalars(reviewed.where(Content.picture_id.not_in(_retained(workspace)))).all()
    expired = [sha256 for sha256 in old if (workspace.copies_dir / sha256).is_dir()]
    if expired and not dry_run:
        erase_copies(workspace, expired)
        _mark_deleted(workspace)
    return len(expired)


def erase_copies(workspace: Workspace, sha256s: Collection[str]) -> None:
    for sha256 in sha256s:
        with suppress(FileNotFoundError):
            shutil.rmtree(workspace.copies_dir / sha256)


def rotating_roots(connection: Connection) -> list[int]:
    """The ids of the roots in use whose files come and go, by their own options or those around them."""
    rows = connection.execute(select(Root).where(Root.id != COPIES_ROOT)).all()
    given = {row.path: row.options for row in rows}

    def options(path: str) -> Iterator[tuple[str, Any]]:
        for folder in (*reversed(parents(path)), path):
            yield from given.get(folder, {}).items()

    return [
        row.id for row in rows if (own := dict(options(row.path))).get("rotating") and not own.get("retired")
    ]


def _retained(workspace: Workspace, among: Collection[int] | None = None) -> Select[int]:
    """The pictures that were decided on recently enough to have a copy."""
    days = workspace.settings("retention", RetentionSettings).reviewed_days
    since = func.datetime(Decision.created_at) > f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d %H:%M:%S}"
    recent = select(Decision.picture_id).where(since)
    return recent if among is None else recent.where(Decision.picture_id.in_(among))


def _copy_of(workspace: Workspace, sha256: str) -> Path | None:
    return min((workspace.copies_dir / sha256).glob("[!.]*"), default=None)


def _mark_deleted(workspace: Workspace) -> None:
    in_use = files(Image.id, Image.picture_id, IMAGE_PATH).where(
        Image.root_id == COPIES_ROOT, Image.status == OK
    )
    with reading(workspace) as connection:
        rows = connection.execute(in_use).all()
    for gone in batched((row for row in rows if not Path(row.path).is_file()), 10_000):
        with writing(workspace) as connection:
            ids = [row.id for row in gone]
            connection.execute(
                update(Image).where(Image.id.in_(ids)).values(status=MISSING, loss_accepted=True)
            )
            refresh_labels(connection, [row.picture_id for row in gone])
