"""Label tables that were given as DataFrames. They are saved in the workspace, so that a rescan sees them."""

import hashlib
import time
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from core.datasets.cells import plain
from core.datasets.label_tables import headers_for
from core.datasets.matching import PathIndex
from core.datasets.roots import FRAME_SUFFIX, Roots, effective, list_roots
from core.datasets.tables import read_table
from core.errors import UsageError
from core.manifest.database import reading
from core.manifest.pictures import files
from core.manifest.tables.images import IMAGE_PATH, Root
from core.storage.locations import absolute
from core.workspace import Workspace, replacing

UNUSED_SECONDS = 24 * 3600  # until then, an ingest that is still running may be about to use it


def save_frame(workspace: Workspace, frame: pd.DataFrame) -> str:
    """Save a DataFrame as a table for `RootOptions.labels`. A named index counts as a column."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    headers = pd.Index(map(str, frame.columns))
    if headers.has_duplicates:
        raise UsageError(f"The DataFrame has two columns named {headers[headers.duplicated()][0]!r}.")
    columns = {str(header): plain(column) for header, column in frame.reset_index(drop=True).items()}
    data = pd.DataFrame(columns).to_parquet(index=False)
    path = workspace.tables_dir / f"{hashlib.sha256(data).hexdigest()[:12]}{FRAME_SUFFIX}"
    with replacing(path) as draft:
        draft.write_bytes(data)
    for saved, users in _saved(workspace).items():
        if not users and time.time() - saved.stat().st_mtime > UNUSED_SECONDS:
            saved.unlink(missing_ok=True)
    return absolute(path)


def erase_rows(workspace: Workspace, paths: Collection[str]) -> None:
    """Erase what the saved DataFrames say about these files, and the DataFrames that no root uses now."""
    for saved, users in _saved(workspace).items():
        if not users:
            saved.unlink()
            continue
        headers = headers_for(next(iter(users.values())))["path"]
        written = read_table(saved, {"path": headers}).text("path")
        with reading(workspace) as connection:
            known = connection.scalars(files(IMAGE_PATH).where(Root.path.in_(users)))
            index = PathIndex([*paths, *known], list(users))
        erased = set(paths)
        kept = pd.read_parquet(saved).loc[[erased.isdisjoint(index.candidates(path)) for path in written]]
        with replacing(saved) as draft:
            kept.to_parquet(draft, index=False)


def _saved(workspace: Workspace) -> dict[Path, Roots]:
    """Each saved DataFrame, with the roots that read it."""
    roots = list_roots(workspace)
    options = {root: effective(roots, root) for root in roots}
    return {
        saved: {root: own for root, own in options.items() if own.labels == absolute(saved)}
        for saved in workspace.tables_dir.glob(f"*{FRAME_SUFFIX}")
    }
