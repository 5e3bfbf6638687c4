"""`restore`: make a workspace from a backup, whether that is a folder or one object in a bucket."""

import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from core.errors import FauxlensError, UsageError
from core.maintenance.backups import OBJECT_SUFFIX, Backup, copy_files, describe
from core.storage import s3
from core.storage.locations import absolute, is_url
from core.workspace import Workspace


def restore(workspace: Workspace, backup: str | Path) -> Backup:
    """Replaces nothing: the workspace must have no data, models or settings yet."""
    source = absolute(backup)
    parts = workspace.models_dir, workspace.settings_path, workspace.data_dir  # the manifest arrives last
    if taken := [part.name for part in parts if part.exists()]:
        raise UsageError(
            f"{workspace.root} already holds {', '.join(taken)}. Move that aside, or name a new folder with "
            "`fauxlens --workspace DIR restore`."
        )
    workspace.root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=workspace.root, prefix=".") as scratch:
        draft = Workspace(Path(scratch, "draft"))
        if is_url(source):
            _unpack(source, Path(scratch, "download"), draft)
        elif Workspace(folder := Path(source)).exists():
            names = {part.name for part in parts}  # the workspace of a user may hold much else
            copy_files(folder, draft.root, lambda at, found: set(found) - names if Path(at) == folder else ())
        if not draft.exists():
            raise FauxlensError(f"{source} is not a backup. Name one that `fauxlens backup` wrote.")
        restored = describe(draft, source, draft.models_dir)
        for part in parts:
            if (copy := draft.root / part.name).exists():
                copy.rename(part)
    return restored


def _unpack(url: str, download: Path, draft: Workspace) -> None:
    if not url.endswith(OBJECT_SUFFIX):
        names = (file.location for file in s3.objects(url) if file.location.endswith(OBJECT_SUFFIX))
        newest = max(names, key=lambda name: name.rpartition("/")[2], default=None)
        hint = f"The newest one there is {newest}." if newest else "There is none under it either."
        raise UsageError(f"{url} is not a backup. {hint}")
    s3.download(url, download)
    try:
        with zipfile.ZipFile(download) as archive:
            archive.extractall(draft.root)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise FauxlensError(f"{url} is damaged ({error}). Restore an earlier backup.") from None
