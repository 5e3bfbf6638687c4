"""Bring the manifest up to date with the files under its roots."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from core.datasets.attributes import about_columns, clear_attributes, store_attributes
from core.datasets.declared import Declared, Remembered, redeclare
from core.datasets.examine import Examined, examine
from core.datasets.listing import Listing, list_files
from core.datasets.reachability import require_known_files, require_roots
from core.datasets.rehash import rehash
from core.datasets.roots import (
    RootOptions,
    Roots,
    effective,
    enclosing,
    list_roots,
    store_roots,
    with_paths,
)
from core.datasets.store import STORED, Pending, remembered, store_files, update_images
from core.datasets.summary import Ingested, about_copies, summarise
from core.errors import FauxlensError, UsageError
from core.manifest.copies import keep_copies, use_copies
from core.manifest.database import create, reading, writing
from core.manifest.tables.base import now
from core.manifest.tables.images import GONE, MISSING, REPLACED, Image
from core.parallel import Local, batched, parallel_map
from core.storage.locations import absolute, is_absent, is_under, is_url
from core.workspace import Workspace

ROWS_A_COMMIT = 2000  # about a tenth of a second of holding the write lock
BYTES_A_COMMIT = 1 << 27  # a few seconds of reading: the most that a kill loses
BYTES_A_TASK = 1 << 21  # enough work to be worth a message to a worker
OBJECTS_A_TASK = 8  # so that a worker downloads some while it decodes others
FILES_ON_THREADS, SMALL_FILE = 5000, 1 << 15


def ingest(
    workspace: Workspace,
    paths: Iterable[str | Path] = (),
    options: RootOptions | None = None,
    *,
    reset: bool = False,
) -> Ingested:
    """Add these paths, or with none rescan every root. Only new and changed files are read.

    `reset` drops the options that the paths remember, and what earlier tables and folders declared.
    Bad input raises before anything is stored.
    """
    asked, options = [absolute(path) for path in paths], options or RootOptions()
    if not asked and (options.given() or reset):
        raise UsageError("Name the folder that these options are for.")
    with ExitStack() as held:
        if not asked or workspace.exists():
            held.enter_context(workspace.lock())
        before = list_roots(workspace)
        roots = with_paths(before, asked, options, reset)
        listing = _list(workspace, before, roots, asked)
        held.enter_context(create(workspace).lock())
        ids = store_roots(workspace, roots)
        rehash(workspace)
        pending, missing = _reconcile(workspace, listing, roots, ids, asked if reset else ())
        counts = _read(workspace, pending)
        store_attributes(workspace, listing.own_columns, [ids[root] for root in listing.files])
        listing.notes.extend(about_columns(workspace, listing.own_columns))
        keep_copies(workspace)
        counts.update(read=len(pending), missing=missing, copies=use_copies(workspace))
    if any(effective(roots, path).rotating for path in asked if path in roots):
        listing.notes.append(about_copies(workspace))
    return summarise(workspace, listing, [ids[root] for root in listing.files], counts)


def _list(workspace: Workspace, before: Roots, roots: Roots, asked: Sequence[str]) -> Listing:
    """List the roots that hold, or lie inside, the paths asked for; refuse any that looks unmounted."""
    for path in asked:
        if path not in before and is_absent(path):
            raise FauxlensError(f"There is no folder or file at {path}.")
        if is_under(path, workspace.copies_dir.as_posix()):
            raise UsageError(
                f"{path} holds the workspace's own copies of reviewed images, which it has already."
            )
    tops = {path if path in roots else enclosing(roots, path)[0]: None for path in asked}
    chosen = [root for root in roots if not asked or root in tops or enclosing(tops, root)]
    require_roots(roots, chosen)
    own = workspace.cache_dir, workspace.models_dir, workspace.backups_dir, workspace.copies_dir
    rescanned = {root for root in chosen if before.get(root) == roots[root]}
    listing = list_files(roots, chosen, [folder.as_posix() for folder in own], rescanned)
    require_known_files(workspace, roots, listing)
    for root in tops:
        options = effective(roots, root)
        if not (options.rotating or options.retired or any(listing.files.values())):
            raise FauxlensError(" ".join([f"There are no images in {root}.", *listing.notes]))
    return listing


def _reconcile(
    workspace: Workspace, listing: Listing, roots: Roots, ids: dict[str, int], reset: Sequence[str]
) -> tuple[list[Pending], int]:
    """Mark what has gone, update what declares something else, and return what has to be read.

    Files under the `reset` paths forget what they declared before.
    """
    changed: list[Pending] = []
    new: list[Pending] = []
    gone: list[dict[str, Any]] = []
    redeclared: list[dict[str, Any]] = []
    cleared: list[int] = []
    prefixes, no_row = tuple(f"{path}/" for path in reset), Declared()
    with reading(workspace) as connection:
        for root, files in listing.files.items():
            unseen = {found.path[len(root) + 1 :]: found for found in files}
            retired = bool(effective(roots, root).retired)
            for stored in connection.execute(STORED.where(Image.root_id == ids[root])):
                image, _, rel_path, size, stamp, status = stored[:6]
                forget = bool(prefixes) and f"{root}/{rel_path}/".startswith(prefixes)
                if forget:
                    cleared.append(image)
                before = remembered(stored)
                now = Remembered() if forget else before
                if found := None if status == REPLACED else unseen.pop(rel_path, None):
                    place, row = listing.places[found.path], listing.rows.get(found.path, no_row)
                    if (size, stamp) != (found.size, found.stamp) or stamp < 0 or status == MISSING:
                        changed.append(Pending(ids[root], rel_path, found, place, row, stored, forget))
                        continue
                    now = redeclare(now, place, row)
                elif status not in GONE:
                    gone.append({"image": image, "status": MISSING, "loss_accepted": retired})
                if now != before:
                    redeclared.append({"image": image, **now.columns()})
            new += (
                Pending(
                    ids[root],
                    rel_path,
                    found,
                    listing.places[found.path],
                    listing.rows.get(found.path, no_row),
                )
                for rel_path, found in unseen.items()
            )
    clear_attributes(workspace, cleared)
    for rows in (*batched(gone, ROWS_A_COMMIT), *batched(redeclared, ROWS_A_COMMIT)):
        with writing(workspace) as connection:
            update_images(connection, rows)
    return changed + new, len(gone)  # in this order, a picture whose path was taken is seen to have moved


def _read(workspace: Workspace, pending: Sequence[Pending]) -> Counter[str]:
    readable = [file.found.path for file in pending if not file.found.problem]
    mean_size = sum(file.found.size or 1 << 16 for file in pending) // max(1, len(pending)) + 1
    fewest = OBJECTS_A_TASK if any(map(is_url, readable)) else 1
    chunk = max(fewest, min(250, BYTES_A_TASK // mean_size))
    # Decoders release the interpreter's lock, so threads read larger files at once, with no worker to start.
    local: Local = "threads" if len(readable) < FILES_ON_THREADS and mean_size > SMALL_FILE else "processes"
    results = parallel_map(examine, readable, "Reading images", local=local, chunk=chunk, reads=lambda p: [p])

    def examined() -> Iterator[tuple[Pending, Examined]]:
        for file in pending:
            yield file, Examined(file.found.problem) if file.found.problem else next(results)
        next(results, None)

    counts, added_at = Counter[str](), now()  # one time for the whole scan, which is how drift finds it
    for batch in batched(examined(), max(1, min(ROWS_A_COMMIT, BYTES_A_COMMIT // mean_size))):
        with writing(workspace) as connection:
            counts += store_files(connection, batch, added_at)
    return counts
