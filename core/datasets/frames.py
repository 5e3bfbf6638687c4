"""Label tables that were given as DataFrames. They are saved in the workspace, so that a rescan sees them."""

import hashlib
from collections.abc import Collection

import pandas as pd

from core.datasets.cells import plain
from core.datasets.label_tables import headers_for
from core.datasets.matching import PathIndex
from core.datasets.roots import FRAME_SUFFIX, absolute, effective, list_roots
from core.datasets.tables import read_table
from core.errors import UsageError
from core.manifest.database import reading
from core.manifest.pictures import files
from core.manifest.tables.images import IMAGE_PATH
from core.workspace import Workspace, replacing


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
    return absolute(path)


def erase_rows(workspace: Workspace, paths: Collection[str]) -> None:
    """Erase what the saved DataFrames say about these files, and the DataFrames that no root uses now."""
    roots = list_roots(workspace)
    for saved in workspace.tables_dir.glob(f"*{FRAME_SUFFIX}"):
        users = [root for root in roots if effective(roots, root).labels == absolute(saved)]
        if not users:
            saved.unlink()
            continue
        written = read_table(saved, {"path": headers_for(effective(roots, users[0]))["path"]}).text("path")
        with reading(workspace) as connection:
            known = [*paths, *connection.scalars(files(IMAGE_PATH))]
        found = PathIndex(known, users).find_all(str(saved), written.items())
        kept = pd.read_parquet(saved)[~pd.Series(found).isin(paths)]
        with replacing(saved) as draft:
            kept.to_parquet(draft, index=False)
