"""Bring the manifest up to date with the files under its roots."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import exists, func, select

from core.datasets.declared import Declared
from core.datasets.examine import Examined, examine
from core.datasets.listing import Listing, list_files
from core.datasets.roots import (
    RootOptions,
    Roots,
    absolute,
    effective,
    enclosing,
    list_roots,
    store_roots,
    with_paths,
)
from core.datasets.store import Pending, store_files, update_images
from core.errors import FauxlensError, UsageError
from core.manifest.database import create, reading, writing
from core.manifest.tables.images import FORGOTTEN, MISSING, OK, REPLACED, Image, Root
from core.parallel import batched, parallel_map
from core.workspace import Workspace

ROWS_A_COMMIT = 2000  # about a tenth of a second of holding the write lock
BYTES_A_COMMIT = 1 << 27  # a few seconds of reading: the most that a kill loses
BYTES_A_TASK = 1 << 21  # enough work to be worth a message to a worker


@dataclass(frozen=True)
class Ingested:
    files: int
    read: int
    added: int
    changed: int
    moved: int
    missing: int
    """Files that have gone since the last ingest."""
    unreadable: int
    conflicts: int
    """Files that have an identical twin with the other label."""
    unmatched_rows: int
    sentences: list[str]


def ingest(
    workspace: Workspace,
    paths: Iterable[str | Path] = (),
    options: RootOptions | None = None,
    *,
    reset: bool = False,
) -> Ingested:
    """Add these paths, or with none rescan every root. Only new and changed files are read.

    `reset` drops the options that the paths remember. Bad input raises before anything is stored.
    """
    asked, options = [absolute(path) for path in paths], options or RootOptions()
    if not asked and options.given():
        raise UsageError("Name the folder that these options are for.")
    with ExitStack() as held:
        if not asked or workspace.exists():
            held.enter_context(workspace.lock())
        before = list_roots(workspace)
        roots = with_paths(before, asked, options, reset)
        listing = _list(workspace, before, roots, asked)
        held.enter_context(create(workspace).lock())
        ids = store_roots(workspace, roots)
        pending, missing = _reconcile(workspace, listing, ids)
        counts = _read(workspace, pending)
    return _report(workspace, listing, [ids[root] for root in listing.files], counts, len(pending), missing)


def _list(workspace: Workspace, before: Roots, roots: Roots, asked: Sequence[str]) -> Listing:
    """List the roots that hold, or lie inside, the paths asked for; refuse any that looks unmounted."""
    for path in asked:
        if path not in before and not os.path.exists(path):
            raise FauxlensError(f"There is no folder or file at {path}.")
    tops = {path if path in roots else enclosing(roots, path)[0]: None for path in asked}
    chosen = [root for root in roots if not asked or root in tops or enclosing(tops, root)]
    for root in chosen:
        if not effective(roots, root).retired and not os.path.exists(root):
            raise _vanished(root, "is not there")
    skip = [
        folder.as_posix() for folder in (workspace.cache_dir, workspace.models_dir, workspace.backups_dir)
    ]
    listing = list_files(roots, chosen, skip)
    for root, files in listing.files.items():
        options = effective(roots, root)
        if (
            options.rotating
            or options.retired
            or any(found.path != root or found.stamp >= 0 for found in files)
        ):
            continue
        if root in before and _has_images(workspace, root, roots):
            raise _vanished(root, "is suddenly empty or unreadable")
        if root in tops and not any(listing.files.values()):
            raise FauxlensError(" ".join([f"There are no images in {root}.", *listing.notes]))
    return listing


def _has_images(workspace: Workspace, root: str, roots: Roots) -> bool:
    """Whether the root has usable files that no root inside it is about to take over."""
    usable = exists().where(Image.root_id == Root.id, Root.path == root, Image.status == OK)
    for inner in (path[len(root) + 1 :] + "/" for path in roots if path.startswith(root + "/")):
        usable = usable.where(func.substr(Image.rel_path + "/", 1, len(inner)) != inner)
    with reading(workspace) as connection:
        return bool(connection.scalar(select(usable)))


def _vanished(root: str, state: str) -> FauxlensError:
    return FauxlensError(
        f"{root} {state}, so nothing was changed. If it is a disk, mount it; if it has moved, "
        "use `fauxlens relink`; if it is gone for good, ingest it with `--retire`; "
        "if it is often empty, with `--rotating`."
    )


def _reconcile(workspace: Workspace, listing: Listing, ids: dict[str, int]) -> tuple[list[Pending], int]:
    """Mark what has gone, update what declares something else, and return what has to be read."""
    pending: list[Pending] = []
    gone: list[dict[str, Any]] = []
    redeclared: list[dict[str, Any]] = []
    columns = [getattr(Image, name) for name in ("rel_path", "id", "size", "stamp", "status", "picture_id")]
    query = select(*columns, *(getattr(Image, name) for name in Declared._fields))
    with reading(workspace) as connection:
        for root, files in listing.files.items():
            unseen = {found.path[len(root) + 1 :]: found for found in files}
            for row in connection.execute(query.where(Image.root_id == ids[root], Image.status != REPLACED)):
                rel_path, image, size, stamp, status, content = row[:6]
                if (found := unseen.pop(rel_path, None)) is None:
                    if status != MISSING:
                        gone.append({"image": image, "status": MISSING})
                elif (size, stamp) != (found.size, found.stamp) or stamp < 0 or status == MISSING:
                    pending.append(
                        Pending(ids[root], rel_path, found, listing.declared[found.path], image, content)
                    )
                elif row[6:] != listing.declared[found.path]:
                    redeclared.append({"image": image, **listing.declared[found.path]._asdict()})
            pending += (
                Pending(ids[root], rel, found, listing.declared[found.path]) for rel, found in unseen.items()
            )
    for rows in (*batched(gone, ROWS_A_COMMIT), *batched(redeclared, ROWS_A_COMMIT)):
        with writing(workspace) as connection:
            update_images(connection, rows)
    return pending, len(gone)


def _read(workspace: Workspace, pending: Sequence[Pending]) -> Counter[str]:
    readable = [file.found.path for file in pending if not file.found.problem]
    mean_size = sum(file.found.size or 1 << 16 for file in pending) // max(1, len(pending)) + 1
    chunk = max(1, min(250, BYTES_A_TASK // mean_size))
    results = parallel_map(examine, readable, "Reading images", chunk=chunk)

    def examined() -> Iterator[tuple[Pending, Examined]]:
        for file in pending:
            yield file, Examined(file.found.problem) if file.found.problem else next(results)
        next(results, None)

    counts = Counter[str]()
    for batch in batched(examined(), max(1, min(ROWS_A_COMMIT, BYTES_A_COMMIT // mean_size))):
        with writing(workspace) as connection:
            counts += store_files(connection, batch)
    return counts


def _report(
    workspace: Workspace, listing: Listing, root_ids: list[int], counts: Counter[str], read: int, missing: int
) -> Ingested:
    here = Image.root_id.in_(root_ids[:30_000])
    troubled = select(Image.status, func.count()).where(
        here, Image.status.not_in((OK, MISSING, REPLACED, FORGOTTEN))
    )
    with reading(workspace) as connection:
        reasons = Counter(dict(connection.execute(troubled.group_by(Image.status)).all()))
        conflicts = connection.scalar(
            select(func.count()).where(Image.label_state == "conflict", Image.status == OK)
        )
    files, missing = len(listing.declared), max(0, missing - counts["moved"])
    changes = {
        "new": counts["added"],
        "changed": counts["changed"],
        "moved": counts["moved"],
        "missing": missing,
    }
    news = ", ".join(f"{count:,} {what}" for what, count in changes.items() if count) or "nothing new"
    sentences = [
        f"Found {files:,} files: {news}.",
        *_inferred(Counter(listing.declared.values())),
        *listing.notes,
    ]
    if reasons:
        causes = "; ".join(f"{count:,} {reason}" for reason, count in reasons.most_common(5))
        sentences.append(f"Unreadable: {reasons.total():,} ({causes}).")
    if conflicts:
        sentences.append(
            f"Label conflict: {conflicts:,} files have the same bytes as a file with the other label. "
            "They have no label until someone reviews them."
        )
    return Ingested(
        files, read, counts["added"], counts["changed"], counts["moved"], missing,
        reasons.total(), conflicts or 0, listing.unmatched_rows, sentences,
    )  # fmt: skip


def _inferred(declared: Counter[Declared]) -> Iterator[str]:
    titles = {"declared_label": "Labels", "declared_split": "Splits", "generator": "Generators"}
    for name, title in (titles | {"source": "Sources", "category": "Categories"}).items():
        counts = Counter[str | None]()
        for row, count in declared.items():
            counts[getattr(row, name)] += count
        if name != "declared_label":
            del counts[None]
        if counts:
            shown = ", ".join(f"{value or 'none'} {count:,}" for value, count in counts.most_common(12))
            yield f"{title}: {shown}" + (f", and {len(counts) - 12:,} more." if len(counts) > 12 else ".")
