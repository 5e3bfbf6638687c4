"""`forget`: erase what the workspace holds about an image, and keep it from coming back."""

import re
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, case, delete, func, select, update
from sqlalchemy.dialects.sqlite import insert

from core.curation.duplicates.clusters import recluster, search_neighbours_again
from core.curation.search import index
from core.datasets.examine import examine
from core.datasets.rehash import rehash
from core.errors import FauxlensError, UsageError
from core.features import cache
from core.maintenance.backups import list_backups
from core.manifest.copies import erase_copies
from core.manifest.database import reading, writing
from core.manifest.pictures import files
from core.manifest.tables.audits import Audit
from core.manifest.tables.base import references
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import (
    COPIES_ROOT,
    FORGOTTEN,
    IMAGE_PATH,
    OK,
    REPLACED,
    Attribute,
    Content,
    Forgotten,
    Image,
    Picture,
    Root,
)
from core.manifest.tables.models import ModelImage, ModelRow
from core.storage.locations import absolute
from core.workspace import Workspace

MOST = 10_000  # images at a time; SQLite takes about 32,000 values in a statement
_BLANKED = (
    "picture_id",
    "label",
    "cluster_id",
    "group_id",
    "assigned",
    "content_id",
    "left_out",
    "arrived_at",
    "row_digest",
)


@dataclass(frozen=True)
class Erased:
    sha256: list[str]
    files: list[str]
    """Every file that holds the pictures. They stay on disk; their paths are kept, to pass them over."""
    decisions: int
    models: list[str]
    """Trained or calibrated on them. A model is never altered."""
    backups: list[Path]
    """Those that still hold them. A backup is never altered."""
    similar: list[str]
    """Near-duplicates, which have other pixels and are not forgotten."""


def forget(workspace: Workspace, images: Sequence[str], *, dry_run: bool = False) -> Erased:
    """Each of `images` is a path, an image id or a SHA-256. Forgetting again finishes an interrupted one."""
    if len(images) > MOST:
        raise UsageError(f"Forget at most {MOST:,} images at a time.")
    with workspace.lock():
        rehash(workspace)  # or files that hold the same picture might not be known to
        with reading(workspace) as connection:
            named = dict(_hashes(connection, image) for image in images)
            pixel_hashes = set(filter(None, named.values()))
            known = select(Content.picture_id).where(
                Content.sha256.in_(named) | Content.pixel_hash.in_(pixel_hashes)
            )
            pictures = sorted(set(connection.scalars(known)))
            contents = connection.execute(select(Content).where(Content.picture_id.in_(pictures))).all()
            keys = connection.scalars(select(Picture.key).where(Picture.id.in_(pictures))).all()
            pixel_hashes |= {row.pixel_hash for row in contents if row.pixel_hash}
            hashes = sorted({row.sha256 for row in contents} | named.keys())
            theirs = Image.picture_id.in_(pictures)
            paths = select(IMAGE_PATH).join_from(Image, Root).order_by(Image.id)
            near = (
                Image.cluster_id.in_(select(Image.cluster_id).where(theirs)) & ~theirs & (Image.status == OK)
            )
            trained = select(ModelImage.model_id).where(ModelImage.picture_id.in_(pictures))
            erased = Erased(
                hashes,
                list(
                    connection.scalars(
                        paths.where(theirs, Image.root_id != COPIES_ROOT, Image.status != REPLACED)
                    )
                ),
                connection.execute(
                    select(func.count()).where(Decision.picture_id.in_(pictures))
                ).scalar_one(),
                list(
                    connection.scalars(
                        select(ModelRow.name).where(ModelRow.id.in_(trained)).order_by(ModelRow.id)
                    )
                ),
                _backups_holding(workspace, hashes),
                list(connection.scalars(paths.where(near))),
            )
        if not dry_run:
            erase_copies(workspace, hashes)
            if workspace.tables_dir.is_dir():
                from core.datasets.frames import erase_rows

                erase_rows(workspace, erased.files)
            _erase_caches(workspace, [*keys, *hashes])
            _erase_rows(workspace, pictures, {*hashes, *pixel_hashes})
    return erased


def _hashes(connection: Connection, image: str) -> tuple[str, str | None]:
    """The SHA-256 of the file that a user names, and that of its pixels if it is known."""
    if re.fullmatch("[0-9a-fA-F]{64}", image):
        return image.lower(), None
    query = files(Content.sha256, Content.pixel_hash)
    if re.fullmatch("[0-9]{1,18}", image):
        if Path(image).exists():
            raise UsageError(f"{image} is both a file and an image id. Write ./{image} for the file.")
        found = connection.execute(query.where(Image.id == int(image))).first()
    else:
        spellings = {Path(image).expanduser().absolute().as_posix(), absolute(image)}
        tails = {path[cut.end() :] for path in spellings for cut in re.finditer("/|$", path)}
        indexed = Image.root_id.in_(select(Root.id)) & Image.rel_path.in_(tails) & (Image.status != REPLACED)
        found = connection.execute(query.where(indexed, IMAGE_PATH.in_(spellings))).first()
        # A copy from anywhere names the picture just as well.
        if content := examine(absolute(image)).content:
            if found is None or found.pixel_hash == content["pixel_hash"]:
                return content["sha256"], content["pixel_hash"]
            raise UsageError(
                f"{image} holds another picture than when it was added. "
                "Run `fauxlens ingest` first, or give the image's id. Nothing was forgotten."
            )
    if found is None:
        raise UsageError(f"{image} is no image's path, id or SHA-256. Nothing was forgotten.")
    return found.sha256, found.pixel_hash


def _erase_caches(workspace: Workspace, hashes: list[str]) -> None:
    """Features and embeddings go one by one. Anything else may blend many images, so all of it goes."""
    cache.erase(workspace.cache_dir, hashes)
    index.erase(workspace, hashes)
    for path in workspace.cache_dir.iterdir():
        if not path.name.startswith(cache.FILE_NAME) and path != index.index_path(workspace):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    (workspace.root / "report.html").unlink(missing_ok=True)  # it embeds thumbnails
    _scrub(workspace.cache_dir / cache.FILE_NAME, "PRAGMA wal_checkpoint(TRUNCATE)")


def _erase_rows(workspace: Workspace, pictures: list[int], hashes: set[str]) -> None:
    theirs = Image.picture_id.in_(pictures)
    with writing(workspace) as connection:
        connection.execute(insert(Forgotten).on_conflict_do_nothing(), [{"sha256": each} for each in hashes])
        search_neighbours_again(connection, pictures)
        if connection.scalar(select(Image.id).join(Attribute).where(theirs).limit(1)):
            connection.execute(delete(Audit).where(Audit.kind == "evaluation"))  # its slices name values
        for column in references(Picture):
            if column.table not in (Image.__table__, Content.__table__):
                connection.execute(delete(column.table).where(column.in_(pictures)))
        for column in references(Image):
            if column.table is not Decision.__table__:
                connection.execute(delete(column.table).where(column.in_(select(Image.id).where(theirs))))
        # A row is kept only to pass over a file that may still be at its path.
        pathless = (Image.root_id == COPIES_ROOT) | (Image.status == REPLACED)
        connection.execute(delete(Image).where(theirs, pathless, Image.id.not_in(select(Decision.image_id))))
        blank = dict.fromkeys(_BLANKED) | {
            "status": case((pathless, REPLACED), else_=FORGOTTEN),
            "label_state": "unlabelled",
        }
        connection.execute(update(Image).where(theirs).values(blank))
        connection.execute(delete(Content).where(Content.picture_id.in_(pictures)))
        connection.execute(delete(Picture).where(Picture.id.in_(pictures)))
        connection.execute(delete(Audit).where(Audit.kind == "map"))  # it places each image by its features
        recluster(connection)
    # Deleted rows linger in free pages and in the write-ahead log until both are rewritten.
    _scrub(workspace.manifest_path, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def _scrub(database: Path, script: str) -> None:
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            connection.executescript(script)
    except sqlite3.OperationalError as error:
        raise FauxlensError(
            f"Cannot rewrite {database} ({error}), so traces may remain. Forget again."
        ) from None


def _backups_holding(workspace: Workspace, hashes: list[str]) -> list[Path]:
    copies = {path: Workspace(path).manifest_path for path in list_backups(workspace)}
    copies |= {path: path for path in sorted(workspace.backups_dir.glob("before-migration-*.db"))}
    query = f"SELECT 1 FROM contents WHERE sha256 IN ({', '.join('?' * len(hashes))})"
    holding = []
    for path, database in copies.items():
        try:
            with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as copy:
                holding += [path] if copy.execute(query, hashes).fetchone() else []
        except sqlite3.DatabaseError:  # one that cannot be searched may hold them
            holding.append(path)
    return holding
