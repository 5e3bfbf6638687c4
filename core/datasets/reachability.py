"""What cannot be reached is not deleted: a scan that cannot see known files stops and changes nothing."""

from collections.abc import Iterable

from sqlalchemy import exists, func, select

from core.datasets.listing import Listing
from core.datasets.roots import Roots, effective
from core.errors import FauxlensError
from core.manifest.database import reading
from core.manifest.tables.images import IMAGE_PATH, OK, Image, Root
from core.storage.locations import is_absent, is_url, parents
from core.workspace import Workspace

NAMED = 20  # folders in one message


def require_roots(roots: Roots, chosen: Iterable[str]) -> None:
    for root in chosen:
        if not effective(roots, root).retired and is_absent(root):
            raise _vanished(root, "is not there")


def require_known_files(workspace: Workspace, roots: Roots, listing: Listing) -> None:
    """Refuse a root that is suddenly empty, and any unreadable folder, link or archive that held images."""
    if not workspace.exists():
        return
    if listing.unreadable and (blocked := sorted(listing.unreadable.keys() & _folders_in_use(workspace))):
        names = "; ".join(f"{path} ({listing.unreadable[path]})" for path in blocked[:NAMED])
        more = f"; and {len(blocked) - NAMED:,} more" * (len(blocked) > NAMED)
        raise FauxlensError(
            f"Some images cannot be reached, so nothing was changed: {names}{more}. Mount the disk or "
            "mend the permissions. If those images have gone for good, remove the folder, link or archive."
        )
    for root, files in listing.files.items():
        options = effective(roots, root)
        empty = all(found.path == root and found.stamp < 0 for found in files)
        if empty and not (options.rotating or options.retired) and _has_images(workspace, root, roots):
            raise _vanished(root, "is suddenly empty or unreadable")


def _folders_in_use(workspace: Workspace) -> set[str]:
    """Every folder and archive that has a usable image somewhere below it."""
    folder = func.rtrim(IMAGE_PATH, func.replace(IMAGE_PATH, "/", ""))  # up to the last slash
    query = select(folder).join_from(Image, Root).where(Image.status == OK).distinct()
    with reading(workspace) as connection:
        paths = [path.removesuffix("/") for path in connection.scalars(query)]
    return {above for path in paths for above in (path, *parents(path))}


def _has_images(workspace: Workspace, root: str, roots: Roots) -> bool:
    """Whether the root has usable files that no root inside it is about to take over."""
    usable = exists().where(Image.root_id == Root.id, Root.path == root, Image.status == OK)
    for inner in (path[len(root) + 1 :] + "/" for path in roots if path.startswith(root + "/")):
        usable = usable.where(func.substr(Image.rel_path + "/", 1, len(inner)) != inner)
    with reading(workspace) as connection:
        return bool(connection.scalar(select(usable)))


def _vanished(root: str, state: str) -> FauxlensError:
    advice = "Check the prefix" if is_url(root) else "If it is a disk, mount it"
    return FauxlensError(
        f"{root} {state}, so nothing was changed. {advice}; if it has moved, "
        "use `fauxlens relink`; if it is gone for good, ingest it with `--retire`; "
        "if it is often empty, with `--rotating`."
    )
